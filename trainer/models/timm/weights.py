"""Where an encoder comes from: timm's own list on the Hugging Face hub, or a folder of the user's."""

import json
import os
from pathlib import Path
from typing import Any

from wince.shards.plumbing.errors import InputError

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # The hub's client reads it when timm imports that.

import timm

REMEDY = "Give a timm model's name, or a folder with its config.json and model.safetensors."


def architecture_of(encoder: str) -> str:
    """Always one of timm's own, so that a model file can name neither a path nor a download."""
    architecture = _name(encoder).partition(".")[0]
    if not architecture:
        try:
            architecture = json.loads((Path(encoder) / "config.json").read_bytes())["architecture"]
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"model.encoder={encoder}: timm has no such model. {REMEDY}") from None
    if architecture not in timm.list_models():
        raise InputError(f"model.encoder={encoder}: timm has no architecture '{architecture}'. Upgrade timm.")
    return str(architecture)


def create(encoder: str, pretrained: bool = False) -> Any:
    try:
        network = timm.create_model(_name(encoder) or f"local-dir:{encoder}", pretrained)
    except Exception as error:  # The hub's client, its HTTP library and safetensors each have errors of their own.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"model.encoder={encoder}: its weights do not load ({cause}). {REMEDY}") from None
    if not hasattr(network, "prune_intermediate_layers"):
        raise InputError(f"model.encoder={encoder}: timm gives no inner features of it. Choose a ViT or a ResNet.")
    return network


def _name(encoder: str) -> str:
    """timm's name for it, or nothing if it is a folder."""
    name = encoder.removeprefix("timm/")
    return name if timm.is_model(name) and "/" not in name else ""
