"""From rows of action units to the features that a backbone reads."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wince.shards.plumbing.errors import InputError, nearest

FLAGS = ("turn",)
"""Columns that pass through as they are; the rest give a moving mean and a moving deviation."""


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
