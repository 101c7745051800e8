"""One picture as a player shows it: 8-bit RGB with square pixels, the right way round, in standard dynamic range."""

from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from wince.shards.plumbing.errors import InputError

WIDEST = 8192
WHITE_NITS = 203
"""Where ITU-R BT.2408 puts the white of standard video in HDR."""
KNEE = 0.8
"""Light up to this share of white, which includes skin, is left as it is. Highlights share the room above."""
BRIGHTEST = 4
LEVELS = 65535
LUMINANCE_2020 = np.array([[0.2627, 0.6780, 0.0593]])
TO_709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def decode_image(path: Path) -> np.ndarray | None:
    """None if it is damaged. OpenCV applies the EXIF orientation."""
    content = np.fromfile(path, np.uint8)
    image = cv2.imdecode(content, cv2.IMREAD_COLOR) if content.size else None
    if image is None:
        return None
    check_size(path, *image.shape[1::-1])
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def check_size(media: Path | str, width: int, height: int) -> None:
    if max(width, height) > WIDEST:
        raise InputError(f"{media}: {width}x{height} is over the limit of {WIDEST} px a side. Scale it down.")


def as_shown(frame: av.VideoFrame, width: int, converter: VideoReformatter) -> np.ndarray:
    """`width` is that of the stored picture, once its pixels are square."""
    if frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67):
        image = _tone_mapped(converter.reformat(frame, width, format="rgb48le").to_ndarray(), frame)
    else:
        image = converter.reformat(frame, width, format="rgb24").to_ndarray()
    if frame.interlaced_frame:
        image = cv2.blur(image, (1, 2))  # Blend the two fields, which removes the combing.
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return image if matrix is None else _oriented(image, np.frombuffer(bytes(matrix), np.int32))


def _oriented(image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The matrix sends (x, y) to (ax + cy, bx + dy). An angle alone cannot say whether it mirrors."""
    a, b, _, c, d = matrix[:5].tolist()
    if abs(b) > abs(a):
        image, a, d = cv2.transpose(image), c, b
    if a < 0:
        image = cv2.flip(image, 1)
    return cv2.flip(image, 0) if d < 0 else image


def _tone_mapped(signal: np.ndarray, frame: av.VideoFrame) -> np.ndarray:
    """The FFmpeg in PyAV lacks zscale, which its tonemap filter needs."""
    pq, hlg, standard = _curves()
    if frame.color_trc == ColorTrc.SMPTE2084:
        light = pq.take(signal)
    else:
        light = hlg.take(signal)
        light *= (1000 * cv2.transform(light, LUMINANCE_2020) ** 0.2)[..., None]  # BT.2100's 1,000-nit display.
    gamut = np.eye(3) if frame.color_primaries == ColorPrimaries.BT709 else TO_709
    light = cv2.transform(light, gamut * LEVELS / BRIGHTEST / WHITE_NITS)
    return standard.take(light.clip(0, LEVELS, out=light).astype(np.uint16))


@cache
def _curves() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At each 16-bit level: PQ as nits and HLG as scene light (BT.2100), and light as a standard signal (BT.1886)."""
    level = np.linspace(0, 1, LEVELS + 1)
    root = level ** (1 / 78.84375)
    pq = 10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    hlg = np.where(level <= 0.5, level**2 / 3, (np.exp((level - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    light = level * BRIGHTEST
    light = np.minimum(light, KNEE) + (1 - KNEE) * np.tanh((light - KNEE).clip(0) / (1 - KNEE))
    return pq.astype(np.float32), hlg.astype(np.float32), (255 * light ** (1 / 2.4)).round().astype(np.uint8)
