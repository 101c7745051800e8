"""`wince train`, and the script for `deepspeed launch/train.py`."""

import os
from typing import Annotated

import typer

from wince.launch import options, terminal
from wince.launch.options import listed


def train(
    config: options.Preset,
    target: options.Target,
    out: options.Out,
    source: options.Source = None,
    test: options.Test = "",
    validation: options.Validation = "",
    train: options.Train = "",
    train_groups: options.Groups = "",
    init: options.Init = None,
    settings: options.Settings = None,
    threshold: options.Threshold = None,
    local_rank: Annotated[int, typer.Option("--local_rank", hidden=True)] = 0,
) -> None:
    """Train one model. Running the same command again resumes it."""
    from wince.shards.store.format import ShardSet
    from wince.trainer.config.settings import load_config, parse_pairs
    from wince.trainer.data.folds import make_fold
    from wince.trainer.runs.folder import RunFolder
    from wince.trainer.training.unread import check_training

    typed = parse_pairs(settings or ())
    resolved = RunFolder(out).as_begun(load_config(config, settings or ())).changed(typed)
    fold = make_fold(ShardSet(target), listed(test), listed(validation), listed(train), listed(train_groups), resolved)
    if RunFolder(out).version > 1:  # An older run resumes with the command that began it.
        given = options.given(init=init, train=train, validation=validation)
        check_training([resolved], typed, target, source, bool(fold.validation), given)

    from wince.trainer.data.job import Job
    from wince.trainer.parallel.ranks import join, leave
    from wince.trainer.training import run

    target, source = target.absolute(), source and source.absolute()
    job = Job(config=resolved, target=target, source=source, fold=fold, out=out, threshold=threshold, init=init)
    ranks = join(launched=__name__ == "__main__")
    try:
        outcome = run.train(job, ranks, terminal.say if ranks.leads else lambda _: None)
    except RuntimeError as error:
        if ranks.size == 1 or not any(sign in str(error) for sign in ("gloo", "NCCL")):
            raise
        terminal.warn(f"Rank {ranks.rank} lost touch with another rank. Run the same command again to resume.")
        os._exit(1)  # A clean exit would wait for the lost rank.
    if ranks.leads:
        terminal.say_scores(outcome.scores)
        terminal.say(f"Report: {out / 'report.html'}\n{outcome.tracking}")
    if ranks.size > 1:
        leave(ranks)


if __name__ == "__main__":
    script = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    script.command(cls=options.Command)(train)
    terminal.run(script)
