"""Score curves as inline SVG. Drawn directly, since Matplotlib needs a tenth of a second for each of hundreds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wince.trainer.scores.episodes import Episode, runs_of
from wince.trainer.scores.scale import ScoreScale

WIDTH, HEIGHT, THINNEST = 1000, 200, 2
MOST_POINTS = 2000


@dataclass(frozen=True)
class Curve:
    """Paths in a WIDTH by HEIGHT box. A line breaks, and the ground is shaded, wherever there is no face."""

    title: str
    scale: ScoreScale
    seconds: float
    low: float
    high: float
    paths: dict[str, str]
    """By layer, from back to front."""
    marks: list[tuple[float, float]]
    """Numbered points, in percent from the left and the top."""

    @classmethod
    def of(
        cls,
        title: str,
        time_s: np.ndarray,
        prediction: np.ndarray,
        scale: ScoreScale,
        *,
        limits: tuple[float, float] | None = None,
        truth: np.ndarray | None = None,
        bags: Sequence[tuple[float, float, float]] = (),
        episodes: Sequence[Episode] = (),
        marked: Sequence[int] = (),
    ) -> "Curve":
        low, high = limits or limits_of(prediction, scale.low, scale.high, scale.threshold)
        ends_s = [*(end for _, end, _ in bags), *(episode.end for episode in episodes)]
        seconds = float(max(time_s[-1] + np.median(np.diff(time_s)) if len(time_s) > 1 else 0, *ends_s, 0.04))
        edges_s = np.append(time_s, seconds)
        x = edges_s / seconds * WIDTH

        def height(values: Any) -> Any:
            return (high - values) / (high - low) * HEIGHT

        def line(values: np.ndarray) -> str:
            stretches = (_thinned(values, a, b, len(values)) for a, b in runs_of(np.isfinite(values)))
            return "".join("M" + " ".join(f"{x[i]:.1f},{height(values[i]):.1f}" for i in s) + "h.1" for s in stretches)

        def bands(spans_s: Any) -> str:
            spans = np.reshape(spans_s, (-1, 2)) / seconds * WIDTH
            return "".join(f"M{a:.1f},0h{max(b - a, THINNEST):.1f}V{HEIGHT}H{a:.1f}z" for a, b in spans)

        labelled = "".join(f"M{a / seconds * WIDTH:.1f},{height(y):.1f}H{b / seconds * WIDTH:.1f}" for a, b, y in bags)
        paths = {
            "episodes": bands([episode[:2] for episode in episodes]),
            "no-face": bands(edges_s[runs_of(np.isnan(prediction))]),
            "threshold": f"M0,{height(scale.threshold):.1f}H{WIDTH}",
            "truth": ("" if truth is None else line(truth)) or labelled,
            "prediction": line(prediction),
        }
        marks = [(round(100 * x[i] / WIDTH, 1), round(100 * height(float(prediction[i])) / HEIGHT, 1)) for i in marked]
        return cls(title, scale, seconds, low, high, paths, marks)

    def key(self) -> dict[str, str]:
        return {
            "prediction": "the model's score",
            "truth": "the true label",
            "threshold": f"threshold, {self.scale.threshold:g}",
            "episodes": "episode",
            "no-face": "no face, so no score",
        }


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
