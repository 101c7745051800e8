"""An action-unit table: how each tool lays it out, and its lines, as they come, gathered into timed frames."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import Frozen
from wince.shards.tables.sheets import HEADER_WITHIN, column_name, delimiters_of

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in any unit that a table keeps to."""
Cells = Sequence[str]
OPENFACE3_UNITS = (1, 2, 4, 6, 9, 12, 25, 26)
"""The order in its list, as its demo2.py names them."""
IN_LIST = re.compile(r"[^\[\],\s]+")
HEAD_MM = 150
USUAL_FPS = (25, 30, 24, 50, 60, 15, 20, 10, 12, 100, 120, 30000 / 1001, 24000 / 1001, 60000 / 1001)
STOPPED_AFTER = 3
"""A clock that shows one time for this many frames from the start is none."""


class NoClock(InputError):
    """The table can be read only with a frame rate."""


class Units(Frozen):
    """Which tool measured the units, which fixes their scale, and the columns in order."""

    tool: str
    columns: tuple[str, ...]


@dataclass(slots=True)
class Face:
    values: list[float] | None
    """None for a face that was seen but not measured."""
    box: Box | None
    face_id: float | None
    """The tracker that followed it. OpenFace hands these out again, so it is not a person."""


def _around(values: list[float]) -> Box:
    return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])


def _projected(values: list[float]) -> Box:
    x, y, depth = values[0], values[1], 2 * values[2] or math.nan
    return (2 * x - HEAD_MM) / depth, (2 * y - HEAD_MM) / depth, (2 * x + HEAD_MM) / depth, (2 * y + HEAD_MM) / depth


PLACES: tuple[tuple[list[str], Callable[[list[float]], Box]], ...] = (
    ([f"facerect{part}" for part in ("x", "y", "width", "height")], lambda v: (v[0], v[1], v[0] + v[2], v[1] + v[3])),
    # The jaw's ends, the chin and the brows, among 68 landmarks; then the same outline in MediaPipe's mesh.
    ([f"{axis}_{point}" for point in (0, 8, 16, 19, 24) for axis in "xy"], _around),
    ([f"lm_mp_{point}_{axis}" for point in (234, 152, 454, 10) for axis in "xy"], _around),
    (["pose_tx", "pose_ty", "pose_tz"], _projected),
)


class Layout:
    """A table with a column for each unit. `at` gives each column's place by its name."""

    def __init__(self, at: dict[str, int], tool: str, columns: dict[str, str]) -> None:
        self.at, self.units = at, Units(tool=tool, columns=tuple(columns))
        self.picks = [at[theirs] for theirs in columns.values()]
        self.width = max(place for name, place in at.items() if name) + 1
        self.frame = self._first("frame", "frame_idx", "frame_index")
        self.clock = self._first("timestamp", "frametime", "frame_time_in_ms")
        self.rank = self._first("face_id", "face")
        """It rises among the rows of one frame."""
        self.face_id = self._first("face_id")
        self.checks = [at[name] for name in ("success", "confidence") if name in at]
        self.place = next((([at[n] for n in names], box) for names, box in PLACES if at.keys() >= {*names}), None)

    def face(self, cells: Cells, before: list[Face]) -> Face | None:
        """None where the tool found none. `before` are this frame's faces so far."""
        values = [number(cells[place]) for place in self.picks]
        if not math.isfinite(sum(values)) or not all(number(cells[place]) > 0 for place in self.checks):
            return None
        box = self.place[1]([number(cells[place]) for place in self.place[0]]) if self.place else None
        face_id = math.nan if self.face_id is None else number(cells[self.face_id])
        return Face(values, _real(box), face_id if math.isfinite(face_id) else None)

    def picture(self, cells: Cells) -> tuple[float, float] | None:
        """The width and height of the frame, which only py-feat 2 states."""
        if not self.at.keys() >= {"framewidth", "frameheight"}:
            return None
        return number(cells[self.at["framewidth"]]), number(cells[self.at["frameheight"]])

    def _first(self, *names: str) -> int | None:
        return next((self.at[name] for name in names if name in self.at), None)


class OpenFace3(Layout):
    """Its cells hold lists. Its `timestamp` is when it ran, and its `face_id` a rank by confidence in one frame."""

    def __init__(self, at: dict[str, int]) -> None:
        columns = {f"AU{unit:02d}": "action_units" for unit in OPENFACE3_UNITS} | {"confidence": "face_detection"}
        super().__init__(at, "openface3", columns)
        self.clock = self.face_id = None

    def face(self, cells: Cells, before: list[Face]) -> Face | None:
        values, found = ([*map(number, IN_LIST.findall(cells[at]))] for at in (self.picks[0], self.picks[-1]))
        if not values or not math.isfinite(sum(values)):
            return None
        if len(values) != len(OPENFACE3_UNITS) or len(found) < 5:
            raise ValueError(f"expected {len(OPENFACE3_UNITS)} action units, and a box with its confidence")
        # Version 0.1.26 measures a frame's first face, and writes those units on every face's row.
        copied = any(face.values and face.values[:-1] == values for face in before)
        return Face(None if copied else [*values, found[4]], _real((found[0], found[1], found[2], found[3])), None)


def layout_of(at: dict[str, int]) -> Layout | None:
    """None if these names are no tool's header."""
    if at.keys() >= {"action_units", "face_detection"}:
        return OpenFace3(at)
    for tool, pattern, quality in (
        ("openface", r"au(\d\d)_r", "confidence"),
        ("py-feat", r"au(\d\d)", "facescore"),
        ("libreface", r"au_(\d\d?)_intensity", None),
    ):
        if found := {f"AU{int(unit[1]):02d}": name for name in at if (unit := re.fullmatch(pattern, name))}:
            extras = {ours: name for ours, name in (("confidence", quality), ("turn", "turn")) if name and name in at}
            return Layout(at, tool, dict(sorted(found.items())) | extras)
    return None


def number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        text = cell.strip().lower()
        return math.nan if not text or "nan" in text or text in ("na", "n/a") else float(text.replace(",", "."))


def _real(box: Box | None) -> Box | None:
    return box if box and math.isfinite(sum(box)) and box[2] > box[0] and box[3] > box[1] else None


@dataclass(slots=True)
class Frame:
    number: int
    time_s: float
    faces: list[Face] = field(default_factory=list)
    again: bool = False
    """More rows of a frame that has already been handed on."""


class FrameReader:
    """`fps` overrides the table's times."""

    def __init__(self, name: str, fps: float | None) -> None:
        self.name, self.fps = name, fps
        self.layout: Layout | None = None
        self.picture: tuple[float, float] | None = None
        self.line = self.count = 0
        self.first = self.last = Frame(-1, 0)
        self.open: Frame | None = None
        self.stamp, self.rank, self.crowded = "", math.nan, False

    def feed(self, lines: Iterable[str]) -> Iterator[Frame]:
        """The last frame waits for more rows only in a table that has had several for one frame."""
        for line in lines:
            self.line += 1
            try:
                if self.layout is None:
                    self._try_header(line)
                elif line.strip(" \r\n" + self.delimiter) and line.strip() != self.header:
                    yield from self._parse(self.layout, self.split(line))
            except (ValueError, csv.Error) as error:
                raise InputError(f"{self.name}, line {self.line}: {error}. Export it again.") from None
        if not self.crowded:
            yield from self._hand_on()

    def close(self) -> Iterator[Frame]:
        if not self.count:
            raise self._no_table()
        if self.count > 1 and self.last.time_s == self.first.time_s:
            raise self._no_clock()
        yield from self._hand_on()

    def split(self, line: str) -> list[str]:
        if '"' in line:
            return next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        return line.split(self.delimiter)

    def infer_fps(self, lines: Iterable[str]) -> float | None:
        """py-feat writes floor(frame / fps) as MM:SS, so every row bounds the rate."""
        assert self.layout
        low, high, at = 0.0, math.inf, self.layout.at
        for cells in map(self.split, lines) if {"frame", "approx_time"} <= at.keys() else ():
            clock = len(cells) >= self.layout.width and re.search(r"(\d+):(\d+)", cells[at["approx_time"]])
            if clock and (frame := re.fullmatch(r"\s*(\d+)([.,]0*)?\s*", cells[at["frame"]])):
                seconds = 60 * int(clock[1]) + int(clock[2])
                low = max(low, int(frame[1]) / (seconds + 1))
                high = min(high, int(frame[1]) / seconds if seconds else math.inf)
        usual = [fps for fps in USUAL_FPS if low < fps <= high]
        if usual and max(usual) < 1.002 * min(usual):
            return usual[0]
        return (low + high) / 2 if low < high < 1.01 * low else None

    def _no_clock(self) -> NoClock:
        return NoClock(f"{self.name}: the table's times do not give its frame rate. Pass --fps.")

    def _no_table(self) -> InputError:
        return InputError(f"{self.name}: no rows of action units. Give a table from OpenFace, py-feat or LibreFace.")

    def _try_header(self, line: str) -> None:
        self.header, self.delimiter = line.strip(), delimiters_of(line)[0]
        self.layout = layout_of({column_name(cell.lstrip("\ufeff")): i for i, cell in enumerate(self.split(line))})
        if self.layout is None and self.line > HEADER_WITHIN:
            raise self._no_table()

    def _hand_on(self) -> Iterator[Frame]:
        frame, self.open = self.open, None
        if frame:
            yield frame

    def _parse(self, layout: Layout, cells: Cells) -> Iterator[Frame]:
        if len(cells) < layout.width or "".join(cells[layout.width :]).strip():
            raise ValueError(f"{len(cells)} cells where the header has {layout.width}")
        stamp = "" if layout.clock is None else cells[layout.clock].strip()
        rank = math.nan if layout.rank is None else number(cells[layout.rank])
        if layout.frame is None:
            frame = float(self.last.number + (not (rank > self.rank and stamp == self.stamp)))
        elif not math.isfinite(frame := number(cells[layout.frame])) or frame < 0:
            raise ValueError("the frame's number is missing")
        same = int(frame) == self.last.number and stamp == self.stamp
        self.stamp, self.rank = stamp, rank
        if same:
            self.crowded = True
            self.open = self.open or Frame(self.last.number, self.last.time_s, again=True)
        else:
            yield from self._hand_on()
            self._begin(layout, int(frame), stamp)
            self.picture = self.picture or layout.picture(cells)
        assert self.open
        if face := layout.face(cells, self.last.faces):
            self.open.faces.append(face)

    def _begin(self, layout: Layout, frame: int, stamp: str) -> None:
        time_s = round(self._time_s(layout, frame, stamp), 6)
        if time_s < self.last.time_s:
            raise ValueError("time runs backwards; the table must hold one video, in order")
        self.open = self.last = Frame(frame, time_s)
        self.first = self.first if self.count else self.last
        self.count += 1
        if self.count == STOPPED_AFTER and time_s == 0:
            raise self._no_clock()

    def _time_s(self, layout: Layout, frame: int, stamp: str) -> float:
        if self.fps:
            from_one = layout.units.tool == "openface" and (self.first.number if self.count else frame) > 0
            return (frame - from_one) / self.fps
        if layout.clock is None:
            raise self._no_clock()
        if math.isnan(time_s := number(stamp)) and not self.last.time_s:
            return 0  # An empty column is a clock that stands still.
        if not 0 <= time_s < math.inf:
            raise ValueError("the frame's time is missing")
        if layout.clock == layout.at.get("frame_time_in_ms"):
            # Despite that name, LibreFace has written seconds since September 2024. No frame lasts 2 s, or under 2 ms.
            return time_s / 1000 if time_s > 2 * frame else time_s
        if layout.frame is None and self.count > 1:
            return self._unrounded(time_s, stamp)
        return time_s

    def _unrounded(self, time_s: float, stamp: str) -> float:
        """SEWA writes some rows to four digits, so that past 100 s five frames share a time, and it can step back.

        Such a row is put one frame after the last, as far as its digits allow.
        """
        if "e" not in stamp.lower():
            return time_s
        period_s = (self.last.time_s - self.first.time_s) / (self.count - 1)
        slack_s = 10.0 ** int(Decimal(stamp.replace(",", ".")).as_tuple().exponent) / 2
        if 2 * slack_s < period_s or not time_s:
            return time_s
        return min(max(self.last.time_s + period_s, time_s - slack_s), time_s + slack_s)
