"""Two streams under one head: a pretrained encoder, and the I3D on the face's contrast."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from wince.trainer.models.backbone import Backbone, Front
from wince.trainer.models.faces import ContrastInput
from wince.trainer.models.timm.encoder import Encoder

Streams = tuple[Tensor, Tensor]


class DualFront(Front):
    """A face's code is its features and then its pixels, so the median of codes is both streams' reference."""

    grey = True

    def __init__(self, encoder: Encoder, size: int) -> None:
        super().__init__()
        self.encoder, self.contrast, self.size = encoder, ContrastInput(size), size
        self.channels, self.rate = encoder.channels, encoder.rate

    def encode(self, faces_NCHW: Tensor) -> Tensor:
        pixels_NCHW = F.interpolate(faces_NCHW, self.size, mode="bilinear", antialias=True)
        return torch.cat([self.encoder.encode(faces_NCHW), pixels_NCHW.flatten(1)], dim=1)

    def signature(self) -> object:
        return self.encoder.signature(), self.size

    def standardise(self, codes_ND: Tensor) -> None:
        self.encoder.standardise(codes_ND[:, : self.channels])

    def forward(self, codes_BTD: Tensor, reference_BD: Tensor, alone_B: Tensor) -> Streams:
        both = codes_BTD, reference_BD
        faces = (x[..., self.channels :].detach().unflatten(-1, (1, self.size, self.size)) for x in both)
        return self.encoder(*(x[..., : self.channels] for x in both), alone_B), self.contrast(*faces, alone_B)


class Dual(Backbone):
    def __init__(self, temporal: Backbone, i3d: Backbone) -> None:
        super().__init__()
        self.temporal, self.i3d, self.stride = temporal, i3d, i3d.stride
        self.channels = temporal.channels + i3d.channels
        self.reach = max(temporal.reach[0], i3d.reach[0]), max(temporal.reach[1] + i3d.stride - 1, i3d.reach[1])

    def forward(self, streams: Streams) -> Tensor:
        features_BTC = F.avg_pool1d(self.temporal(streams[0]).mT, self.stride).mT
        return torch.cat([features_BTC, self.i3d(streams[1])], dim=-1)

    def forward_pieces(self, pieces: Iterable[Streams]) -> Tensor:  # type: ignore[override]
        return self(tuple(torch.cat(parts, dim=2) for parts in zip(*pieces, strict=True)))
