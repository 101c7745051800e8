"""Stored frames, in a shard or in a temporary tar."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wince.shards.store.format import Index, Shard
from wince.shards.store.tars import unit_rows


@dataclass(frozen=True)
class Footage:
    index: Index
    read: Callable[[np.ndarray], list[bytes]]

    @classmethod
    def of(cls, shard: Shard) -> "Footage":
        return cls(shard.index, shard.read)

    def rows(self, frames: np.ndarray) -> np.ndarray:
        return unit_rows(self.read(frames))
