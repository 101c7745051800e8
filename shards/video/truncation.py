"""Whether a video file was cut off. FFmpeg reads such a file to its last byte and reports nothing."""

import mmap
import re
from pathlib import Path

import av

MATROSKA_SEGMENT = 0x18538067
PIPED_AVI_BYTES, PIPED_AVI_FRAMES = 0xFFFFFFFF, 1 << 30
"""What FFmpeg states where it cannot go back to fill in the header."""
FLV_TAG_HEADER = 11
TS_SYNC, TS_PACKET = 0x47, 188


def lacks_its_end(path: Path, stream: av.VideoStream) -> bool:
    """The file ends before a part of it that its own structure announces."""
    kind = stream.container.format.name
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if "matroska" in kind:
            return _matroska_end(content) > len(content)
        if kind == "mpegts":
            return not _ends_on_a_packet(content)
        if kind == "avi":
            return len(content) - 8 < int.from_bytes(content[4:8], "little") < PIPED_AVI_BYTES
        if kind == "asf":  # A header object, then a data object, each with its size after a 16-byte name.
            header = int.from_bytes(content[16:24], "little")
            return header + int.from_bytes(content[header + 16 : header + 24], "little") > len(content)
        if kind == "flv":  # Each tag states its size at both ends.
            size = int.from_bytes(content[-4:])
            return int.from_bytes(content[-size - 3 : -size]) + FLV_TAG_HEADER != size
        return "mp4" in kind and any(entry.pos + entry.size > len(content) for entry in stream.index_entries)


def promised_s(stream: av.VideoStream) -> float:
    """The picture's length where the header states it, else 0."""
    kind = stream.container.format.name
    if kind == "avi" and stream.frames < PIPED_AVI_FRAMES:
        return float(stream.frames * (stream.time_base or 0))
    if "matroska" in kind and (clock := re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", ""))):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])
    return float((stream.duration or 0) * (stream.time_base or 0)) if "mp4" in kind else 0


def _matroska_end(content: mmap.mmap) -> int:
    """Where the segment says it ends. One written to a pipe states no size, so its parts are walked (RFC 8794)."""
    at = 0
    while at < len(content) and content[at]:
        name, at = _ebml_number(content, at)
        marked, start = _ebml_number(content, at)
        unknown = (1 << 7 * (start - at)) - 1
        size = marked & unknown
        at = start if size == unknown else start + size
        if name == MATROSKA_SEGMENT and size not in (0, unknown):
            break
    return at


def _ebml_number(content: mmap.mmap, at: int) -> tuple[int, int]:
    """Its value and its end. Each leading zero bit adds a byte."""
    end = at + 9 - int.from_bytes(content[at : at + 1]).bit_length()
    return int.from_bytes(content[at:end]), end


def _ends_on_a_packet(content: mmap.mmap) -> bool:
    """Camcorders put 4 bytes before each packet, and broadcasts 16 after it."""
    return any(
        set(content[-TS_PACKET - after : -1000 : -(before + TS_PACKET + after)]) == {TS_SYNC}
        for before, after in ((0, 0), (4, 0), (0, 16))
    )
