"""Upright RGB frames with their own times, from a video, a stream or a folder of images."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.reformatter import VideoReformatter

from shards.errors import InputError
from shards.files import visible
from shards.recording import IMAGE_FPS

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"}
LONGEST_S = 24 * 3600
WIDEST = 8192
TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
Frames = Iterator[tuple[float, np.ndarray | None]]


def read_frames(media: Path | str, fps: float | None = None, threads: int = 1) -> Frames:
    """Yield (seconds since the first frame, image). A str is a stream's address; `fps` times images."""
    if isinstance(media, Path) and media.is_dir():
        for index, path in enumerate(images_in(media)):
            yield index / (fps or IMAGE_FPS), read_image(path)
        return
    with _opened(media) as (container, stream):
        stream.thread_type, stream.thread_count = "AUTO", threads
        yield from _decode(media, container, stream, fps)


def lacks_clock(path: Path) -> bool:
    """Whether `fps` has an effect."""
    if path.is_dir():
        return True
    with _opened(path) as (container, _):
        return _unstamped(container)


def _unstamped(container: InputContainer) -> bool:
    """FFmpeg makes up times for bare streams, and for pictures laid end to end."""
    kind = container.format
    return bool(kind.flags & Flags.no_timestamps.value) or kind.name.endswith(("_pipe", "image2"))


def images_in(folder: Path) -> list[Path]:
    """In the order of their numbers: frame2 before frame10."""
    images = [path for path in visible(folder) if path.suffix.lower() in IMAGE_SUFFIXES]
    if not images:
        raise InputError(f"{folder}: no images in this folder. Name a video file, or a folder of frames.")
    return sorted(images, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.stem))


def measure_duration(path: Path) -> float:
    """Seconds of video, from the packets' times: headers are often wrong, and decoding is slow."""
    with _opened(path) as (container, stream):
        packets = [(p.pts if p.pts is not None else p.dts, p.duration) for p in container.demux(stream)]
        spans = [(at, at + (lasts or 0)) for at, lasts in packets if at is not None]
        if not spans or not stream.time_base:
            return LONGEST_S
        return float((max(end for _, end in spans) - min(at for at, _ in spans)) * stream.time_base)


@contextmanager
def _opened(media: Path | str) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    # An absolute path keeps FFmpeg from reading a name such as "rtp:x.mp4" as an address.
    address = str(media.absolute()) if isinstance(media, Path) else media
    try:
        with av.open(address, metadata_errors="replace") as container:
            films = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
            if not films or films[0].codec_context is None:
                raise InputError(f"{media}: it holds no video that can be decoded. Export it as MP4.")
            _check_size(media, films[0].width, films[0].height)
            if isinstance(media, Path):
                check_length(media, (container.duration or 0) / av.time_base)
            yield container, films[0]
    except av.error.FileNotFoundError:
        raise InputError(f"{media}: no such file. Check the path.") from None
    except av.FFmpegError as error:
        raise InputError(f"{media}: cannot be decoded ({error.strerror}). Copy or export it again.") from None


def _decode(media: Path | str, container: InputContainer, stream: av.VideoStream, fps: float | None) -> Frames:
    unstamped = _unstamped(container)
    period_s = 1 / float((unstamped and fps) or stream.guessed_rate or IMAGE_FPS)
    aspect, converter = float(stream.sample_aspect_ratio or 1), VideoReformatter()
    # AVI stores no presentation times; what FFmpeg makes up for reordered frames is out of order.
    by_dts = container.format.name == "avi"
    origin_s, time_s, lasts_s = None, -period_s, 0.0
    for frame in container.decode(stream):
        stamp = frame.dts if by_dts else frame.pts
        stamp_s = None if stamp is None or unstamped else float(stamp * (stream.time_base or 0))
        if stamp_s is None:
            time_s += period_s
        elif origin_s is None or stamp_s - origin_s < time_s - 1:  # The start, or a clock that restarts.
            time_s += period_s
            origin_s = stamp_s - time_s
        else:
            time_s = max(time_s, stamp_s - origin_s)
        lasts_s = float((frame.duration or 0) * (stream.time_base or 0))
        _check_size(media, frame.width, frame.height)
        image = converter.reformat(frame, round(frame.width * aspect), format="rgb24").to_ndarray()
        if frame.interlaced_frame:
            image = cv2.blur(image, (1, 2))  # Blend the two fields, which removes the combing.
        turn = TURNS.get(round(frame.rotation) % 360)
        yield round(time_s, 6), image if turn is None else cv2.rotate(image, turn)
    if time_s < 0:
        raise InputError(f"{media}: no frame could be decoded. Copy or export it again.")
    promised_s = _promised_s(container, stream)
    if time_s + lasts_s + (origin_s or 0) < 0.9 * promised_s - 0.5:
        raise InputError(f"{media}: cut off after {time_s:.1f} of {promised_s:.1f} s. Copy it again.")


def _promised_s(container: InputContainer, stream: av.VideoStream) -> float:
    """The picture's length where the header states it. These formats otherwise end without an error when cut."""
    if container.format.name == "avi":
        return float(stream.frames * (stream.time_base or 0))
    if clock := re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", "")):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])
    return float((stream.duration or 0) * (stream.time_base or 0)) if "mp4" in container.format.name else 0


def read_image(path: Path) -> np.ndarray:
    content = np.fromfile(path, np.uint8)
    image = cv2.imdecode(content, cv2.IMREAD_COLOR) if content.size else None
    if image is None:
        raise InputError(f"{path}: not a readable image. Copy it again.")
    _check_size(path, *image.shape[1::-1])
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def _check_size(media: Path | str, width: int, height: int) -> None:
    if max(width, height) > WIDEST:
        raise InputError(f"{media}: {width}x{height} is over the limit of {WIDEST} px a side. Scale it down.")


def check_length(media: Path | str, seconds: float) -> None:
    if seconds > LONGEST_S:
        raise InputError(f"{media}: it runs past the limit of {LONGEST_S // 3600} hours. Split it.")
