"""Write CSV that is safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from shards import files
from shards.tables import as_text

DECIMALS = 5
"""Of a stored score."""


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with files.replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_cells(header))
        writer.writerows(map(_cells, rows))


def _cells(row: Iterable[Any]) -> list[Any]:
    """Text that a spreadsheet will not run, and nothing where a number is missing."""
    return [as_text(cell) if isinstance(cell, str) else "" if cell is None or cell != cell else cell for cell in row]
