"""The shard format, written and read. docs/formats.md describes it; nothing in it can run code."""

import io
import json
import os
import re
import tarfile
import unicodedata
import zlib
from array import array
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Annotated

import numpy as np
import safetensors.numpy
from pydantic import Field, TypeAdapter

from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.files import sha256
from wince.shards.recordings.recording import Frozen, Label, Scale, duration_of
from wince.shards.tables.units import Units, UnitTrack

VERSION = 2
FACE_PIPELINE = 2
"""Raised whenever the same video may give other crops, or the same table other rows."""
MOST_NAMED = 5
MANIFEST, FEATURES = "manifest.json", ".features"
TAR, INDEX, LABELS = ".tar", ".index.safetensors", ".labels.json"
LABEL_FILE = TypeAdapter(dict[str, Label])
REMEDY = "Run the same `wince shard` command again; it redoes only damaged recordings."


class Entry(Frozen):
    name: str
    subject: str
    group: str
    stem: Annotated[str, Field(pattern=r"^[\w-]+$")]
    frames: int
    frames_without_face: int
    seconds: float
    sha256: dict[str, str]
    """Per file suffix."""
    rest: bool = False
    """The user says that it shows the person at rest throughout."""


class Manifest(Frozen):
    version: int
    layout: str
    size: int | None
    """The side of a model's view of the face crops, or None for action units."""
    units: Units | None
    synthetic: bool
    face_pipeline: int = 1
    scales: dict[str, Scale]
    recordings: list[Entry]


@dataclass(frozen=True, kw_only=True)
class Index:
    """One row per decoded frame, and the recording's reference face."""

    time_s: np.ndarray
    face: np.ndarray
    box: np.ndarray
    offset: np.ndarray
    length: np.ndarray
    crc32: np.ndarray
    reference: np.ndarray
    """The median crop, as the bytes of a JPEG. Empty for action units, or without any face."""
    followed: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    """A row for the patient, if found: frames in view, and the face's usual place in percent of width and height."""
    others: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    """Such a row for everyone else. Action units give only their number, as rows of -1."""
    portraits: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))
    """The others' heads side by side, as the bytes of a JPEG."""
    spoiled: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    """How many frames the file's damage spoils."""

    @property
    def seconds(self) -> float:
        return duration_of(self.time_s)

    def remarks(self) -> list[str]:
        """What the user must hear about this recording."""
        remarks, frames = [], len(self.face)
        if spoiled := self.spoiled.item():
            remarks.append(f"the file is damaged: {spoiled:,} of {frames:,} frames are spoiled, and get no score.")
        others = ", ".join(f"{x}x{y} ({seen:,} frames)" for seen, x, y in self.others[:MOST_NAMED])
        if (self.others < 0).any():
            remarks.append(
                f"{len(self.others) + 1} people were seen. Followed one, in {self.face.sum():,} of {frames:,} frames: "
                "the one that `face` names, or else the longest in view."
            )
        elif len(self.others) and len(self.followed):
            seen, x, y = self.followed[0]
            remarks.append(
                f"{len(self.others) + 1} people were seen. Followed the one at {x}x{y}, in {seen:,} of {frames:,} "
                f"frames, and not {others}. If that is wrong, give the patient's place or photo as `face`."
            )
        elif len(self.others):
            remarks.append(f"nobody clearly fits `face`, so nobody is followed. Choose one of these places: {others}.")
        return remarks

    def read(self, descriptor: int, frames: np.ndarray, name: object) -> list[bytes]:
        """Those frames' samples from the open tar, each checked against its CRC."""
        places = zip(self.length[frames].tolist(), self.offset[frames].tolist(), strict=True)
        samples = [os.pread(descriptor, length, offset) for length, offset in places]
        if [zlib.crc32(sample) for sample in samples] != self.crc32[frames].tolist():
            raise InputError(f"{name}: damaged (a frame's checksum is wrong). {REMEDY}")
        return samples


def pipeline_remark(name: object, version: int) -> list[str]:
    """Crops are framed alike in every version so far, so a difference is only said."""
    remark = (
        f"{name}: made by face pipeline {version}, and this wince has {FACE_PIPELINE}. It works, but the older one "
        "may have followed the wrong person. To be sure, shard and train again."
    )
    return [remark] * (version != FACE_PIPELINE)


def stem_of(name: str) -> str:
    """A file name without dots, at which WebDataset would split its keys."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', plain).strip('_')[-60:]}-{sha256(name)[:10]}".lstrip("-")


class Shard:
    """One recording in a shard folder. Its files are opened on first use."""

    def __init__(self, folder: Path, entry: Entry) -> None:
        self.folder, self.entry = folder, entry

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.entry.stem}{suffix}"

    @cached_property
    def index(self) -> Index:
        return Index(**safetensors.numpy.load(self.checked(INDEX).read_bytes()))

    @cached_property
    def labels(self) -> dict[str, Label]:
        return LABEL_FILE.validate_json(self.checked(LABELS).read_bytes())

    def read(self, frames: np.ndarray) -> list[bytes]:
        with self.path(TAR).open("rb", buffering=0) as file:
            return self.index.read(file.fileno(), frames, file.name)

    def verify(self) -> None:
        for suffix in (TAR, INDEX, LABELS):
            self.checked(suffix)

    def checked(self, suffix: str) -> Path:
        path = self.path(suffix)
        if not path.is_file():
            raise InputError(f"{path}: missing. {REMEDY}")
        if sha256(path) != self.entry.sha256.get(suffix):
            raise InputError(f"{path}: damaged (its checksum is wrong). {REMEDY}")
        return path


class ShardSet:
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, read_manifest(folder)
        self.shards = [Shard(folder, entry) for entry in self.manifest.recordings]

    @property
    def subjects(self) -> list[str]:
        return sorted({shard.entry.subject for shard in self.shards})

    def of(self, subjects: frozenset[str]) -> list[Shard]:
        return [shard for shard in self.shards if shard.entry.subject in subjects]

    def checksums(self) -> dict[str, str]:
        """One per recording, over its files, subject and marks. A field at its default is left out, as in version 1."""
        entries = (shard.entry for shard in self.shards)
        return {entry.name: sha256(entry.model_dump_json(exclude_defaults=True))[:16] for entry in entries}


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder}: no {MANIFEST} here. Make shards with `wince shard`, and let it finish.")
    try:
        content = json.loads(path.read_bytes())
        if content["version"] > VERSION:
            raise InputError(f"{path}: format {content['version']} is from a newer wince. Upgrade wince.")
        return Manifest.model_validate(content)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path}: damaged, or not wince's. Delete it and run `wince shard` again.") from None


class TarWriter:
    """A WebDataset tar. `tarfile` and WebDataset's writer keep an object per member, and report no offsets."""

    def __init__(self, file: IO[bytes], stem: str, suffix: str) -> None:
        self.file, self.stem, self.suffix = file, stem, suffix
        self.offset, self.length, self.crc32 = array("q"), array("q"), array("q")

    def add(self, sample: bytes) -> None:
        member = tarfile.TarInfo(f"{self.stem}/{len(self.offset):07d}{self.suffix}")
        member.size = len(sample)
        self.file.write(member.tobuf(tarfile.USTAR_FORMAT))
        self.offset.append(self.file.tell())
        self.length.append(len(sample))
        self.crc32.append(zlib.crc32(sample))
        self.file.write(sample + bytes(-len(sample) % tarfile.BLOCKSIZE))

    def close(self, time_s: np.ndarray, face: np.ndarray, box: np.ndarray, reference: bytes) -> Index:
        self.file.write(bytes(2 * tarfile.BLOCKSIZE))
        self.file.flush()
        return Index(
            time_s=time_s,
            face=face,
            box=box,
            offset=np.array(self.offset),
            length=np.array(self.length, np.int32),
            crc32=np.array(self.crc32, np.uint32),
            reference=np.frombuffer(reference, np.uint8),
        )


def write_units(file: IO[bytes], stem: str, track: UnitTrack) -> Index:
    tar, header = TarWriter(file, stem, ".npy"), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(track.values[0]))
    for row in track.values:
        tar.add(header.getvalue() + row.tobytes())
    index = tar.close(track.times_s, track.face, np.zeros((0, 4), np.float32), b"")
    return replace(index, others=np.full((track.people - 1, 3), -1))


def unit_rows(samples: list[bytes]) -> np.ndarray:
    """The inverse of `write_units`. A recording's samples all have the same header."""
    row_bytes = np.load(io.BytesIO(samples[0]), allow_pickle=False).nbytes
    return np.frombuffer(b"".join(sample[-row_bytes:] for sample in samples), "<f4").reshape(len(samples), -1)
