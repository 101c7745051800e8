"""A recording on the model's timeline, with only the labels that its role in the run allows: frames or bags."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from wince.shards.store.format import Shard
from wince.trainer.config.settings import Config
from wince.trainer.data.labels import LabelReader
from wince.trainer.data.timeline import EARLY, Timeline
from wince.trainer.objectives.levels import Levels


@dataclass(frozen=True)
class Bags:
    """Intervals of ticks with one label each, the worst that happens in them (equation 1)."""

    start: np.ndarray
    end: np.ndarray
    """Exclusive."""
    label: np.ndarray

    @classmethod
    def from_frames(cls, truth: np.ndarray, frames: int, stride: int) -> "Bags":
        """Windows labelled with their maximum; NaN where most of a window has no label."""
        frames = min(frames, len(truth))
        windows = np.lib.stride_tricks.sliding_window_view(truth, frames)[::stride]
        start = np.arange(len(windows)) * stride
        labelled = 2 * np.isfinite(windows).sum(axis=1) >= frames
        return cls(start, start + frames, np.where(labelled, np.fmax.reduce(windows, axis=1), np.nan))

    @classmethod
    def from_intervals(cls, intervals: np.ndarray, fps: float, ticks: int) -> "Bags":
        start, end = np.ceil(intervals[:, :2].T * fps - EARLY).astype(int)
        start = np.minimum(start, ticks - 1)
        return cls(start, end.clip(start + 1, ticks), intervals[:, 2])

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, which: np.ndarray) -> "Bags":
        return Bags(self.start[which], self.end[which], self.label[which])

    def mostly(self, seen: np.ndarray) -> np.ndarray:
        count = np.concatenate([[0], np.cumsum(seen)])
        return 2 * (count[self.end] - count[self.start]) >= self.end - self.start

    def peaks(self, scores: np.ndarray) -> np.ndarray:
        """Each bag's highest score, passing over NaN."""
        return np.array([np.fmax.reduce(scores[a:b]) for a, b in zip(self.start, self.end, strict=True)])

    def ceiling(self, ticks: int) -> np.ndarray:
        """Per tick, the lowest label of any bag that holds it: no frame is worse than its bag."""
        ceiling = np.full(ticks, np.inf)
        for start, end, label in zip(self.start, self.end, self.label, strict=True):
            ceiling[start:end] = np.minimum(ceiling[start:end], label)
        return ceiling

    def narrowed(self, ceiling: np.ndarray, seen: np.ndarray) -> "Bags":
        """Each bag cut down to where its peak can be, given the milder bags that overlap it."""
        rows = set()
        for start, end, label in zip(self.start, self.end, self.label, strict=True):
            possible = np.flatnonzero((ceiling[start:end] >= label) & seen[start:end])
            rows.add((start + possible[0], start + possible[-1] + 1, label) if len(possible) else (start, end, label))
        table = np.array(sorted(rows)).reshape(-1, 3)
        return Bags(table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2])


Supervision = Literal["frames", "source", "bags", "unlabelled"]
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
    if supervision == "source":  # An interval without any pain labels all its frames.
        resting = max(reader.scale.low or 0, 0)
        intervals = Bags.from_intervals(reader.intervals(shard), config.fps, len(truth))
        calm = (intervals.ceiling(len(truth)) == resting) & timeline.seen
        truth = np.where(np.isnan(truth) & calm, resting, truth)
    if supervision != "bags":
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
