"""What is stored with the weights, so that a model sees new video as it saw its training data."""

from typing import Any

from pydantic import PositiveFloat, field_serializer

from wince.shards.recordings.recording import Frozen, Scale
from wince.shards.tables.units import Units
from wince.trainer.models.family import AnyFamily, Family
from wince.trainer.objectives.levels import Levels


class Card(Frozen):
    """Only what inference needs, so that no change to training's settings can break a stored model."""

    version: int = 2
    model: AnyFamily
    objective: str
    """It says how a head's outputs are read."""
    head: str
    """The name of the head that scores."""
    fps: PositiveFloat
    clip_scores: bool
    label: str
    scale: Scale
    top: float
    """The score, on the user's scale, that the model's level 5 stands for."""
    zero: float = 0
    """And its level 0."""
    crop_size: int | None
    units: Units | None
    face_pipeline: int = 1

    @field_serializer("model")
    def _for_inference(self, model: Family) -> dict[str, Any]:
        return model.model_dump(mode="json", exclude=model.training_only)

    @property
    def levels(self) -> Levels:
        return Levels(zero=self.zero, top=self.top, low=self.scale.low)
