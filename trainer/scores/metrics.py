"""Agreement and detection, from moments that add up over subjects, so that resampling them needs no frames.

Libraries compute these figures from the frames, which is too slow to repeat 2,000 times. The tests hold each one to
SciPy, scikit-learn, pingouin or statsmodels.
"""

import numpy as np

AGREEMENT = ("pcc", "mae", "icc", "icc_absolute", "ccc", "bias")
LIMITS = ("loa_low", "loa_high")
METRICS = (*AGREEMENT, *LIMITS, "auc", "sensitivity", "specificity")
FEWEST = 5
"""Pairs below which no correlation is given. Any two points lie on a line."""
Scores = dict[str, float | None]


def moments(truth: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Of one subject. The last three tell differences between subjects from those within one."""
    x, y = np.asarray(truth, float), np.asarray(prediction, float)
    n, products = len(x), [(x * x).sum(), (y * y).sum(), (x * y).sum()]
    return np.array([n, x.sum(), y.sum(), *products, np.abs(y - x).sum(), n > 0, n * n, (y - x).sum() ** 2 / max(n, 1)])


@np.errstate(divide="ignore", invalid="ignore")
def from_moments(totals: np.ndarray, fewest: int = FEWEST) -> dict[str, np.ndarray]:
    """Each figure of agreement over the last axis of `totals`; NaN where it is undefined."""
    n, subjects = totals[..., 0], totals[..., 7]
    x, y, xx, yy, xy, mae, _, size, subject_squares = np.moveaxis(totals[..., 1:] / totals[..., :1], -1, 0)
    var_x, var_y = (np.where(ss - s**2 > 1e-12 * ss, ss - s**2, 0) for s, ss in ((x, xx), (y, yy)))
    covariance = np.where((var_x > 0) & (var_y > 0), xy - x * y, 0)
    bias, var_error = y - x, np.maximum(var_x + var_y - 2 * covariance, 0)
    covariance = np.where(n >= fewest, covariance, np.nan)
    reach = 1.96 * np.sqrt(_repeated_variance(n, subjects, size, var_error, np.maximum(subject_squares - bias**2, 0)))
    return {
        "pcc": (covariance / np.sqrt(var_x * var_y)).clip(-1, 1),
        "mae": mae,
        # With two raters, Shrout and Fleiss's ICC(3,1) and ICC(2,1) reduce to these.
        "icc": (2 * covariance / (var_x + var_y)).clip(-1, 1),
        "icc_absolute": np.minimum(2 * covariance / (var_x + var_y + ((n - 1) * bias**2 - var_error) / n), 1),
        "ccc": (2 * covariance / (var_x + var_y + bias**2)).clip(-1, 1),
        "bias": bias,
        "loa_low": bias - reach,
        "loa_high": bias + reach,
    }


def _repeated_variance(
    n: np.ndarray, subjects: np.ndarray, size: np.ndarray, total: np.ndarray, between: np.ndarray
) -> np.ndarray:
    """Of one error, where the true value varies within a subject (Bland and Altman, 2007).

    `total` and `between` are the sums of squares of a one-way ANOVA, and `size` that of the subjects' sizes, over n.
    """
    within = np.where(n > subjects, n * np.maximum(total - between, 0) / (n - subjects), 0)
    among = (n * between - (subjects - 1) * within) / (n - size)
    return np.where(n > 1, within + np.where(subjects > 1, np.maximum(among, 0), 0), np.nan)


@np.errstate(divide="ignore", invalid="ignore")
def from_counts(counts_2K: np.ndarray) -> np.ndarray:
    """The AUC of pairs counted by class (calm, in pain) and by K rising predictions. A tie is half a win."""
    calm, painful = counts_2K[..., 0, :], counts_2K[..., 1, :]
    return (painful * (calm.cumsum(axis=-1) - calm / 2)).sum(axis=-1) / (painful.sum(axis=-1) * calm.sum(axis=-1))


def class_counts(painful: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    values, places = np.unique(prediction, return_inverse=True)
    return np.stack([np.bincount(places[one], minlength=len(values)) for one in (~painful, painful)])


def roc(painful: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """The rates of false and of true positives, as the cut-off falls past each prediction."""
    above_2K = np.pad(class_counts(painful, prediction)[:, ::-1].cumsum(axis=1), ((0, 0), (1, 0)))
    return above_2K / above_2K[:, -1:]


def auc(painful: np.ndarray, prediction: np.ndarray) -> float:
    return float(from_counts(class_counts(painful, prediction)))


def defined(value: np.ndarray | float) -> float | None:
    return float(value) if np.isfinite(value) else None


def agreement(truth: np.ndarray, prediction: np.ndarray, fewest: int = FEWEST) -> Scores:
    figures = from_moments(moments(truth, prediction), fewest)
    return {name: defined(figures[name]) for name in AGREEMENT} | {"n": len(truth)}
