"""Stretches of pain, read off a curve."""

from typing import NamedTuple

import numpy as np

JOIN_S, SHORTEST_S = 0.4, 0.2


class Episode(NamedTuple):
    start: float
    end: float
    """Seconds, exclusive."""
    peak: float
    peak_time: float


def runs_of(flags: np.ndarray) -> np.ndarray:
    """Rows of (first, past the last) for each stretch of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def find_episodes(time_s: np.ndarray, score: np.ndarray, end_s: float, threshold: float) -> list[Episode]:
    """Stretches at or above the threshold. A brief dip does not split one; losing the face does."""
    edges_s, stretches = np.append(time_s, end_s), list[list[int]]()
    for first, stop in runs_of(score >= threshold).tolist():
        before = stretches[-1][1] if stretches else None
        if before and edges_s[first] - edges_s[before] < JOIN_S and np.isfinite(score[before:first]).all():
            stretches[-1][1] = stop
        else:
            stretches.append([first, stop])
    episodes = []
    for first, stop in stretches:
        if edges_s[stop] - edges_s[first] >= min(SHORTEST_S, end_s - time_s[0]) - 1e-6:
            peak = first + score[first:stop].argmax()
            episodes.append(
                Episode(*(round(float(v), 3) for v in (edges_s[first], edges_s[stop], score[peak], time_s[peak])))
            )
    return episodes
