"""Figures over folds and seeds, with intervals from resampling subjects."""

from dataclasses import dataclass

import numpy as np

from wince.trainer.scores.metrics import from_sums

RESAMPLES = 2000
WAYS = ("pooled", "subject mean")


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if not np.isfinite(self.value):
            return "undefined"
        return f"{self.value:.3f}" + f" [{self.low:.3f}, {self.high:.3f}]" * bool(np.isfinite(self.low))


def resampled(sums_RS7: np.ndarray, way: str) -> dict[str, np.ndarray]:
    """Each metric as the mean over seeds R: first for the subjects S as they are, then for each resample.

    A missing result is all zeros. The resamples depend only on S, so two rows' are paired.
    """
    subjects = sums_RS7.shape[1]
    draws = np.random.default_rng(0).multinomial(subjects, np.full(subjects, 1 / subjects), RESAMPLES)
    counts_BS = np.vstack([np.ones(subjects), draws[: RESAMPLES * (subjects > 1)]])
    if way == "pooled":
        per_seed = from_sums(counts_BS @ sums_RS7)
    else:
        per_seed = {name: mean_of(values[:, None], 2, counts_BS) for name, values in from_sums(sums_RS7).items()}
    return {name: mean_of(values_RB, 0) for name, values_RB in per_seed.items()}


def mean_of(values: np.ndarray, axis: int, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """The mean of the defined values."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values * weights, axis) / (np.isfinite(values) * weights).sum(axis)


def estimate(values_B: np.ndarray) -> Estimate:
    """The value with its 95% percentile interval."""
    resamples = values_B[1:][np.isfinite(values_B[1:])]
    low, high = (
        np.percentile(resamples, [2.5, 97.5]) if len(resamples) and np.isfinite(values_B[0]) else (np.nan, np.nan)
    )
    return Estimate(float(values_B[0]), float(low), float(high))
