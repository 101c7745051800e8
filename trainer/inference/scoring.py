"""Score a recording of any length in chunks, with the result that one pass over all of it would give."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from wince.shards.store.decoders import DECODERS, Decoder
from wince.trainer.data.timeline import Footage, Timeline
from wince.trainer.models.faces import view
from wince.trainer.models.network import Network

CPU_PIXELS, GPU_PIXELS = 16 * 224 * 224, 128 * 224 * 224
"""A chunk of faces is decoded, and passes through a backbone, in pieces of this size. Small ones fit a CPU's cache."""


class Scorer:
    def __init__(self, network: Network, decoder: str = "opencv") -> None:
        self.network, self.device = network, next(network.parameters()).device
        self.decoder: Decoder | None = None
        self.chunk = network.whole(network.backbone.chunk)
        if not network.card.units:
            pixels = CPU_PIXELS if self.device.type == "cpu" else GPU_PIXELS
            self.piece = min(256, -(-pixels // network.size**2))
            self.decoder = DECODERS[decoder](self.device, network.front.grey)

    def faces(self, jpegs: list[bytes]) -> Tensor:
        assert self.decoder
        return view(self.decoder(jpegs), self.network.size)

    def chunks(self, ticks: int, start: int, stop: int) -> Iterator[tuple[np.ndarray, slice]]:
        """For ticks `start` to `stop` of `ticks`: the ticks to feed, and which outputs to keep."""
        network = self.network
        for first in range(start - start % network.stride, stop, self.chunk):
            last = min(first + self.chunk, stop)
            low, high = network.first_needed(first), min(ticks, network.whole(last) + network.reach[1])
            yield low + network.picks(high - low).numpy(), slice(max(first, start) - low, last - low)

    def face_inputs(self, jpegs: list[bytes], reference: bytes) -> Tensor:
        faces = self.faces([*jpegs, reference])
        return self.network.prepare(faces[None, :-1], faces[-1:])

    def inputs(self, footage: Footage, frames: np.ndarray) -> Tensor:
        if self.decoder:
            return self.face_inputs(footage.read(frames), footage.index.reference.tobytes())
        return self.network.prepare(torch.tensor(footage.rows(frames)).to(self.device)[None], None)

    def _features(self, footage: Footage, frames: np.ndarray) -> Tensor:
        backbone = self.network.backbone
        if not self.decoder or len(frames) <= self.piece:
            return backbone(self.inputs(footage, frames))
        firsts = range(0, len(frames), self.piece)
        return backbone.forward_pieces(self.inputs(footage, frames[first : first + self.piece]) for first in firsts)

    @torch.no_grad()
    def levels(self, footage: Footage, timeline: Timeline, start: int = 0, stop: int | None = None) -> np.ndarray:
        """One unclipped level per tick; NaN where the face was not seen."""
        self.network.eval()
        ticks, seen = len(timeline.seen), timeline.seen[start:stop]
        if not seen.any():
            return np.full(len(seen), np.nan, np.float32)
        parts = [
            self.network.levels_of(self._features(footage, timeline.frame_of_tick[fed]))[0, keep].cpu().numpy()
            for fed, keep in self.chunks(ticks, start, start + len(seen))
        ]
        return np.where(seen, np.concatenate(parts), np.nan)

    def frames(self, footage: Footage) -> np.ndarray:
        """One score per decoded frame on the user's scale; NaN without a face."""
        index = footage.index
        timeline = Timeline.of(index.time_s, index.face, self.network.card.fps)
        return np.where(index.face, self.to_scores(self.levels(footage, timeline))[timeline.tick_of_frame], np.nan)

    def to_scores(self, levels: np.ndarray) -> np.ndarray:
        return self.network.to_scores(torch.from_numpy(levels)).numpy()
