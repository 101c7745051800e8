"""Which faces stand for a person at rest. No label is read, so the rule holds for test subjects too."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from wince.shards.store.format import Shard
from wince.trainer.data.timeline import Footage, Timeline
from wince.trainer.models.family import Card, FaceFamily

MOST_FACES = 128
Item = TypeVar("Item")


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[(2 * at + 1) * len(items) // (2 * count)] for at in range(count)]


def resting_faces(footage: Footage, card: Card, recordings: int = 1) -> list[Any]:
    """One recording's share of a reference that so many recordings give. The reference is their median."""
    index, model = footage.index, card.model
    if not (isinstance(model, FaceFamily) and model.encodes):
        return [index.reference.tobytes()] * bool(index.face.any())
    # An encoder would take the blur of a median face for an expression. These frames are encoded for scoring anyway.
    timeline = Timeline.of(index.time_s, index.face, card.fps)
    read = np.unique(timeline.frame_of_tick[min(model.hop // 2, len(timeline.seen) - 1) :: model.hop])
    return footage.read(np.array(evenly(read[index.face[read]].tolist(), -(-MOST_FACES // recordings)), int))


class References:
    """For each recording of a shard folder, the recordings that give its reference.

    Those that are marked as resting do. Without any, an encoder's features come from all the person's recordings. A
    difference of pixels takes the recording itself, since faces of other days and cameras do not line up.
    """

    def __init__(self, shards: Iterable[Shard], card: Card) -> None:
        self.card, people = card, defaultdict(list)
        for shard in shards:
            if shard.entry.frames > shard.entry.frames_without_face:
                people[shard.folder, shard.entry.subject].append(shard)
        self.people = {
            person: evenly([one for one in own if one.entry.rest] or (own if card.model.encodes else []), MOST_FACES)
            for person, own in people.items()
        }

    def of(self, shard: Shard) -> list[Shard]:
        return self.people.get((shard.folder, shard.entry.subject)) or [shard]

    def faces(self, shards: Sequence[Shard], source: Callable[[Shard], Footage] = Footage.of) -> list[Any]:
        return [face for shard in shards for face in resting_faces(source(shard), self.card, len(shards))]

    def footage(self, shard: Shard, source: Callable[[Shard], Footage] = Footage.of) -> Footage:
        return replace(source(shard), rest=partial(self.faces, self.of(shard), source))
