"""The parts of a network that a family supplies."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


class Front(nn.Module):
    """From faces to a backbone's input.

    `encode` makes a code of each face. `forward` takes the codes (B T ...), their references' (B ...), and which spans
    are to be read alone, without their reference (B).
    """

    channels: int
    grey = False
    rate = 1.0
    """The share of the learning rate at which its own parameters learn."""

    def encode(self, faces_NCHW: Tensor) -> Tensor:
        return faces_NCHW

    def signature(self) -> object:
        """All that `encode` depends on, besides its parameters and the faces."""
        return None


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
