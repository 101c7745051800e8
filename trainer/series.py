"""A recording on the model's timeline, with only the labels that its role in the run allows."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shards.format import Shard
from trainer.bags import Bags
from trainer.config import Config
from trainer.labels import LabelReader
from trainer.levels import Levels
from trainer.timeline import Timeline

Supervision = Literal["frames", "bags", "unlabelled"]
NO_BAGS = Bags(np.zeros(0, int), np.zeros(0, int), np.zeros(0))


@dataclass(frozen=True, kw_only=True, eq=False)
class Series:
    shard: Shard
    timeline: Timeline
    truth: np.ndarray
    """Per step; NaN without a face or a label, and everywhere unless frame labels are allowed."""
    bags: Bags = NO_BAGS
    bags_without_face: int = 0

    def __len__(self) -> int:
        return len(self.truth)

    def in_levels(self, levels: Levels) -> "Series":
        bags = replace(self.bags, label=levels.to_levels(self.bags.label))
        return replace(self, truth=levels.to_levels(self.truth), bags=bags)

    def labels(self) -> np.ndarray:
        return np.concatenate([self.truth[np.isfinite(self.truth)], self.bags.label])


def load_series(shard: Shard, reader: LabelReader, supervision: Supervision, config: Config) -> Series:
    timeline = Timeline.of(shard.index.time_s, shard.index.face, config.fps)
    unknown = np.full(len(timeline.seen), np.nan)
    if supervision == "unlabelled":
        return Series(shard=shard, timeline=timeline, truth=unknown)
    truth = np.where(timeline.seen, reader.frames(shard)[timeline.frame_of_step], np.nan)
    if supervision == "frames":
        return Series(shard=shard, timeline=timeline, truth=truth)
    if len(intervals := reader.intervals(shard)):
        bags = Bags.from_intervals(intervals, config.fps, len(truth))
    else:
        bags = Bags.from_frames(truth, config.bag.frames, config.bag.stride)
    visible = bags.mostly(timeline.seen)
    kept = bags[visible & np.isfinite(bags.label)]
    return Series(shard=shard, timeline=timeline, truth=unknown, bags=kept, bags_without_face=int((~visible).sum()))
