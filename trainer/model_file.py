"""`model.safetensors`: the weights with their card. Opening one runs no code from it."""

import json
from pathlib import Path

import safetensors
import safetensors.torch

from shards import files
from shards.errors import InputError
from trainer.card import Card
from trainer.models.network import Network
from trainer.names import MODEL


def save_model(network: Network, path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    files.write(path, safetensors.torch.save(tensors, {"wince": network.card.model_dump_json()}))


def load_model(run: Path) -> Network:
    """From a run folder, or from the file alone."""
    path = run if run.is_file() else run / MODEL
    if not path.is_file():
        raise InputError(f"{run}: no {MODEL} here. Name the folder of a finished run.")
    try:
        with safetensors.safe_open(path, "pt") as stored:
            card = json.loads(stored.metadata()["wince"])
        if card["version"] > Card.model_fields["version"].default:
            raise InputError(f"{path}: it is from a newer wince. Upgrade wince.")
        network = Network(Card.model_validate(card))
        if network.card.units and network.card.config.model.variant == "D":
            network.fold()
        network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError):
        raise InputError(f"{path}: damaged, or not a wince model. Copy it again.") from None
    return network.eval()
