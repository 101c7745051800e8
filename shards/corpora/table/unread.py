"""Notice times in the columns of a table that are not read, where ignoring them would move the scores.

What a column holds decides: times lie within their videos, and a start comes before its end. Small numbers can do both
by chance, so names settle those cases. A name that is unknown here leads to a question, never to a guess.
"""

import re
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from wince.shards.recordings.recording import ROUNDING_S
from wince.shards.tables.sheets import NUMBER, Row, clock_seconds

EDGE = re.compile(r"(?<![a-z])(start|end|stop|begin|from|to|onset|offset)(time|frame|sec)?s?(?![a-z])")
MOMENT = re.compile(r"(?<![a-z])(start|begin|onset|time|timestamp|frame|seconds)(time)?([\W_]+(ms|s|sec))?\W*$")
MEASURE = re.compile(
    r"(?<![a-z])((age|weight|height|width|bmi|dose|mg|kg|cm|sex|gender|id|instance|complete|fps|rate|bp"
    r"|day|week|month|year|hour|site|ward)s?(?![a-z])"
    # These also begin the names of times, such as trial_von.
    r"|(visit|session|trial|rater|no|number|score|rating|vas|nrs)s?[\W\d_]*$)"
)
AMOUNT = r"\d+(?:[.,]\d+)?"
UNITS_S = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, '"': 1, "'": 60, "\u0441": 1, "秒": 1, "分": 60}
WITH_UNIT = re.compile(rf"({AMOUNT}) ?(ms|[{''.join(UNITS_S)}])(?:e[ckg]\w*|in[a-z]*)?\.? ?")
TIMECODE = re.compile(r"(\d+:\d\d:\d\d)[:;](\d\d)")
RANGE = re.compile(r"(.+?)(?: ?[-~\N{EN DASH}] ?| [^\W\d]{1,3} )(\d.*)")
TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):\d\d")
MOSTLY = 0.75
"""The share of rows that must fit, so that a slip in a few does not hide a column."""
REACH = 0.2
"""Times get at least this far into some video. Codes such as 1 and 2 do so only in very short ones."""
LARGEST_RATING, LARGEST_MEASURE = 10, 300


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
    values: np.ndarray
    """NaN where the cell has no digit."""
    spelled_as_time: bool

    @property
    def largest(self) -> float:
        return float(np.nanmax(self.values))

    @property
    def fractional(self) -> bool:
        return bool(np.nansum(self.values % 1))

    def spreads(self, factor: float) -> bool:
        """Times go down towards 0, and a body's measures do not."""
        return factor * float(np.nanmin(self.values)) <= self.largest


def unread_times(header: list[str], read: set[str], samples: list[Sample], time: str = "") -> list[str]:
    """The columns that seem to hold times. Samples that are moments have theirs in column `time`."""
    if not samples:
        return []
    seconds = np.array([sample.seconds for sample in samples])
    names = [name for name in header if name not in read or name == time]
    columns = [column for name in names if (column := _column(name, samples, seconds))]
    timed = set()
    for (first, start), (second, other) in permutations(enumerate(columns), 2):
        if (not time or start.name == time) and (
            _bound_intervals(start, other, seconds, adjacent=abs(first - second) == 1)
            or (second == first + 1 and _last_within(start, other, seconds))
            or (time and other.name.startswith("duration") and _fits(other, seconds))
        ):
            timed |= {start.name, other.name}
    timed |= {column.name for column in columns if not time and _marks_moments(column, samples, seconds)}
    return [name for name in names if name in timed]


def _column(name: str, samples: list[Sample], seconds: np.ndarray) -> Column | None:
    """None if what it holds, or a well-known name, rules out times."""
    cells = [sample.row.cells.get(name, "") for sample in samples]
    filled = np.array([bool(re.search(r"\d", cell)) for cell in cells])
    values = np.array([_value(cell) for cell in cells])
    if not _mostly(np.isfinite(values), np.where(filled, 0, np.nan)):
        return None
    texts = [cell for cell, value in zip(cells, values, strict=True) if np.isfinite(value)]
    column = Column(name, values, not any(map(NUMBER.fullmatch, texts)))
    if EDGE.search(name):
        return column
    time_of_day = all(map(TIME_OF_DAY.fullmatch, texts)) and np.nanmedian(values) >= 5 * 60
    length = re.search("duration|length", name) and _is_length(column, seconds)
    by_subject = {(sample.subject, cell) for sample, cell in zip(samples, cells, strict=True)}
    subjects, videos = len({sample.subject for sample in samples}), len({sample.video for sample in samples})
    of_the_subject = len(by_subject) == subjects < videos - 1 and len(set(texts)) > 1
    counts_videos = videos == len(samples) > 3 and (np.diff(values) == 1).all()
    measure = MEASURE.search(name) and ":" not in texts[0]
    return None if time_of_day or length or of_the_subject or counts_videos or measure else column


def _value(cell: str) -> float:
    """Seconds from a time in any spelling; of a range such as 0:05-0:10, its end. NaN for anything else."""
    text = cell.lower().removeprefix("pt")  # ISO 8601
    if NUMBER.fullmatch(text):
        return value if 0 <= (value := float(text.replace(",", "."))) < np.inf else np.nan
    if (value_s := clock_seconds(TIMECODE.sub(r"\1.\2", text))) is not None:
        return value_s
    if len(text) > 60:
        return np.nan
    if text and not WITH_UNIT.sub("", text):
        return sum(float(amount.replace(",", ".")) * UNITS_S[unit] for amount, unit in WITH_UNIT.findall(text))
    ends = RANGE.fullmatch(text)
    return _value(ends[2]) if ends and not RANGE.fullmatch(ends[2]) and _value(ends[1]) < _value(ends[2]) else np.nan


def _mostly(holds: ArrayLike, values: np.ndarray) -> bool:
    known = ~np.isnan(values)
    return bool(known.any() and np.asarray(holds)[known].mean() >= MOSTLY)


def _fits(column: Column, seconds: np.ndarray) -> bool:
    return _mostly(column.values <= seconds + ROUNDING_S, column.values)


def _reaches(column: Column, seconds: np.ndarray) -> bool:
    return bool(np.nanmax(column.values / seconds) >= REACH)


def _is_length(column: Column, seconds: np.ndarray) -> bool:
    return bool(np.nanmax(np.abs(column.values - seconds)) < ROUNDING_S)


def _bound_intervals(start: Column, end: Column, seconds: np.ndarray, adjacent: bool) -> bool:
    if not _mostly(start.values < end.values, start.values + end.values):
        return False
    letters = min(3, (len(start.name) + 1) // 2)
    akin = start.name[:letters] == end.name[:letters] or start.name[-letters:] == end.name[-letters:]
    named, early = bool(EDGE.search(end.name)), start.spreads(6)
    if _fits(end, seconds):
        precise = start.spelled_as_time or (end.fractional and (start.fractional or not start.largest))
        beyond_ratings = end.largest > LARGEST_RATING
        return named or precise or (akin and beyond_ratings) or ((akin or adjacent) and _reaches(end, seconds))
    # Frames or milliseconds. Nearly any number fits as one of those, so more is asked of the pair.
    for per_second in () if end.spelled_as_time else (30, 60, 1000):
        if _fits(scaled := Column(end.name, end.values / per_second, False), seconds):
            unlike_measures = end.largest > LARGEST_MEASURE or (early and start.largest > LARGEST_RATING)
            return named or ((akin or (adjacent and unlike_measures)) and _reaches(scaled, seconds))
    return False


def _last_within(start: Column, duration: Column, seconds: np.ndarray) -> bool:
    end = Column("", start.values + duration.values, False)
    precise = start.spelled_as_time or (start.fractional and duration.fractional)
    likely = precise or (start.spreads(6) and start.largest > LARGEST_RATING)
    return likely and _mostly(duration.values > 0, end.values) and _fits(end, seconds) and _reaches(end, seconds)


def _marks_moments(column: Column, samples: list[Sample], seconds: np.ndarray) -> bool:
    """Whether it is called, spelled or scattered as times are, or each of a video's scores has its own value of it."""
    if _is_length(column, seconds):
        return False
    if MOMENT.search(column.name):
        return _fits(column, seconds * (1000 if re.search(r"frame|ms\W*$", column.name) else 1))
    scattered = column.fractional and column.spreads(3) and column.largest > 1 and _reaches(column, seconds)
    scores = {(sample.video, sample.score) for sample in samples}
    places = {(sample.video, value) for sample, value in zip(samples, column.values.tolist(), strict=True)}
    tells_apart = len(places) >= len(scores) > len({sample.video for sample in samples})
    return _fits(column, seconds) and (column.spelled_as_time or scattered or tells_apart)
