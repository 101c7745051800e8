"""What raised a score, found by covering each place and scoring again (Zeiler and Fergus, 2014).

Only the stored crops are changed, so this holds for any family of faces, with or without gradients. The cover is a
heavy blur: a flat patch has edges that a model reacts to, and the resting face hides nothing of a lasting pain.
"""

from functools import cache, partial

import cv2
import numpy as np

from wince.shards.store.crops import to_jpeg
from wince.trainer.data.reference import resting_faces
from wince.trainer.data.timeline import Footage, Timeline
from wince.trainer.inference.scoring import Scorer

CELLS = 6
"""Places a side. Each cover fades out over its neighbours."""


def crop_of(footage: Footage, frame: int) -> np.ndarray:
    return cv2.imdecode(np.frombuffer(footage.read(np.array([frame]))[0], np.uint8), cv2.IMREAD_COLOR_RGB)


def cover_each_place(scorer: Scorer, footage: Footage, timeline: Timeline, frame: int) -> tuple[np.ndarray, float]:
    """For each pixel, how far the frame's score falls when the place around it is covered; and the lowest score left.

    No fall goes below the bottom of the scale, so a calm face has none. A score that is off the top still has.
    """
    tick, side, levels = int(timeline.tick_of_frame[frame]), len(crop_of(footage, frame)), scorer.network.card.levels
    rest = footage.rest or partial(resting_faces, footage, scorer.network.card)  # The reference stays clear.

    @cache
    def sharp_and_blurred(frame: int) -> tuple[np.ndarray, np.ndarray]:
        crop = crop_of(footage, frame)
        return crop, cv2.GaussianBlur(crop, (0, 0), side / 8)

    def level(cover_HW: np.ndarray) -> float:
        """Unclipped, with the cover on every frame that the model reads for this one."""

        def read(frames: np.ndarray) -> list[bytes]:
            return [to_jpeg(cv2.blendLinear(*sharp_and_blurred(one), 1 - cover_HW, cover_HW), 100) for one in frames]

        return scorer.levels(Footage(footage.index, read, rest), timeline, tick, tick + 1).item()

    places = (np.arange(side, dtype=np.float32) + 0.5) * CELLS / side
    bands = [np.clip(1.5 - np.abs(places - cell - 0.5), 0, 1) for cell in range(CELLS)]
    clear = level(np.zeros((side, side), np.float32))
    covered = np.array([[level(np.outer(row, column)) for column in bands] for row in bands])
    falls = levels.to_scores(clear) - np.maximum(levels.to_scores(covered), levels.ends[0])
    smooth = cv2.resize(falls, (side, side), interpolation=cv2.INTER_CUBIC)
    return smooth.clip(0, max(falls.max(), 0)), float(scorer.to_scores(covered).min())
