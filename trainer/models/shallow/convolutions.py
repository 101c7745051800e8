"""The convolutions of the paper's models A to D."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wince.trainer.models.backbone import Backbone
from wince.trainer.models.units import reach_of


def layers_of(variant: str, kernel: int) -> list[tuple[int, int]]:
    """(filters, kernel) per convolution. D trains as C and is folded afterwards."""
    return {"A": [(200, 5), (64, 20), (32, 30), (32, 50)], "B": [(1, 20), (1, kernel)]}.get(variant, [(1, kernel)])


class Shallow(Backbone):
    """Features (B T F) to (B T-span C): the caller pads, so a training span sees its true surroundings."""

    chunk = 16384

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

    def absorb(self, head: nn.Linear) -> nn.Module:
        """Model D: multiply the dense layer into the filter, leaving one convolution and no head."""
        dense, layer = head.state_dict(), self.convolutions[0].state_dict()
        layer["weight"].mul_(dense["weight"][0])
        layer["bias"].mul_(dense["weight"][0]).add_(dense["bias"])
        return nn.Identity()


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
