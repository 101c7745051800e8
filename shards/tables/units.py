"""Action-unit tables from OpenFace, py-feat, LibreFace and SEWA, and UNBC's coded FACS files.

Files and live streams go through one parser, so both give the same rows.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.files import visible
from wince.shards.recordings.recording import IMAGE_FPS
from wince.shards.tables.sheets import read_text
from wince.shards.tables.unit_frames import STOPPED_AFTER, Frame, FrameReader, NoClock
from wince.shards.tables.unit_frames import Units as Units
from wince.shards.tables.unit_people import People

TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}
CODED = (4, 6, 7, 9, 10, 12, 15, 20, 25, 26, 27, 43)
NAMES = {
    1: "inner brow raiser", 2: "outer brow raiser", 4: "brow lowerer", 5: "upper lid raiser",
    6: "cheek raiser", 7: "lid tightener", 9: "nose wrinkler", 10: "upper lip raiser",
    11: "nasolabial deepener", 12: "lip corner puller", 14: "dimpler", 15: "lip corner depressor",
    17: "chin raiser", 20: "lip stretcher", 23: "lip tightener", 24: "lip pressor", 25: "lips part",
    26: "jaw drop", 27: "mouth stretch", 28: "lip suck", 43: "eyes closed", 45: "blink",
}  # fmt: skip
UnitRow = tuple[int, float, list[float] | None]
"""Frame number, time, and the values; None where the face was not found."""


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
    def of(cls, units: Units, rows: list[UnitRow], people: int = 1) -> "UnitTrack":
        blank = [0.0] * len(units.columns)
        return cls(
            units,
            np.array([row[0] for row in rows], np.int64),
            np.array([row[1] for row in rows], np.float64),
            np.array([row[2] is not None for row in rows], bool),
            np.array([row[2] or blank for row in rows], np.float32).reshape(-1, len(blank)),
            people,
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
    """Turns lines, as they come, into one row per frame for the patient. `fps` overrides the table's times.

    The patient is chosen by all the lines so far, so the choice may change as more arrive.
    """

    def __init__(self, name: str, face: str = "", fps: float | None = None) -> None:
        self.name, self.reader, self.seen = name, FrameReader(name, fps), People(name, face)

    @property
    def units(self) -> Units | None:
        return self.reader.layout.units if self.reader.layout else None

    def feed(self, lines: Iterable[str]) -> Iterator[UnitRow]:
        return self._rows(self.reader.feed(lines), final=False)

    def close(self, lines: Iterable[str] = ()) -> Iterator[UnitRow]:
        """`lines` are the last."""
        return self._rows(chain(self.reader.feed(lines), self.reader.close()), final=True)

    def _rows(self, frames: Iterable[Frame], final: bool) -> Iterator[UnitRow]:
        followed = [(frame, self.seen.follow(frame)) for frame in frames]
        patient = self.seen.patient(self.reader.picture, final)
        for frame, faces in followed:
            if not frame.again:
                yield frame.number, frame.time_s, next((faces[t].values for t in patient if t in faces), None)


def read_units(media: Path, face: str = "", fps: float | None = None) -> UnitTrack:
    """A whole table. `fps` is used where the table has no exact times of its own."""
    if media.is_dir():
        return _read_coded(media, fps or IMAGE_FPS)
    lines = read_text(media).splitlines()
    parser = UnitParser(str(media), face, _rate(media, lines, fps))
    rows = list(parser.close(lines))
    assert parser.units
    return UnitTrack.of(parser.units, rows, parser.seen.count())


def lacks_clock(media: Path) -> bool:
    """Whether `fps` has an effect."""
    return media.is_dir() or _rate(media, read_text(media).splitlines(), IMAGE_FPS) is not None


def _rate(media: Path, lines: list[str], fps: float | None) -> float | None:
    """What to time the frames by. None if the table has a clock, which its first frames show."""
    reader = FrameReader(str(media), None)
    try:
        list(islice(chain(reader.feed(lines), reader.close()), STOPPED_AFTER))
    except NoClock:
        if rate := fps or reader.infer_fps(lines):
            return rate
        raise
    return None


def coded_files(folder: Path) -> list[Path]:
    """UNBC's file for each frame, in the order of their numbers."""
    return sorted(visible(folder, "*_facs.txt"), key=lambda path: (len(path.name), path.name))


def _read_coded(folder: Path, fps: float) -> UnitTrack:
    rows: list[UnitRow] = []
    for frame, path in enumerate(coded_files(folder)):
        lines = filter(None, map(str.split, path.read_text(errors="replace").splitlines()))
        try:
            coded = {round(float(unit)): float(level) for unit, level, *_ in lines}
        except ValueError:
            raise InputError(f"{path}: each line must hold a unit and its intensity. Unpack it again.") from None
        if 43 in coded:
            coded[43] = 1  # Closed eyes have no intensity; being listed is the code.
        rows.append((frame, frame / fps, [coded.get(unit, 0.0) for unit in CODED]))
    return UnitTrack.of(Units(tool="facs", columns=tuple(f"AU{unit:02d}" for unit in CODED)), rows)
