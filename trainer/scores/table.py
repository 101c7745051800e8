"""A table of results, as terminals, pages and files take it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

RESAMPLES, FEWEST_SUBJECTS = 2000, 10
"""Of an interval. With fewer subjects it covers the truth far less often than 95%."""
WIDEST = 6
"""Columns of figures that fit across a sheet of A4."""


def shown(value: float | None, decimals: int = 3) -> str:
    return "undefined" if value is None else f"{value:z.{decimals}f}"


@dataclass(frozen=True)
class Estimate:
    value: float | None
    interval: Sequence[float] | None = None
    decimals: int = 3

    def parts(self) -> list[str]:
        value, *ends = (shown(number, self.decimals) for number in (self.value, *(self.interval or ())))
        return [value, f"[{', '.join(ends)}]"] if ends else [value]

    def __str__(self) -> str:
        return " ".join(self.parts())


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    keys: int = 1
    """How many of the first columns say what a row is about."""

    def blocks(self) -> list["Table"]:
        """Narrow tables that hold every cell between them. Each repeats the keys."""
        figures = range(self.keys, len(self.header))
        width = math.ceil(len(figures) / math.ceil(len(figures) / WIDEST)) if figures else 1

        def part(row: Sequence[Any], first: int) -> list[Any]:
            return [*row[: self.keys], *row[first : first + width]]

        return [
            Table(part(self.header, first), [part(row, first) for row in self.rows], self.keys)
            for first in figures[::width] or [self.keys]
        ]
