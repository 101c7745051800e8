"""The data that training may see. A test subject's films are only compared with the source's, to keep copies out."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import Frozen
from wince.shards.store.format import Shard, ShardSet
from wince.trainer.config.settings import SCENARIOS, Config
from wince.trainer.data.folds import Fold, usable_source
from wince.trainer.data.labels import LabelReader
from wince.trainer.data.reference import References
from wince.trainer.data.series import Series, Supervision, load_series
from wince.trainer.data.validation import Spread, balanced, last_ids
from wince.trainer.models.family import Card, UnitFamily
from wince.trainer.objectives.levels import Levels


class Job(Frozen):
    """Everything that defines a run."""

    config: Config
    target: Path
    source: Path | None
    fold: Fold
    out: Path
    threshold: float | None = None
    """Where pain begins in its scores. It changes no weight."""
    init: Path | None = None
    """A finished run, or its model file, to start from."""

    @property
    def shard_folders(self) -> dict[str, Path]:
        """By domain, without a source that the scenario does not read."""
        source = self.source if SCENARIOS[self.config.scenario].source else None
        return {"target": self.target} | ({"source": source} if source else {})


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """Labels are in levels."""

    config: Config
    card: Card
    source: list[Series]
    target: list[Series]
    validation: list[Series]
    references: References
    bags_without_face: int

    def everything(self) -> list[Series]:
        return [*self.source, *self.target, *self.validation]


def load_data(job: Job, from_zero: bool = False) -> TrainingData:
    """`from_zero` continues a version 1 run, whose weights take the score 0 for level 0 on any scale."""
    config, scenario = job.config, SCENARIOS[job.config.scenario]
    shards = ShardSet(job.target)
    _check_readable(shards, config)
    reader = LabelReader.of(shards, config.target)

    def load(subjects: frozenset[str], supervision: Supervision) -> list[Series]:
        return [load_series(shard, reader, supervision, config) for shard in shards.of(subjects)]

    source, validation, without_face = list[Series](), list[Series](), 0
    target = load(job.fold.train, scenario.target) if scenario.target else []
    if scenario.target_labelled:
        _check_labels(shards, reader, target, config)
    if scenario.source:
        source, validation, levels = _load_source(job, shards, from_zero)
    if scenario.target in ("frames", "bags"):
        levels, validation = _levels(reader, target, from_zero), load(job.fold.validation, scenario.target)
        without_face = sum(series.bags_without_face for series in [*target, *validation])
        target, validation = (
            [series.in_levels(levels) for series in part if len(series.labels())] for part in (target, validation)
        )
    elif reader.scale.high is not None:  # Otherwise only its labels could tell the target's scale: keep the source's.
        levels = _levels(reader, [], from_zero)
    untaught = config.model.lasting_level is not None and not config.alone_share
    card = Card(
        model=config.model.model_copy(update={"lasting": None}) if untaught else config.model,
        objective=config.loss.kind,
        head=scenario.test_head,
        fps=config.fps,
        clip_scores=config.clip_scores,
        label=reader.name,
        scale=reader.scale.model_copy(update={"low": levels.low}),
        top=levels.top,
        zero=levels.zero,
        crop_size=shards.manifest.size,
        units=shards.manifest.units,
        face_pipeline=min(ShardSet(folder).manifest.face_pipeline for folder in job.shard_folders.values()),
    )
    target = [series for series in target if series.timeline.seen.any()]
    if scenario.target and not target:
        raise InputError(f"{job.target}: no face in any training video. Look at them with `wince inspect`.")
    labelled = [series.shard for series in [*source, *validation]]
    return TrainingData(
        config=config,
        card=card,
        source=source,
        target=target,
        validation=validation,
        references=References(dict.fromkeys([*shards.of(job.fold.train | job.fold.validation), *labelled]), card),
        bags_without_face=without_face,
    )


def _load_source(job: Job, target: ShardSet, from_zero: bool) -> tuple[list[Series], list[Series], Levels]:
    """Source recordings to train on and, where no target label may be used, to validate on."""
    config = job.config
    if job.source is None:
        raise InputError(
            f"Scenario '{config.scenario}' needs --source SHARDS. To learn from the target alone, add scenario=weak."
        )
    shards = ShardSet(job.source)
    _check_readable(shards, config)
    if shards.manifest.units != target.manifest.units:
        raise InputError(f"{job.source}: its action units are not those of {job.target}. Export both with one tool.")
    reader = LabelReader.of(shards, config.source)
    loaded = [load_series(shard, reader, "source", config) for shard in usable_source(shards, target, job.fold)]
    loaded = [series for series in loaded if len(series.labels())]
    if not loaded:
        raise InputError(f"{job.source}: no frame labels for '{reader.name}' outside the held-out subjects. Add some.")
    levels = _levels(reader, loaded, from_zero)
    loaded = [series.in_levels(levels) for series in loaded]
    held_out = frozenset[str]() if SCENARIOS[config.scenario].target_labelled else _validation(loaded, config)
    validation = [series for series in loaded if series.shard.entry.subject in held_out]
    return [series for series in loaded if series.shard.entry.subject not in held_out], validation, levels


def _validation(source: list[Series], config: Config) -> frozenset[str]:
    people = defaultdict(list)
    for series in source:
        people[series.shard.entry.subject].append(series)
    if config.split == "sorted":
        return last_ids(people)
    return balanced({subject: Spread.of(own) for subject, own in people.items()})


def _levels(reader: LabelReader, labelled: list[Series], from_zero: bool) -> Levels:
    levels = Levels.of(reader.scale, np.concatenate([[], *(series.labels() for series in labelled)]))
    if from_zero and levels.zero:
        return Levels(zero=0, top=max(levels.top, -levels.zero), low=min(0, levels.zero))
    return levels


def _at_moments(reader: LabelReader, shard: Shard) -> bool:
    return not reader.stated(shard) and np.isfinite(reader.frames(shard)[shard.index.face]).any()


def _check_readable(shards: ShardSet, config: Config) -> None:
    if isinstance(config.model, UnitFamily) and not shards.manifest.units:
        raise InputError(
            f"{shards.folder}: it holds faces, and this model reads action units. "
            "Shard OpenFace or py-feat tables, or UNBC with --units."
        )
    if not isinstance(config.model, UnitFamily) and shards.manifest.units:
        raise InputError(f"{shards.folder}: it holds action units, not faces. Use --config shallow.")


def _check_labels(shards: ShardSet, reader: LabelReader, training: list[Series], config: Config) -> None:
    labels = np.concatenate([series.labels() for series in training])
    if not len(labels) and SCENARIOS[config.scenario].target == "frames":
        raise InputError(
            f"{shards.folder}: scenario '{config.scenario}' needs frame labels, and the training subjects have "
            f"none for '{reader.name}'. To learn from intervals, add scenario=weak."
        )
    if not len(labels) and any(_at_moments(reader, series.shard) for series in training):
        scenario = "supervised-da" if SCENARIOS[config.scenario].source else "target"
        raise InputError(
            f"{shards.folder}: '{reader.name}' is labelled at single moments, and scenario '{config.scenario}' needs "
            f"intervals, or a label on most frames. Set scenario={scenario}."
        )
    if not len(labels):
        raise InputError(f"{shards.folder}: no training video has both a face and a label. See `wince inspect`.")
    if config.loss.kind == "ordinal" and Levels.of(reader.scale, labels).to_levels(labels.min()) < 0:
        raise InputError(
            f"{shards.folder}: '{reader.name}' has negative scores, which are no levels. Use loss.kind=mse."
        )
    if labels.min() == labels.max():
        raise InputError(
            f"{shards.folder}: every training label is {labels[0]:g}, so there is nothing to learn. "
            "Train on more subjects."
        )
