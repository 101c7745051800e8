"""`model.safetensors`: the weights with their card. Opening one runs no code from it."""

from pathlib import Path

import safetensors.torch

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError
from wince.trainer.models.card import DAMAGED, model_path, read_card
from wince.trainer.models.network import Network


def save_model(network: Network, path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    files.write(path, safetensors.torch.save(tensors, {"wince": network.card.model_dump_json()}))


def load_model(run: Path) -> Network:
    path, card = model_path(run), read_card(run)
    try:
        network = Network(card)
        if card.units and card.config.model.variant == "D":
            network.fold()
        network.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, ValueError, RuntimeError):
        raise InputError(f"{path}: {DAMAGED}") from None
    return network.eval()
