"""Join tracks into people, by how they look and by who can have been where."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from wince.shards.faces.likeness import gallery_of, look_of, thinned, unlikeness
from wince.shards.faces.tracks import MOMENT_FRAMES, PAST_FRAMES, WAIT_FRAMES, Sighting
from wince.shards.recordings.boxes import overlap

SURE, LIKELY, CARRIED_ON = 0.04, 0.085, 0.12
"""The unlikeness up to which two tracks are one person: see `_doubt`."""
FLEETING_FRAMES = 12
"""Too short a track to tell what its person looks like."""
ELSEWHERE = 0.01
"""Added to the unlikeness of faces in different places, so that place tells look-alikes apart."""
CLEAR_LEAD = 1.5
SETTLED_FRAMES = WAIT_FRAMES + PAST_FRAMES
"""After so long nothing more is learned about a track."""
MOST_PEOPLE = 48


@dataclass(eq=False, kw_only=True)
class Person:
    """One track, or several that show the same person."""

    tracks: set[int]
    first: int
    last: int
    looks: np.ndarray
    portrait: np.ndarray
    frames: int = 0
    box_sum: np.ndarray = field(default_factory=lambda: np.zeros(4))
    at_point: int = 0
    """The frames in which the face covered the point that the user named."""
    beside: set[int] = field(default_factory=set)
    """Tracks that shared a frame with these, and so are other people."""
    adjoining: set[int] = field(default_factory=set)
    """Tracks that were in the same place a moment before or after."""
    loosest: float = 0
    """The greatest unlikeness at which its tracks were joined."""

    @property
    def box(self) -> np.ndarray:
        return self.box_sum / self.frames

    @property
    def fleeting(self) -> bool:
        return self.frames < FLEETING_FRAMES

    def was_beside(self, other: "Person") -> bool:
        return bool(self.beside & other.tracks or other.beside & self.tracks)

    def adjoins(self, other: "Person") -> bool:
        return bool(self.adjoining & other.tracks or other.adjoining & self.tracks)

    def joined(self, shorter: "Person") -> "Person":
        return Person(
            tracks=self.tracks | shorter.tracks,
            first=min(self.first, shorter.first),
            last=max(self.last, shorter.last),
            looks=thinned(np.vstack([self.looks, shorter.looks])),
            portrait=self.portrait,
            frames=self.frames + shorter.frames,
            box_sum=self.box_sum + shorter.box_sum,
            at_point=self.at_point + shorter.at_point,
            beside=self.beside | shorter.beside,
            adjoining=self.adjoining | shorter.adjoining,
            loosest=max(self.loosest, shorter.loosest, unlikeness(self.looks, shorter.looks)),
        )


class Cast:
    """Everyone seen so far. Old tracks are joined for good or forgotten, so its size is bounded."""

    def __init__(self, point: tuple[float, float] | None = None) -> None:
        """`point` is in shares of the picture's width and height."""
        self.point = point
        self.open: dict[int, Person] = {}
        self.settled: list[Person] = []
        self.recent: defaultdict[int, dict[int, np.ndarray]] = defaultdict(dict)
        """Boxes by frame and track."""

    def add(self, seen: Sighting) -> None:
        if seen.mistaken in self.open:
            del self.open[seen.mistaken]
        for track, portrait in seen.portraits.items():
            if person := self.open.get(track):
                person.looks = thinned(np.vstack([person.looks, look_of(portrait, person.frames)]))
                if person.frames < 2 * FLEETING_FRAMES:  # A track's first frames are often its worst.
                    person.portrait = portrait
            else:
                looks, at = gallery_of(portrait), seen.frame
                self.open[track] = Person(tracks={track}, first=at, last=at, looks=looks, portrait=portrait)
        person = self.open[seen.track]
        person.first, person.last = min(person.first, seen.frame), max(person.last, seen.frame)
        person.frames, person.box_sum = person.frames + 1, person.box_sum + seen.box
        if self.point:
            point = np.multiply(self.point, seen.image.shape[1::-1])
            person.at_point += bool((seen.box[:2] <= point).all() and (point <= seen.box[2:]).all())
        self._note_neighbours(person, seen)
        if len(self.recent) > 2 * SETTLED_FRAMES:
            self._settle(seen.frame - SETTLED_FRAMES)

    def people(self) -> list[Person]:
        """The longest in view first."""
        return _join([*self.settled, *self.open.values()], 1)

    def _note_neighbours(self, person: Person, seen: Sighting) -> None:
        person.beside.update(self.recent[seen.frame])
        self.recent[seen.frame][seen.track] = seen.box
        for frame in range(seen.frame - MOMENT_FRAMES, seen.frame + MOMENT_FRAMES + 1):
            for track, box in self.recent.get(frame, {}).items():
                if track != seen.track and track not in person.beside and overlap(box, seen.box) > 0.2:
                    person.adjoining.add(track)

    def _settle(self, before: int) -> None:
        self.recent = defaultdict(dict, {frame: boxes for frame, boxes in self.recent.items() if frame >= before})
        if ended := [self.open.pop(track) for track, person in list(self.open.items()) if person.last < before]:
            self.settled = _join(self.settled + ended, SURE / LIKELY)
            if len(self.settled) > MOST_PEOPLE:
                self.settled = _join(self.settled, 1)[:MOST_PEOPLE]


def _join(people: list[Person], most_doubt: float) -> list[Person]:
    """Join the likeliest pair until none is left. A track that fits two people about as well joins neither."""
    people = sorted(people, key=lambda person: -person.frames)
    doubts = {pair: _doubt(*pair, people) for pair in combinations(people, 2)}
    while doubts and doubts[pair := min(doubts, key=doubts.__getitem__)] < most_doubt:
        longer, shorter = pair
        rivals = [
            (other, shorter)
            for other in people
            if other.was_beside(longer) and doubts.get((other, shorter), np.inf) < CLEAR_LEAD * doubts[pair]
        ]
        if rivals:
            doubts.update(dict.fromkeys([pair, *rivals], np.inf))
            continue
        both = longer.joined(shorter)
        people = sorted([both, *(one for one in people if one not in pair)], key=lambda person: -person.frames)
        doubts = {pair: doubts[pair] if pair in doubts else _doubt(*pair, people) for pair in combinations(people, 2)}
    return people


def _doubt(longer: Person, shorter: Person, people: list[Person]) -> float:
    """Below 1, the two are one person. How alike they must look depends on how they came and went."""
    if longer.was_beside(shorter):
        return np.inf
    apart = unlikeness(longer.looks, shorter.looks)
    if longer.adjoins(shorter):
        # A few blurred or half-hidden frames look like nobody.
        return apart / CARRIED_ON * min(1, shorter.frames / FLEETING_FRAMES)
    apart += ELSEWHERE * (1 - overlap(longer.box, shorter.box))
    # After someone else has come and gone, the first person's return is likelier than a third person.
    left, back = min(longer.last, shorter.last), max(longer.first, shorter.first)
    if any(left < one.first and one.last < back and not one.fleeting for one in people):
        return apart / CARRIED_ON
    # Someone who has left and come back looking the same shows how alike their own tracks are.
    between = longer.first < shorter.first and shorter.last < longer.last
    return apart / (np.clip(4 * longer.loosest, SURE, LIKELY) if between else LIKELY)
