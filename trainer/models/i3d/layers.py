"""The I3D's layers.

They are faster than the plain form in tests/ through padding inside the kernels, one convolution for each
block's three 1x1 branches, pooling space and time apart, channels-last activations, and BatchNorm folded into
the convolutions whenever its statistics are fixed. Weights stay contiguous, since DeepSpeed cannot broadcast
channels-last ones.
"""

from collections.abc import Callable, Iterable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wince.trainer.models.i3d.norm import BatchNorm

Triple = tuple[int, int, int]
Context = tuple[int, int]
"""How many of a piece's first and last steps belong to its neighbours. They stand in for padding."""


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
    """An Inception block."""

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


def in_pieces(
    layer: Callable[[Tensor, Context], Tensor], pieces: Iterable[Tensor], reach: Context, stride: int, least: int
) -> Iterator[Tensor]:
    """Pass a clip through a layer piece by piece along axis 2, with the result of a single pass.

    The layer waits for `least` new steps, and for its `reach` after them. Overlapping whole networks instead would
    compute their whole receptive field twice.
    """
    (before, after), held, context = reach, list[Tensor](), 0
    for piece in pieces:
        held.append(piece)
        new = (sum(part.shape[2] for part in held) - context - after) // stride * stride
        if new >= max(least, before):
            x, end = _joined(held), context + new
            held = [x[:, :, end - before :].clone()] if x.shape[2] > end - before else []
            yield layer(x[:, :, : end + after], (context, after))
            context = before
    if sum(part.shape[2] for part in held) > context:
        yield layer(_joined(held), (context, 0))


def _joined(pieces: list[Tensor]) -> Tensor:
    """Channels stay last."""
    return pieces[0] if len(pieces) == 1 else torch.cat([x.movedim(1, -1) for x in pieces], dim=1).movedim(-1, 1)
