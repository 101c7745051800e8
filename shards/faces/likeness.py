"""How unlike two people look. It needs no weights, and tells apart the people of one video; it is not face recognition.

A look holds the directions of the edges of the head, and the colours from hair to shoulders. The eyes, nose and mouth
count for little, so that a patient in agony looks like the same patient at rest. Edges and colours are averaged with
their mirror image, which removes most of what a turn of the head or a light from the side changes.
"""

import cv2
import numpy as np

from wince.shards.faces.geometry import cut

PORTRAIT_SIDE, PORTRAIT_EXTENT, PORTRAIT_DROP = 96, 2.7, 0.1
HEAD_EXTENT, HEAD_DROP, BUST_EXTENT = 1.7, -0.1, 2.4
"""Widths and downward shifts, in face coordinates."""
FRAMINGS = ((1, 0), (1.1, 0), (1, 0.05), (0.9, 0), (1, -0.05))
"""Zooms and shifts. An expression moves the landmarks, and so the framing: a gallery shows that this means nothing."""
SIDE, CELLS, DIRECTIONS = 64, 8, 12
POOL = np.exp(-2 * ((np.arange(SIDE) + 0.5) * CELLS / SIDE - 0.5 - np.arange(CELLS)[:, None]) ** 2).astype(np.float32)
MIRRORED = (DIRECTIONS // 2 - np.arange(DIRECTIONS)) % DIRECTIONS
WEIGHTS = np.pad(np.full((4, 3, DIRECTIONS), 0.3), ((3, 1), (1, 0), (0, 0)), constant_values=1).ravel()
GALLERY, RIDGE = 24, 0.0005


def portrait_of(image: np.ndarray, pose: np.ndarray) -> np.ndarray:
    return cut(image, pose @ [[1, 0, 0], [0, 1, PORTRAIT_DROP], [0, 0, 1]], PORTRAIT_SIDE, PORTRAIT_EXTENT, 2)


def look_of(portrait: np.ndarray, framing: int = 0) -> np.ndarray:
    zoom, drop = FRAMINGS[framing % len(FRAMINGS)]
    scale, middle = PORTRAIT_SIDE / PORTRAIT_EXTENT, (PORTRAIT_SIDE - 1) / 2
    head, bust = (
        cut(portrait, np.array([[scale, 0, middle], [0, scale, middle + scale * down], [0, 0, 1]]), side, zoom * extent)
        for side, extent, down in ((SIDE, HEAD_EXTENT, drop + HEAD_DROP - PORTRAIT_DROP), (16, BUST_EXTENT, drop))
    )
    return np.concatenate([_unit(WEIGHTS * _edges(head)), _colours(bust)], dtype=np.float32)


def gallery_of(portrait: np.ndarray) -> np.ndarray:
    return np.array([look_of(portrait, framing) for framing in range(len(FRAMINGS))])


def features_of(looks_ND: np.ndarray) -> np.ndarray:
    """What a picture from another day and camera keeps: no colours, and the face itself at full weight."""
    return _unit(looks_ND[:, : len(WEIGHTS)] / WEIGHTS)


def distances(looks_ND: np.ndarray, others_MD: np.ndarray) -> np.ndarray:
    """Half the squared distance of each pair."""
    return ((looks_ND**2).sum(axis=1)[:, None] + (others_MD**2).sum(axis=1)) / 2 - looks_ND @ others_MD.T


def unlikeness(looks_ND: np.ndarray, others_MD: np.ndarray) -> float:
    """The distance between two galleries, leaving out the ways in which either varies, such as speech and turning."""
    ways = np.vstack([(looks - looks.mean(axis=0)) / np.sqrt(len(looks)) for looks in (looks_ND, others_MD)])
    apart = looks_ND.mean(axis=0) - others_MD.mean(axis=0)
    along = ways @ apart
    return float(apart @ apart - along @ np.linalg.solve(ways @ ways.T + RIDGE * np.eye(len(ways)), along)) / 2


def thinned(looks_ND: np.ndarray) -> np.ndarray:
    """A gallery of at most GALLERY looks: of the two that are most alike, the later one goes."""
    if len(looks_ND) <= GALLERY:
        return looks_ND
    apart, kept = distances(looks_ND, looks_ND), np.ones(len(looks_ND), bool)
    apart[np.tril_indices(len(apart))] = np.inf
    for _ in range(len(looks_ND) - GALLERY):
        later = apart.argmin() % len(apart)
        apart[later], apart[:, later], kept[later] = np.inf, np.inf, False
    return looks_ND[kept]


def _edges(head: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(head, cv2.COLOR_RGB2GRAY).astype(np.float32)
    grey = cv2.GaussianBlur(np.log(grey + 0.15 * grey.mean() + 1), (0, 0), 0.8)
    strength, angle = cv2.cartToPolar(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    share, below = np.modf(angle.ravel() * (DIRECTIONS / (2 * np.pi)))
    votes, pixels = np.zeros((SIDE * SIDE, DIRECTIONS), np.float32), np.arange(SIDE * SIDE)
    votes[pixels, below.astype(int) % DIRECTIONS] = strength.ravel() * (1 - share)
    votes[pixels, (below.astype(int) + 1) % DIRECTIONS] = strength.ravel() * share
    cells = POOL @ (POOL @ votes.reshape(SIDE, -1)).reshape(CELLS, SIDE, DIRECTIONS)
    totals = cells.sum(axis=-1, keepdims=True)
    cells = np.sqrt(cells / (totals + totals.mean() + 1e-6))
    cells = (cells + cells[:, ::-1, MIRRORED])[:, : CELLS // 2]
    return (cells - cells.mean(axis=-1, keepdims=True)).ravel()


def _unit(values: np.ndarray) -> np.ndarray:
    return values / (np.linalg.norm(values, axis=-1, keepdims=True) + 1e-6)


def _colours(bust: np.ndarray) -> np.ndarray:
    """Per band from hair to shoulders, three quantiles of lightness and tint, relative to the middle's lightness."""
    small = bust.astype(np.float32)
    logs = np.log(small[:, 2:14] / (small[5:14, 4:12].mean() + 1) + 0.1)
    lightness = logs.mean(axis=-1, keepdims=True)
    bands = np.sort(np.concatenate([lightness, 3 * (logs - lightness)], axis=-1).reshape(4, 48, 4), axis=1)
    return 0.525 * bands[:, [9, 24, 38]].ravel()
