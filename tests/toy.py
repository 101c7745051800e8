"""Somebody else's package. It knows wince only by its public names."""

from typing import ClassVar

import torch
from torch import nn

import wince


class Strips(wince.Backbone):
    """One convolution over space and time, pooled to half the rate."""

    stride, reach, chunk = 2, (1, 2), 16

    def __init__(self, inputs, filters):
        super().__init__()
        self.convolution, self.channels = nn.Conv3d(inputs, filters, (4, 3, 3), (2, 1, 1), 1), filters

    def forward(self, x):
        return self.convolution(x).relu().mean(dim=(3, 4)).mT


class Toy(wince.FaceFamily):
    filters: int = 4
    first_bias: float = 0
    training_only: ClassVar = wince.FaceFamily.training_only | {"first_bias"}

    def backbone(self, channels):
        return Strips(channels, self.filters)

    def start(self, backbone):
        nn.init.constant_(backbone.convolution.bias, self.first_bias)


class Laplace(wince.Objective):
    """Two outputs: the logarithm of a spread, and then the level."""

    outputs = 2

    def readout(self, outputs_BTK):
        return outputs_BTK[..., 1]

    def compare(self, outputs_NK, labels_N, weights_N):
        spread_N, level_N = outputs_NK.unbind(dim=1)
        return weights_N @ ((level_N - labels_N).abs() * torch.exp(-spread_N) + spread_N)
