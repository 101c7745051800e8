"""Score every frame of the held-out subjects, once."""

from typing import Any

import numpy as np
import pandas as pd

from wince.shards.plumbing.csv_out import DECIMALS
from wince.shards.store.format import Shard, ShardSet
from wince.trainer.data.job import Job
from wince.trainer.data.labels import LabelReader
from wince.trainer.data.series import Bags
from wince.trainer.data.timeline import Footage, Timeline
from wince.trainer.inference.scoring import Scorer
from wince.trainer.parallel.ranks import Ranks
from wince.trainer.scores.results import BAG_COLUMNS, FRAME_COLUMNS, class_accuracies, score_results


def evaluate(job: Job, scorer: Scorer, ranks: Ranks) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """The frames' table, the bags' table, and their scores."""
    shards, fold, fps = ShardSet(job.target), job.fold, job.config.fps
    reader = LabelReader.of(shards, job.config.target)
    roles = {"test": fold.test, "validation": fold.validation, "training": fold.train}
    role, subjects = next((role, subjects) for role, subjects in roles.items() if subjects)

    def tables(shard: Shard) -> tuple[pd.DataFrame, pd.DataFrame]:
        index, who = shard.index, (shard.entry.subject, shard.entry.name)
        scores = scorer.frames(Footage.of(shard)).astype(float).round(DECIMALS)
        frames = (*who, np.arange(len(scores)), index.time_s.round(6), reader.frames(shard), scores)
        timeline, intervals = Timeline.of(index.time_s, index.face, fps), reader.intervals(shard)
        bags = Bags.from_intervals(intervals, fps, len(timeline.seen))
        peaks = bags.peaks(np.where(timeline.seen, scores[timeline.frame_of_tick], np.nan))
        labelled = (*who, *intervals.round(6).T, np.where(bags.mostly(timeline.seen), peaks, np.nan))
        return (
            pd.DataFrame(dict(zip(FRAME_COLUMNS, frames, strict=True))),
            pd.DataFrame(dict(zip(BAG_COLUMNS, labelled, strict=True))),
        )

    tested = shards.of(subjects)
    frames, bags = (pd.concat(parts, ignore_index=True) for parts in zip(*ranks.map(tables, tested), strict=True))
    scores: dict[str, Any] = score_results(frames, bags) | {
        "data": job.target.name,
        "label": reader.name,
        "scored": role,
        "circular": reader.scale.circular,
        "synthetic": shards.manifest.synthetic,
    }
    if reader.scale.classes:
        scores["accuracy"] = class_accuracies(bags)
    for group in sorted({shard.entry.group for shard in tested} - {""}):
        videos = [shard.entry.name for shard in tested if shard.entry.group == group]
        own = score_results(frames[frames["video"].isin(videos)], bags[bags["video"].isin(videos)])
        scores.setdefault("groups", {})[group] = own
    return frames, bags, scores
