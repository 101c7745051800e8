"""Score every frame of the held-out subjects, once."""

from typing import Any

import numpy as np
import pandas as pd

from wince.shards.plumbing.csv_out import DECIMALS
from wince.shards.store.format import Shard, ShardSet
from wince.trainer.config.settings import SCENARIOS
from wince.trainer.data.job import Job, TrainingData
from wince.trainer.data.labels import LabelReader
from wince.trainer.data.reference import References
from wince.trainer.data.series import Bags
from wince.trainer.data.timeline import Timeline
from wince.trainer.inference.scoring import Scorer
from wince.trainer.models.provenance import Provenance, Tested
from wince.trainer.parallel.ranks import Ranks
from wince.trainer.scores.results import BAG_COLUMNS, FRAME_COLUMNS
from wince.trainer.scores.scale import ScoreScale
from wince.trainer.scores.scoring import class_accuracies, score_groups, score_results
from wince.trainer.scores.summary import main_level

Evaluation = tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]
"""The frames' table, the bags' table, and their scores."""


def evaluate(job: Job, data: TrainingData, scorer: Scorer, ranks: Ranks) -> Evaluation:
    """A run's own test. The model's card is left saying what it learned from, and how it did."""
    network, shards, fold = scorer.network, ShardSet(job.target), job.fold
    roles = {"test": fold.test, "validation": fold.validation, "training": fold.train}
    role, subjects = next((role, subjects) for role, subjects in roles.items() if subjects)
    network.card = network.card.model_copy(update={"provenance": (provenance := _provenance(job, data))})
    reader = LabelReader.of(shards, job.config.target)
    frames, bags, scores = score_subjects(shards, subjects, reader, scorer, ranks, job.threshold)
    if role == "test":
        provenance = provenance.model_copy(update={"tested": _tested(scores)})
        network.card = network.card.model_copy(update={"provenance": provenance})
    return frames, bags, scores | {"scored": role}


def score_subjects(
    shards: ShardSet,
    subjects: frozenset[str],
    reader: LabelReader,
    scorer: Scorer,
    ranks: Ranks,
    threshold: float | None = None,
) -> Evaluation:
    """Of any finished model, on any shards of its scale."""
    card = scorer.network.card

    def tables(shard: Shard) -> tuple[pd.DataFrame, pd.DataFrame]:
        index, who = shard.index, (shard.entry.subject, shard.entry.name)
        scores = scorer.frames(references.footage(shard, scorer.open)).astype(float).round(DECIMALS)
        frames = (*who, np.arange(len(scores)), index.time_s.round(6), reader.frames(shard), scores)
        timeline, intervals = Timeline.of(index.time_s, index.face, card.fps), reader.intervals(shard)
        bags = Bags.from_intervals(intervals, card.fps, len(timeline.seen))
        peaks = bags.peaks(np.where(timeline.seen, scores[timeline.frame_of_tick], np.nan))
        labelled = (*who, *intervals.round(6).T, np.where(bags.mostly(timeline.seen), peaks, np.nan))
        return (
            pd.DataFrame(dict(zip(FRAME_COLUMNS, frames, strict=True))),
            pd.DataFrame(dict(zip(BAG_COLUMNS, labelled, strict=True))),
        )

    tested = shards.of(subjects)
    references = References(tested, scorer.network.card)
    frames, bags = (pd.concat(parts, ignore_index=True) for parts in zip(*ranks.map(tables, tested), strict=True))
    scale, guesses = ScoreScale.of(card).at(threshold), card.provenance.guesses if card.provenance else {}
    scores = score_results(frames, bags, scale, guesses) | {
        "data": shards.folder.absolute().name,
        "label": reader.name,
        "scored": "test",
        "circular": reader.scale.circular,
        "synthetic": shards.manifest.synthetic,
    }
    if reader.scale.classes:
        scores["accuracy"] = class_accuracies(bags)
    if groups := score_groups([(frames, bags)], scale, guesses, {one.entry.name: one.entry.group for one in tested}):
        scores["groups"] = groups
    return frames, bags, scores


def _provenance(job: Job, data: TrainingData) -> Provenance:
    labelled = data.target if SCENARIOS[job.config.scenario].target_labelled else data.source
    labels = data.card.levels.to_scores(np.concatenate([series.labels() for series in labelled]).astype(float))
    used = [folder for folder, series in ((job.target, data.target), (job.source, data.source)) if folder and series]
    return Provenance(
        people=len({series.shard.entry.subject for series in data.target}),
        source_people=len({series.shard.entry.subject for series in data.source}),
        recordings=len(data.target) + len(data.source),
        synthetic=any(ShardSet(folder).manifest.synthetic for folder in [job.target, *used]),
        continued=job.init is not None,
        guesses={"mean": round(labels.mean(), DECIMALS), "median": round(np.median(labels), DECIMALS)},
    )


def _tested(scores: dict[str, Any]) -> Tested | None:
    own = scores[level := main_level(scores)]
    if not own["count"]:
        return None
    return Tested(
        people=len(own["subjects"]),
        level=level,
        guess_mae=own[own["best_guess"]["pooled"]["name"]]["pooled"]["mae"],
        threshold=scores["scale"]["threshold"],
        **{name: own["pooled"][name] for name in ("mae", "sensitivity", "specificity")},
    )
