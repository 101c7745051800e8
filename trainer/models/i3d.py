"""Inception-v1 I3D (Carreira and Zisserman, 2017), with the public implementation's arithmetic.

It is faster than the plain form in tests/ through padding inside the kernels, one convolution for each
block's three 1x1 branches, pooling space and time apart, channels-last activations, and BatchNorm folded into
the convolutions whenever its statistics are fixed. Weights stay contiguous, since DeepSpeed cannot broadcast
channels-last ones.
"""

from collections.abc import Callable, Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trainer.models.norm import BatchNorm
from trainer.models.pieces import Context, in_pieces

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
Triple = tuple[int, int, int]


def same_padding(length: int, kernel: int, stride: int) -> tuple[int, int]:
    """TensorFlow's rule: the odd pixel goes at the end."""
    total = kernel - 1 if stride == 1 else max(kernel - (length % stride or stride), 0)
    return total // 2, total - total // 2


def _paddings(x: Tensor, kernel: Triple, stride: Triple, context: Context) -> list[tuple[int, int]]:
    lengths = x.shape[2] - sum(context), *x.shape[3:]
    (before, after), *space = (same_padding(*axis) for axis in zip(lengths, kernel, stride, strict=True))
    return [(before - context[0], after - context[1]), *space]


class Unit(nn.Module):
    """Convolution, BatchNorm, ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: Triple = (1, 1, 1), stride: Triple = (1, 1, 1)) -> None:
        super().__init__()
        self.kernel, self.stride, self.frozen = kernel, stride, False
        self.conv3d = nn.Conv3d(inputs, outputs, kernel, stride, bias=False)
        self.bn = BatchNorm(outputs)

    def forward(self, x: Tensor, context: Context = (0, 0)) -> Tensor:
        if self.training and not self.frozen:
            return self.bn(self._convolve(x, self.conv3d.weight, None, context)).relu_()
        gain, offset = self.bn.fixed()
        return self._convolve(x, self.conv3d.weight * gain.view(-1, 1, 1, 1, 1), offset, context).relu_()

    def _convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None, context: Context) -> Tensor:
        if self.kernel == self.stride == (1, 1, 1):  # Torch's 3-D 1x1 path would leave oneDNN and channels-last.
            frames = F.conv2d(x.transpose(1, 2).flatten(0, 1), weight[:, :, 0], bias)
            return frames.unflatten(0, (x.shape[0], -1)).transpose(1, 2)
        pads = _paddings(x, self.kernel, self.stride, context)
        if any(before != after for before, after in pads):
            x, pads = F.pad(x, [side for pad in reversed(pads) for side in pad]), [(0, 0)] * 3
        # Left to choose, torch gives a short piece of a single clip to a kernel several times slower than oneDNN's.
        onednn = any(context) and x.is_cpu and torch.backends.mkldnn.is_available()
        convolve: Callable[..., Tensor] = torch.mkldnn_convolution if onednn else F.conv3d
        x = convolve(
            x, weight, bias, stride=self.stride, padding=[before for before, _ in pads], dilation=(1, 1, 1), groups=1
        )
        return x.contiguous(memory_format=torch.channels_last_3d)


class Pool(nn.Module):
    """A 3-D maximum as a spatial and a temporal one, each a view that the fast 2-D kernel takes."""

    def __init__(self, kernel: Triple, stride: Triple) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride

    def forward(self, x: Tensor, context: Context = (0, 0)) -> Tensor:
        kernel, stride = self.kernel, self.stride
        in_time, *space = _paddings(x, kernel, stride, context)
        if any(context) and any(in_time):  # At one end only. After a ReLU, zero is as low as values go.
            x, in_time = F.pad(x, (0, 0, 0, 0, *in_time)), (0, 0)
        pads, (batch, channels, steps) = [before for before, _ in (in_time, *space)], x.shape[:3]
        x = F.max_pool2d(x.transpose(1, 2).flatten(0, 1), kernel[1:], stride[1:], pads[1:], ceil_mode=True)
        height, width = x.shape[2:]
        x = x.permute(0, 2, 3, 1).reshape(batch, steps, height * width, channels)
        if kernel[0] > 1:
            x = F.max_pool2d(
                x.permute(0, 3, 1, 2), (kernel[0], 1), (stride[0], 1), (pads[0], 0), ceil_mode=stride[0] > 1
            )
            x = x.permute(0, 2, 3, 1)
        return x.reshape(batch, -1, height, width, channels).permute(0, 4, 1, 2, 3)


class Mixed(nn.Module):
    stride = (1, 1, 1)

    def __init__(self, inputs: int, widths: list[int], time_kernel: int) -> None:
        super().__init__()
        b0, b1a, b1b, b2a, b2b, b3b = widths
        self.kernel, self.parts, self.channels = (time_kernel, 3, 3), [b0, b1a, b2a], b0 + b1b + b2b + b3b
        self.fused = Unit(inputs, sum(self.parts))
        self.b1b, self.b2b = Unit(b1a, b1b, self.kernel), Unit(b2a, b2b, self.kernel)
        self.pool, self.b3b = Pool(self.kernel, self.stride), Unit(inputs, b3b)

    def forward(self, x: Tensor, context: Context = (0, 0)) -> Tensor:
        b0, b1, b2 = (
            part.contiguous(memory_format=torch.channels_last_3d) for part in self.fused(x).split(self.parts, dim=1)
        )
        if any(context):
            b0 = b0[:, :, context[0] : x.shape[2] - context[1]]
        return torch.cat([b0, self.b1b(b1, context), self.b2b(b2, context), self.b3b(self.pool(x, context))], dim=1)


class I3D(nn.Module):
    """Clips (B C T H W) of any length and size to features (B T' C).

    `time_kernels` are the depths in time of the stem, the second convolution and stages 3, 4 and 5.
    `time_strides` belong to the stem and the pools before stages 4 and 5. `blocks` cuts the network
    short. Features are averaged within `bands` horizontal strips, which keeps brows, eyes and mouth apart.
    """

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
        """How many inputs before and after its first one an output depends on."""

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
