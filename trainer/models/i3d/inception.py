"""Inception-v1 I3D (Carreira and Zisserman, 2017), with the public implementation's arithmetic."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from wince.trainer.models.backbone import Backbone
from wince.trainer.models.i3d.layers import Mixed, Pool, Unit, in_pieces, same_padding

# Per block: 1x1; 1x1 then 3x3; 1x1 then 3x3; pool then 1x1.
BLOCKS = {
    "Mixed_3b": (64, 96, 128, 16, 32, 32),
    "Mixed_3c": (128, 128, 192, 32, 96, 64),
    "Mixed_4b": (192, 96, 208, 16, 48, 64),
    "Mixed_4c": (160, 112, 224, 24, 64, 64),
    "Mixed_4d": (128, 128, 256, 24, 64, 64),
    "Mixed_4e": (112, 144, 288, 32, 64, 64),
    "Mixed_4f": (256, 160, 320, 32, 128, 128),
    "Mixed_5b": (256, 160, 320, 32, 128, 128),
    "Mixed_5c": (384, 192, 384, 48, 128, 128),
}
PIECE = 8
"""The fewest steps of a long clip that a layer takes at once."""


class I3D(Backbone):
    """Clips (B C T H W) of any length and size to features (B T' C).

    `time_kernels` are the depths in time of the stem, the second convolution and stages 3, 4 and 5.
    `time_strides` belong to the stem and the pools before stages 4 and 5. `blocks` cuts the network
    short. Features are averaged within `bands` horizontal strips, which keeps brows, eyes and mouth apart.
    """

    chunk = 16384

    def __init__(
        self,
        inputs: int = 3,
        width: float = 1,
        time_kernels: tuple[int, ...] = (7, 3, 3, 3, 3),
        time_strides: tuple[int, ...] = (2, 2, 2),
        frozen_norm: bool = False,
        blocks: int = len(BLOCKS),
        bands: int = 1,
    ) -> None:
        super().__init__()

        def scaled(channels: int) -> int:
            return max(8, 8 * round(channels * width / 8))

        first, second, third = time_strides
        layers: dict[str, Unit | Pool | Mixed] = {
            "Conv3d_1a_7x7": Unit(inputs, scaled(64), (time_kernels[0], 7, 7), (first, 2, 2)),
            "MaxPool3d_2a": Pool((1, 3, 3), (1, 2, 2)),
            "Conv3d_2b_1x1": Unit(scaled(64), scaled(64)),
            "Conv3d_2c_3x3": Unit(scaled(64), scaled(192), (time_kernels[1], 3, 3)),
        }
        pools = {
            "Mixed_3b": Pool((1, 3, 3), (1, 2, 2)),
            "Mixed_4b": Pool((2 * second - 1, 3, 3), (second, 2, 2)),
            "Mixed_5b": Pool((third, 2, 2), (third, 2, 2)),
        }
        self.channels = scaled(192)
        for name, widths in list(BLOCKS.items())[:blocks]:
            stage = int(name[-2])
            if name in pools:
                layers[f"MaxPool3d_{stage}a"] = pools[name]
            layers[name] = block = Mixed(self.channels, [scaled(n) for n in widths], time_kernels[stage - 1])
            self.channels = block.channels
        self.layers, self.bands = nn.ModuleDict(layers), bands
        self.channels *= bands
        for module in self.modules():
            if isinstance(module, Unit):
                module.frozen = frozen_norm

        self.stride, before, after = 1, 0, 0
        for layer in layers.values():
            ahead, _ = same_padding(0, layer.kernel[0], layer.stride[0])
            before, after = before + ahead * self.stride, after + (layer.kernel[0] - 1 - ahead) * self.stride
            self.stride *= layer.stride[0]
        self.reach = (before, after)

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last_3d)
        for layer in self.layers.values():
            x = layer(x)
        return self._banded(x)

    def forward_pieces(self, pieces: Iterable[Tensor]) -> Tensor:
        """The same for one clip, a whole number of strides long, that is given in consecutive pieces."""
        pieces = (x.contiguous(memory_format=torch.channels_last_3d) for x in pieces)
        for layer in self.layers.values():
            assert isinstance(layer, Unit | Pool | Mixed)
            pieces = in_pieces(layer, pieces, same_padding(0, layer.kernel[0], layer.stride[0]), layer.stride[0], PIECE)
        return torch.cat([self._banded(x) for x in pieces], dim=1)

    def _banded(self, x: Tensor) -> Tensor:
        rows_BTHC, height, bands = x.permute(0, 2, 3, 4, 1).mean(dim=3), x.shape[3], self.bands
        means = [rows_BTHC[:, :, i * height // bands : -(-(i + 1) * height // bands)].mean(dim=2) for i in range(bands)]
        return torch.cat(means, dim=-1) / bands**0.5
