"""RECOLA, as first released (six raters) or as in AVEC 2015, 2016 and 2018 (a gold standard in ARFF)."""

from pathlib import Path

from wince.shards.corpora.folders import find_folder, need_folder, read_numbers, read_series
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import Corpus, Label, Recording, Scale, ShardOptions
from wince.shards.video.frames import videos_in

DIMENSIONS = ("valence", "arousal")
VIDEOS = ("RECOLA-Video-recordings", "recordings_video", "recordings")
RATINGS = ("emotional_behaviour", "ratings_gold_standard", "gs_1", "gs_created", "individual", "labels")
"""The best first. AVEC 2018's labels/ may hold its baseline's gold standard, one made again, and the raters' own."""


def read(root: Path, options: ShardOptions) -> Corpus:
    videos = need_folder(root, *VIDEOS)
    ratings = need_folder(root, *RATINGS)
    clocks = find_folder(root, "recordings_video_frame_time")
    folders = {name: folder for name in DIMENSIONS if (folder := find_folder(ratings, name))}
    recordings = []
    for video in videos_in(videos):
        labels = {name: label for name, folder in folders.items() if (label := _read_label(folder, video.stem))}
        if not labels and not video.stem.lower().startswith("test"):
            raise InputError(f"{video}: no ratings for it in {ratings}. Unpack them again, or move the video out.")
        clock = clocks / f"{video.stem}.csv" if clocks else None
        clock_s = tuple(_read_clock(clock)) if clock and clock.is_file() else ()
        recordings.append(Recording(name=video.stem, subject=video.stem, media=video, labels=labels, clock_s=clock_s))
    return Corpus(recordings=recordings, scales=dict.fromkeys(folders, Scale(low=-1, high=1, delay_s=2.0)))


def _read_label(folder: Path, name: str) -> Label | None:
    for suffix, text_columns in ((".csv", 0), (".arff", 1)):
        if (path := folder / f"{name}{suffix}").is_file():
            times_s, raters = read_series(path, text_columns)
            return Label(times_s=times_s.tolist(), values=raters.mean(axis=1).round(6).tolist())
    return None


def _read_clock(path: Path) -> list[float]:
    times_s = read_numbers(path, skip=1)[:, 0]
    if (times_s[1:] < times_s[:-1]).any():
        raise InputError(f"{path}: its times run backwards. Unpack the file again.")
    return times_s.tolist()
