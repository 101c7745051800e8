"""Raw labels to a run's scale: quantised, transformed, and moved back by the raters' delay."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shards.errors import InputError, nearest
from shards.format import Shard, ShardSet
from shards.recording import Label, Scale
from trainer.config import Labels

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
        spacing_s = _spacing(times_s)
        closest = np.searchsorted((times_s[1:] + times_s[:-1]) / 2, wanted_s)
        # Labels much sparser than frames are spot checks: each holds for its own frame alone.
        reach_s = 0.75 * spacing_s if spacing_s <= 2 * NEAR_S else 0.5 * _spacing(wanted_s) + 1e-6
        near = np.abs(times_s[closest] - wanted_s) <= reach_s
        return np.where(near, self._convert(np.array(label.values))[closest], np.nan)

    def intervals(self, shard: Shard) -> np.ndarray:
        """Rows of start_s, end_s and score."""
        delay_s, rows = self.scale.delay_s, shard.labels.get(self.name, Label()).intervals
        table = np.array([(a - delay_s, np.inf if b is None else b - delay_s, y) for a, b, y in rows]).reshape(-1, 3)
        return np.column_stack([table[:, :2].clip(0, shard.entry.seconds), self._convert(table[:, 2])])

    def _convert(self, values: np.ndarray) -> np.ndarray:
        if self.scale.levels:
            values = np.digitize(values, self.scale.levels).astype(float)
        return TRANSFORMS[self.settings.transform](values)


def _spacing(times_s: np.ndarray) -> float:
    return float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0.04
