"""A clinic's own table: video, subject and score, with an interval, a time or neither."""

import math
import os
import unicodedata
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from wince.shards.corpora.table.events import Edge, event_kind, states
from wince.shards.corpora.table.locate import Locator
from wince.shards.corpora.table.scores import above_their_surroundings, doubtful
from wince.shards.corpora.table.unread import Sample, unread_times
from wince.shards.plumbing.errors import MOST_PROBLEMS_SHOWN, InputError, nearest, raise_all
from wince.shards.recordings.choice import parse_face
from wince.shards.recordings.recording import Corpus, Label, Recording, Scale, ShardOptions, duration_of, lies_outside
from wince.shards.recordings.subjects import person, respelled
from wince.shards.tables.sheets import HEADER_WITHIN, NUMBER, Row, Sheet, column_name, read_sheets
from wince.shards.tables.units import holds_units, read_units
from wince.shards.video.frames import LONGEST_S, lacks_clock, measure_duration

COLUMNS = ("video", "subject", "start", "end", "duration", "time", "score", "group", "face", "rest")
NEEDED = ("video", "subject", "score")
SAMPLED_ROWS = 2000
LINES = 1 << 32
"""A place is one number: the sheet's index times this, plus the line."""
START, END, SCORE, PLACE = range(4)


@dataclass
class Video:
    """What the rows so far say about one video."""

    media: Path
    fps: float | None
    place: int
    facts: dict[str, str] = field(default_factory=dict)
    marks: array = field(default_factory=lambda: array("d"))
    """START, END, SCORE and PLACE for each score, in 32 bytes. A moment ends where it starts."""
    edges: list[Edge] = field(default_factory=list)

    @cached_property
    def seconds(self) -> float:
        with suppress(InputError):  # Sharding reports it, and still finishes the other videos.
            if holds_units(self.media):
                return duration_of(read_units(self.media, self.facts.get("face", ""), self.fps).times_s)
            if self.fps or self.media.is_dir() or not lacks_clock(self.media):
                return measure_duration(self.media, self.fps)
        return LONGEST_S

    @property
    def rests(self) -> bool:
        return self.facts.get("rest") == "yes"

    def table(self) -> np.ndarray:
        return np.frombuffer(self.marks).reshape(-1, 4)


def parse_columns(pairs: Sequence[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        ours, equals, theirs = map(column_name, pair.partition("="))
        if ours not in COLUMNS or not equals:
            raise InputError(f"--column {pair}: write OURS=THEIRS, where OURS is one of {', '.join(COLUMNS)}.")
        if columns.setdefault(ours, theirs) != theirs:
            raise InputError(f"--column: '{ours}' is given twice. Keep one.")
        if not theirs and ours in NEEDED:
            raise InputError(f"--column {pair}: every table needs '{ours}'. Name its column.")
    return columns


def read(path: Path, options: ShardOptions) -> Corpus:
    reader = TableReader(options)
    reader.read(path, NEEDED)
    reader.check_nesting()  # Frame labels may be another rater's, so they need not agree with the intervals.
    if options.frame_labels:
        reader.read(options.frame_labels, ["video", "time", "score"])
    reader.finish(path)
    shared = lru_cache(1 << 18)(float)  # One object for all the rows with a number, which halves their memory.
    recordings = []
    for video in reader.videos.values():
        marks = video.table()
        marks = marks[np.unique(marks[:, :SCORE], axis=0, return_index=True)[1], :PLACE]
        moments = marks[:, START] == marks[:, END]
        times_s, values = (tuple(map(shared, marks[moments, column].tolist())) for column in (START, SCORE))
        intervals = tuple(
            (shared(start), shared(end) if end < math.inf else None, shared(score))
            for start, end, score in map(np.ndarray.tolist, marks[~moments])
        )
        label = Label(times_s=times_s, values=values, intervals=intervals)
        video.marks = array("d")
        name = unicodedata.normalize("NFC", Path(os.path.relpath(video.media, path.parent)).as_posix())
        place, facts = reader.where(video.place), video.facts | {"rest": video.rests}
        recordings.append(Recording(name=name, media=video.media, labels={"score": label}, place=place, **facts))  # type: ignore[arg-type]
    return Corpus(recordings=recordings, scales={"score": options.scale or Scale()})


class TableReader:
    def __init__(self, options: ShardOptions) -> None:
        self.options = options
        self.videos: dict[str, Video] = {}
        self.spellings: dict[str, str] = {}
        self.sheets: list[Sheet] = []
        self.problems: list[tuple[float, str]] = []

    def where(self, place: float) -> str:
        sheet, line = divmod(int(place), LINES)
        return self.sheets[sheet].place + f", line {line}" * bool(line)

    def refuse(self, place: float, cause: object) -> None:
        shown = len(self.problems) < MOST_PROBLEMS_SHOWN
        self.problems.append((place, f"{self.where(place)}: {cause}") if shown else (math.inf, ""))

    def read(self, path: Path, required: Sequence[str]) -> None:
        locator, others = Locator(path.parent), dict[int, list[Row]]()
        for sheet in read_sheets(path, required, self.options.columns):
            first = len(self.sheets) * LINES
            self.sheets.append(sheet)
            if sheet.header:
                self._read_sheet(sheet, first, locator, main="subject" in required)
            else:
                others[first] = list(islice(sheet.rows, SAMPLED_ROWS))
        for first, rows in others.items():
            self._check_unheaded(first, rows, locator)
        for video in self.videos.values():
            self._pair_edges(video)

    def _read_sheet(self, sheet: Sheet, first: int, locator: Locator, main: bool) -> None:
        names = _names(sheet, self.options.columns)
        trusted = "" in (self.options.columns.get("start"), self.options.columns.get("end"))
        unread = [] if trusted else [name for name in sheet.header if name not in names.values()]
        samples: dict[str, list[Sample]] = {"": [], names.get("time", ""): []}
        for theirs in sheet.rows:
            cells = {ours: theirs.cells.get(name, "") for ours, name in names.items()}
            row, place = Row(theirs.line, cells, theirs.surplus, theirs.commas_separate), first + theirs.line
            event = event_kind(map(theirs.cells.get, unread)) if unread and names.keys() & {"start", "time"} else ""
            # REDCap gives a person's other forms rows of their own, and an event log has other behaviours.
            if not (cells["score"] or theirs.surplus or (cells["video"] and not event)):
                continue
            video = self._video_of(row, place, locator, main)
            try:
                if row.surplus or not row["score"]:
                    continue
                score, (start_s, end_s) = row.number("score"), _span(row, event)
                if video and event in ("start", "stop") and "start" not in names:
                    video.edges.append(Edge(start_s, event == "start", score, place))
                elif video and not (event == "stop" and start_s == end_s):  # Its start has said how long it lasts.
                    _note_score(video, start_s, end_s, score, place)
                if video and main and unread and not row["start"] and not event:
                    alike = samples[names["time"] if start_s == end_s else ""]
                    if len(alike) < SAMPLED_ROWS:
                        alike.append(Sample(theirs, video.place, video.facts.get("subject", ""), video.seconds, score))
            except ValueError as error:
                self.refuse(place, error)
        for time, rows in samples.items():
            self._check_unread(sheet, first, set(names.values()), time, rows)

    def _video_of(self, row: Row, place: int, locator: Locator, main: bool) -> Video | None:
        """The video and the subject are checked apart, so that one attempt shows the problems of both."""
        video = None
        try:
            row.check_width()
            key = _key(media := locator.find(row["video"]))
            if key not in self.videos and not main:
                raise ValueError(f"{media} is not in the main table. Add it there, with its subject.")
            video = self.videos[key] = self.videos.get(key) or Video(media, self.options.fps, place)
        except ValueError as error:
            self.refuse(place, error)
        try:
            if main:
                self._note_facts(row, video, locator.folder)
        except ValueError as error:
            self.refuse(place, error)
        return video

    def _pair_edges(self, video: Video) -> None:
        for edge, stop in states(video.edges):
            try:
                if not stop:
                    raise ValueError(
                        f"the score {edge.score:g} {'starts but never stops' if edge.starts else 'stops unstarted'}. "
                        "Add the other row. If each row labels one moment, add --column start= with nothing after it."
                    )
                _note_score(video, edge.time_s, stop.time_s, edge.score, edge.place)
            except ValueError as error:
                self.refuse(edge.place, error)
        video.edges.clear()

    def _note_facts(self, row: Row, video: Video | None, folder: Path) -> None:
        subject = row["subject"]
        if not subject:
            raise ValueError("'subject' is empty. Say who is filmed, on every row.")
        # Two spellings of one person could put them in both the training and the test set.
        first = self.spellings.setdefault(person(subject), subject)
        if first != subject:
            raise ValueError(respelled(first, subject))
        face, rest = parse_face(row["face"], folder), row["rest"] and ("yes" if row.flag("rest") else "no")
        for column, text in {"subject": subject, "group": row["group"], "face": face, "rest": rest}.items():
            if video and text and video.facts.setdefault(column, text) != text:
                raise ValueError(f"'{column}' is '{text}', but '{video.facts[column]}' above for this video. Keep one.")

    def _check_unread(self, sheet: Sheet, first: int, read: set[str], time: str, samples: list[Sample]) -> None:
        if timed := unread_times(sheet.header, read, samples, time):
            row = max((sample.row for sample in samples), key=lambda row: all(map(row.cells.get, timed)))
            held = ", ".join(f"'{name}' ({row.cells.get(name)})" for name in timed)
            start, end = (f'"{name}"' for name in timed) if len(timed) == 2 else ("NAME", "NAME")
            remedy = f"--column start={start} --column end={end} (duration= for a length)"
            remedy = f'--column time="{timed[0]}"' if len(timed) == 1 else remedy
            raise InputError(
                f"{self.where(first + row.line)}: what is in {held} looks like a time in the video, but the score "
                f"would cover {'one moment' if time else 'the whole video'}. Say which column is which, as in "
                f"{remedy}. If it is no such time, add --column start= with nothing after the sign."
            )

    def _check_unheaded(self, first: int, rows: list[Row], locator: Locator) -> None:
        """Notes on known videos, under a header of their own, are no loss. Other numbers beside a video are."""
        ours = {self.options.columns.get(name) or name for name in ("score", "start")}
        of_scores = any(column_name(cell) in ours for row in rows[:HEADER_WITHIN] for cell in row.cells.values())
        for row in rows:
            for cell in row.cells.values() if any(map(NUMBER.fullmatch, row.cells.values())) else ():
                with suppress(ValueError):
                    named = "." in cell and (media := locator.find(cell)).is_file()
                    if named and (of_scores or row is rows[0] or _key(media) not in self.videos):
                        cause = f"it names {cell}, but the sheet lacks the others' header. Add it, or hide the sheet."
                        self.refuse(first + row.line, cause)
                        return

    def check_nesting(self) -> None:
        for video in self.videos.values():
            marks = video.table()
            moments = marks[:, START] == marks[:, END]
            if moments.all() or len(marks) == 1:
                continue
            # An interval's end is exclusive, so a moment there lies outside it.
            ends_s = np.where(moments, np.nextafter(marks[:, END], math.inf), marks[:, END].clip(max=video.seconds))
            for inner, outer in above_their_surroundings(np.column_stack([marks[:, START], ends_s, marks[:, SCORE]])):
                if (marks[inner, :SCORE] != marks[outer, :SCORE]).any():
                    self.refuse(
                        marks[inner, PLACE],
                        f"the score {marks[inner, SCORE]:g} is above the {marks[outer, SCORE]:g} of "
                        f"{self.where(marks[outer, PLACE])}, which covers this time. "
                        "A score is the worst within its interval, so correct one of the two.",
                    )

    def _check_rest(self, at_rest: float) -> None:
        for video in self.videos.values():
            marks = video.table()
            for score, place in marks[marks[:, SCORE] > at_rest, SCORE:] if video.rests else ():
                self.refuse(
                    place,
                    f"the score is {score:g}, but 'rest' marks all of {video.media.name} as at rest, which scores "
                    f"{at_rest:g}. Correct the score, or take the mark away.",
                )

    def finish(self, path: Path) -> None:
        known = {name for sheet in self.sheets for name in sheet.header}
        for ours, theirs in self.options.columns.items():
            if theirs and theirs not in known:
                raise InputError(f"{path}: no column '{theirs}' for '{ours}'. Did you mean '{nearest(theirs, known)}'?")
        tables = [video.table() for video in self.videos.values()]
        scores = np.unique(np.concatenate([[], *(np.unique(marks[:, SCORE]) for marks in tables)]))
        causes = doubtful(scores, self.options.scale)
        refused = np.array(list(causes))
        if len(sound := np.setdiff1d(scores, refused)):
            self._check_rest((self.options.scale or Scale()).at_rest(sound))
        for marks in tables:
            for score, place in marks[np.isin(marks[:, SCORE], refused), SCORE:]:
                self.refuse(place, f"the score {score:g} {causes[score]}")
            _, firsts, which = np.unique(marks[:, :SCORE], axis=0, return_index=True, return_inverse=True)
            first_at_time = firsts[which.ravel()]
            for at in np.flatnonzero(marks[first_at_time, SCORE] != marks[:, SCORE]):
                earlier = marks[first_at_time[at]]
                self.refuse(
                    marks[at, PLACE],
                    f"an earlier row gives this video and time the score {earlier[SCORE]:g} "
                    f"({self.where(earlier[PLACE])}). Keep one of the two.",
                )
        raise_all([problem for _, problem in sorted(self.problems, key=lambda problem: problem[0])])


def _key(media: Path) -> str:
    return os.path.abspath(media)  # noqa: PTH100  Links stay apart: each is a recording of its own.


def _names(sheet: Sheet, renamed: dict[str, str]) -> dict[str, str]:
    """The sheet's name for each of our columns that it has."""
    given = {ours: theirs for ours, theirs in renamed.items() if not theirs or theirs in sheet.header}
    taken = set(given.values()) - set(NEEDED)
    names = {ours: ours for ours in COLUMNS if ours in sheet.header and ours not in taken} | given
    names = {ours: theirs for ours, theirs in names.items() if theirs}
    if "duration" in given and "end" not in given:
        names.pop("end", None)
    if "duration" not in given and ("end" in names or "start" not in names):
        names.pop("duration", None)  # It may be the video's.
    if twice := [name for name in names.values() if name in sheet.repeated]:
        raise InputError(f"{sheet.place}: two columns are named '{twice[0]}'. Rename one.")
    if len({"end", "duration"} & names.keys()) != int("start" in names):
        raise InputError(
            f"{sheet.place}: it needs a 'start' column with either an 'end' or a 'duration', or none of them. "
            f"It has {', '.join(sheet.header)}. Say which is which with --column OURS=THEIRS."
        )
    return names


def _span(row: Row, event: str) -> tuple[float, float]:
    if event == "point" and row["start"]:
        return (row.seconds("start"),) * 2
    if row["start"] or row["end"] or row["duration"]:
        start_s = row.seconds("start")
        if "duration" in row.cells:
            return start_s, round(start_s + row.seconds("duration"), 6)
        if (end_s := row.seconds("end")) <= start_s:
            raise ValueError(
                f"'end' ({row['end']}) is not after 'start' ({row['start']}). "
                "Times are seconds from the start of the video."
            )
        return start_s, end_s
    if row["time"] or ("time" in row.cells and "start" not in row.cells):
        return (row.seconds("time"),) * 2
    return 0.0, math.inf


def _note_score(video: Video, start_s: float, end_s: float, score: float, place: int) -> None:
    if end_s < math.inf and lies_outside(start_s if start_s < end_s else 0, end_s, video.seconds):
        raise ValueError(
            f"the label reaches {end_s:g} s, but {video.media.name} lasts {video.seconds:.2f} s. "
            "Correct the time. It is in seconds, not frames or milliseconds."
        )
    video.marks.extend((start_s, end_s, score, place))
