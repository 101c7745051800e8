"""From spans to the backbone's input: read and decode ahead in a thread, then augment on the device."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.nn.functional as F
from torch import Tensor

from wince.shards.store.decoders import Decoder
from wince.trainer.config.settings import Augment
from wince.trainer.data.augment import augment
from wince.trainer.data.sampling import Span
from wince.trainer.data.series import Series
from wince.trainer.data.timeline import Footage
from wince.trainer.models.network import Network


class FaceFeed:
    def __init__(self, network: Network, decoder: Decoder, settings: Augment) -> None:
        self.network, self.decoder, self.settings = network, decoder, settings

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

    def _decode(self, spans: Sequence[Span]) -> list[Tensor]:
        """Two entries a span: its crops with its reference face, and the stranger's face."""
        hop, wanted = self.network.hop, []
        for span in spans:
            # Any frame of each hop, or a bag as long as a span would always show the same few, to be learned by heart.
            shard, frames = span.series.shard, span.series.timeline.frame_of_tick[span.ticks[span.seed % hop :: hop]]
            wanted.append((shard.folder, [*shard.read(frames), shard.index.reference.tobytes()]))
            wanted.append((span.stranger.folder, [span.stranger.index.reference.tobytes()]))
        decoded = {}
        for folder in {folder for folder, _ in wanted}:  # Apart, since two folders' crops may differ in size.
            groups = [jpegs for owner, jpegs in wanted if owner == folder]
            images = self.decoder([jpeg for jpegs in groups for jpeg in jpegs])
            decoded[folder] = iter(images.split([len(jpegs) for jpegs in groups]))
        return [next(decoded[folder]) for folder, _ in wanted]

    def inputs(self, spans: Sequence[Span], loaded: list[Tensor]) -> Tensor:
        size, hop, views = self.network.size, self.network.hop, []
        for span, crops, stranger in zip(spans, loaded[::2], loaded[1::2], strict=True):
            held = span.reference and slice(span.reference.start // hop, -(-span.reference.stop // hop))
            views.append(augment(crops, stranger[0], held, size, self.settings, span.seed))
        faces_BTCHW = torch.stack(views)
        return self.network.prepare(faces_BTCHW[:, :-1], faces_BTCHW[:, -1])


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
            series: F.pad(network.prepare(rows[None], None)[0], (0, 0, 0, max(0, span - len(rows))))
            for series, rows in raw.items()
        }

    def load(self, batches: Iterable[Sequence[Span]]) -> Iterator[list[Tensor]]:
        for spans in batches:
            yield [self.features[span.series][span.ticks[0] : span.ticks[0] + self.length] for span in spans]

    def inputs(self, spans: Sequence[Span], loaded: list[Tensor]) -> Tensor:
        return torch.stack(loaded)
