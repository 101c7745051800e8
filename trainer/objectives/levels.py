"""The map between a user's scale and the levels that every model works in."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from wince.shards.recordings.recording import Scale

TOP_LEVEL = 5
"""Models work on the paper's 0 to 5. Other scales are mapped onto it, and scores are mapped back."""
Values = TypeVar("Values", bound=Any)


@dataclass(frozen=True, kw_only=True)
class Levels:
    """All fields are scores on the user's scale."""

    zero: float
    """Level 0, a face at rest: the scale's low end or, on a signed scale, 0."""
    top: float
    """Level 5, and the highest score."""
    low: float | None
    """The lowest score. None on a signed scale that nobody declared."""

    @classmethod
    def of(cls, scale: Scale, labels: np.ndarray) -> "Levels":
        """From the ends that the scale declares. The labels stand in for an end that it does not."""
        (low, high), zero = scale.ends(labels), scale.at_rest(labels)
        if zero != low:
            return cls(zero=zero, top=scale.high or float(np.abs(labels).max()), low=scale.low)
        return cls(zero=low, top=high if high > low else low + TOP_LEVEL, low=low)

    @property
    def signed(self) -> bool:
        """Scores can lie below level 0."""
        return self.low != self.zero

    @property
    def ends(self) -> tuple[float, float]:
        return self.zero if self.low is None else self.low, self.top

    def to_levels(self, scores: Values) -> Values:
        return (scores - self.zero) * (TOP_LEVEL / (self.top - self.zero))

    def to_scores(self, levels: Values) -> Values:
        return levels * ((self.top - self.zero) / TOP_LEVEL) + self.zero
