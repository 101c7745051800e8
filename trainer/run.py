"""One run from start to finish, or from wherever it was killed."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from shards import files
from shards.errors import InputError
from shards.format import INDEX, LABELS, TAR, Shard, ShardSet
from trainer.checkpoints import load_checkpoint, save_checkpoint
from trainer.data import Job, TrainingData, load_data
from trainer.evaluation import evaluate
from trainer.loop import Trainer
from trainer.metrics import Scores
from trainer.model_file import MODEL, save_model
from trainer.ranks import Ranks
from trainer.report import write_report
from trainer.results import BAGS, METRICS_FILE, PREDICTIONS, write_frame
from trainer.run_folder import REPORT, RunFolder
from trainer.summary import shown
from trainer.tracking import Tracker

Say = Callable[[str], None]
SAY_STEPS = 50


@dataclass(frozen=True)
class Outcome:
    scores: dict[str, Any]
    tracking: str
    """How to open MLflow, or why it is behind."""


def train(job: Job, ranks: Ranks, say: Say) -> Outcome:
    """What `wince train` does. Every rank calls it."""
    folder, data = RunFolder(job.out), load_data(job)
    tested = ShardSet(job.target).of(job.fold.test)
    verify([*(series.shard for series in data.everything()), *tested], ranks)
    with ExitStack() as stack:
        if _open(job, ranks, stack):
            say(f"{job.out}: this run has already finished, and is left as it is.")
            trainer = None
        else:
            trainer = _resume(folder, data, ranks, say)
        tracker, status = Tracker(folder) if ranks.leads else None, "FAILED"
        try:
            if trainer:
                _fit(trainer, folder, say, job.config.steps)
                _finish(trainer, job)
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            tracking = tracker.close(status) if tracker else ""
    return Outcome(folder.read(METRICS_FILE) if ranks.leads else {}, tracking)


def train_leg(job: Job, ranks: Ranks, until: int | None) -> None:
    """A study's share of a run: up to step `until` with the test subjects untouched, or, with None, to the end."""
    folder = RunFolder(job.out)
    with ExitStack() as stack:
        if not _open(job, ranks, stack):
            trainer = _resume(folder, load_data(job), ranks, lambda _: None)
            _fit(trainer, folder, lambda _: None, until or job.config.steps)
            if until is None:
                _finish(trainer, job)


def verify(shards: list[Shard], ranks: Ranks) -> None:
    ranks.map(lambda shard: [shard.checked(suffix) for suffix in (TAR, INDEX, LABELS)], shards)


def _open(job: Job, ranks: Ranks, stack: ExitStack) -> bool:
    """Lock the folder and check that it is this job's. True if the run has finished."""

    def claim() -> bool:
        stack.enter_context(files.owning(job.out))
        RunFolder(job.out).begin(job)
        return RunFolder(job.out).finished

    return ranks.first(claim)


def _resume(folder: RunFolder, data: TrainingData, ranks: Ranks, say: Say) -> Trainer:
    checkpoint, notices = ranks.first(lambda: load_checkpoint(folder.checkpoints))
    if checkpoint:
        notices.append(f"Resuming from step {checkpoint.progress.step}.")
    if left_out := sum(series.bags_without_face for series in data.everything()):
        notices.append(f"{left_out} training and validation bags are mostly without a face, and are left out.")
    for notice in notices:
        say(notice)
    try:
        trainer = Trainer(data, ranks, checkpoint)
    except InputError:
        if ranks.leads and not checkpoint:
            folder.abandon()  # Nothing was trained, so the corrected command may use the same folder.
        raise
    ranks.first(lambda: folder.rewind(trainer.progress.journal_bytes))
    return trainer


def _fit(trainer: Trainer, folder: RunFolder, say: Say, until: int) -> None:
    def log(step: int, values: Scores) -> None:
        if trainer.ranks.leads:
            folder.log(step, values)
        if "validation/ccc" in values:
            say(f"step {step}/{trainer.config.steps}  validation CCC {shown(values['validation/ccc'])}")
        elif step % SAY_STEPS == 0:
            say(f"step {step}/{trainer.config.steps}  loss {values['loss/total']:.3f}  {values['frames_per_s']:,.0f} frames/s")

    def save() -> None:
        trainer.progress.journal_bytes = folder.journal_bytes()
        save_checkpoint(folder.checkpoints, trainer.checkpoint())

    while not trainer.done and trainer.progress.step < until:
        trainer.train_round(log)
        trainer.ranks.first(save)


def _finish(trainer: Trainer, job: Job) -> None:
    network, model = trainer.network, job.config.model
    network.load_state_dict(trainer.best)
    if model.kind == "shallow" and model.variant == "D":
        network.fold()
    frames, bags, scores = evaluate(job, trainer.scorer, trainer.ranks)
    scores |= {"best_step": trainer.progress.best_step, "validation_ccc": trainer.progress.best_score}

    def write() -> None:
        save_model(network, job.out / MODEL)
        write_frame(job.out / PREDICTIONS, frames)
        if len(bags):
            write_frame(job.out / BAGS, bags)
        write_report(job.out / REPORT, job, frames, bags, scores)
        files.write_json(job.out / METRICS_FILE, scores)

    trainer.ranks.first(write)
