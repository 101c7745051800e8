"""What every reader yields. Nothing downstream knows which data set it came from."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict

VIDEO_SUFFIXES = {
    ".mp4", ".avi", ".mov", ".mkv", ".wmv", ".webm", ".mpg", ".m4v", ".mpeg", ".mts", ".m2ts", ".ts", ".flv", ".3gp",
    ".ogv", ".asf", ".mxf", ".mjpeg", ".h264", ".dv", ".vob",
}  # fmt: skip
IMAGE_FPS = 25.0
ROUNDING_S = 1.0  # People round the last label's time up to a whole second.


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Scale(Frozen):
    """How a label is usually read. Shards keep raw values; all of this is applied on loading."""

    low: float | None = None
    high: float | None = None
    levels: tuple[float, ...] = ()
    """Raw values at which levels 1, 2, ... begin; `low` and `high` are then in levels."""
    delay_s: float = 0
    """How far the raters lag the face."""
    circular: bool = False
    """The label is a formula of the stored action units."""
    classes: bool = False
    """Scores are the classes of an experiment, for which accuracies are customary."""

    def ends(self, labels: np.ndarray) -> tuple[float, float]:
        """The labels stand in for an end that is not declared.

        Rating scales start at 0 or 1. Any other positive label is pain, however low it is among the rest.
        """
        low = self.low
        if low is None:
            lowest = float(labels.min())
            low = lowest if lowest < 0 or lowest == 1 < labels.max() else 0.0
        return low, float(labels.max()) if self.high is None else self.high

    def at_rest(self, labels: np.ndarray) -> float:
        """The score of a face at rest: the low end or, on a signed scale, 0."""
        low, high = self.ends(labels)
        return 0.0 if low < 0 < high else low


class Label(Frozen):
    """One label of one recording: a time track, intervals, or both."""

    times_s: tuple[float, ...] = ()
    values: tuple[float, ...] = ()
    intervals: tuple[tuple[float, float | None, float], ...] = ()
    """(start_s, end_s, score). The end is exclusive; None is the end of the recording."""


@dataclass(frozen=True, kw_only=True)
class Recording:
    name: str
    subject: str
    media: Path
    """A video, a folder of images, an action-unit table, or a folder of coded FACS files."""
    labels: dict[str, Label] = field(default_factory=dict)
    group: str = ""
    face: str = ""
    """Which face is the subject's; see `choice.py`."""
    rest: bool = False
    """The user says that it shows the person at rest throughout."""
    clock_s: tuple[float, ...] = ()
    """Frame times that the data set supplies in place of the container's."""
    place: str = field(default="", compare=False)
    """The line of a table that first names it, for messages."""


@dataclass(frozen=True, kw_only=True)
class Corpus:
    recordings: list[Recording]
    scales: dict[str, Scale]
    """The first is the label to learn unless the config names another."""


@dataclass(frozen=True, kw_only=True)
class ShardOptions:
    """The choices that `wince shard` passes to a reader."""

    fps: float | None = None
    units: bool = False
    frame_labels: Path | None = None
    expressive_only: bool = False
    synthetic: bool = False
    scale: Scale | None = None
    columns: dict[str, str] = field(default_factory=dict)
    """A table's own name for each of our columns that it calls otherwise; empty for one that it lacks."""


def duration_of(times_s: np.ndarray) -> float:
    """The time at which the last of these frames ends."""
    return float(times_s[-1] + (np.median(np.diff(times_s)) if len(times_s) > 1 else 1 / IMAGE_FPS))


def lies_outside(start_s: float, end_s: float | None, duration_s: float) -> bool:
    return start_s >= duration_s or (end_s or 0) > duration_s + ROUNDING_S
