"""The data that training may see. It is built without opening any test subject's files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shards.errors import InputError
from shards.format import ShardSet
from shards.recording import Frozen
from trainer.card import Card
from trainer.config import Config
from trainer.folds import Fold, split
from trainer.labels import TOP_LEVEL, LabelReader
from trainer.scenarios import SCENARIOS
from trainer.series import Series, Supervision, load_series


class Job(Frozen):
    """Everything that defines a run."""

    config: Config
    target: Path
    source: Path | None
    fold: Fold
    out: Path


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """Labels are on the model's scale."""

    card: Card
    source: list[Series]
    target: list[Series]
    validation: list[Series]
    bags_without_face: int

    def everything(self) -> list[Series]:
        return [*self.source, *self.target, *self.validation]


def load_data(job: Job) -> TrainingData:
    config, scenario = job.config, SCENARIOS[job.config.scenario]
    shards = ShardSet(job.target)
    _check_kind(shards, config)
    reader = LabelReader.of(shards, config.target)

    def load(subjects: frozenset[str], supervision: Supervision) -> list[Series]:
        return [load_series(shard, reader, supervision, config) for shard in shards.of(subjects)]

    labelled = load(job.fold.train, "frames" if scenario.target == "frames" else "bags")
    labels = np.concatenate([series.labels() for series in labelled])
    if scenario.target_labelled:
        _check_labels(shards, reader, labels, config)
    top = _top(reader, labels)
    low = reader.scale.low if reader.scale.low is not None or labels.min(initial=0) < 0 else 0
    card = Card(
        config=config,
        label=reader.name,
        scale=reader.scale.model_copy(update={"low": low}),
        top=top,
        crop_size=shards.manifest.size,
        units=shards.manifest.units,
    )
    source, validation = _load_source(job, shards) if scenario.source else ([], [])
    target = load(job.fold.train, "unlabelled") if scenario.target == "unlabelled" else []
    if scenario.target in ("frames", "bags"):
        target = [series.scaled(TOP_LEVEL / top) for series in labelled if len(series.labels())]
        validation = [series.scaled(TOP_LEVEL / top) for series in load(job.fold.validation, scenario.target)]
    if scenario.target and not any(series.timeline.seen.any() for series in target):
        raise InputError(f"{job.target}: no face in any training video. Look at them with `wince inspect`.")
    return TrainingData(
        card=card,
        source=source,
        bags_without_face=sum(series.bags_without_face for series in [*labelled, *validation])
        * (scenario.target == "bags"),
        target=[series for series in target if series.timeline.seen.any()],
        validation=[series for series in validation if len(series.labels())],
    )


def _load_source(job: Job, target: ShardSet) -> tuple[list[Series], list[Series]]:
    """Source recordings to train on and, where no target label may be used, to validate on."""
    config = job.config
    if job.source is None:
        raise InputError(
            f"Scenario '{config.scenario}' needs --source SHARDS. To learn from the target alone, add scenario=weak."
        )
    shards = ShardSet(job.source)
    _check_kind(shards, config)
    if shards.manifest.units != target.manifest.units:
        raise InputError(f"{job.source}: its action units are not those of {job.target}. Export both with one tool.")
    reader = LabelReader.of(shards, config.source)
    # Someone filmed for both sets must not come back in through the source.
    people = frozenset(shards.subjects) - job.fold.test - job.fold.validation
    loaded = [load_series(shard, reader, "frames", config) for shard in shards.of(people)]
    loaded = [series for series in loaded if len(series.labels())]
    if not loaded:
        raise InputError(f"{job.source}: no frame labels for '{reader.name}' outside the held-out subjects. Add some.")
    factor = TOP_LEVEL / _top(reader, np.concatenate([series.labels() for series in loaded]))
    loaded = [series.scaled(factor) for series in loaded]
    if SCENARIOS[config.scenario].target_labelled:
        return loaded, []
    held_out = split({series.shard.entry.subject for series in loaded}).validation
    return (
        [series for series in loaded if series.shard.entry.subject not in held_out],
        [series for series in loaded if series.shard.entry.subject in held_out],
    )


def _top(reader: LabelReader, labels: np.ndarray) -> float:
    return reader.scale.high or float(np.abs(labels).max(initial=0)) or TOP_LEVEL


def _check_kind(shards: ShardSet, config: Config) -> None:
    if config.model.kind == "shallow" and not shards.manifest.units:
        raise InputError(
            f"{shards.folder}: it holds faces, and the shallow model reads action units. "
            "Shard OpenFace or py-feat tables, or UNBC with --units."
        )
    if config.model.kind == "i3d" and shards.manifest.units:
        raise InputError(f"{shards.folder}: it holds action units, not faces. Use --config shallow.")


def _check_labels(shards: ShardSet, reader: LabelReader, labels: np.ndarray, config: Config) -> None:
    if not len(labels) and SCENARIOS[config.scenario].target == "frames":
        raise InputError(
            f"{shards.folder}: scenario '{config.scenario}' needs frame labels, and the training subjects have "
            f"none for '{reader.name}'. To learn from intervals, add scenario=weak."
        )
    if not len(labels):
        raise InputError(f"{shards.folder}: no training video has both a face and a label. See `wince inspect`.")
    if labels.min() < 0 and config.loss.kind == "ordinal":
        raise InputError(
            f"{shards.folder}: '{reader.name}' has negative scores, which are no levels. Use loss.kind=mse."
        )
    if labels.min() == labels.max():
        raise InputError(
            f"{shards.folder}: every training label is {labels[0]:g}, so there is nothing to learn. "
            "Train on more subjects."
        )
