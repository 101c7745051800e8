"""The I3D written the obvious way, under the public checkpoint's names: the oracle and the speed baseline."""

import torch
import torch.nn.functional as F
from torch import nn

from wince.trainer.models.i3d.inception import BLOCKS


def pad_same(x, kernel, stride):
    pads = []
    for length, k, s in zip(x.shape[2:], kernel, stride, strict=True):
        total = max((-(-length // s) - 1) * s + k - length, 0)
        pads = [total // 2, total - total // 2, *pads]
    return F.pad(x, pads) if any(pads) else x


class Conv(nn.Module):
    def __init__(self, inputs, outputs, kernel=(1, 1, 1), stride=(1, 1, 1)):
        super().__init__()
        self.conv3d = nn.Conv3d(inputs, outputs, kernel, stride, bias=False)
        self.bn = nn.BatchNorm3d(outputs, eps=1e-3)

    def forward(self, x):
        return F.relu(self.bn(self.conv3d(pad_same(x, self.conv3d.kernel_size, self.conv3d.stride))))


class MaxPool(nn.MaxPool3d):
    def forward(self, x):
        return super().forward(pad_same(x, self.kernel_size, self.stride))


class Block(nn.Module):
    def __init__(self, inputs, widths, depth):
        super().__init__()
        self.b0 = Conv(inputs, widths[0])
        self.b1a, self.b1b = Conv(inputs, widths[1]), Conv(widths[1], widths[2], (depth, 3, 3))
        self.b2a, self.b2b = Conv(inputs, widths[3]), Conv(widths[3], widths[4], (depth, 3, 3))
        self.b3a, self.b3b = MaxPool((depth, 3, 3), (1, 1, 1)), Conv(inputs, widths[5])

    def forward(self, x):
        return torch.cat([self.b0(x), self.b1b(self.b1a(x)), self.b2b(self.b2a(x)), self.b3b(self.b3a(x))], dim=1)


class PlainI3D(nn.Sequential):
    def __init__(self, inputs=3, width=1, time_kernels=(7, 3, 3, 3, 3), time_strides=(2, 2, 2), blocks=9):
        super().__init__()

        def wide(channels):
            return max(8, 8 * round(channels * width / 8))

        a, b, c = time_strides
        self.Conv3d_1a_7x7 = Conv(inputs, wide(64), (time_kernels[0], 7, 7), (a, 2, 2))
        self.pool_2a = MaxPool((1, 3, 3), (1, 2, 2))
        self.Conv3d_2b_1x1 = Conv(wide(64), wide(64))
        self.Conv3d_2c_3x3 = Conv(wide(64), wide(192), (time_kernels[1], 3, 3))
        self.pool_3a = MaxPool((1, 3, 3), (1, 2, 2))
        self.channels = wide(192)
        for name, full in list(BLOCKS.items())[:blocks]:
            if name == "Mixed_4b":
                self.pool_4a = MaxPool((2 * b - 1, 3, 3), (b, 2, 2))
            if name == "Mixed_5b":
                self.pool_5a = MaxPool((c, 2, 2), (c, 2, 2))
            widths = [wide(channels) for channels in full]
            self.add_module(name, Block(self.channels, widths, time_kernels[int(name[6]) - 1]))
            self.channels = widths[0] + widths[2] + widths[4] + widths[5]

    def forward(self, x):
        return super().forward(x).mean(dim=(3, 4)).transpose(1, 2)


class PlainWsda(nn.Module):
    """The usual research script's model and loss. The first `sources` clips of a batch are the source's."""

    def __init__(self, **shape):
        super().__init__()
        self.backbone = PlainI3D(**shape)
        channels = self.backbone.channels
        self.source, self.target = nn.Linear(channels, 1), nn.Linear(channels, 1)
        self.domain = nn.Sequential(nn.Linear(channels, 128), nn.ReLU(), nn.Linear(128, 1))

    def frames(self, head, features, steps):
        return F.interpolate(head(features).transpose(1, 2), steps, mode="linear")[:, 0]

    def terms(self, clips, frame_labels, bag_labels, strength=None):
        """Equations 2, 4 and 3. With `strength`, the domain loss sits behind a gradient reversal."""
        features, (sources, steps) = self.backbone(clips), frame_labels.shape
        pooled = features.mean(dim=1)
        if strength is not None:
            pooled = (1 + strength) * pooled.detach() - strength * pooled
        is_target = (torch.arange(len(clips), device=clips.device) >= sources).to(frame_labels.dtype)
        return (
            F.mse_loss(self.frames(self.source, features[:sources], steps), frame_labels),
            F.mse_loss(self.frames(self.target, features[sources:], steps).amax(dim=1), bag_labels),
            F.binary_cross_entropy_with_logits(self.domain(pooled)[:, 0], is_target),
        )


def as_tuned(plain):
    """A plain backbone's tensors, or their gradients, under the tuned one's names."""
    tuned = {}
    for name, tensor in plain.items():
        if "num_batches" in name or ".b1a." in name or ".b2a." in name:
            continue
        if ".b0." in name:
            tensor = torch.cat([plain[name.replace("b0", branch)] for branch in ("b0", "b1a", "b2a")])
        tuned[f"layers.{name.replace('.b0.', '.fused.')}"] = tensor
    return tuned
