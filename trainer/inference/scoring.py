"""Score a recording of any length in chunks, with the result that one pass over all of it would give."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from wince.shards.store.decoders import DECODERS, Decoder
from wince.trainer.data.footage import Footage
from wince.trainer.data.timeline import Timeline
from wince.trainer.models.faces.channels import view
from wince.trainer.models.network import Network

CPU_PIXELS, GPU_PIXELS = 16 * 224 * 224, 128 * 224 * 224
"""A chunk of faces is decoded, and passes through a backbone, in pieces of this size. Small ones fit a CPU's cache."""


class Scorer:
    def __init__(self, network: Network, decoder: str = "opencv") -> None:
        self.network, self.device = network, next(network.parameters()).device
        self.decoder: Decoder | None = None
        self.chunk = -(-network.backbone.chunk // network.stride) * network.stride
        if not network.card.units:
            pixels = CPU_PIXELS if self.device.type == "cpu" else GPU_PIXELS
            self.piece = min(256, -(-pixels // network.size**2))
            self.decoder = DECODERS[decoder](self.device, network.front.grey)

    def faces(self, jpegs: list[bytes]) -> Tensor:
        assert self.decoder
        return view(self.decoder(jpegs), self.network.size)

    def chunks(self, steps: int, start: int, stop: int) -> Iterator[tuple[np.ndarray, slice]]:
        """For steps `start` to `stop` of `steps`: the steps to feed, and which outputs to keep."""
        (before, after), stride, hop = self.network.reach, self.network.stride, self.network.hop
        padded = -(-steps // stride) * stride
        for first in range(start - start % stride, stop, self.chunk):
            last = min(first + self.chunk, stop)
            low, high = max(0, first - before), min(padded, -(-last // stride) * stride + after)
            fed = np.arange(low + hop // 2, high, hop).clip(max=steps - 1)
            yield fed, slice(max(first, start) - low, last - low)

    def inputs(self, footage: Footage, frames: np.ndarray) -> Tensor:
        if self.decoder is None:
            return self.network.prepare(torch.tensor(footage.rows(frames)).to(self.device)[None], None)
        faces = self.faces([*footage.read(frames), footage.index.reference.tobytes()])
        return self.network.prepare(faces[None, :-1], faces[-1:])

    def _features(self, footage: Footage, frames: np.ndarray) -> Tensor:
        backbone = self.network.backbone
        if not self.decoder or len(frames) <= self.piece:
            return backbone(self.inputs(footage, frames))
        firsts = range(0, len(frames), self.piece)
        return backbone.forward_pieces(self.inputs(footage, frames[first : first + self.piece]) for first in firsts)

    @torch.no_grad()
    def levels(self, footage: Footage, timeline: Timeline, start: int = 0, stop: int | None = None) -> np.ndarray:
        """One unclipped level per step; NaN where the face was not seen."""
        self.network.eval()
        steps, seen = len(timeline.seen), timeline.seen[start:stop]
        if not seen.any():
            return np.full(len(seen), np.nan, np.float32)
        parts = [
            self.network.levels_of(self._features(footage, timeline.frame_of_tick[fed]))[0, keep].cpu().numpy()
            for fed, keep in self.chunks(steps, start, start + len(seen))
        ]
        return np.where(seen, np.concatenate(parts), np.nan)

    def frames(self, footage: Footage) -> np.ndarray:
        """One score per decoded frame on the user's scale; NaN without a face."""
        index = footage.index
        timeline = Timeline.of(index.time_s, index.face, self.network.card.fps)
        return np.where(index.face, self.to_scores(self.levels(footage, timeline))[timeline.tick_of_frame], np.nan)

    def to_scores(self, levels: np.ndarray) -> np.ndarray:
        return self.network.to_scores(torch.from_numpy(levels)).numpy()
