"""Write one recording as a WebDataset tar, noting where each frame lies."""

import io
import tarfile
import zlib
from array import array
from dataclasses import replace
from typing import IO

import numpy as np

from wince.shards.store.format import Index
from wince.shards.tables.units import UnitTrack


class TarWriter:
    """`tarfile` and WebDataset's writer keep an object for every member, and report no offset for the index."""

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
