"""Tables as people and spreadsheets save them: CSV in any dialect, or xlsx."""

import csv
import datetime as dt
import io
import math
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from shards.errors import InputError

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50
MOST_BYTES = 1 << 30
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a table. Its readers raise ValueError with a message that lacks only the place."""

    line: int
    cells: dict[str, str]
    surplus: bool
    commas_separate: bool

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str) -> float:
        text = self[column].replace("\N{MINUS SIGN}", "-")
        if not NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise ValueError(f"'{column}' ({text or 'empty'}) is not a number. Write it as 2 or 2.5.")
        if self.commas_separate and THOUSANDS.fullmatch(text):
            raise ValueError(f"'{column}' ({text}) may be {value} or {value * 1000:.0f}. Write one of those.")
        return value

    def seconds(self, column: str) -> float:
        if clock := CLOCK.fullmatch(self[column]):
            hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
            return round(3600 * hours + 60 * minutes + seconds, 6)
        if not NUMBER.fullmatch(self[column]) or self.number(column) < 0:
            raise ValueError(
                f"'{column}' ({self[column] or 'empty'}) is not a time. "
                "Write seconds from the start of the video, or m:s, or h:m:s."
            )
        return round(self.number(column), 6)

    def check_width(self) -> None:
        if self.surplus:
            raise ValueError("it has more cells than the header. Quote cells that hold the separator.")


def read_text(path: Path) -> str:
    from bs4 import UnicodeDammit

    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: tables over {MOST_BYTES >> 30} GiB are not read. Split it.")
    return UnicodeDammit(path.read_bytes() or b"\n", user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def read_table(path: Path, required: Sequence[str]) -> tuple[list[str], list[Row]]:
    """The lower-case header, found under any title, and the rows below it that are not empty."""
    try:
        for delimiter, lines in _readings(path):
            for _, cells in islice(lines, HEADER_WITHIN):
                header = [column_name(cell) for cell in cells]
                if set(required) <= set(header):
                    return header, list(_rows(header, lines, delimiter))
    except (csv.Error, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a readable table ({error}). Save it as CSV or xlsx.") from None
    raise InputError(f"{path}: no header row with the columns {', '.join(required)}. Add one, and save as CSV or xlsx.")


def column_name(cell: str) -> str:
    return cell.strip().strip("\"'").lower()


def _rows(header: list[str], lines: Iterable[tuple[int, list[str]]], delimiter: str) -> Iterator[Row]:
    for line, raw in lines:
        cells = [unicodedata.normalize("NFC", cell.strip()) for cell in raw]
        if any(cells) and [cell.lower() for cell in cells] != header:
            yield Row(line, dict(zip(header, cells, strict=False)), any(cells[len(header) :]), delimiter == ",")


def _readings(path: Path) -> Iterator[tuple[str, Iterator[tuple[int, list[str]]]]]:
    """Each way to cut the file into numbered rows: one per sheet, or one per separator."""
    if path.suffix.lower() in (".xlsx", ".xlsm") and path.is_file():
        from openpyxl import load_workbook

        for sheet in load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True):
            sheet.reset_dimensions()
            yield "", enumerate(([_shown(cell) for cell in row] for row in sheet.iter_rows()), start=1)
        return
    text = read_text(path)
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        yield delimiter, ((reader.line_num, cells) for cells in reader)


def _shown(cell: Any) -> str:
    """A cell as Excel displays it: a typed 1:05 is stored as 65 minutes, and 007 as 7."""
    value = cell.value
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value) - dt.datetime.min
    if isinstance(value, dt.timedelta):
        return f"{value.total_seconds() / (1 if 's' in cell.number_format.lower() else 60):f}"
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
