"""Action-unit tables from OpenFace, py-feat and SEWA, and UNBC's coded FACS files.

Files and live streams go through one parser, so both give the same rows.
"""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shards.errors import InputError
from shards.files import visible
from shards.recording import IMAGE_FPS, Frozen
from shards.tables import DELIMITERS, HEADER_WITHIN, column_name, read_text

TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}
CODED = (4, 6, 7, 9, 10, 12, 15, 20, 25, 26, 27, 43)
USUAL_FPS = (25, 30, 24, 50, 60, 15, 20, 10, 12, 100, 120, 30000 / 1001, 24000 / 1001, 60000 / 1001)
NAMES = {
    1: "inner brow raiser", 2: "outer brow raiser", 4: "brow lowerer", 5: "upper lid raiser",
    6: "cheek raiser", 7: "lid tightener", 9: "nose wrinkler", 10: "upper lip raiser",
    11: "nasolabial deepener", 12: "lip corner puller", 14: "dimpler", 15: "lip corner depressor",
    17: "chin raiser", 20: "lip stretcher", 23: "lip tightener", 24: "lip pressor", 25: "lips part",
    26: "jaw drop", 27: "mouth stretch", 28: "lip suck", 43: "eyes closed", 45: "blink",
}  # fmt: skip
UnitRow = tuple[int, float, list[float] | None]
"""Frame number, time, and the values; None where the face was not found."""


class Units(Frozen):
    """Which tool measured the units, which fixes their scale, and the columns in order."""

    tool: str
    columns: tuple[str, ...]


@dataclass(frozen=True)
class UnitTrack:
    units: Units
    frames: np.ndarray
    times_s: np.ndarray
    face: np.ndarray
    values: np.ndarray
    people: int = 1
    """How many were seen, the patient included."""

    @classmethod
    def of(cls, units: Units, rows: list[UnitRow]) -> "UnitTrack":
        blank = [0.0] * len(units.columns)
        return cls(
            units,
            np.array([row[0] for row in rows], np.int64),
            np.array([row[1] for row in rows], np.float64),
            np.array([row[2] is not None for row in rows], bool),
            np.array([row[2] or blank for row in rows], np.float32).reshape(-1, len(blank)),
        )


def describe(column: str) -> str:
    """ "AU04" as "AU4 brow lowerer"."""
    unit = re.fullmatch(r"AU(\d+)", column)
    return f"AU{int(unit[1])} {NAMES.get(int(unit[1]), '')}".strip() if unit else column


def holds_units(media: Path) -> bool:
    return any(media.glob("*_facs.txt")) if media.is_dir() else media.suffix.lower() in TABLE_SUFFIXES


def pspi(track: UnitTrack) -> np.ndarray:
    """Prkachin and Solomon's AU4 + max(AU6, AU7) + max(AU9, AU10) + AU43. An absent unit counts as 0."""
    have = dict(zip(track.units.columns, track.values.T, strict=True))
    au = {n: have.get(f"AU{n:02d}", np.zeros(len(track.values))) for n in (4, 6, 7, 9, 10, 43)}
    return au[4] + np.maximum(au[6], au[7]) + np.maximum(au[9], au[10]) + au[43]


class UnitParser:
    """Turns lines, as they come, into one row per frame for one face. `fps` overrides the table's times."""

    def __init__(self, name: str, face: str = "", fps: float | None = None) -> None:
        if face and not face.isdecimal():
            raise InputError(f"{name}: in an action-unit table, choose a face by its face_id, not '{face}'.")
        self.name, self.fps = name, fps
        self.units: Units | None = None
        self.line = 0
        self.followed = float(face) if face else None
        self.place: list[float] | None = None
        self.crowded = False
        self.moment: tuple[int, float] | None = None
        self.answered = True

    def feed(self, lines: Iterable[str]) -> Iterator[UnitRow]:
        for line in lines:
            self.line += 1
            if self.units is None:
                self._try_header(line)
            elif line.strip(" \r\n" + self.delimiter):
                try:
                    yield from self._parse(self.split(line))
                except ValueError as error:
                    raise InputError(f"{self.name}, line {self.line}: {error}. Export it again.") from None

    def close(self) -> Iterator[UnitRow]:
        if self.moment is None:
            raise self._no_table()
        yield from self._unanswered()

    def split(self, line: str) -> list[str]:
        if '"' in line:
            return next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        return line.split(self.delimiter)

    def _no_table(self) -> InputError:
        return InputError(f"{self.name}: no rows of action units. Give a table from OpenFace or py-feat.")

    def _try_header(self, line: str) -> None:
        self.delimiter = max(DELIMITERS, key=line.count)
        self.at = {column_name(cell.lstrip("\ufeff")): i for i, cell in enumerate(self.split(line))}
        for tool, pattern, quality in (("openface", r"au\d\d_r", "confidence"), ("py-feat", r"au\d\d", "facescore")):
            found = sorted(name for name in self.at if re.fullmatch(pattern, name))
            if found:
                columns = {name[:4].upper(): name for name in found} | {"confidence": quality, "turn": "turn"}
                columns = {ours: theirs for ours, theirs in columns.items() if theirs in self.at}
                self.units = Units(tool=tool, columns=tuple(columns))
                self.picks = [self.at[theirs] for theirs in columns.values()]
                self.width = max(i for name, i in self.at.items() if name) + 1
                self.clock = next((self.at[name] for name in ("timestamp", "frametime") if name in self.at), None)
                return
        if self.line > HEADER_WITHIN:
            raise self._no_table()

    def _parse(self, cells: list[str]) -> Iterator[UnitRow]:
        if len(cells) < self.width or "".join(cells[self.width :]).strip():
            raise ValueError(f"{len(cells)} cells where the header has {self.width}")
        moment = self._moment(cells)
        if moment != self.moment:
            if self.moment and moment[1] < self.moment[1]:
                raise ValueError("time runs backwards; the table must hold one video, in order")
            yield from self._unanswered()
            self.moment, self.answered = moment, False
        else:
            self.crowded = True
        if self.answered:
            return
        values = [_number(cells[i]) for i in self.picks]
        worked = math.isfinite(sum(values)) and all(
            _number(cells[self.at[name]]) > 0 for name in ("success", "confidence") if name in self.at
        )
        if self._is_followed(cells, worked):
            self.answered = True
            yield *moment, values if worked else None

    def _moment(self, cells: list[str]) -> tuple[int, float]:
        numbered = "frame" in self.at
        frame = _number(cells[self.at["frame"]]) if numbered else self.moment[0] + 1 if self.moment else 0
        if self.fps:
            time_s = frame / self.fps
        elif self.clock is not None:
            time_s = _number(cells[self.clock])
        else:
            raise InputError(f"{self.name}: the table's times do not give its frame rate. Pass --fps.")
        if not math.isfinite(frame + time_s) or time_s < 0:
            raise ValueError("the frame or its time is missing")
        return int(frame), round(time_s, 6)

    def _is_followed(self, cells: list[str], worked: bool) -> bool:
        """The first face found is kept: by its id in OpenFace 2, by its place in py-feat."""
        if "face_id" in self.at:
            face_id = _number(cells[self.at["face_id"]])
            if self.followed is None and worked:
                self.followed = face_id
            return face_id == self.followed or (self.followed is None and not self.crowded)
        if "facerectx" in self.at and worked:
            place = [_number(cells[self.at[f"facerect{part}"]]) for part in ("x", "y", "width")]
            if self.place and self.crowded and math.dist(place[:2], self.place[:2]) > self.place[2] / 2:
                return False
            self.place = place
        return True

    def _unanswered(self) -> Iterator[UnitRow]:
        if self.moment and not self.answered:
            yield *self.moment, None


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        text = cell.strip().lower()
        return math.nan if not text or "nan" in text or text in ("na", "n/a") else float(text.replace(",", "."))


def read_units(media: Path, face: str = "", fps: float | None = None) -> UnitTrack:
    """A whole table. `fps` is used where the table has no exact times of its own."""
    if media.is_dir():
        return _read_coded(media, fps or IMAGE_FPS)
    lines = read_text(media).splitlines()
    parser = UnitParser(str(media), face)
    rest = iter(lines)
    while parser.units is None and (line := next(rest, None)) is not None:
        list(parser.feed([line]))
    if parser.units and parser.clock is None:
        parser.fps = fps or _infer_fps(parser, lines[parser.line :])
    rows = [*parser.feed(rest), *parser.close()]
    assert parser.units
    return UnitTrack.of(parser.units, rows)


def lacks_clock(media: Path) -> bool:
    """Whether `fps` has an effect."""
    return not np.array_equal(read_units(media, fps=1).times_s, read_units(media, fps=2).times_s)


def _infer_fps(parser: UnitParser, lines: list[str]) -> float | None:
    """py-feat writes floor(frame / fps) as MM:SS, so every row bounds the rate."""
    low, high = 0.0, math.inf
    if {"frame", "approx_time"} <= parser.at.keys():
        for cells in map(parser.split, lines):
            clock = len(cells) >= parser.width and re.search(r"(\d+):(\d+)", cells[parser.at["approx_time"]])
            if clock and (frame := cells[parser.at["frame"]].strip()).isdecimal():
                seconds = 60 * int(clock[1]) + int(clock[2])
                low = max(low, int(frame) / (seconds + 1))
                high = min(high, int(frame) / seconds if seconds else math.inf)
    usual = [fps for fps in USUAL_FPS if low < fps <= high]
    if usual and max(usual) < 1.002 * min(usual):
        return usual[0]
    return (low + high) / 2 if low < high < 1.01 * low else None


def _read_coded(folder: Path, fps: float) -> UnitTrack:
    rows: list[UnitRow] = []
    for frame, path in enumerate(sorted(visible(folder, "*_facs.txt"), key=lambda p: (len(p.name), p.name))):
        try:
            coded = {round(float(unit)): float(level) for unit, level, *_ in map(str.split, _lines(path))}
        except ValueError:
            raise InputError(f"{path}: each line must hold a unit and its intensity. Unpack it again.") from None
        if 43 in coded:
            coded[43] = 1  # Closed eyes have no intensity; being listed is the code.
        rows.append((frame, frame / fps, [coded.get(unit, 0.0) for unit in CODED]))
    return UnitTrack.of(Units(tool="facs", columns=tuple(f"AU{unit:02d}" for unit in CODED)), rows)


def _lines(path: Path) -> list[str]:
    return [line for line in path.read_text(errors="replace").splitlines() if line.strip()]
