"""Boxes around faces: left, top, right and bottom."""

from collections.abc import Iterable

import numpy as np


def overlap(a: np.ndarray, b: np.ndarray) -> float:
    """Intersection over union of two boxes."""
    shared = shared_area(a, b)
    return shared / (area(a) + area(b) - shared)


def clear_of(box: np.ndarray, others: Iterable[np.ndarray]) -> bool:
    """Two boxes cannot both be a face in plain view if most of one lies within the other."""
    return all(shared_area(box, other) <= 0.6 * min(area(box), area(other)) for other in others)


def shared_area(a: np.ndarray, b: np.ndarray) -> float:
    return float(max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1])))


def area(box: np.ndarray) -> float:
    return float((box[2] - box[0]) * (box[3] - box[1]))
