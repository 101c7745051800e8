"""The part of a network that a family supplies."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


class Backbone(nn.Module):
    """Its `forward` gives features (B T/stride C)."""

    channels: int
    stride = 1
    reach = (0, 0)
    """How many inputs before and after its first one an output depends on."""
    chunk = 256
    """The most ticks that are scored in one pass."""

    def forward_pieces(self, pieces: Iterable[Tensor]) -> Tensor:
        """One chunk of faces, given in consecutive pieces. A backbone that never joins them can take long chunks."""
        return self(torch.cat(list(pieces), dim=2))
