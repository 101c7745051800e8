"""Score curves as inline SVG. Drawn directly, since Matplotlib needs a tenth of a second for each of hundreds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from wince.trainer.scores.episodes import runs_of
from wince.trainer.scores.summary import DISCLAIMER

WIDTH, HEIGHT = 1000, 200
MOST_POINTS = 2000


@cache
def _templates() -> Environment:
    return Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(disclaimer=DISCLAIMER, **context)


@dataclass(frozen=True)
class Curve:
    """Paths in a WIDTH by HEIGHT box. A line breaks, and the ground is shaded, wherever there is no face."""

    title: str
    seconds: float
    low: float
    high: float
    prediction: str
    truth: str
    no_face: str

    @classmethod
    def of(
        cls,
        title: str,
        time_s: np.ndarray,
        prediction: np.ndarray,
        limits: tuple[float, float],
        truth: np.ndarray | None = None,
        bags: Sequence[tuple[float, float, float]] = (),
    ) -> "Curve":
        (low, high), seconds = limits, float(max(time_s[-1], *(end for _, end, _ in bags), 0.04))
        x = np.append(time_s, seconds) / seconds * WIDTH

        def height(values: Any) -> Any:
            return (high - values) / (high - low) * HEIGHT

        def line(values: np.ndarray) -> str:
            stretches = (_thinned(values, a, b, len(values)) for a, b in runs_of(np.isfinite(values)))
            return "".join("M" + " ".join(f"{x[i]:.1f},{height(values[i]):.1f}" for i in s) + "h.1" for s in stretches)

        labelled = "".join(f"M{a / seconds * WIDTH:.1f},{height(y):.1f}H{b / seconds * WIDTH:.1f}" for a, b, y in bags)
        frames = "" if truth is None else line(truth)
        gaps = "".join(
            f"M{x[a]:.1f},0H{max(x[b], x[a] + 1):.1f}V{HEIGHT}H{x[a]:.1f}z" for a, b in runs_of(np.isnan(prediction))
        )
        return cls(title, seconds, low, high, line(prediction), frames or labelled, gaps)


def limits_of(*values: Any) -> tuple[float, float]:
    """An axis that holds every value."""
    every = np.concatenate([np.asarray(part, float).ravel() for part in values])
    known = every[np.isfinite(every)].tolist() or [0]
    low = math.floor(min(known) * 2 + 0.01) / 2
    return low, max(math.ceil(max(known)), low + 1)


def _thinned(values: np.ndarray, first: int, stop: int, total: int) -> np.ndarray:
    """Indices to draw. A long video keeps each bin's lowest and highest point, so no peak is lost."""
    size = 2 * total // MOST_POINTS
    if size < 3:
        return np.arange(first, stop)
    bins = [(a, values[a : min(a + size, stop)]) for a in range(first, stop, size)]
    return np.unique([first, stop - 1, *(a + pick(part) for a, part in bins for pick in (np.argmin, np.argmax))])
