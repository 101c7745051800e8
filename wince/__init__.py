"""Score pain in every frame of a face video.

    import wince

    prediction = wince.load("runs/clinic").predict("visit.mp4")
    print(prediction.episodes())

wince is a research tool, not a medical device.
"""

from pathlib import Path

from shards.errors import InputError
from trainer.episodes import Episode
from trainer.predict import Model, Prediction

__all__ = ["Episode", "InputError", "Model", "Prediction", "load"]


def load(run: str | Path) -> Model:
    """Open a finished run's folder, or its model.safetensors."""
    return Model(run)
