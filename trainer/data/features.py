"""A frozen encoder's features of each recording, computed once and kept beside its shard for every later run.

View 0 is the recording as it is scored. Each other view is one fixed augmentation of it, at other frames.
"""

import tempfile
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from safetensors.torch import save

from wince.shards.plumbing.files import PARTIAL, sha256
from wince.shards.store.decoders import Decoder
from wince.shards.store.format import FEATURES, INDEX, Shard
from wince.trainer.config.settings import Augment
from wince.trainer.data.augment import augment
from wince.trainer.data.timeline import Footage, Timeline
from wince.trainer.models.network import Network

VERSION = 1
"""Raised whenever the same settings would give other features."""
PIECE = 64
OPEN_FILES = 512


class FeatureStore:
    def __init__(self, network: Network, decoder: Decoder, settings: Augment) -> None:
        self.network, self.decoder = network, decoder
        # A stranger's face would tie the features to one fold, so blending is left to the feed.
        self.settings = Augment(flip=settings.flip, pose=settings.pose, light=settings.light)
        weights = save({name: one.cpu().contiguous() for name, one in network.front.named_parameters()})
        self.origin = repr((VERSION, sha256(weights), network.front.signature(), network.size))
        self.unwritten: dict[Path, np.ndarray] = {}
        """Those of shards in a folder that cannot be written to."""
        self._open = lru_cache(OPEN_FILES)(self._load)

    def footage(self, shard: Shard, view: int = 0) -> Footage:
        """Its samples are features: those of the nearest frame that has any."""
        return Footage(shard.index, partial(self._read, shard, view))

    def fill(self, shards: list[Shard], views: int) -> None:
        console = Console(stderr=True)
        for shard in track(shards, "Encoding", console=console, transient=True, disable=not console.is_terminal):
            for view in range(views + 1):
                self._open(shard, view)

    def _read(self, shard: Shard, view: int, frames: np.ndarray) -> list[np.ndarray]:
        edges, codes = self._open(shard, view)
        return list(codes[np.searchsorted(edges, frames)])

    def _load(self, shard: Shard, view: int) -> tuple[np.ndarray, np.ndarray]:
        timeline, hop = Timeline.of(shard.index.time_s, shard.index.face, self.network.card.fps), self.network.hop
        ticks = self.network.picks(len(timeline.seen)).numpy() + (view + hop // 2) % hop - hop // 2
        frames = np.unique(timeline.frame_of_tick[ticks.clip(0, len(timeline.seen) - 1)])
        key = sha256(repr((self.origin, shard.entry.sha256[INDEX], frames.tobytes(), view and (view, self.settings))))
        path = shard.folder / FEATURES / f"{shard.entry.stem}.{key[:16]}.npy"
        try:
            codes = self.unwritten[path] if path in self.unwritten else np.asarray(np.load(path, mmap_mode="r"))
        except (OSError, ValueError, EOFError):
            self._keep(path, codes := self._compute(shard, frames, view))
        return (frames[1:] + frames[:-1]) / 2, codes

    @torch.no_grad()
    def _compute(self, shard: Shard, frames: np.ndarray, view: int) -> np.ndarray:
        settings, seed, parts = self.settings if view else Augment(), int(shard.entry.stem[-8:], 16) * 256 + view, []
        for first in range(0, len(frames), PIECE):
            # Pieces of one length get the same draw, so the last one reaches back.
            piece, count = frames[: first + PIECE][-PIECE:], min(PIECE, len(frames) - first)
            crops = self.decoder(shard.read(np.append(piece, piece[-1])))
            faces = augment(crops, 1, crops[0], self.network.size, settings, seed)
            parts.append(self.network.front.encode(faces[-1 - count : -1]).half().cpu().numpy())
        return np.concatenate(parts)

    def _keep(self, path: Path, codes: np.ndarray) -> None:
        """Under a name of its own until it is whole, since the runs of a study may write the same file."""
        try:
            path.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(PARTIAL, path.name, path.parent) as folder:
                np.save(written := Path(folder, path.name), codes)
                written.replace(path)
        except OSError:
            self.unwritten[path] = codes
