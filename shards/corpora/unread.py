"""Notice times in the columns of a table that are not read, where ignoring them would move the scores.

What a column holds decides: times lie within their videos, and a start comes before its end. Small numbers can do both
by chance, so names settle those cases. A name that is unknown here leads to a question, never to a guess.
"""

import re
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from shards.recording import ROUNDING_S
from shards.tables import NUMBER, Row, clock_seconds

EDGE = re.compile(r"(?<![a-z])(start|end|stop|begin|from|to|onset|offset)(time|frame|sec)?s?(?![a-z])")
MOMENT = re.compile(r"(?<![a-z])(start|begin|onset|time|timestamp|frame|seconds)(time)?([\W_]*(ms|s|sec))?\W*$")
MEASURE = re.compile(
    r"(?<![a-z])(age|weight|height|bmi|dose|mg|kg|cm|visit|session|trial|day|week|month|year|hour|sex|gender|site|ward"
    r"|rater|id|no|number|instance|complete|fps|rate|score|rating|vas|nrs|bp)s?(?![a-z])"
)
WITH_UNIT = re.compile(r"(.*\d) ?(?:s|secs?|seconds?)")
TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):\d\d")
MOSTLY = 0.75
"""The share of rows that must fit, so that a slip in a few does not hide a column."""
REACH = 0.2
"""Times get at least this far into some video. Codes such as 1 and 2 do so only in very short ones."""


@dataclass(frozen=True)
class Sample:
    """A scored row that has no interval."""

    row: Row
    video: int
    subject: str
    seconds: float
    score: float


@dataclass(frozen=True)
class Column:
    name: str
    place: int
    values: np.ndarray
    """NaN where the cell has no digit."""
    spelled_as_time: bool


def unread_times(header: list[str], read: set[str], samples: list[Sample], time: str = "") -> list[str]:
    """The columns that seem to hold times. If the samples are moments, from column `time`, those that end them."""
    if not samples:
        return []
    seconds = np.array([sample.seconds for sample in samples])
    names = [name for name in dict.fromkeys(header) if name not in read or name == time != ""]
    columns = [column for name in names if (column := _column(name, header.index(name), samples, seconds))]
    for start, end in permutations(columns, 2):
        if (not time or start.name == time) and _bound_intervals(start, end, seconds):
            return [start.name, end.name]
    if time:
        durations = [column for column in columns if column.name.startswith("duration") and _fits(column, seconds)]
        return [time, durations[0].name] if durations else []
    return [column.name for column in columns if _marks_moments(column, samples, seconds)][:1]


def _column(name: str, place: int, samples: list[Sample], seconds: np.ndarray) -> Column | None:
    """None if what it holds, or a well-known name, rules out times."""
    cells = [sample.row.cells.get(name, "") for sample in samples]
    filled = np.array([bool(re.search(r"\d", cell)) for cell in cells])
    values = np.array([_value(cell) for cell in cells])
    if not _mostly(np.isfinite(values), np.where(filled, 0, np.nan)):
        return None
    texts = [cell for cell, value in zip(cells, values, strict=True) if np.isfinite(value)]
    column = Column(name, place, values, not any(map(NUMBER.fullmatch, texts)))
    if EDGE.search(name):
        return column
    time_of_day = all(map(TIME_OF_DAY.fullmatch, texts)) and np.nanmedian(values) >= 5 * 60
    length = re.search("duration|length", name) and _is_length(column, seconds)
    by_subject = {(sample.subject, cell) for sample, cell in zip(samples, cells, strict=True)}
    subjects, videos = len({sample.subject for sample in samples}), len({sample.video for sample in samples})
    of_the_subject = len(by_subject) == subjects < videos - 1 and len(set(texts)) > 1
    measure = MEASURE.search(name) and ":" not in texts[0]
    return None if time_of_day or length or of_the_subject or measure else column


def _value(cell: str) -> float:
    """A time in any spelling; of a range such as 0:05-0:10, its end."""
    *start, text = (part.strip() for part in re.split("[-\N{EN DASH}]", cell, maxsplit=1))
    text = unit[1] if (unit := WITH_UNIT.fullmatch(text)) else text
    value = float(text.replace(",", ".")) if NUMBER.fullmatch(text) else clock_seconds(text)
    return np.nan if value is None or value < 0 or (start and not _value(start[0]) < value) else value


def _mostly(holds: ArrayLike, values: np.ndarray) -> bool:
    known = ~np.isnan(values)
    return bool(known.any() and np.asarray(holds)[known].mean() >= MOSTLY)


def _fits(column: Column, seconds: np.ndarray, per_second: float = 1) -> bool:
    return _mostly(column.values <= (seconds + ROUNDING_S) * per_second, column.values)


def _is_length(column: Column, seconds: np.ndarray) -> bool:
    return bool(np.nanmax(np.abs(column.values - seconds)) < ROUNDING_S)


def _bound_intervals(start: Column, end: Column, seconds: np.ndarray) -> bool:
    both = start.values + end.values
    if not _mostly(start.values < end.values, both):
        return False
    letters = min(3, (len(start.name) + 1) // 2)
    akin = start.name[:letters] == end.name[:letters] or start.name[-letters:] == end.name[-letters:]
    akin = akin or bool(EDGE.search(end.name))
    # In seconds or, where the names belong together, in frames or milliseconds.
    for per_second in (1, 30, 60, 1000) if akin and not end.spelled_as_time else (1,):
        if _fits(end, seconds, per_second):
            reaches = np.nanmax(end.values / per_second / seconds) >= REACH
            precise = start.spelled_as_time or np.nansum(start.values % 1) > 0 < np.nansum(end.values % 1)
            if EDGE.search(end.name) or (akin and per_second == 1):
                return True
            return bool(precise or (reaches and (akin or abs(start.place - end.place) == 1)))
    return False


def _marks_moments(column: Column, samples: list[Sample], seconds: np.ndarray) -> bool:
    """Whether it is called or spelled as a time, or a video has several scores, each at its own value of it."""
    if MOMENT.search(column.name):
        return _fits(column, seconds, 1000 if re.search(r"frame|ms\W*$", column.name) else 1)
    if not _fits(column, seconds) or _is_length(column, seconds):
        return False
    scores = {(sample.video, sample.score) for sample in samples}
    places = {(sample.video, value) for sample, value in zip(samples, column.values.tolist(), strict=True)}
    return column.spelled_as_time or len(places) >= len(scores) > len({sample.video for sample in samples})
