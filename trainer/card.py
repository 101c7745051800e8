"""What is stored with the weights, so that a model sees new video as it saw its training data."""

from shards.recording import Frozen, Scale
from shards.units import Units
from trainer.config import Config


class Card(Frozen):
    version: int = 1
    config: Config
    label: str
    scale: Scale
    top: float
    """The score, on the user's scale, that the model's level 5 stands for."""
    crop_size: int | None
    units: Units | None
