"""What is stored with the weights, so that a model sees new video as it saw its training data."""

import json
from pathlib import Path

import safetensors

from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import Frozen, Scale
from wince.shards.tables.units import Units
from wince.trainer.config.names import MODEL
from wince.trainer.config.settings import Config
from wince.trainer.objectives.levels import Levels

DAMAGED = "damaged, or not a wince model. Copy it again."


class Card(Frozen):
    version: int = 2
    config: Config
    label: str
    scale: Scale
    top: float
    """The score, on the user's scale, that the model's level 5 stands for."""
    zero: float = 0
    """And its level 0."""
    crop_size: int | None
    units: Units | None
    face_pipeline: int = 1

    @property
    def levels(self) -> Levels:
        return Levels(zero=self.zero, top=self.top, low=self.scale.low)


def model_path(run: Path) -> Path:
    """From a run folder, or the file alone."""
    path = run if run.is_file() else run / MODEL
    if not path.is_file():
        raise InputError(f"{run}: no {MODEL} here. Name the folder of a finished run.")
    return path


def read_card(run: Path) -> Card:
    path = model_path(run)
    try:
        with safetensors.safe_open(path, "numpy") as stored:
            card = json.loads(stored.metadata()["wince"])
        if card["version"] > Card.model_fields["version"].default:
            raise InputError(f"{path}: it is from a newer wince. Upgrade wince.")
        return Card.model_validate(card)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{path}: {DAMAGED}") from None
