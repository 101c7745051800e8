"""What scores are read against: the label's name and ends, where pain begins, and the trivial guesses."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np

from wince.shards.recordings.recording import Frozen, Scale
from wince.trainer.models.family import Card
from wince.trainer.objectives.levels import Levels

Guesses = Mapping[str, float | Mapping[str, float]]
"""Constant answers by name. In a study each test subject has their own, from their fold's training labels."""


class ScoreScale(Frozen):
    label: str
    low: float
    high: float
    threshold: float
    """A truth or a prediction at or above it is pain."""
    steps: tuple[float, ...] = ()
    """The raw labels at which levels 1, 2, ... begin, if they were quantised."""
    inferred: bool = False
    """Nobody declared its ends, so they are those of some labels."""

    @classmethod
    def of(cls, card: Card) -> Self:
        known = {"steps": card.scale.levels, "inferred": card.scale.high is None}
        return cls._of(card.label, card.levels).model_copy(update=known)

    @classmethod
    def from_truth(cls, truth: np.ndarray) -> Self:
        known = truth[np.isfinite(truth)]
        levels = Levels.of(Scale(), known if len(known) else np.zeros(1))
        lowest = float(known.min(initial=levels.zero))
        return cls._of("score", levels).model_copy(update={"low": lowest, "inferred": True})

    @classmethod
    def _of(cls, label: str, levels: Levels) -> Self:
        low, high = levels.ends
        return cls(label=label, low=low, high=high, threshold=round(levels.to_scores(1.0), 9))

    def at(self, threshold: float | None) -> Self:
        """With the user's threshold, if any, in place of a fifth of the scale."""
        return self if threshold is None else self.model_copy(update={"threshold": threshold})

    @property
    def name(self) -> str:
        return f"{self.label} level" if self.steps else self.label

    @property
    def ends(self) -> str:
        return f"{self.low:.3g} to {self.high:.3g}" if self.high < 1000 else f"{self.low:.0f} to {self.high:.0f}"

    def __str__(self) -> str:
        return f"{self.name} ({self.ends})"

    def number(self, score: float, finer: int = 0) -> str:
        """To between a 40th and a 400th of the scale, which is all that a model can mean."""
        return f"{score:z.{max(0, 2 - math.floor(math.log10(2.5 * (self.high - self.low)))) + finer}f}"

    def out_of(self, score: float) -> str:
        top = self.ends.rpartition(" ")[2]
        return f"{self.number(score)} " + (f"of {top}" if self.low >= 0 else f"on {self.ends}")

    def meaning(self) -> str:
        text = f"Scores are '{self.label}' on a scale of {self.ends}"
        if self.steps:
            starts = ", ".join(f"{step:g}" for step in self.steps)
            return (
                f"Scores are {len(self.steps) + 1} quantised levels of '{self.label}', {self.ends}, and not its raw "
                f"values. The levels from 1 up begin at raw values of {starts}."
            )
        return text + (", which was inferred from the labels." if self.inferred else ".")
