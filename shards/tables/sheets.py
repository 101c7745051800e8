"""Tables as people and spreadsheets save them: CSV in any dialect, or xlsx."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from wince.shards.plumbing.errors import InputError
from wince.shards.tables.workbook import NO_VALUE, Lines, unpacked_bytes, visible_sheets

DELIMITERS = ",;\t|"
DECIMAL_COMMA = re.compile(r",(?<=\d,)(?=\d)")
HEADER_WITHIN = 50
MOST_BYTES = 1 << 30
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
YES = ("yes", "y", "true", "t", "1", "x", "checked", "\N{CHECK MARK}", "\N{HEAVY CHECK MARK}")
NO = ("no", "n", "false", "f", "0", "unchecked", "")
"""REDCap exports a tick box as Checked or Unchecked."""
FILE_NAME = re.compile(r".+\.[A-Za-z]\w{1,4}")


@dataclass(frozen=True, slots=True)
class Row:
    """One line of a table. Its readers raise ValueError with a message that lacks only the place."""

    line: int
    cells: dict[str, str]
    surplus: bool
    commas_separate: bool

    def __getitem__(self, column: str) -> str:
        text = self.cells.get(column, "")
        if text == NO_VALUE:
            raise ValueError(
                f"'{column}' is a formula without a saved value. Type the value, or recalculate and save it in Excel."
            )
        return text

    def number(self, column: str) -> float:
        text = self[column].replace("\N{MINUS SIGN}", "-")
        if not NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise ValueError(f"'{column}' ({text or 'empty'}) is not a number. Write it as 2 or 2.5.")
        if self.commas_separate and THOUSANDS.fullmatch(text):
            raise ValueError(f"'{column}' ({text}) may be {value} or {value * 1000:.0f}. Write one of those.")
        return value

    def seconds(self, column: str) -> float:
        if (clock_s := clock_seconds(self[column])) is not None:
            return clock_s
        if not NUMBER.fullmatch(self[column]) or (time_s := self.number(column)) < 0:
            raise ValueError(
                f"'{column}' ({self[column] or 'empty'}) is not a time. "
                "Write seconds from the start of the video, or m:s, or h:m:s."
            )
        return round(time_s, 6)

    def flag(self, column: str) -> bool:
        text = re.sub(r"(?<=^[01])[.,]0+$", "", self[column].lower())
        if text not in YES + NO:
            raise ValueError(
                f"'{column}' ({self[column]}) is neither yes nor no. Write yes, or leave it empty. "
                f"If the column means something else, add --column {column}= with nothing after the sign."
            )
        return text in YES

    def check_width(self) -> None:
        if self.surplus:
            raise ValueError("it has more cells than the header. Quote cells that hold the separator.")


@dataclass(frozen=True)
class Sheet:
    """A CSV file, or one sheet of a workbook. Its rows are read as they are asked for, once."""

    place: str
    header: list[str]
    """In lower case. A column without a name of its own goes by its number from 1. Empty if required ones lack."""
    repeated: frozenset[str]
    """The names that several columns have."""
    rows: Iterator[Row]


def clock_seconds(text: str) -> float | None:
    if not (clock := CLOCK.fullmatch(text)):
        return None
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
    return round(3600 * hours + 60 * minutes + seconds, 6)


def delimiters_of(text: str) -> list[str]:
    """The likeliest first. A comma between digits does not count, since it may be a decimal mark."""
    return sorted(DELIMITERS, key=DECIMAL_COMMA.sub("", text).count, reverse=True)


def read_text(path: Path) -> str:
    from bs4 import UnicodeDammit

    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    _check_size(path, path.stat().st_size)
    return UnicodeDammit(path.read_bytes() or b"\n", user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def _check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{path}: tables over {MOST_BYTES >> 30} GiB of text are not read. Split it.")


def read_sheets(path: Path, required: Sequence[str], renamed: Mapping[str, str]) -> Iterator[Sheet]:
    """Each table in a file: its header, found under any title, and the rows below it that are not empty.

    A required column may go by its name in `renamed`. If those names are all numbers, there need be no header.
    """
    names = [{name, renamed.get(name, name)} for name in required]
    numbered = all(renamed.get(name, name).isdecimal() for name in required)
    last_column = max(int(renamed[name]) for name in required) if numbered else None
    found, workbook = False, path.suffix.lower() in (".xlsx", ".xlsm") and path.is_file()
    if workbook:
        _check_size(path, unpacked_bytes(path))
        for title, lines in visible_sheets(path):
            header, lines = _under_header(lines, names, last_column)
            found |= bool(header)
            yield _sheet(f"{path}, sheet '{title}'", header, lines, "")
    else:
        text, faults = read_text(path), []
        for delimiter in delimiters_of(text[:4096]):
            try:
                header, lines = _under_header(_records(path, text, delimiter), names, last_column)
            except InputError as fault:  # Perhaps a quote that only seems open, under the wrong separator.
                faults.append(fault)
                continue
            if found := bool(header):
                needed = [at for at, name in enumerate(header) if any(name in either for either in names)]
                yield _sheet(str(path), header, _unswallowed(path, lines, delimiter, needed), delimiter)
                break
        if faults and not found:
            raise faults[0]
    if not found:
        raise InputError(
            f"{path}: no header row with the columns {', '.join(renamed.get(name, name) for name in required)}"
            f"{' on a visible sheet' * workbook}. Add one, and save as CSV or xlsx. "
            "`wince shard table` takes other names as --column OURS=THEIRS."
        )


def column_name(cell: str) -> str:
    return unicodedata.normalize("NFC", " ".join(cell.split()).strip("\"'").lower())


def _under_header(lines: Lines, names: list[set[str]], last_column: int | None) -> tuple[list[str], Lines]:
    above = []
    for line, cells in islice(lines, HEADER_WITHIN):
        above.append((line, cells))
        header = [column_name(cell) for cell in cells]
        if all(either.intersection(header) for either in names):
            return header, chain([(line, cells)], lines)  # It is checked as a row is, and skipped as a repeat.
    width = max((len(cells) for _, cells in above), default=0)
    numbers = [str(number + 1) for number in range(width)] if last_column and width >= last_column else []
    return numbers, chain(above, lines)


def _sheet(place: str, header: list[str], lines: Lines, delimiter: str) -> Sheet:
    firsts = {name: at for at, name in reversed(list(enumerate(header)))}
    unique = [name if name and firsts[name] == at else str(at + 1) for at, name in enumerate(header)]

    def rows() -> Iterator[Row]:
        for line, raw in lines:
            cells = [unicodedata.normalize("NFC", cell.strip()) for cell in raw]
            names = unique or [str(number + 1) for number in range(len(cells))]
            repeats_header = header and all(map(str.__eq__, map(column_name, cells), header)) and len(cells) > 1
            if any(cells) and not repeats_header:
                yield Row(line, dict(zip(names, cells, strict=False)), any(cells[len(names) :]), delimiter == ",")

    return Sheet(place, unique, frozenset(name for at, name in enumerate(header) if firsts[name] != at), rows())


def _records(path: Path, text: str, delimiter: str) -> Lines:
    """Each record, with the line on which it begins. csv's strict mode would also refuse `"a" , b`."""
    ended, line = False, 1

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from (match[0] for match in LINE.finditer(text))
        ended = True

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if ended:
                raise _open_quote(path, line)
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:  # A cell has outgrown csv's limit.
        if reader.line_num > line:
            raise _open_quote(path, line) from None
        raise InputError(f"{path}, line {line}: a cell is too long. Shorten it.") from None


def _unswallowed(path: Path, lines: Lines, delimiter: str, needed: list[int]) -> Lines:
    """A later quote closes a stray one. Unlike a note with line breaks, such a record has rows inside it."""
    for line, cells in lines:
        if "\n" in (joined := delimiter.join(cells)) or "\r" in joined:
            parts = [part for text in joined.splitlines() if len(part := text.split(delimiter)) > needed[-1]]
            if any(_looks_like_a_row([part[at].strip(' "') for at in needed]) for part in parts[1:]):
                raise _open_quote(path, line)
        yield line, cells


def _looks_like_a_row(needed: list[str]) -> bool:
    numbers = [bool(NUMBER.fullmatch(cell)) for cell in needed]
    return not all(numbers) and (any(numbers) or any(map(FILE_NAME.fullmatch, needed)))


def _open_quote(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: a quote opens here and is not closed, so it swallows the rows below. Close or remove it."
    )
