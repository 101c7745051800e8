"""Write CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from wince.shards.plumbing import files

FORMULA = re.compile(r"'*[=+\-@\t\r]")
DECIMALS = 5
"""Of a stored score."""


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with files.replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_cells, chain([header], rows)))


def _cells(row: Iterable[Any]) -> list[Any]:
    """Text that a spreadsheet will not run, and nothing where a number is missing."""
    return [as_text(cell) if isinstance(cell, str) else "" if cell is None or cell != cell else cell for cell in row]


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
