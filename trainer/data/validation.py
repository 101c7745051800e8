"""Who validates, where the user has named nobody."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from wince.trainer.data.series import Series

PAPER_TRAIN_SHARE = 15 / 24
SHARE = 1 / 5


class Spread(NamedTuple):
    """Of one person's labels."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, recordings: Iterable[Series]) -> "Spread | None":
        labels = np.concatenate([[], *(series.labels() for series in recordings)])
        return cls(labels.mean(), labels.min(), labels.max()) if len(labels) else None


def last_ids(subjects: Iterable[str]) -> frozenset[str]:
    """9 in 24, in sorted order, as the paper's authors do."""
    ordered = sorted(subjects)
    return frozenset(ordered[round(len(ordered) * PAPER_TRAIN_SHARE) :])


def balanced(spreads: Mapping[str, Spread | None], turn: int = 0) -> frozenset[str]:
    """A fifth of the people: they are ranked by mean label, and each run of about five gives one.

    `turn` moves the choice along the runs. Someone without a label could choose nothing, so stays in training.
    """
    known = {subject: spread for subject, spread in spreads.items() if spread}
    ranked = sorted(known or spreads, key=lambda subject: (known[subject].mean if known else 0, subject))
    if len(ranked) < 2:
        return frozenset()
    # Every other run is reversed, so that a low pick from one meets a high pick from the next.
    runs = [run[:: (-1) ** at] for at, run in enumerate(np.array_split(range(len(ranked)), _count(len(ranked))))]
    choices = [
        frozenset(ranked[run[(len(run) // 2 + later) % len(run)]] for run in runs)
        for later in range(turn, turn + len(runs[0]))
    ]

    def vary(subjects: Iterable[str]) -> bool:
        return len({end for one in subjects if one in known for end in (known[one].low, known[one].high)}) > 1

    # Equal labels teach nothing, and have no CCC. The first turn that avoids them is taken.
    return max(choices, key=lambda chosen: (vary(known.keys() - chosen), vary(chosen)))


def _count(people: int) -> int:
    return max(1, round(people * SHARE))
