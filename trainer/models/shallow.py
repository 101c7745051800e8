"""The shallowest CNN (Pandit, Schmitt, Cummins and Schuller, 2020) and its deeper kin, over action units."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wince.shards.plumbing.errors import InputError, nearest

FLAGS = ("turn",)
"""Columns that pass through as they are; the rest give a moving mean and a moving deviation."""


def layers_of(variant: str, kernel: int) -> list[tuple[int, int]]:
    """(filters, kernel) per convolution. D trains as C and is folded afterwards."""
    return {"A": [(200, 5), (64, 20), (32, 30), (32, 50)], "B": [(1, 20), (1, kernel)]}.get(variant, [(1, kernel)])


def reach_of(kernel: int, causal: bool) -> tuple[int, int]:
    return (kernel - 1, 0) if causal else (kernel // 2, (kernel - 1) // 2)


class UnitInput(nn.Module):
    """Rows of action units (B T U) to standardised moving statistics (B T F)."""

    centre: Tensor
    spread: Tensor

    def __init__(self, columns: Sequence[str], window: int, causal: bool, keep: Sequence[str] = ()) -> None:
        super().__init__()
        every = [f"{column}_{kind}" for kind in ("mean", "sd") for column in columns]
        offered = {name.removesuffix("_mean") if name.startswith(FLAGS) else name: i for i, name in enumerate(every)}
        offered = {name: i for name, i in offered.items() if not name.startswith(FLAGS) or name in FLAGS}
        if unknown := [name for name in keep if name not in offered]:
            raise InputError(f"model.features: no '{unknown[0]}'. Did you mean '{nearest(unknown[0], offered)}'?")
        self.names = list(keep or offered)
        self.picks = [offered[name] for name in self.names]
        self.window, self.reach, self.channels = window, reach_of(window, causal), len(self.names)
        self.register_buffer("centre", torch.zeros(self.channels))
        self.register_buffer("spread", torch.ones(self.channels))

    def forward(self, rows_BTU: Tensor) -> Tensor:
        padded = F.pad(rows_BTU.transpose(1, 2), self.reach, mode="replicate").transpose(1, 2)
        windows = torch.stack([padded[:, lag : lag + rows_BTU.shape[1]] for lag in range(self.window)])
        mean = windows.mean(dim=0)
        deviation = (windows - mean).square().mean(dim=0).sqrt()
        return (torch.cat([mean, deviation], dim=-1)[..., self.picks] - self.centre) / self.spread

    def standardise(self, features_NF: Tensor) -> None:
        """Fit to the training features, which must come from this module as it is now."""
        raw = features_NF * self.spread + self.centre
        self.centre = raw.mean(dim=0)
        spread = raw.std(dim=0, correction=0)
        self.spread = torch.where(spread > 1e-4, spread, 1)


class Shallow(nn.Module):
    """Features (B T F) to (B T-span C): the caller pads, so a training span sees its true surroundings."""

    stride = 1

    def __init__(self, features: int, variant: str, kernel: int, causal: bool) -> None:
        super().__init__()
        self.rectify, self.channels, self.convolutions = variant == "A", features, nn.ModuleList()
        for filters, length in layers_of(variant, kernel):
            self.convolutions.append(nn.Conv1d(self.channels, filters, length))
            self.channels = filters
        self.reach = reach_of(1 + sum(length - 1 for _, length in layers_of(variant, kernel)), causal)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.convolutions:
            assert isinstance(layer, nn.Conv1d) and layer.bias is not None
            if layer.out_channels == 1 and self.training:
                x = one_filter(x, layer.weight[0]) + layer.bias
            else:
                x = layer(x.transpose(1, 2)).transpose(1, 2)
            x = x.relu() if self.rectify else x
        return x


def one_filter(x_BTF: Tensor, weight_FK: Tensor) -> Tensor:
    """A one-filter convolution as a matrix product over blocks of steps; torch's kernels need many filters."""
    (batch, steps, _), kernel = x_BTF.shape, weight_FK.shape[1]
    block = max(1, round(kernel**0.5) - 1)
    outputs, taps = steps - kernel + 1, -(-(kernel + block - 1) // block)
    blocks = -(-outputs // block) + taps - 1
    if blocks * block > steps:
        x_BTF = F.pad(x_BTF, (0, 0, 0, blocks * block - steps))
    # shifted[j] is the filter as output j of a block sees it, cut into `taps` blocks.
    shifted = torch.stack([F.pad(weight_FK, (j, taps * block - kernel - j)).T for j in range(block)])
    products = x_BTF.reshape(batch, blocks, -1) @ shifted.reshape(block, taps, -1).permute(2, 1, 0).flatten(1)
    parts = products.view(batch, blocks, taps, block).unbind(2)
    summed = torch.stack([part[:, tap : tap + blocks - taps + 1] for tap, part in enumerate(parts)]).sum(dim=0)
    return summed.reshape(batch, -1, 1)[:, :outputs]
