"""Raw labels to a run's scale: quantised, transformed, and moved back by the raters' delay."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wince.shards.plumbing.errors import InputError, nearest
from wince.shards.recordings.recording import Label, Scale
from wince.shards.store.format import Shard, ShardSet
from wince.trainer.config.settings import Labels

NEAR_S = 0.15
TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": np.asarray,
    "absolute": np.abs,
    "negative": lambda values: np.maximum(-values, 0),
}


@dataclass(frozen=True)
class LabelReader:
    name: str
    scale: Scale
    settings: Labels

    @classmethod
    def of(cls, shards: ShardSet, settings: Labels) -> "LabelReader":
        scales = shards.manifest.scales
        name = settings.label or next(iter(scales), "")
        if name not in scales:
            raise InputError(f"{shards.folder}: no label '{name}'. Did you mean '{nearest(name, scales)}'?")
        scale = scales[name]
        if not settings.quantise and scale.levels:
            scale = scale.model_copy(update={"levels": (), "high": None})
        if settings.transform != "none" and scale.low is not None and scale.high is not None:
            reached = TRANSFORMS[settings.transform](np.clip([scale.low, 0, scale.high], scale.low, scale.high))
            scale = scale.model_copy(update={"low": float(reached.min()), "high": float(reached.max())})
        if settings.delay_s is not None:
            scale = scale.model_copy(update={"delay_s": settings.delay_s})
        return cls(name, scale, settings)

    def frames(self, shard: Shard) -> np.ndarray:
        """Each frame's nearest label in time; NaN where none is near."""
        label, wanted_s = shard.labels.get(self.name, Label()), shard.index.time_s + self.scale.delay_s
        if not label.times_s:
            return np.full(len(wanted_s), np.nan)
        times_s = np.array(label.times_s)
        closest, spacing_s = _closest(times_s, wanted_s), _spacing(times_s, alone=np.inf)
        near = np.abs(times_s[closest] - wanted_s) <= (0.75 * spacing_s if spacing_s <= 2 * NEAR_S else -1)
        # Labels much sparser than frames are spot checks: each holds for its own frame alone.
        own = _closest(wanted_s, times_s)
        placed = ~near[own] & (np.abs(wanted_s[own] - times_s) <= max(NEAR_S, _spacing(wanted_s, alone=0)))
        values = self._convert(np.array(label.values))
        spots = np.full(len(wanted_s), np.nan)
        np.fmax.at(spots, own[placed], values[placed])
        return np.where(near, values[closest], spots)

    def stated(self, shard: Shard) -> int:
        """How many intervals the recording has."""
        return len(shard.labels.get(self.name, Label()).intervals)

    def intervals(self, shard: Shard) -> np.ndarray:
        """Rows of start_s, end_s and score. One that the delay moves mostly out of the recording is left out."""
        rows, seconds = shard.labels.get(self.name, Label()).intervals, shard.entry.seconds
        table = np.array([(a or -np.inf, np.inf, y) if b is None else (a, b, y) for a, b, y in rows]).reshape(-1, 3)
        stated_s, moved_s = table[:, :2].clip(0, seconds), table[:, :2] - self.scale.delay_s
        inside_s = np.minimum(moved_s[:, 1], seconds) - np.maximum(moved_s[:, 0], 0)
        kept = 2 * inside_s >= stated_s[:, 1] - stated_s[:, 0]
        return np.column_stack([moved_s.clip(0, seconds), self._convert(table[:, 2])])[kept]

    def _convert(self, values: np.ndarray) -> np.ndarray:
        if self.scale.levels:
            values = np.digitize(values, self.scale.levels).astype(float)
        return TRANSFORMS[self.settings.transform](values)


def _closest(times_s: np.ndarray, wanted_s: np.ndarray) -> np.ndarray:
    return np.searchsorted((times_s[1:] + times_s[:-1]) / 2, wanted_s)


def _spacing(times_s: np.ndarray, alone: float) -> float:
    return float(np.median(np.diff(times_s))) if len(times_s) > 1 else alone
