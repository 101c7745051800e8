"""Score pain in every frame of a face video.

    import wince

    prediction = wince.load("runs/clinic").predict("visit.mp4")
    print(prediction.episodes())

wince is a research tool, not a medical device.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wince.shards.plumbing.errors import InputError

if TYPE_CHECKING:
    from wince.trainer.inference.predict import Episode, Model, Prediction, load
    from wince.trainer.models.backbone import Backbone
    from wince.trainer.models.family import FaceFamily, UnitFamily
    from wince.trainer.objectives.base import Objective

__all__ = ["Backbone", "Episode", "FaceFamily", "InputError", "Model", "Objective", "Prediction", "UnitFamily", "load"]
_HOMES = {
    "Backbone": "models.backbone",
    "FaceFamily": "models.family",
    "UnitFamily": "models.family",
    "Objective": "objectives.base",
}


def __getattr__(name: str) -> Any:
    """Every command imports this package, and most need no torch."""
    if name not in __all__:
        raise AttributeError(f"module 'wince' has no attribute '{name}'")
    return getattr(import_module(f"wince.trainer.{_HOMES.get(name, 'inference.predict')}"), name)
