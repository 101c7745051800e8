"""Run a study, or continue it."""

import time
import uuid
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.receipts import Receipts
from wince.shards.plumbing.workers import cores
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import Config, flatten
from wince.trainer.data.job import load_data
from wince.trainer.models.family import FaceFamily
from wince.trainer.runs.folder import RunFolder, claim_empty, refuse_changes
from wince.trainer.scores.summary import Say
from wince.trainer.scores.table import shown
from wince.tuning.cluster import Resources, connected, run_searches
from wince.tuning.nesting import StudyTracker
from wince.tuning.plan import Study
from wince.tuning.report import Headline, write_study_report
from wince.tuning.search import KEEP, RUNGS, Search, Stage

RECORD = "study.json"


@dataclass(frozen=True)
class StudyOutcome:
    headline: Headline
    tracking: str


def run_study(study: Study, resources: Resources, say: Say) -> StudyOutcome:
    def announce(stage: Stage) -> None:
        search, trial = stage.search, stage.trial
        latest = trial.scores[-1] if trial.scores else None
        news = "scored" if stage.until is None else f"validation CCC {shown(latest)}"
        name = f"{search.row}, fold {search.fold_name}, seed {search.job.config.seed}"
        name += f", trial {trial.number}" * (search.count > 1)
        say(f"{name}: failed. {trial.error}" if trial.error else f"{name}: step {trial.steps}, {news}")

    with files.owning(study.out):
        searches = study.searches()
        _check_data(study, searches)
        tracker, status = StudyTracker(study, _begin(study), searches), "KILLED"
        try:
            later = study.follow_ups(searches)
            if not all(search.result for search in [*searches, *later]):
                with connected(resources.address):
                    run_searches(list(searches), resources, study.out / ".tune", announce)
                    searches += (later := study.follow_ups(searches))
                    if later:
                        run_searches(later, resources, study.out / ".tune", announce)
            else:
                searches += later
            headline = write_study_report(study, searches)
            status = "FINISHED"
        except Exception:
            status = "FAILED"
            raise
        finally:
            tracking = tracker.close(status)
    return StudyOutcome(headline, tracking)


def as_begun(out: Path, config: Config) -> Config:
    """A preset's keys that are newer than the study must not change it."""
    return config.as_begun({"seed", *_stored(out)["config"]}) if (out / RECORD).is_file() else config


def _stored(out: Path) -> dict[str, Any]:
    return RunFolder(out).read(RECORD)


def _begin(study: Study) -> str:
    """The study's id. A folder that was started with other settings, folds or data is refused."""
    identity, folds = study.identity(), {name: fold.model_dump() for name, fold in study.folds.items()}
    stored: dict[str, Any] = {"id": uuid.uuid4().hex, "folds": {}} | identity
    if (study.out / RECORD).is_file():
        stored = _stored(study.out)
        # Version 1 held the keys of every family, and lacks the newer ones.
        was = as_begun(study.out, study.config).flat() | stored["config"]
        stored["config"] = {key: was[key] for key in identity["config"]}
    else:
        claim_empty(study.out, {})
    record = identity | {"id": stored["id"], "folds": stored["folds"] | folds}
    refuse_changes(study.out, flatten(stored | {"folds": folds | stored["folds"]}), flatten(record))
    Receipts(study.out).adopt(path.name for path in files.visible(study.out))
    files.write_json(study.out / RECORD, record)
    return str(record["id"])


def _check_data(study: Study, searches: list[Search]) -> None:
    """Damage, or a mistake that would fail every run, is reported before anything starts."""
    for folder in filter(None, (study.target, study.source)):
        for shard in ShardSet(folder).shards:
            shard.verify()
    errors = []
    for search in searches[: 2 * len(study.rows)]:
        try:
            data = load_data(search.job)
            if study.kind == "bags" and any(one.shard.labels[data.card.label].intervals for one in data.target):
                raise InputError(f"{study.target}: its bags are fixed intervals. Bag lengths need frame labels alone.")
            return
        except InputError as error:
            errors.append(error)
    raise errors[0]


def dry_run(study: Study, resources: Resources, say: Say) -> None:
    searches = study.searches()
    _check_data(study, searches)
    waiting = [search for search in searches if not search.result]
    for search in searches:
        fold, trials = search.job.fold, f"{search.count} trials, " * (search.count > 1)
        subjects = f"{len(fold.train)} train, {len(fold.validation)} validate, {len(fold.test)} test"
        say(f"{search.job.out.relative_to(study.out)}: {trials}{subjects}" + " (finished)" * (search not in waiting))
    runs = float(study.trials)
    if study.trials > 1 and study.halving:
        runs = sum(max(1, runs * KEEP**i) * (end - start) for i, (start, end) in enumerate(pairwise((0, *RUNGS))))
    count = len(waiting) * (1 + len(study.sizes) * (study.kind == "features"))
    steps = round(count * (runs + study.config.refit) * study.config.steps)
    step_s, at_once = _time_a_step(searches[0], resources)
    minutes = steps * step_s / min(at_once, max(1, count * study.trials)) / 60
    say(f"{count} results to go, about {steps:,} training steps of {step_s:.2f} s.")
    say(f"Estimate: {minutes:,.0f} minutes on this machine, with up to {at_once} runs at a time.")


def _time_a_step(search: Search, resources: Resources) -> tuple[float, int]:
    """Seconds per step, from two short rounds of two spans, and how many runs fit on this machine."""
    import torch

    from wince.trainer.parallel.ranks import join
    from wince.trainer.training.loop import Trainer

    ranks, config = join(launched=False), search.job.config
    stored = config.model.stored_views is not None
    slow = ranks.device.type != "cuda" and isinstance(config.model, FaceFamily) and config.model.size > 64
    batch = 2 if slow and not stored else config.batch
    short = config.changed({"batch": batch, "round_steps": 2, "augment.hold": 0})
    data = load_data(search.job.model_copy(update={"config": short}))
    torch.set_num_threads(1)
    if stored:  # Only a few recordings are encoded now, with the real weights so that the study can use them.
        data = replace(data, source=data.source[:2], target=data.target[:2])
    trainer = Trainer(replace(data, validation=[]), ranks, pretrained=stored)
    trainer.train_round(lambda *_: None)
    began = time.perf_counter()
    trainer.train_round(lambda *_: None)
    step_s = (time.perf_counter() - began) / 2 * config.batch / batch / resources.devices
    fit = max(1, (torch.cuda.device_count() or cores()) // resources.devices)
    return step_s, resources.parallel or fit
