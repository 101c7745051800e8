"""Shard one recording, reusing its tar when the media have not changed."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.choice import photo_of
from wince.shards.recordings.recording import IMAGE_FPS, Label, Recording, lies_outside
from wince.shards.store.format import FACE_PIPELINE, INDEX, LABEL_FILE, LABELS, TAR, Entry, Index, stem_of
from wince.shards.store.tars import write_units
from wince.shards.tables.units import Units, holds_units, pspi, read_units
from wince.shards.video.frames import check_length, images_in, lacks_clock

UNIT_PSPI = "unit-pspi"


@dataclass(frozen=True)
class Written:
    entry: Entry
    units: Units | None
    reused: bool
    remarks: list[str]


@dataclass(frozen=True, kw_only=True)
class Writer:
    out: Path
    size: int
    fps: float | None
    threads: int

    def write(self, recording: Recording, on_frame: Callable[[], None]) -> Written:
        stem, labels, units = stem_of(recording.name), dict(recording.labels), None
        path = {suffix: self.out / f"{stem}{suffix}" for suffix in (TAR, INDEX, LABELS)}
        origin = self._fingerprint(recording)
        index = _reusable(path, origin)
        reused = index is not None
        if holds_units(recording.media):
            track = read_units(recording.media, recording.face, self.fps)
            units, times_s, values = track.units, track.times_s[track.face], pspi(track)[track.face]
            labels[UNIT_PSPI] = Label(times_s=times_s.tolist(), values=values.astype(float).round(4).tolist())
            if index is None:
                with files.replacing(path[TAR]) as partial, partial.open("wb") as file:
                    index = write_units(file, stem, track)
            index = replace(index, time_s=track.times_s)
        else:
            index = self._retimed(recording, index or self._crop(recording, path[TAR], on_frame))

        checksums = {TAR: files.sha256(path[TAR])}
        receipt = {"receipt": json.dumps({"origin": origin, "tar": checksums[TAR], "index": _digest(index)})}
        contents = {INDEX: safetensors.numpy.save(index.arrays(), receipt), LABELS: LABEL_FILE.dump_json(labels)}
        for suffix, content in contents.items():
            checksums[suffix] = files.sha256(content)
            if not path[suffix].is_file() or files.sha256(path[suffix]) != checksums[suffix]:
                files.write(path[suffix], content)
        _check_labels(recording, index.seconds)
        entry = Entry(
            name=recording.name,
            subject=recording.subject,
            group=recording.group,
            stem=stem,
            frames=len(index.face),
            frames_without_face=int((~index.face).sum()),
            seconds=round(index.seconds, 6),
            sha256=checksums,
        )
        return Written(entry, units, reused, index.remarks())

    def _crop(self, recording: Recording, tar: Path, on_frame: Callable[[], None]) -> Index:
        from wince.shards.store.crops import Cropper

        cropper = Cropper(self.size, recording.face, self.fps, self.threads)
        with files.replacing(tar) as partial, partial.open("wb") as file:
            return cropper.store(recording.media, file, tar.stem, on_frame)

    def _retimed(self, recording: Recording, index: Index) -> Index:
        """Times that do not come from the media are set here, so changing them detects no face again."""
        frames, clock_s = len(index.face), recording.clock_s
        if recording.media.is_dir() or (self._sets_rate(recording.media) and not clock_s):
            return replace(index, time_s=np.arange(frames) / (self.fps or IMAGE_FPS))
        if not clock_s:
            return index
        if abs(len(clock_s) - frames) > max(2, frames // 100):
            raise InputError(
                f"{recording.media}: {frames} frames, but its frame-time file lists {len(clock_s)}. Unpack both again."
            )
        beyond_s = clock_s[-1] + index.time_s[len(clock_s) :] - index.time_s[min(len(clock_s), frames) - 1]
        return replace(index, time_s=np.concatenate([clock_s[:frames], beyond_s]))

    def _fingerprint(self, recording: Recording) -> str:
        media = recording.media
        if not media.exists():
            raise InputError(f"{media}: no such file. Check the path.")
        parts = [media] if media.is_file() else files.visible(media) if holds_units(media) else images_in(media)
        # A bare stream may state a rate of its own, which only decoding it again gets back once `fps` is dropped.
        retimed = bool(recording.clock_s or self._sets_rate(media))
        face = files.sha256(photo) if (photo := photo_of(recording.face)) else recording.face
        return files.sha256(repr((FACE_PIPELINE, self.size, face, retimed, [*map(files.sha256, parts)])))

    def _sets_rate(self, media: Path) -> bool:
        return bool(self.fps) and media.is_file() and not holds_units(media) and lacks_clock(media)


def _digest(index: Index) -> str:
    return files.sha256(b"".join(values.tobytes() for values in index.arrays().values()))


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
