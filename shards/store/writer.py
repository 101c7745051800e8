"""Shard one recording, reusing its tar when the media have not changed."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import safetensors
import safetensors.numpy

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.choice import photo_of
from wince.shards.recordings.recording import IMAGE_FPS, Label, Recording, lies_outside
from wince.shards.store.format import FACE_PIPELINE, INDEX, LABEL_FILE, LABELS, TAR, Entry, Index, stem_of, write_units
from wince.shards.tables.units import Units, holds_units, pspi, read_units
from wince.shards.video.frames import check_length, images_in, lacks_clock

UNIT_PSPI = "unit-pspi"


@dataclass(frozen=True)
class Written:
    entry: Entry
    units: Units | None
    remarks: list[str]
    reused: bool


@dataclass(frozen=True, kw_only=True)
class Writer:
    out: Path
    size: int
    fps: float | None
    threads: int

    def write(self, recording: Recording, on_frame: Callable[[], None]) -> Written:
        stem, labels, media = stem_of(recording.name), dict(recording.labels), recording.media
        path = {suffix: self.out / f"{stem}{suffix}" for suffix in (TAR, INDEX, LABELS)}
        if not media.exists():
            raise InputError(f"{media}: no such file. Check the path.")
        track = read_units(media, recording.face, self.fps) if holds_units(media) else None
        sets_rate = bool(self.fps and not track and media.is_file() and not recording.clock_s and lacks_clock(media))
        # A bare stream may state a rate of its own, which only decoding it again gets back once `fps` is dropped.
        origin = self._fingerprint(recording, retimed=sets_rate or bool(recording.clock_s))
        index = earlier = _reusable(path, origin)
        if index is None:
            with files.replacing(path[TAR]) as partial, partial.open("wb") as file:
                index = write_units(file, stem, track) if track else self._crop(recording, file, stem, on_frame)
        # Times that do not come from the media are set here, so changing them detects no face again.
        if track:
            times_s, values = track.times_s[track.face], pspi(track)[track.face]
            labels[UNIT_PSPI] = Label(times_s=times_s.tolist(), values=values.astype(float).round(4).tolist())
            index = replace(index, time_s=track.times_s)
        elif sets_rate or media.is_dir():
            index = replace(index, time_s=np.arange(len(index.face)) / (self.fps or IMAGE_FPS))
        elif recording.clock_s:
            index = replace(index, time_s=_supplied_times(recording, index.time_s))

        checksums = {TAR: files.sha256(path[TAR])}
        receipt = {"receipt": json.dumps({"origin": origin, "tar": checksums[TAR], "index": _digest(index)})}
        contents = {INDEX: safetensors.numpy.save(vars(index), receipt), LABELS: LABEL_FILE.dump_json(labels)}
        for suffix, content in contents.items():
            checksums[suffix] = files.sha256(content)
            if not path[suffix].is_file() or files.sha256(path[suffix]) != checksums[suffix]:
                files.write(path[suffix], content)
        _check_labels(recording, seconds := index.seconds)
        entry = Entry(
            name=recording.name,
            subject=recording.subject,
            group=recording.group,
            stem=stem,
            frames=len(index.face),
            frames_without_face=int((~index.face).sum()),
            seconds=round(seconds, 6),
            sha256=checksums,
            rest=recording.rest,
        )
        return Written(entry, track.units if track else None, index.remarks(), reused=earlier is not None)

    def _crop(self, recording: Recording, file: IO[bytes], stem: str, on_frame: Callable[[], None]) -> Index:
        from wince.shards.store.crops import Cropper

        return Cropper(self.size, recording.face, self.fps, self.threads).store(recording.media, file, stem, on_frame)

    def _fingerprint(self, recording: Recording, retimed: bool) -> str:
        media = recording.media
        parts = [media] if media.is_file() else files.visible(media) if holds_units(media) else images_in(media)
        face = files.sha256(photo) if (photo := photo_of(recording.face)) else recording.face
        return files.sha256(repr((FACE_PIPELINE, self.size, face, retimed, [*map(files.sha256, parts)])))


def _supplied_times(recording: Recording, own_s: np.ndarray) -> np.ndarray:
    frames, clock_s = len(own_s), recording.clock_s
    if abs(len(clock_s) - frames) > max(2, frames // 100):
        raise InputError(
            f"{recording.media}: {frames} frames, but its frame-time file lists {len(clock_s)}. Unpack both again."
        )
    return np.concatenate([clock_s[:frames], clock_s[-1] + own_s[len(clock_s) :] - own_s[: len(clock_s)][-1]])


def _digest(index: Index) -> str:
    return files.sha256(b"".join(values.tobytes() for values in vars(index).values()))


def _reusable(path: dict[str, Path], origin: str) -> Index | None:
    """The index is written after the tar, with a receipt that vouches for both."""
    try:
        stored: Any
        with safetensors.safe_open(path[INDEX], "numpy") as stored:
            receipt = json.loads(stored.metadata()["receipt"])
        index = Index(**safetensors.numpy.load_file(path[INDEX]))
        whole = receipt == {"origin": origin, "tar": files.sha256(path[TAR]), "index": _digest(index)}
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError):
        return None
    return index if whole else None


def _check_labels(recording: Recording, seconds: float) -> None:
    check_length(recording.media, seconds)
    for label in recording.labels.values():
        spans = [interval[:2] for interval in label.intervals] + [(at_s, None) for at_s in label.times_s[:1]]
        for start_s, end_s in spans:
            if lies_outside(start_s, end_s, seconds):
                raise InputError(
                    f"{recording.media}: it lasts {seconds:.2f} s, but a label reaches {end_s or start_s:g} s. "
                    "Correct the label, or replace the file."
                )
