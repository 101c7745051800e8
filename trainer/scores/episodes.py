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


def episode_rows(time_s: np.ndarray, score: np.ndarray, end_s: float, threshold: float) -> list[slice]:
    """Stretches at or above the threshold. A brief dip does not split one; losing the face does."""
    edges_s, stretches = np.append(time_s, end_s), list[list[int]]()
    for first, stop in runs_of(score >= threshold).tolist():
        before = stretches[-1][1] if stretches else None
        if before and edges_s[first] - edges_s[before] < JOIN_S and np.isfinite(score[before:first]).all():
            stretches[-1][1] = stop
        else:
            stretches.append([first, stop])
    shortest_s = min(SHORTEST_S, end_s - time_s[0]) - 1e-6
    return [slice(first, stop) for first, stop in stretches if edges_s[stop] - edges_s[first] >= shortest_s]


def find_episodes(time_s: np.ndarray, score: np.ndarray, end_s: float, threshold: float) -> list[Episode]:
    edges_s, episodes = np.append(time_s, end_s), []
    for rows in episode_rows(time_s, score, end_s, threshold):
        peak = rows.start + score[rows].argmax()
        values = (edges_s[rows.start], edges_s[rows.stop], score[peak], time_s[peak])
        episodes.append(Episode(*(round(float(value), 3) for value in values)))
    return episodes


def count_episodes(time_s: np.ndarray, truth: np.ndarray, prediction: np.ndarray, threshold: float) -> np.ndarray:
    """Of one video: its true episodes, those found, the false ones, and the hours with both a face and a label.

    A true episode is found if a predicted one overlaps it, and counts only if a face was seen in it. A predicted one is
    false if no label in it reaches the threshold, and counts only if most of it is labelled.
    """
    totals, step_s = np.zeros(4), float(np.median(np.diff(time_s))) if len(time_s) > 1 else 0
    # Rows that were filtered out of a file leave a gap that nobody watched.
    gaps = np.flatnonzero(np.diff(time_s) > max(JOIN_S, 2 * step_s)) + 1
    for part in np.split(np.stack([time_s, truth, prediction]), gaps, axis=1) if step_s > 0 else ():
        at_s, labels, scores = part
        end_s, flagged = at_s[-1] + step_s, np.zeros(len(at_s), bool)
        true, predicted = (episode_rows(at_s, curve, end_s, threshold) for curve in (labels, scores))
        for rows in predicted:
            flagged[rows] = True
        seen = [rows for rows in true if np.isfinite(scores[rows]).any()]
        judged = [rows for rows in predicted if np.isfinite(labels[rows]).mean() >= 0.5]
        totals += (
            len(seen),
            sum(bool(flagged[rows].any()) for rows in seen),
            sum(not (labels[rows] >= threshold).any() for rows in judged),
            np.diff(at_s, append=end_s)[np.isfinite(labels + scores)].sum() / 3600,
        )
    return totals
