"""From a camera's stored frames to a model's ticks, which come at the rate that it was trained on.

A tick shows the first frame with a face that falls in it. A tick without one repeats the tick before, so a
faceless frame never reaches a model. Both rules need only the past, so streams follow them too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from wince.shards.store.format import Index, Shard, unit_rows

EARLY = 0.25
"""A frame this share of a tick early still counts as on time; containers round their timestamps."""
STALE_S = 1.0


@dataclass(frozen=True)
class Footage:
    """Stored frames, in a shard or in a temporary tar."""

    index: Index
    read: Callable[[np.ndarray], list[Any]]
    """Frames' samples: JPEG crops, rows of action units, or stored features."""
    rest: Callable[[], list[Any]] | None = None
    """The samples whose median is its reference. None takes them from this recording."""

    @classmethod
    def of(cls, shard: Shard) -> "Footage":
        return cls(shard.index, shard.read)

    def rows(self, frames: np.ndarray) -> np.ndarray:
        return unit_rows(self.read(frames))


def tick_of(time_s: np.ndarray | float, fps: float) -> np.ndarray:
    return np.floor(np.multiply(time_s, fps) + EARLY + 1e-6).astype(np.int64)


@dataclass(frozen=True)
class Timeline:
    tick_of_frame: np.ndarray
    frame_of_tick: np.ndarray
    seen: np.ndarray
    """Per tick: the face was in view. Only these ticks enter a loss."""

    @classmethod
    def of(cls, time_s: np.ndarray, face: np.ndarray, fps: float) -> "Timeline":
        ticks = tick_of(time_s, fps)
        every = np.arange(ticks[-1] + 1)
        faces = np.flatnonzero(face)
        if not len(faces):
            return cls(ticks, np.zeros_like(every), np.zeros(len(every), bool))
        own_ticks, first = np.unique(ticks[faces], return_index=True)
        shown = np.maximum(np.searchsorted(own_ticks, every, "right") - 1, 0)
        latest = np.searchsorted(ticks, every, "right") - 1
        waiting = (latest >= 0) & face[latest] & (every - ticks[latest] <= STALE_S * fps)
        return cls(ticks, faces[first][shown], (own_ticks[shown] == every) | waiting)
