"""From a camera's frames to a model's steps, which tick at the rate that it was trained on.

A step shows the first frame with a face that falls in it. A step without one repeats the step before, so a
faceless frame never reaches a model. Both rules need only the past, so streams follow them too.
"""

from dataclasses import dataclass

import numpy as np

EARLY = 0.25
"""A frame this share of a step early still counts as on time; containers round their timestamps."""
STALE_S = 1.0


def step_of(time_s: np.ndarray | float, fps: float) -> np.ndarray:
    return np.floor(np.multiply(time_s, fps) + EARLY + 1e-6).astype(np.int64)


@dataclass(frozen=True)
class Timeline:
    step_of_frame: np.ndarray
    frame_of_step: np.ndarray
    seen: np.ndarray
    """Per step: the face was in view. Only these steps enter a loss."""

    @classmethod
    def of(cls, time_s: np.ndarray, face: np.ndarray, fps: float) -> "Timeline":
        steps = step_of(time_s, fps)
        every = np.arange(steps[-1] + 1)
        faces = np.flatnonzero(face)
        if not len(faces):
            return cls(steps, np.zeros_like(every), np.zeros(len(every), bool))
        own_steps, first = np.unique(steps[faces], return_index=True)
        shown = np.maximum(np.searchsorted(own_steps, every, "right") - 1, 0)
        latest = np.searchsorted(steps, every, "right") - 1
        waiting = (latest >= 0) & face[latest] & (every - steps[latest] <= STALE_S * fps)
        return cls(steps, faces[first][shown], (own_steps[shown] == every) | waiting)
