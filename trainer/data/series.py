"""A recording on the model's timeline, with only the labels that its role in the run allows."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from wince.shards.store.format import Shard
from wince.trainer.config.settings import Config
from wince.trainer.data.bags import Bags
from wince.trainer.data.labels import LabelReader
from wince.trainer.data.timeline import Timeline
from wince.trainer.objectives.levels import Levels

Supervision = Literal["frames", "bags", "unlabelled"]
NO_BAGS = Bags(np.zeros(0, int), np.zeros(0, int), np.zeros(0))


@dataclass(frozen=True, kw_only=True, eq=False)
class Series:
    shard: Shard
    timeline: Timeline
    truth: np.ndarray
    """Per tick; NaN without a face or a label, and everywhere unless frame labels are allowed."""
    bags: Bags = NO_BAGS
    bags_without_face: int = 0
    """Those that the delay moved out of the recording included."""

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
    truth = _per_tick(np.where(shard.index.face, reader.frames(shard), np.nan), timeline)
    if supervision == "frames":
        return Series(shard=shard, timeline=timeline, truth=truth)
    if stated := reader.stated(shard):
        bags = Bags.from_intervals(reader.intervals(shard), config.fps, len(truth))
    else:
        bags = Bags.from_frames(truth, config.bag.frames, config.bag.stride)
    visible = bags.mostly(timeline.seen)
    kept, without_face = bags[visible & np.isfinite(bags.label)], (stated or len(bags)) - int(visible.sum())
    return Series(shard=shard, timeline=timeline, truth=unknown, bags=kept, bags_without_face=without_face)


def _per_tick(labels: np.ndarray, timeline: Timeline) -> np.ndarray:
    """The label of the frame that a tick shows or, if that has none, the highest of the frames that it skips."""
    shown, skipped = labels[timeline.frame_of_tick], np.full(len(timeline.seen), np.nan)
    np.fmax.at(skipped, timeline.tick_of_frame, labels)
    return np.where(timeline.seen, np.where(np.isnan(shown), skipped, shown), np.nan)
