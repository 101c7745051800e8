"""Score a recording of any length in chunks, with the result that one pass over all of it would give."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from shards.decoders import DECODERS, Decoder
from shards.format import Index, Shard
from shards.tars import unit_rows
from trainer.models.face_input import view
from trainer.models.network import Network
from trainer.models.shallow import UnitInput
from trainer.timeline import Timeline

CHUNK_PIXELS = 256 * 224 * 224
MOST_CHUNK_FACES, CHUNK_ROWS = 256, 16384


@dataclass(frozen=True)
class Footage:
    """Stored frames, in a shard or in a temporary tar."""

    index: Index
    read: Callable[[np.ndarray], list[bytes]]

    @classmethod
    def of(cls, shard: Shard) -> "Footage":
        return cls(shard.index, shard.read)


def read_rows(footage: Footage, frames: np.ndarray) -> Tensor:
    return torch.tensor(unit_rows(footage.read(frames)))


class Scorer:
    def __init__(self, network: Network, decoder: str = "opencv") -> None:
        self.network, self.device = network, next(network.parameters()).device
        self.decoder: Decoder | None = None
        self.chunk = CHUNK_ROWS
        if not isinstance(network.front, UnitInput):
            self.decoder = DECODERS[decoder](self.device, network.front.grey)
            faces = min(MOST_CHUNK_FACES, max(64, CHUNK_PIXELS // network.card.config.model.size**2))
            self.chunk = -(-faces * network.hop // network.stride) * network.stride

    def faces(self, jpegs: list[bytes]) -> Tensor:
        assert self.decoder
        return view(self.decoder(jpegs), self.network.card.config.model.size)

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
            return self.network.prepare(read_rows(footage, frames).to(self.device)[None], None)
        faces = self.faces([*footage.read(frames), footage.index.reference.tobytes()])
        return self.network.prepare(faces[None, :-1], faces[-1:])

    @torch.no_grad()
    def levels(self, footage: Footage, timeline: Timeline, start: int = 0, stop: int | None = None) -> np.ndarray:
        """One unclipped level per step; NaN where the face was not seen."""
        self.network.eval()
        steps, seen = len(timeline.seen), timeline.seen[start:stop]
        if not seen.any():
            return np.full(len(seen), np.nan, np.float32)
        parts = [
            self.network.levels(self.inputs(footage, timeline.frame_of_step[fed]))[0, keep].cpu().numpy()
            for fed, keep in self.chunks(steps, start, start + len(seen))
        ]
        return np.where(seen, np.concatenate(parts), np.nan)

    def frames(self, footage: Footage) -> np.ndarray:
        """One score per decoded frame on the user's scale; NaN without a face."""
        index = footage.index
        timeline = Timeline.of(index.time_s, index.face, self.network.card.config.fps)
        return np.where(index.face, self.to_scores(self.levels(footage, timeline))[timeline.step_of_frame], np.nan)

    def to_scores(self, levels: np.ndarray) -> np.ndarray:
        return self.network.to_scores(torch.from_numpy(levels)).numpy()
