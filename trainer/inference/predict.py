"""Score a user's own file with a trained model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wince.trainer.data.timeline import Footage
from wince.trainer.inference.inputs import InputLoader
from wince.trainer.inference.scoring import Scorer
from wince.trainer.parallel.memory import avoid_page_faults
from wince.trainer.parallel.ranks import best_device
from wince.trainer.runs.model_file import load_model
from wince.trainer.scores.episodes import Episode, find_episodes


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """One entry per decoded frame."""

    frame: np.ndarray
    time: np.ndarray
    """Seconds on a player's clock, or on the table's."""
    score: np.ndarray
    """On the scale of the training labels. NaN, never zero, where there is no face."""
    face: np.ndarray
    box: np.ndarray
    """Left, top, right and bottom of the face, in pixels. Empty for action units."""
    seconds: float
    threshold: float
    """The default for episodes: a fifth of the way up the scale, which is level 1 of 5."""
    remarks: list[str]
    """Sentences about other people in the picture, and about damage to the file."""

    def episodes(self, threshold: float | None = None) -> list[Episode]:
        return find_episodes(self.time, self.score, self.seconds, self.threshold if threshold is None else threshold)


class Model:
    """A trained run, ready to score videos or action-unit tables."""

    def __init__(self, run: str | Path) -> None:
        avoid_page_faults()
        self.network = load_model(Path(run)).to(best_device())
        self.card, self.scorer = self.network.card, Scorer(self.network)

    def predict(
        self,
        media: str | Path,
        *,
        face: str | Path = "",
        reference: str | Path | Sequence[str | Path] | None = None,
        fps: float | None = None,
    ) -> Prediction:
        """`face` picks the patient. `reference` is a clip of them at rest, or a list of their recordings.

        `fps` times a folder of images.
        """
        clips = filter(None, [reference] if isinstance(reference, str | Path) else reference or [])
        loader = InputLoader(self.card, str(face), tuple(map(Path, clips)), fps)
        with loader.open(Path(media)) as (footage, frame):
            return self.prediction(footage, frame)

    def prediction(self, footage: Footage, frame: np.ndarray) -> Prediction:
        index = footage.index
        return Prediction(
            frame=frame,
            time=index.time_s,
            score=self.scorer.frames(footage),
            face=index.face,
            box=index.box,
            seconds=index.seconds,
            threshold=self.card.levels.to_scores(1.0),
            remarks=index.remarks(),
        )


def load(run: str | Path) -> Model:
    """Open a finished run's folder, or its model.safetensors."""
    return Model(run)
