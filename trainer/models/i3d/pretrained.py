"""Start the I3D from GoogLeNet's ImageNet weights or from the public I3D checkpoint."""

import re
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from wince.shards.plumbing.errors import InputError
from wince.trainer.models.i3d.inception import I3D

GOOGLENET_URL = "https://download.pytorch.org/models/googlenet-1378be20.pth"
GOOGLENET_NAMES = {
    "conv1": "Conv3d_1a_7x7",
    "conv2": "Conv3d_2b_1x1",
    "conv3": "Conv3d_2c_3x3",
    "branch1": "b0",
    "branch2.0": "b1a",
    "branch2.1": "b1b",
    "branch3.0": "b2a",
    "branch3.1": "b2b",
    "branch4.1": "b3b",
}
REMEDY = "Set model.weights to rgb_imagenet.pt or a GoogLeNet file, or to `random` to start from scratch."


def load_pretrained(model: I3D, weights: str) -> None:
    """`weights` is "imagenet" or a file. Anything that does not fit is an error, never a random layer."""
    public = {_public_name(name): tensor for name, tensor in _read(weights).items()}
    state = {}
    for name, own in model.state_dict().items():
        name_in_file = name.removeprefix("layers.")
        parts = [name_in_file.replace("fused", b) for b in ("b0", "b1a", "b2a")] if "fused" in name else [name_in_file]
        if missing := [part for part in parts if part not in public]:
            raise InputError(f"{weights}: it has no tensor {missing[0]}. {REMEDY}")
        tensor = torch.cat([public[part] for part in parts])
        state[name] = _inflate(tensor, own) if own.ndim == 5 else tensor
        if state[name].shape != own.shape:
            raise InputError(f"{weights}: {parts[0]} does not fit; pretrained weights need model.width=1. {REMEDY}")
    model.load_state_dict(state)


def _read(weights: str) -> Mapping[str, Tensor]:
    try:
        if weights == "imagenet":
            return torch.hub.load_state_dict_from_url(
                GOOGLENET_URL, map_location="cpu", check_hash=True, weights_only=True
            )
        if Path(weights).suffix == ".safetensors":
            return safetensors.torch.load_file(weights)
        return dict(torch.load(weights, map_location="cpu", weights_only=True))
    except OSError as error:
        raise InputError(f"{GOOGLENET_URL if weights == 'imagenet' else weights}: {error}. {REMEDY}") from None
    except Exception:  # On bytes that are not its own, an unpickler raises errors of nearly any kind.
        raise InputError(f"{weights}: not a file of plain tensors. {REMEDY}") from None


def _public_name(name: str) -> str:
    name = re.sub(r"inception(\d)(.)", lambda m: f"Mixed_{m[1]}{chr(ord(m[2]) + 1)}", name.removeprefix("module."))
    name = re.sub(r"^conv\d|branch\d(\.\d)?", lambda m: GOOGLENET_NAMES.get(m[0], m[0]), name)
    return name.replace(".conv.", ".conv3d.")


def _inflate(weight: Tensor, own: Tensor) -> Tensor:
    """Repeat in time and divide by the depth, so that a still video gives the image model's activations."""
    if weight.ndim == 4 or weight.shape[2] != own.shape[2]:
        flat = weight if weight.ndim == 4 else weight.sum(dim=2)
        weight = flat[:, :, None].repeat(1, 1, own.shape[2], 1, 1) / own.shape[2]
    if weight.shape[1] == 3 != own.shape[1]:  # Each grey channel gets its share of the colour filters' sum.
        weight = weight.sum(dim=1, keepdim=True).repeat(1, own.shape[1], 1, 1, 1) / own.shape[1]
    return weight
