"""An xlsx workbook as Excel shows it: visible sheets, merged cells and formatted times."""

import datetime as dt
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from wince.shards.plumbing.errors import InputError

NO_VALUE = "\0formula"
"""Stands for a formula that failed or was never worked out. XML cannot hold this text."""
Lines = Iterator[tuple[int, list[str]]]


def unpacked_bytes(path: Path) -> int:
    with _readable(path), zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def visible_sheets(path: Path) -> Iterator[tuple[str, Lines]]:
    """Each sheet's title and numbered rows."""
    from openpyxl import load_workbook

    with _readable(path), warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
        book = load_workbook(path, read_only=True, data_only=True, keep_links=False)
        # XlsxWriter saves 0 for every formula, and asks Excel to work them all out on opening.
        stale = bool(re.search(rb'fullCalcOnLoad="(1|true)"', book._archive.read("xl/workbook.xml")))
    with closing(book):
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                yield sheet.title, _lines(path, sheet, stale)


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever zip, XML or conversion error the damage causes.
        raise InputError(f"{path}: not a readable workbook ({error}). Save it again, as xlsx or CSV.") from None


def _lines(path: Path, sheet: Any, stale: bool) -> Lines:
    with _readable(path):
        last_rows, valueless = _merges_and_formulas(sheet, stale)
        sheet.reset_dimensions()
        merged: dict[int, tuple[int, str]] = {}
        for line, row in enumerate(sheet.iter_rows(), start=1):
            cells = [NO_VALUE if (line, at) in valueless else _shown(cell) for at, cell in enumerate(row)]
            merged = {at: merge for at, merge in merged.items() if merge[0] >= line}
            merged |= {at: (last_rows[line, at], text) for at, text in enumerate(cells) if (line, at) in last_rows}
            for at, (_, text) in merged.items():
                cells += [""] * (at + 1 - len(cells))
                cells[at] = text
            yield line, cells


def _merges_and_formulas(sheet: Any, stale: bool) -> tuple[dict[tuple[int, int], int], set[tuple[int, int]]]:
    """By (line, index): where each merged cell ends, and the formulas without a value.

    openpyxl tells neither unless it holds the whole sheet in memory.
    """
    from openpyxl.utils import range_boundaries

    last_rows, valueless = {}, set()
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            tag = element.tag.rpartition("}")[2]
            if tag == "mergeCell":
                left, top, _, bottom = range_boundaries(element.attrib["ref"])
                last_rows[top, left - 1] = bottom
            elif tag == "c" and len(element) and element[0].tag.rpartition("}")[2] == "f":
                value = element.findtext("{*}v")
                if value is None or (stale and value == "0") or (not value and element.get("t") != "str"):
                    column, line, *_ = range_boundaries(element.attrib["r"])
                    valueless.add((line, column - 1))
            elif tag == "row":
                element.clear()
    return last_rows, valueless


def _shown(cell: Any) -> str:
    """A cell as Excel displays it: a typed 1:05 is stored as 65 minutes, and 007 as 7."""
    value = cell.value
    if cell.data_type == "e":
        return NO_VALUE
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value) - dt.datetime.min
    if isinstance(value, dt.timedelta):
        minutes, seconds = divmod(value.total_seconds() / (1 if "s" in cell.number_format.lower() else 60), 60)
        return f"{minutes:.0f}:{seconds:09.6f}".removesuffix(".000000")
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)
