"""Find one film under two subjects, from the shards alone, so that shards of any age and crop size can be compared."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.files import sha256
from wince.shards.store.format import Shard

SIDE, MOMENTS, BLOCK = 12, 16, 256
SAME_LOOK, SAME_MOTION = 0.99, 0.6
"""Correlations. Encoded again, a film keeps 0.994 and 0.68. Drawn people who move alike reach 0.98 in looks."""
FEWEST_ROWS = 8
"""Action units with fewer different rows, such as a coded face at rest, may be alike for two people."""
STEPS_PER_PIXEL, FEWEST_PLACES = 4, 4


def same_films(these: Sequence[Shard], those: Sequence[Shard]) -> Iterator[tuple[Shard, Shard]]:
    """The pairs of one film, one from each list, whose subjects differ. A film without a face matches nothing.

    Copies have the same samples. A film that was encoded again looks and moves the same.
    """
    digest, look = cache(_digest), cache(lambda shard: _centred(_thumbnails(shard, 1)))
    motion = cache(lambda shard: _centred(_thumbnails(shard, MOMENTS), axis=0))
    copies: dict[str, dict[str, Shard]] = defaultdict(dict)
    for shard in those:
        copies[digest(shard)].setdefault(shard.entry.subject, shard)
    for one in filter(digest, these):
        yield from ((one, other) for subject, other in copies[digest(one)].items() if subject != one.entry.subject)
    these, those = ([shard for shard in shards if look(shard).any()] for shards in (these, those))
    looks = np.array([look(shard) for shard in those]).T
    for first in range(0, len(these) * bool(those), BLOCK):
        block = these[first : first + BLOCK]
        for row, column in np.argwhere(np.array([look(shard) for shard in block]) @ looks >= SAME_LOOK):
            one, other = block[row], those[column]
            apart = one.entry.subject != other.entry.subject and digest(one) != digest(other)
            if apart and motion(one) @ motion(other) >= SAME_MOTION:
                yield one, other


def film_keys(shard: Shard) -> list[str]:
    """Digests that only a holder of the film can compute: of its samples, and of the way that its face moves.

    The second is the same at any crop size. A film that was encoded again has other keys.
    """
    index, keys = shard.index, [_digest(shard)]
    if len(index.box) and len(faces := np.flatnonzero(index.face)):
        boxes = index.box[faces[np.arange(MOMENTS) * len(faces) // MOMENTS]]
        # Another processor changes the last digits. But only those tell apart two people who keep still.
        rounded = (boxes * STEPS_PER_PIXEL).round().astype("<i4")
        keys.append(sha256((rounded if len(np.unique(rounded, axis=0)) >= FEWEST_PLACES else boxes).tobytes()))
    return list(filter(None, keys))


def thumbnail(jpeg: bytes, side: int, squares: int = 1) -> np.ndarray:
    """Of so many squares side by side, in OpenCV's order of colours."""
    import cv2  # Action units do without it.

    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    return cv2.resize(picture, (squares * side, side), interpolation=cv2.INTER_AREA)


def _digest(shard: Shard) -> str:
    with suppress(InputError):  # Damage is reported by whatever uses the shard.
        checksums = shard.index.crc32[shard.index.face]
        if len(np.unique(checksums)) >= (1 if len(shard.index.box) else FEWEST_ROWS):
            return sha256(checksums.tobytes())
    return ""


def _centred(pictures: np.ndarray, axis: int | None = None) -> np.ndarray:
    """A unit vector without the mean, so that the product of two is their correlation."""
    values = (pictures - pictures.mean(axis)).ravel()
    return values / max(float(np.linalg.norm(values)), 1e-6)


def _thumbnails(shard: Shard, count: int) -> np.ndarray:
    """The faces nearest to evenly spaced moments. All zeros where there are no pictures."""
    with suppress(InputError, FileNotFoundError):
        index = shard.index
        if len(index.box) and len(faces := np.flatnonzero(index.face)):
            moments_s = index.time_s[0] + (np.arange(count) + 0.49) / count * np.ptp(index.time_s)
            frames = faces[[np.abs(index.time_s[faces] - at_s).argmin() for at_s in moments_s]]
            return np.array([thumbnail(jpeg, SIDE) for jpeg in shard.read(frames)], np.float32)
    return np.zeros((count, SIDE, SIDE, 3), np.float32)
