"""A clinic's own table: video, subject and score, with an interval, a time or neither."""

import os
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from shards.choice import parse_face
from shards.errors import InputError, raise_all
from shards.recording import Corpus, Label, Reading, Recording, Scale, lies_outside
from shards.tables import Row, read_table
from shards.units import holds_units
from shards.video import LONGEST_S, measure_duration

COLUMNS = ("video", "subject", "start", "end", "time", "score", "group", "face")
LOOKS_TIMED = re.compile(r"(start|end|stop|begin|from|to|time|onset|offset|frame)([\W_].*|time|stamp)?")


@dataclass
class Video:
    """What the rows so far say about one video."""

    media: Path
    seconds: float
    facts: dict[str, str] = field(default_factory=dict)
    intervals: dict[tuple[float, float | None], float] = field(default_factory=dict)
    track: dict[float, float] = field(default_factory=dict)


def read(path: Path, reading: Reading) -> Corpus:
    reader = TableReader()
    reader.read(path, ["video", "subject", "score"])
    if reading.frame_labels:
        reader.read(reading.frame_labels, ["video", "time", "score"])
    raise_all(reader.problems)
    recordings = []
    for video in reader.videos.values():
        times_s = sorted(video.track)
        intervals = sorted(video.intervals.items(), key=lambda item: (item[0][0], item[0][1] or LONGEST_S))
        label = Label(
            times_s=tuple(times_s),
            values=tuple(video.track[time_s] for time_s in times_s),
            intervals=tuple((*span, score) for span, score in intervals),
        )
        name = unicodedata.normalize("NFC", Path(os.path.relpath(video.media, path.parent)).as_posix())
        recordings.append(Recording(name=name, media=video.media, labels={"score": label}, **video.facts))  # type: ignore[arg-type]
    return Corpus(recordings=recordings, scales={"score": Scale()})


class TableReader:
    def __init__(self) -> None:
        self.videos: dict[Path, Video] = {}
        self.spellings: dict[str, str] = {}
        self.problems: list[str] = []

    def read(self, path: Path, required: list[str]) -> None:
        header, rows = read_table(path, required)
        _check_header(path, header)
        locate = cache(lambda cell: _locate(path.parent, cell))
        for row in rows:
            video = None
            for step in ("video", "facts", "score"):
                try:
                    if step == "video":
                        row.check_width()
                        video = self._video(locate(row["video"]), "subject" in required)
                    elif step == "facts" and "subject" in required:
                        self._note_facts(row, video)
                    elif step == "score" and not row.surplus:
                        _note_score(row, video, timed="time" in header and "start" not in header)
                except ValueError as error:
                    self.problems.append(f"{path}, line {row.line}: {error}")

    def _video(self, media: Path, may_be_new: bool) -> Video:
        key = Path(os.path.abspath(media))  # noqa: PTH100  Links stay apart: each is a recording of its own.
        if key not in self.videos:
            if not may_be_new:
                raise ValueError(f"{media} is not in the main table. Add it there, with its subject.")
            try:
                seconds = LONGEST_S if media.is_dir() or holds_units(media) else measure_duration(media)
            except InputError:  # Sharding reports it, and still finishes the other videos.
                seconds = LONGEST_S
            self.videos[key] = Video(media, seconds)
        return self.videos[key]

    def _note_facts(self, row: Row, video: Video | None) -> None:
        subject = row["subject"]
        if not subject:
            raise ValueError("'subject' is empty. Say who is filmed, on every row.")
        # Two spellings of one person could put them in both the training and the test set.
        first = self.spellings.setdefault(re.sub(r"\s+|(?<!\d)0+(?=\d)", "", subject.casefold()), subject)
        if first != subject:
            raise ValueError(f"subjects '{subject}' and '{first}' look like one person. Spell them alike, or apart.")
        for column, text in {"subject": subject, "group": row["group"], "face": parse_face(row["face"])}.items():
            if video and text and video.facts.setdefault(column, text) != text:
                raise ValueError(f"'{column}' is '{text}', but '{video.facts[column]}' above for this video. Keep one.")


def _check_header(path: Path, header: list[str]) -> None:
    if twice := [name for name in COLUMNS if header.count(name) > 1]:
        raise InputError(f"{path}: two columns are named '{twice[0]}'. Rename one.")
    if ("start" in header) != ("end" in header):
        raise InputError(f"{path}: it needs both a 'start' and an 'end' column, or neither.")
    if not {"start", "time"} & set(header) and (timed := list(filter(LOOKS_TIMED.fullmatch, header))):
        raise InputError(
            f"{path}: column '{timed[0]}' looks like a time, but only 'start', 'end' and 'time' are read. "
            "Rename it, or remove it if each score covers a whole video."
        )


def _note_score(row: Row, video: Video | None, timed: bool) -> None:
    if not row["score"]:
        return
    score, start_s, end_s = row.number("score"), 0.0, None
    if timed:
        end_s = row.seconds("time")
    elif row["start"] or row["end"]:
        start_s, end_s = row.seconds("start"), row.seconds("end")
        if end_s <= start_s:
            raise ValueError(
                f"'end' ({row['end']}) is not after 'start' ({row['start']}). "
                "Times are seconds from the start of the video."
            )
    if video is None:
        return
    if lies_outside(start_s, end_s, video.seconds):
        raise ValueError(
            f"the label reaches {end_s or 0:g} s, but {video.media.name} lasts {video.seconds:.2f} s. Correct the time."
        )
    if timed:
        before = video.track.setdefault(end_s or 0.0, score)
    else:
        before = video.intervals.setdefault((start_s, end_s), score)
    if before != score:
        raise ValueError(f"an earlier row gives this video and time the score {before:g}. Keep one of the two.")


def _locate(folder: Path, cell: str) -> Path:
    """Find a path as Windows and macOS would: either slash, any letter case, either form of accents."""
    if not cell:
        raise ValueError("'video' is empty. Name the file, on every row.")
    path = folder
    for part in Path(cell.replace("\\", "/")).parts:
        alike = [path / part]
        if not alike[0].exists():
            alike = [entry for entry in path.iterdir() if _folded(entry.name) == _folded(part)] if path.is_dir() else []
        if len(alike) != 1:
            raise ValueError(f"no file '{cell}'. Paths are relative to the table's folder.")
        path = alike[0]
    return path


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
