"""Frames as a player shows them, at the times on its clock, from a video, a stream or a folder of images."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.reformatter import VideoReformatter

from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.files import visible
from wince.shards.recordings.recording import IMAGE_FPS, VIDEO_SUFFIXES
from wince.shards.video.damage import Decoder, NeedsOneThread
from wince.shards.video.pictures import as_shown, check_size, decode_image
from wince.shards.video.streams import Source
from wince.shards.video.truncation import lacks_its_end, promised_s

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"}
THUMBNAILS = 20
"""The most pictures that may lie beside each video."""
LONGEST_S = 24 * 3600
MOST_SPOILED = 0.9
MOST_LOST = 1000
"""Frames put back into one gap. Damage can make a stamp jump by hours."""
RESTART_S = 1.0
"""A clock that goes back further than this has started again, as in two recordings joined end to end."""
Frames = Iterator[tuple[float, np.ndarray | None]]


def read_frames(media: Path | str, fps: float | None = None, threads: int = 1) -> Frames:
    """Yield (seconds on the player's clock, image). The image is None where damage spoils the frame.

    A str is a stream's address. `fps` times what has no clock of its own.
    """
    frames = spoiled = 0
    for time_s, image in _read(media, fps, threads):
        frames, spoiled = frames + 1, spoiled + (image is None)
        yield time_s, image
    if not frames:
        raise InputError(f"{media}: no frame could be decoded. Copy or export it again.")
    if spoiled > MOST_SPOILED * frames:
        raise InputError(f"{media}: {spoiled} of its {frames} frames are damaged. Copy or export it again.")


def lacks_clock(path: Path) -> bool:
    """Whether `fps` has an effect."""
    if path.is_dir():
        return True
    with _opened(Source(path)) as (container, _):
        return _unstamped(container)


def videos_in(folder: Path) -> list[Path]:
    """The videos at any depth, unless this is a folder of frames: its images then far outnumber them."""
    videos = [path for path in visible(folder, "**/*") if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()]
    images = sum(path.suffix.lower() in IMAGE_SUFFIXES for path in visible(folder))
    return videos if images <= THUMBNAILS * len(videos) else []


def images_in(folder: Path) -> list[Path]:
    """In the order of their numbers: frame2 before frame10."""
    if videos_in(folder):
        raise InputError(f"{folder}: it holds videos, not the frames of one. Name each video.")
    images = [path for path in visible(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
    if not images:
        raise InputError(f"{folder}: no images in this folder. Name a video file, or a folder of frames.")
    return sorted(images, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.stem))


def measure_duration(path: Path, fps: float | None = None) -> float:
    """When the picture ends on the player's clock, from the packets: headers are often wrong, and decoding is slow."""
    if path.is_dir():
        return len(images_in(path)) / (fps or IMAGE_FPS)
    with _opened(Source(path)) as (container, stream):
        period_s, unit_s = _period_s(container, stream, fps), float(stream.time_base or 0)
        packets = (packet for packet in container.demux(stream) if packet.size and not packet.is_discard)
        if _unstamped(container):
            return period_s * sum(1 for _ in packets)
        clock, end_s = Clock(_origin_s(container), period_s, earliest_s=-np.inf), 0.0
        for packet in packets:
            sent = packet.pts if packet.dts is None else packet.dts  # Unlike pts, it rises from packet to packet.
            shown = sent if packet.pts is None or container.format.name == "avi" else packet.pts
            sent_s = clock.read(None if sent is None else sent * unit_s)
            lasts_s = (packet.duration or 0) * unit_s or period_s
            end_s = max(end_s, sent_s + ((shown or 0) - (sent or 0)) * unit_s + lasts_s)
        return round(end_s, 6)


def check_length(media: Path | str, seconds: float) -> None:
    if seconds > LONGEST_S:
        raise InputError(f"{media}: it runs past the limit of {LONGEST_S // 3600} hours. Split it.")


class Clock:
    """Turns stamps, which may be missing or start again, into times that never go back."""

    def __init__(self, origin_s: float, period_s: float, earliest_s: float = 0.0) -> None:
        self.origin_s, self.period_s, self.earliest_s = origin_s, period_s, earliest_s
        self.time_s: float | None = None

    def read(self, stamp_s: float | None) -> float:
        if self.time_s is None:
            self.time_s = 0.0 if stamp_s is None else max(self.earliest_s, stamp_s - self.origin_s)
        elif stamp_s is None:
            self.time_s += self.period_s
        elif stamp_s - self.origin_s < self.time_s - RESTART_S:
            self.time_s += self.period_s
            self.origin_s = stamp_s - self.time_s
        else:
            self.time_s = max(self.time_s, stamp_s - self.origin_s)
        return self.time_s


def _read(media: Path | str, fps: float | None, threads: int) -> Frames:
    if isinstance(media, Path) and media.is_dir():
        for index, path in enumerate(images_in(media)):
            yield index / (fps or IMAGE_FPS), decode_image(path)
        return
    source, done = Source(media), 0
    try:
        for frame in _decode(source, fps, threads if source.file else 1):
            done += 1
            yield frame
    except NeedsOneThread:
        yield from islice(_decode(source, fps, 1), done, None)


@contextmanager
def _opened(source: Source) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    media = source.media
    try:
        with source.open() as container:
            films = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
            if not films or films[0].codec_context is None:
                raise InputError(f"{media}: it holds no video that can be decoded. Export it as MP4.")
            check_size(media, films[0].width, films[0].height)
            if source.file:
                check_length(media, (container.duration or 0) / av.time_base)
                if lacks_its_end(source.file, films[0]):
                    raise _cut_off(media)
            yield container, films[0]
    except av.error.FileNotFoundError:
        raise InputError(f"{media}: no such file. Check the path.") from None
    except av.FFmpegError as error:
        source.check_heard()
        raise InputError(f"{media}: cannot be decoded ({error.strerror}). Copy or export it again.") from None
    source.check_heard()


def _decode(source: Source, fps: float | None, threads: int) -> Frames:
    with _opened(source) as (container, stream):
        # AVI stores no presentation times; what FFmpeg makes up for reordered frames is out of order.
        by_dts = container.format.name == "avi"
        decoder = Decoder(stream, not (by_dts or _unstamped(container)), threads)
        clock, unit_s = Clock(_origin_s(container), _period_s(container, stream, fps)), float(stream.time_base or 0)
        aspect, converter, end_s = float(stream.sample_aspect_ratio or 1), VideoReformatter(), 0.0
        broadcast, spoiled = _is_broadcast(container), False
        for slot in decoder.slots(source.packets(container, stream)):
            frame, stamp, image = slot.frame, slot.stamp, None
            if frame:
                if by_dts and frame.dts is not None:
                    # It is the dts of the packet that pushed the frame out, which is late where frames are reordered.
                    stamp = frame.dts - stream.codec_context.reorder_depth * round(clock.period_s / unit_s)
                width = round(frame.width * aspect)
                check_size(source.media, width, frame.height)
                image = as_shown(frame, width, converter)
            before_s, time_s = clock.time_s, clock.read(None if stamp is None else stamp * unit_s)
            if broadcast and before_s is not None and (spoiled or not frame):  # Whole packets may have been lost.
                for lost in range(1, min(round((time_s - before_s) / clock.period_s), MOST_LOST)):
                    yield round(before_s + lost * clock.period_s, 6), None
            spoiled, end_s = not frame, time_s + slot.duration * unit_s + clock.origin_s
            yield round(time_s, 6), image
        # A broadcast states no length, but a cut between its packets still leaves half a picture.
        torn = broadcast and decoder.ends_badly
        if source.file and end_s and (torn or end_s < 0.9 * promised_s(stream) - 0.5):
            raise _cut_off(source.media)


def _cut_off(media: Path | str) -> InputError:
    return InputError(
        f"{media}: it is cut off before its end. Copy it again, "
        "or keep the part that is there with `ffmpeg -i FILE -c copy part.mkv`."
    )


def _unstamped(container: InputContainer) -> bool:
    """FFmpeg makes up times for bare streams, and for pictures laid end to end."""
    return _has(container, Flags.no_timestamps) or container.format.name.endswith(("_pipe", "image2"))


def _is_broadcast(container: InputContainer) -> bool:
    """Such formats, MPEG-TS above all, have no index, and a clock that starts anywhere."""
    return _has(container, Flags.ts_discont)


def _has(container: InputContainer, flag: Flags) -> bool:
    return bool(container.format.flags & flag.value)  # type: ignore[operator]  # PyAV's stub is wrong.


def _period_s(container: InputContainer, stream: av.VideoStream, fps: float | None) -> float:
    return 1 / float((_unstamped(container) and fps) or stream.guessed_rate or IMAGE_FPS)


def _origin_s(container: InputContainer) -> float:
    """A player's clock starts with the first of sound and picture. What lies before 0 only primes the decoder."""
    start_s = (container.start_time or 0) / av.time_base
    return start_s if _is_broadcast(container) else max(start_s, 0)
