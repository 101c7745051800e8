"""Bags: intervals of ticks with one label each, the worst that happens in them (equation 1)."""

from dataclasses import dataclass

import numpy as np

from wince.trainer.data.timeline import EARLY


@dataclass(frozen=True)
class Bags:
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
