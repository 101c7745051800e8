"""Score a recording of any length in chunks, with the result that one pass over all of it would give."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wince.shards.store.decoders import DECODERS, Decoder
from wince.shards.store.format import Shard
from wince.trainer.data.reference import resting_faces
from wince.trainer.data.timeline import Footage, Timeline
from wince.trainer.models.faces import view
from wince.trainer.models.network import Network, median

CPU_PIXELS, GPU_PIXELS = 16 * 224 * 224, 128 * 224 * 224
"""A chunk of faces is decoded, and passes through a backbone, in pieces of this size. Small ones fit a CPU's cache."""
REMEMBERED_CROPS = 512


class Scorer:
    def __init__(self, network: Network, decoder: str = "opencv") -> None:
        self.network, self.device = network, next(network.parameters()).device
        self.decoder: Decoder | None = None
        self.encoded: dict[bytes, Tensor | None] = {}
        """The latest crops' codes. Whoever changes the encoder clears it."""
        self.open: Callable[[Shard], Footage] = Footage.of
        """Training puts stored features in place of a shard's crops."""
        self.chunk = network.whole(network.backbone.chunk)
        if not network.card.units:
            pixels = CPU_PIXELS if self.device.type == "cpu" else GPU_PIXELS
            self.piece = min(256, -(-pixels // network.size**2))
            self.decoder = DECODERS[decoder](self.device, network.front.grey)

    def faces(self, jpegs: Sequence[bytes]) -> Tensor:
        assert self.decoder
        return view(self.decoder(jpegs), self.network.size)

    def chunks(self, ticks: int, start: int, stop: int) -> Iterator[tuple[np.ndarray, slice]]:
        """For ticks `start` to `stop` of `ticks`: the ticks to feed, and which outputs to keep."""
        network = self.network
        for first in range(start - start % network.stride, stop, self.chunk):
            last = min(first + self.chunk, stop)
            low, high = network.first_needed(first), min(ticks, network.whole(last) + network.reach[1])
            yield low + network.picks(high - low).numpy(), slice(max(first, start) - low, last - low)

    def encode(self, samples: Sequence[Any]) -> Tensor:
        """JPEG crops, or stored features, as the front's codes."""
        if isinstance(samples[0], np.ndarray):
            return torch.from_numpy(np.stack(samples)).to(self.device).float()
        if not self.network.card.model.encodes:
            return self.faces(samples)
        # An encoder is dear, and reads the same crops again for a reference and in a stream's next window.
        codes = {jpeg: self.encoded.pop(jpeg, None) for jpeg in dict.fromkeys(samples)}
        new = [jpeg for jpeg, code in codes.items() if code is None]
        for first in range(0, len(new), self.piece):
            piece = new[first : first + self.piece]
            codes.update(zip(piece, self.network.front.encode(self.faces(piece)), strict=True))
        self.encoded = dict([*self.encoded.items(), *codes.items()][-REMEMBERED_CROPS:])
        return torch.stack([codes[jpeg] for jpeg in samples])  # type: ignore[misc]

    def reference(self, footage: Footage) -> Tensor:
        return median(self.encode(footage.rest() if footage.rest else resting_faces(footage, self.network.card)))

    def _face_levels(self, footage: Footage, frames: np.ndarray, reference: Tensor, alone: bool) -> Tensor:
        network, firsts = self.network, range(0, len(frames), self.piece)
        codes = (self.encode(footage.read(frames[first : first + self.piece])) for first in firsts)
        pieces = (network.inputs(piece, reference, alone) for piece in codes)
        features = network.backbone.forward_pieces(pieces) if len(firsts) > 1 else network.backbone(next(pieces))
        return network.levels_of(features)

    def _unit_levels(self, footage: Footage, frames: np.ndarray) -> Tensor:
        return self.network.levels(self.network.prepare(torch.tensor(footage.rows(frames)).to(self.device)[None]))

    def _reader(self, footage: Footage) -> Callable[[np.ndarray], Tensor]:
        """From a chunk's frames to its levels."""
        if not self.decoder:
            return partial(self._unit_levels, footage)
        doubt = self.network.doubt(reference := self.reference(footage))
        return lambda frames: self.network.unblinded(partial(self._face_levels, footage, frames, reference), doubt)

    @torch.no_grad()
    def levels(self, footage: Footage, timeline: Timeline, start: int = 0, stop: int | None = None) -> np.ndarray:
        """One unclipped level per tick; NaN where the face was not seen."""
        self.network.eval()
        ticks, seen = len(timeline.seen), timeline.seen[start:stop]
        if not seen.any():
            return np.full(len(seen), np.nan, np.float32)
        read, chunks = self._reader(footage), self.chunks(ticks, start, start + len(seen))
        parts = [read(timeline.frame_of_tick[fed])[0, keep] for fed, keep in chunks]
        return np.where(seen, torch.cat(parts).cpu().numpy(), np.nan)

    def frames(self, footage: Footage) -> np.ndarray:
        """One score per decoded frame on the user's scale; NaN without a face."""
        index = footage.index
        timeline = Timeline.of(index.time_s, index.face, self.network.card.fps)
        return np.where(index.face, self.to_scores(self.levels(footage, timeline))[timeline.tick_of_frame], np.nan)

    def to_scores(self, levels: np.ndarray) -> np.ndarray:
        return self.network.to_scores(torch.from_numpy(levels)).numpy()
