"""Score rows or frames as they arrive, in constant memory."""

import codecs
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from io import BufferedIOBase
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wince.shards.plumbing.errors import InputError
from wince.shards.tables.units import UnitParser
from wince.trainer.data.timeline import tick_of
from wince.trainer.inference.inputs import own_columns
from wince.trainer.inference.predict import Model
from wince.trainer.models.network import Network, median

Arrival = tuple[int, float, Any]
"""A frame's number, its time, and its row or crop; None without a face."""
Scored = tuple[int, float, float | None]
LONGEST_LINE = 1 << 20


class Stream:
    """The rules of `Timeline`, applied to one frame at a time. A score leaves once its future has arrived."""

    def __init__(self, network: Network, levels: Callable[[list[Any]], Tensor]) -> None:
        self.network, self.levels = network, levels
        self.ticks: list[Any] = []
        self.first = 0
        """The tick that `ticks` starts with."""
        self.shown = -1
        """The latest tick with a face of its own. One after it may still get its face from a later frame."""
        self.waiting: deque[tuple[int, float, int | None]] = deque()

    def push(self, arrivals: Iterable[Arrival]) -> list[Scored]:
        scored, ahead = [], self.network.reach[1] + self.network.stride
        for frame, time_s, item in arrivals:
            tick = int(tick_of(time_s, self.network.card.fps))
            start = self.network.first_needed(tick)
            if self.ticks and start > self.first + len(self.ticks) + ahead:
                # After a long gap the scores on its two sides share no tick, so it need not be filled.
                self.ticks += self.ticks[-1:] * ahead
                scored += self._score(finished=False)
                self.ticks, self.first = self.ticks[-1:], start
            if item is not None and not self.ticks:
                self.ticks, self.first = [item], start
            self.ticks += self.ticks[-1:] * (tick + 1 - self.first - len(self.ticks))
            if item is not None and tick > self.shown:
                self.ticks[-1], self.shown = item, tick
            self.waiting.append((frame, time_s, None if item is None else tick))
        return scored + self._score(finished=False)

    def close(self) -> list[Scored]:
        return self._score(finished=True)

    @torch.no_grad()
    def _score(self, finished: bool) -> list[Scored]:
        network, end = self.network, self.first + len(self.ticks)
        settled = end if self.shown == end - 1 else end - 1
        ready = end if finished else settled - settled % network.stride - network.reach[1]
        scored: list[Scored] = []
        scores: list[float] = []
        while self.waiting and ((tick := self.waiting[0][2]) is None or tick < ready):
            if tick is not None and not scores:
                read = [self.ticks[at] for at in network.picks(len(self.ticks)).tolist()]
                scores = network.to_scores(self.levels(read))[0].tolist()
            frame, time_s, _ = self.waiting.popleft()
            scored.append((frame, time_s, None if tick is None else scores[tick - self.first]))
        oldest = self.waiting[0][2] or 0 if self.waiting else end - 1
        if (drop := network.first_needed(oldest) - self.first) > 0:
            self.ticks, self.first = self.ticks[drop:], self.first + drop
        return scored


def lag_s(network: Network) -> float:
    return (network.reach[1] + network.stride - 1) / network.card.fps


def live_units(model: Model, source: BufferedIOBase, face: str, fps: float | None) -> Iterator[list[Scored]]:
    """Batches of scores: whatever has arrived is scored together."""
    parser, device = UnitParser("standard input", face, fps), model.scorer.device

    def levels(rows: list[list[float]]) -> Tensor:
        assert parser.units
        values = np.array(rows, np.float32)[:, own_columns(model.card, parser.units, parser.name)]
        return model.network.levels(model.network.prepare(torch.from_numpy(values).to(device)[None]))

    stream, text, rest = Stream(model.network, levels), codecs.getincrementaldecoder("utf-8-sig")("replace"), ""
    while block := source.read1(LONGEST_LINE):
        *lines, rest = (rest + text.decode(block)).split("\n")
        if len(rest) > LONGEST_LINE:
            raise InputError(f"standard input: a line is over {LONGEST_LINE:,} characters. Send a CSV table.")
        rows = list(parser.feed(lines))
        if parser.units:
            own_columns(model.card, parser.units, parser.name)
        yield stream.push(rows)
    yield stream.push([*parser.feed([rest]), *parser.close()])
    yield stream.close()


def live_video(
    model: Model, address: str, face: str, resting: list[bytes], warn: Callable[[str], None]
) -> Iterator[list[Scored]]:
    """Without resting faces, the reference is the median of the patient's faces so far."""
    from wince.shards.store.crops import Cropper, MedianFace

    def levels(jpegs: list[bytes]) -> Tensor:
        faces = resting or (so_far.jpegs() if model.card.model.encodes else [so_far.jpeg()])
        return model.network.face_levels(model.scorer.encode(jpegs), median(model.scorer.encode(faces)))

    assert model.card.crop_size
    stream, so_far = Stream(model.network, levels), MedianFace()
    for frame, (crop, news) in enumerate(Cropper(model.card.crop_size, face).follow(address)):
        if news.remark:
            warn(f"At {crop.time_s:.2f} s: {news.remark}")
        if news.corrected:  # One person's face must be neither the context nor the reference of another's.
            yield stream.close()
            stream, so_far = Stream(model.network, levels), MedianFace()
        so_far.add(crop)
        yield stream.push([(frame, crop.time_s, crop.jpeg)])
    yield stream.close()
