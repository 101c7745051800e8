"""PCC, MAE, ICC(3,1) and CCC, from sums that add up over subjects, so a bootstrap needs no frames."""

import numpy as np

METRICS = ("pcc", "mae", "icc", "ccc")
FEWEST = 5
"""Pairs below which no correlation is given. Any two points lie on a line."""
Scores = dict[str, float | None]


def sums(truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    x, y = np.asarray(truth, float), np.asarray(prediction, float)
    return np.array([len(x), x.sum(), y.sum(), (x * x).sum(), (y * y).sum(), (x * y).sum(), np.abs(x - y).sum()])


def from_sums(totals: np.ndarray, fewest: int = FEWEST) -> dict[str, np.ndarray]:
    """Each metric over the last axis of `totals`; NaN where it is undefined."""
    with np.errstate(divide="ignore", invalid="ignore"):
        x, y, xx, yy, xy, mae = np.moveaxis(totals[..., 1:] / totals[..., :1], -1, 0)
        var_x, var_y = (np.where(ss - s**2 > 1e-12 * ss, ss - s**2, 0) for s, ss in ((x, xx), (y, yy)))
        covariance = np.where((var_x > 0) & (var_y > 0), xy - x * y, 0)
        covariance = np.where(totals[..., 0] >= fewest, covariance, np.nan)
        return {
            "pcc": (covariance / np.sqrt(var_x * var_y)).clip(-1, 1),
            "mae": mae,
            # With two raters, (BMS - EMS) / (BMS + EMS) of Shrout and Fleiss reduces to this.
            "icc": (2 * covariance / (var_x + var_y)).clip(-1, 1),
            "ccc": (2 * covariance / (var_x + var_y + (x - y) ** 2)).clip(-1, 1),
        }


def defined(value: np.ndarray | float) -> float | None:
    return float(value) if np.isfinite(value) else None


def agreement(truth: np.ndarray, prediction: np.ndarray, fewest: int = FEWEST) -> Scores:
    figures = from_sums(sums(truth, prediction), fewest)
    return {name: defined(value) for name, value in figures.items()} | {"n": len(truth)}
