"""What raised a score, found by covering each place and scoring again (Zeiler and Fergus, 2014).

Only the stored crops are changed, so this holds for any family of faces, with or without gradients. The cover is a
heavy blur: a flat patch has edges that a model reacts to, and the resting face hides nothing of a lasting pain.
"""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from wince.shards.store.crops import to_jpeg
from wince.trainer.data.timeline import Footage, Timeline
from wince.trainer.inference.scoring import Scorer

CELLS = 6
"""Places a side. Each cover fades out over its neighbours."""


def crop_of(footage: Footage, frame: int) -> np.ndarray:
    return cv2.imdecode(np.frombuffer(footage.read(np.array([frame]))[0], np.uint8), cv2.IMREAD_COLOR_RGB)


class Covering:
    """One frame's score, with a place covered in every frame that the model reads for it."""

    def __init__(self, scorer: Scorer, footage: Footage, timeline: Timeline, frame: int) -> None:
        self.scorer, self.footage, self.timeline = scorer, footage, timeline
        self.tick, self.side = int(timeline.tick_of_frame[frame]), len(crop_of(footage, frame))
        self._layers = cache(self._sharp_and_blurred)

    def _sharp_and_blurred(self, frame: int) -> tuple[np.ndarray, np.ndarray]:
        crop = crop_of(self.footage, frame)
        return crop, cv2.GaussianBlur(crop, (0, 0), self.side / 8)

    def level(self, cover_HW: np.ndarray) -> float:
        """Unclipped. The cover runs from 0, clear, to 1."""
        cover = cover_HW.astype(np.float32)

        def read(frames: np.ndarray) -> list[bytes]:
            return [to_jpeg(cv2.blendLinear(*self._layers(int(one)), 1 - cover, cover), 100) for one in frames]

        return self.scorer.levels(replace(self.footage, read=read), self.timeline, self.tick, self.tick + 1).item()

    def falls(self) -> np.ndarray:
        """For each pixel of the crop, how far the score falls on the user's scale when the place around it is covered.

        No fall goes below the bottom of the scale, so a calm face has none. A score that is off the top still has.
        """
        levels = self.scorer.network.card.levels
        places = (np.arange(self.side) + 0.5) * CELLS / self.side
        bands = [np.clip(1.5 - np.abs(places - cell - 0.5), 0, 1) for cell in range(CELLS)]
        clear = levels.to_scores(self.level(np.zeros((self.side, self.side))))
        covered = levels.to_scores(np.array([[self.level(np.outer(row, column)) for column in bands] for row in bands]))
        falls = clear - np.maximum(covered, levels.ends[0])
        return cv2.resize(falls, (self.side, self.side), interpolation=cv2.INTER_CUBIC).clip(0, max(falls.max(), 0))
