"""How each tool lays out a table of action units, and what one of its rows says about a face."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wince.shards.recordings.recording import Frozen

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in any unit that a table keeps to."""
Cells = Sequence[str]
OPENFACE3_UNITS = (1, 2, 4, 6, 9, 12, 25, 26)
"""The order in its list, as its demo2.py names them."""
HEAD_MM = 150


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
        values, found = (_numbers(cells[self.at[name]]) for name in ("action_units", "face_detection"))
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


def _numbers(cell: str) -> list[float]:
    return [number(part) for part in re.findall(r"[^\[\],\s]+", cell)]


def _real(box: Box | None) -> Box | None:
    return box if box and math.isfinite(sum(box)) and box[2] > box[0] and box[3] > box[1] else None
