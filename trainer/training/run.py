"""One run from start to finish, or from wherever it was killed."""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.receipts import Receipts
from wince.shards.store.format import FEATURES, Shard, ShardSet, pipeline_remark
from wince.trainer.config import BAGS, METRICS_FILE, MODEL, PEOPLE, PREDICTIONS
from wince.trainer.config.settings import SCENARIOS
from wince.trainer.data.job import Job, TrainingData, load_data
from wince.trainer.data.timeline import Footage
from wince.trainer.explain.attribution import rank_features
from wince.trainer.parallel.ranks import Ranks
from wince.trainer.reports.page import Section
from wince.trainer.reports.report import write_report
from wince.trainer.runs.checkpoints import load_checkpoint, save_checkpoint
from wince.trainer.runs.folder import RunFolder
from wince.trainer.runs.model_file import save_model
from wince.trainer.runs.people import People
from wince.trainer.runs.tracking import Tracker
from wince.trainer.scores.metrics import Scores
from wince.trainer.scores.results import write_frame
from wince.trainer.scores.summary import Say
from wince.trainer.scores.table import shown
from wince.trainer.training.evaluation import evaluate
from wince.trainer.training.loop import Trainer
from wince.trainer.training.start import Start

SAY_STEPS = 50
REFIT = "refit"
ORPHAN_S = 60
"""A killed study's workers hold their folders for a few more seconds."""


@dataclass(frozen=True)
class Outcome:
    scores: dict[str, Any]
    tracking: str
    """How to open MLflow, or why it is behind."""


def train(job: Job, ranks: Ranks, say: Say) -> Outcome:
    """What `wince train` does. Every rank calls it."""
    folder, start = RunFolder(job.out), _start(job, ranks)
    data = load_data(job, folder.version == 1)
    tested = ShardSet(job.target).of(job.fold.test)
    ranks.map(Shard.verify, [*(series.shard for series in data.everything()), *tested])
    with ExitStack() as stack:
        if _open(job, start, ranks, stack):
            say(f"{job.out}: this run has already finished, and is left as it is.")
            if job.threshold is not None:
                say(f"For its scores at another threshold: wince score {job.out / PREDICTIONS} --threshold T")
            trainer = None
        else:
            try:
                trainer = _resume(folder, data, start, ranks, say)
            except InputError:
                if ranks.leads and not folder.checkpoints.exists():
                    folder.abandon()  # Nothing was trained, so the corrected command may use the same folder.
                raise
        tracker, status = Tracker(folder) if ranks.leads else None, "FAILED"
        try:
            if trainer:
                _fit(trainer, folder, say, job.config.steps)
                _finish(trainer, job, start, say)
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        finally:
            tracking = tracker.close(status) if tracker else ""
    return Outcome(folder.read(METRICS_FILE) if ranks.leads else {}, tracking)


def train_stage(job: Job, ranks: Ranks, until: int | None) -> None:
    """A study's share of a run: up to step `until` with the test subjects untouched, or, with None, to the end."""
    folder, start = RunFolder(job.out), _start(job, ranks)
    with ExitStack() as stack:
        if not _open(job, start, ranks, stack, ORPHAN_S):
            trainer = _resume(folder, load_data(job, folder.version == 1), start, ranks, lambda _: None)
            _fit(trainer, folder, lambda _: None, until or job.config.steps)
            if until is None:
                _finish(trainer, job, start, lambda _: None)


def _start(job: Job, ranks: Ranks) -> Start | None:
    return ranks.first(lambda: Start.of(job.init, job) if job.init else None)


def _open(job: Job, start: Start | None, ranks: Ranks, stack: ExitStack, wait_s: float = 0) -> bool:
    """Lock the folder and check that it is this job's. True if the run has finished."""

    def claim() -> bool:
        stack.enter_context(files.owning(job.out, wait_s))
        RunFolder(job.out).begin(job, start.identity if start else None)
        return RunFolder(job.out).finished

    return ranks.first(claim)


def _resume(folder: RunFolder, data: TrainingData, start: Start | None, ranks: Ranks, say: Say) -> Trainer:
    checkpoint, notices = ranks.first(lambda: load_checkpoint(folder.checkpoints))
    notices += start.notices if start else []
    if checkpoint:
        notices.append(f"Resuming from step {checkpoint.progress.step}.")
    if left_out := data.bags_without_face:
        notices.append(f"{left_out} bags lie mostly where there is no face, or outside their video, and are left out.")
    if data.config.model.stored_views is not None and not checkpoint:
        notices.append(f"Each recording is encoded once, and kept for later runs in its shard folder's {FEATURES}.")
    notices += pipeline_remark("The training data", data.card.face_pipeline)
    if data.card.scale.high is None:
        origin = "training" if SCENARIOS[data.config.scenario].target_labelled else "source's"
        low, high = data.card.levels.ends
        notices.append(
            f"The scale is taken from the {origin} labels: {low:g} to {high:g}. `wince shard --scale` sets it."
        )
    for notice in notices:
        say(notice)
    trainer = Trainer(data, ranks, checkpoint, start=start)
    ranks.first(lambda: folder.rewind(trainer.progress.journal_bytes))
    return trainer


def _fit(trainer: Trainer, folder: RunFolder, say: Say, until: int) -> None:
    def log(step: int, values: Scores) -> None:
        if trainer.ranks.leads:
            folder.log(step, values)
        if "validation/ccc" in values:
            ccc = f"{shown(values['validation/ccc'])} (n = {values['validation/n']:,})"
            say(f"step {step}/{trainer.config.steps}  validation CCC {ccc}")
        elif step % SAY_STEPS == 0:
            speed = f"{values['frames_per_s']:,.0f} frames/s"
            say(f"step {step}/{trainer.config.steps}  loss {values['loss/total']:.3f}  {speed}")

    def save() -> None:
        trainer.progress.journal_bytes = folder.journal_bytes()
        save_checkpoint(folder.checkpoints, trainer.checkpoint())

    while not trainer.done and trainer.progress.step < until:
        trainer.train_round(log)
        trainer.ranks.first(save)


def _refit(job: Job, start: Start | None, ranks: Ranks, say: Say, until: int) -> Trainer:
    """The same run again on everyone, up to the step that validation chose. It resumes from a folder of its own."""
    folder, data = RunFolder(job.out / REFIT), load_data(job)
    data = replace(data, source=[*data.source, *data.validation], validation=[])  # Only the source's can be left.
    ranks.first(lambda: folder.path.mkdir(exist_ok=True))
    say(f"training again with the validation subjects, up to step {until}.")
    _fit(trainer := _resume(folder, data, start, ranks, say), folder, say, until)
    return trainer


def _finish(trainer: Trainer, job: Job, start: Start | None, say: Say) -> None:
    kept, named = trainer.progress.best_step, job.fold
    if job.config.refit and trainer.data.validation:
        job = job.model_copy(update={"fold": named.pooled()})
        trainer = _refit(job, start, trainer.ranks, lambda text: say(f"Refit: {text}"), kept)
    network, model = trainer.network, job.config.model
    network.load_state_dict(network.state_dict() | trainer.best)
    trainer.scorer.encoded.clear()
    model.finish(network)
    frames, bags, scores = evaluate(job, trainer.data, trainer.scorer, trainer.ranks)
    scores |= {"best_step": kept, "validation_ccc": trainer.ranks.first(lambda: RunFolder(job.out).ccc_at(kept))}
    if model.linear:
        training = trainer.data.target if network.scenario.target_labelled else trainer.data.source
        scores["attribution"] = rank_features(network, [Footage.of(series.shard) for series in training])

    def write() -> None:
        receipts = Receipts(job.out)
        people = (start.people if start else People()).including(_recordings_of_people(trainer.data))
        receipts.write(PEOPLE, people.ids_json())
        with receipts.writing(MODEL) as path:
            save_model(network, path, people.films)
        for name, table in {PREDICTIONS: frames, BAGS: bags}.items():
            if len(table):
                with receipts.writing(name) as path:
                    write_frame(path, table)
        roles = {role: ", ".join(names) or "none" for role, names in named.model_dump().items()}
        settings = Section("Subjects and settings", terms=roles, config=job.config.to_yaml())
        write_report(job.out, frames, bags, scores, [settings])
        files.write_json(job.out / METRICS_FILE, scores)

    trainer.ranks.first(write)


def _recordings_of_people(data: TrainingData) -> list[Shard]:
    """Also those without a label, which show the same people."""
    subjects = defaultdict(set)
    for series in data.everything():
        subjects[series.shard.folder].add(series.shard.entry.subject)
    return [shard for folder, own in subjects.items() for shard in ShardSet(folder).of(frozenset(own))]
