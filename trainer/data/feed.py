"""From spans to the backbone's input: read and decode ahead in a thread, then augment on the device."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wince.shards.store.decoders import Decoder
from wince.shards.store.format import Shard
from wince.trainer.config.settings import Augment
from wince.trainer.data.augment import augment
from wince.trainer.data.features import FeatureStore
from wince.trainer.data.reference import References
from wince.trainer.data.sampling import Span
from wince.trainer.data.series import Series
from wince.trainer.data.timeline import Footage
from wince.trainer.models.network import Network, median

RESTING_FACES = 5
"""What a span's reference is the median of, where an encoder reads every batch anew."""
SAME_CAMERA = 0.5
"""The share of spans of stored features whose reference has their own augmentation."""
KEPT_REFERENCES = 4096


class FaceFeed:
    def __init__(self, network: Network, decoder: Decoder, settings: Augment, references: References) -> None:
        self.network, self.decoder, self.settings, self.references = network, decoder, settings, references
        self.rests = RESTING_FACES if network.card.model.encodes else 1

    def load(self, batches: Iterable[Sequence[Span]]) -> Iterator[list[Tensor]]:
        """Each batch's decoded spans."""
        with ThreadPoolExecutor(1) as thread:
            ahead = None
            for spans in batches:
                ready, ahead = ahead, thread.submit(self._decode, spans)
                if ready:
                    yield ready.result()
            if ahead:
                yield ahead.result()

    def _resting(self, span: Span) -> list[bytes]:
        rng = np.random.default_rng([span.seed, 2])
        shards = _some_of(self.references.of(span.series.shard), rng)
        drawn = [shards[at] for at in rng.integers(len(shards), size=self.rests)]
        if self.network.card.model.encodes:
            return [shard.read(rng.choice(np.flatnonzero(shard.index.face), 1))[0] for shard in drawn]
        return self.references.faces(drawn)

    def _decode(self, spans: Sequence[Span]) -> list[Tensor]:
        """Two entries a span: its crops with those of its reference, and the stranger's face."""
        hop, wanted = self.network.hop, []
        for span in spans:
            # Any frame of each hop, or a bag as long as a span would always show the same few, to be learned by heart.
            shard, frames = span.series.shard, span.series.timeline.frame_of_tick[span.ticks[span.seed % hop :: hop]]
            wanted.append((shard.folder, [*shard.read(frames), *self._resting(span)]))
            wanted.append((span.stranger.folder, [span.stranger.index.reference.tobytes()]))
        decoded = {}
        for folder in {folder for folder, _ in wanted}:  # Apart, since two folders' crops may differ in size.
            groups = [jpegs for owner, jpegs in wanted if owner == folder]
            images = self.decoder([jpeg for jpegs in groups for jpeg in jpegs])
            decoded[folder] = iter(images.split([len(jpegs) for jpegs in groups]))
        return [next(decoded[folder]) for folder, _ in wanted]

    def inputs(self, spans: Sequence[Span], loaded: list[Tensor]) -> Tensor:
        network, rests = self.network, self.rests
        views = [
            augment(crops, rests, stranger[0], network.size, self.settings, span.seed)
            for span, crops, stranger in zip(spans, loaded[::2], loaded[1::2], strict=True)
        ]
        codes = network.encode(torch.stack(views))
        return network.front(codes[:, :-rests], median(codes[:, -rests:], 1), _alone(spans, codes.device))


class FeatureFeed:
    """Spans of stored features. What is left of augmentation is linear, so it works on features as on pixels."""

    def __init__(self, store: FeatureStore, views: int, settings: Augment, references: References) -> None:
        self.store, self.views, self.settings, self.references = store, views, settings, references
        self.network, self.device = store.network, next(store.network.parameters()).device
        self._reference = lru_cache(KEPT_REFERENCES)(self._median)

    def _median(self, shards: tuple[Shard, ...], view: int) -> Tensor:
        codes = np.stack(self.references.faces(shards, partial(self.store.footage, view=view)))
        return median(torch.from_numpy(codes).float())

    def load(self, batches: Iterable[Sequence[Span]]) -> Iterator[list[Tensor]]:
        for spans in batches:
            yield [self._codes(span) for span in spans]

    def _codes(self, span: Span) -> Tensor:
        """The span's, and then its reference's."""
        rng, shard, hop = np.random.default_rng([span.seed, 2]), span.series.shard, self.network.hop
        view, other_view, strangers_view = rng.integers(self.views + 1, size=3).tolist()
        frames = span.series.timeline.frame_of_tick[span.ticks[hop // 2 :: hop]]
        codes = torch.from_numpy(np.stack(self.store.footage(shard, view).read(frames))).float()
        shards = _some_of(self.references.of(shard), rng)
        reference = self._reference(shards, view if rng.random() < SAME_CAMERA else other_view)
        own = self._reference(tuple(self.references.of(shard)), view)
        stranger = self._reference(tuple(self.references.of(span.stranger)), strangers_view)
        return torch.cat([codes, reference[None]]) + rng.uniform(0, self.settings.blend) * (stranger - own)

    def inputs(self, spans: Sequence[Span], loaded: list[Tensor]) -> Tensor:
        codes_BTD = torch.stack(loaded).to(self.device)
        return self.network.front(codes_BTD[:, :-1], codes_BTD[:, -1], _alone(spans, self.device))


def _some_of(shards: list[Shard], rng: np.random.Generator) -> tuple[Shard, ...]:
    """A user may have all of a person's recordings for a reference, or any one."""
    return tuple(shards) if rng.random() < 0.5 else (shards[rng.integers(len(shards))],)


def _alone(spans: Sequence[Span], device: torch.device) -> Tensor:
    return torch.tensor([span.alone for span in spans], device=device)


class UnitFeed:
    """Action units are small, so each recording's features are computed once and kept on the device."""

    def __init__(self, network: Network, training: list[Series], span: int, device: torch.device, fit: bool) -> None:
        raw = {
            series: torch.tensor(Footage.of(series.shard).rows(series.timeline.frame_of_tick)).to(device)
            for series in training
        }
        if fit:
            seen = [network.front(rows[None])[0, torch.from_numpy(s.timeline.seen)] for s, rows in raw.items()]
            network.front.standardise(torch.cat(seen))
        self.length = span + sum(network.backbone.reach)
        self.features = {
            series: F.pad(network.prepare(rows[None])[0], (0, 0, 0, max(0, span - len(rows))))
            for series, rows in raw.items()
        }

    def load(self, batches: Iterable[Sequence[Span]]) -> Iterator[list[Tensor]]:
        for spans in batches:
            yield [self.features[span.series][span.ticks[0] : span.ticks[0] + self.length] for span in spans]

    def inputs(self, spans: Sequence[Span], loaded: list[Tensor]) -> Tensor:
        return torch.stack(loaded)
