"""`wince study`, and `wince tune`, which is `study loso` with a search in each fold."""

import sys
from dataclasses import replace
from enum import StrEnum
from functools import wraps
from inspect import signature
from typing import Annotated, Any

from typer import Argument, Option

from wince.launch import options
from wince.launch.options import listed
from wince.launch.terminal import say, say_tables, warn
from wince.shards.plumbing.errors import InputError

SIZES = {"bags": "8,16,32,64", "features": "1,2,4,7,12,20"}
TRIALS = 16


class Kind(StrEnum):
    scenarios = "scenarios"
    loso = "loso"
    bags = "bags"
    features = "features"


def study(
    kind: Annotated[Kind, Argument(help="The paper's Table I, Table II or Figure 3, or feature selection.")],
    config: options.Preset,
    target: options.Target,
    out: options.Out,
    source: options.Source = None,
    folds: Annotated[str, Option(metavar="ID,...", help="Subjects to leave out in turn. Default: all.")] = "",
    test: options.Test = "",
    validation: options.Validation = "",
    train: options.Train = "",
    train_groups: options.Groups = "",
    seeds: Annotated[str, Option(metavar="N,...", help="Seeds to repeat everything with. Default: the config's.")] = "",
    sizes: Annotated[str, Option(metavar="N,...", help="Bag lengths, or numbers of features.")] = "",
    trials: Annotated[int, Option(min=1, help="Trials in each fold's search; 1 is no search.")] = 1,
    search: Annotated[
        list[str] | None, Option(metavar="KEY=RANGE", help="Also search KEY=LOW:HIGH, log:LOW:HIGH or A,B.")
    ] = None,
    halving: Annotated[bool | None, Option(help="Stop the worse trials early, which is the default.")] = None,
    address: Annotated[str | None, Option(help="A Ray cluster to join. Default: start one on this machine.")] = None,
    devices: Annotated[int, Option(min=1, help="GPUs, or else cores, for each run.")] = 1,
    parallel: Annotated[int | None, Option(min=1, help="Runs at a time. Default: as many as fit.")] = None,
    threshold: options.Threshold = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the runs and an estimate of the time.")] = False,
    settings: options.Settings = None,
) -> None:
    """Run a table's rows over folds and seeds. Running the same command again continues."""
    from wince.shards.store.format import ShardSet
    from wince.trainer.config.settings import load_config, parse_pairs
    from wince.tuning import study as studies
    from wince.tuning.cluster import Resources
    from wince.tuning.plan import Study, make_folds
    from wince.tuning.space import make_space

    if (trials > 1 and kind != "loso") or ((search or halving is not None) and trials == 1):
        raise InputError("--trials, --search and --no-halving belong to a search: `wince tune`, with 2 trials or more.")
    if sizes and kind not in SIZES:
        raise InputError("--sizes belongs to `wince study bags` and `wince study features`. Leave it out.")
    resolved, fixed = load_config(config, settings or ()), parse_pairs(settings or ())
    if seeds and "seed" in fixed:
        raise InputError("seed has no effect with --seeds. Keep one of the two.")
    resolved = studies.as_begun(out, resolved).changed(fixed)
    resolved = resolved.model_copy(update={"model": resolved.model.anchored()})
    roles = {"validation": listed(validation), "train": listed(train), "train_groups": listed(train_groups)}
    plan = Study(
        kind=kind.value,
        config=resolved,
        target=target.absolute(),
        source=source and source.absolute(),
        out=out.absolute(),
        folds={},
        seeds=_numbers("--seeds", seeds) or [resolved.seed],
        sizes=_numbers("--sizes", sizes or SIZES[kind]) if kind in SIZES else (),
        trials=trials,
        space=make_space(resolved, search or (), fixed) if trials > 1 else {},
        halving=halving is not False,
        threshold=threshold,
    )
    configs = [resolved.changed(changes) for changes in plan.rows.values()]
    plan = replace(plan, folds=make_folds(ShardSet(target), listed(folds), listed(test), configs, **roles))
    if not (out / studies.RECORD).is_file():  # A study that has begun accepts only the settings that began it.
        plan.check_effect(fixed, bool(search), options.given(train=train, validation=validation))
    resources = Resources(address=address, devices=devices, parallel=parallel)
    if dry_run:
        studies.dry_run(plan, resources, say)
        return
    outcome = studies.run_study(plan, resources, say)
    say_tables(outcome.headline.tables)
    say("\n".join([*outcome.headline.answer, *outcome.headline.caveats]))
    say(f"Report: {out / 'report.html'}\n{outcome.tracking}")
    if outcome.headline.missing:
        warn(*outcome.headline.missing)
        sys.exit(1)


@wraps(study, assigned=("__annotations__",))
def tune(**arguments: Any) -> None:
    """Search the learning rate and lambda within each fold, then score its winner on the test subject."""
    study(Kind.loso, **arguments)


_, *_shared = signature(study).parameters.values()
tune.__signature__ = signature(study).replace(  # type: ignore[attr-defined]
    parameters=[one.replace(default=TRIALS) if one.name == "trials" else one for one in _shared]
)


def _numbers(option: str, text: str) -> list[int]:
    if not all(part.isdecimal() for part in listed(text)):
        raise InputError(f"{option} {text}: write whole numbers with commas between them.")
    return list(dict.fromkeys(map(int, listed(text))))
