"""Who is who in an action-unit table, and which of them is the patient.

A table holds no likeness. Faces are told apart by their place or, where it gives none, by their `face_id`.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.choice import RANKS, choose_person, point_of
from wince.shards.tables.unit_frames import Box, Face, Frame

REACH, GROWTH = 0.75, math.log(1.5)
"""How far a face may move from one frame to the next, in its own size, and by how much that size may change."""
DRIFT_S = 1.0
"""Both limits double over this time out of sight, and then stay."""
TWIN = 0.3
"""Two boxes of one frame that are this near are one face, found twice."""
ABSENT, OTHER_ID = 0.5, 0.25
"""Handicaps, as distances. Someone who walks past a hidden face's place must not be taken for it."""
LEAST_FRAMES = 3
"""A face in fewer is a false detection, and is not counted as a person."""
MOST_TRACKS = 64


@dataclass(eq=False)
class Track:
    ended: int = -1
    """The frame of its latest face, whose `time_s`, `box` and `face_id` follow."""
    time_s: float = 0
    box: Box | None = None
    face_id: float | None = None
    frames: int = 0
    box_sum: tuple[float, ...] = (0, 0, 0, 0)
    ids: Counter[float | None] = field(default_factory=Counter)
    beside: set["Track"] = field(default_factory=set)
    """Tracks that shared a frame with it, and so are other people."""
    after: list["Track"] = field(default_factory=list)
    """The tracks that it might continue, those seen last first."""


Person = list[Track]


class People:
    def __init__(self, name: str, face: str) -> None:
        if face and not (face in RANKS or face.isdecimal() or point_of(face)):
            raise InputError(f"{name}: a table holds no picture to compare with '{face}'. Write left or right.")
        self.name, self.face = name, face
        self.tracks: list[Track] = []
        self.latest = -1
        """The latest frame with a face."""

    def follow(self, frame: Frame) -> dict[Track, Face]:
        """Give each face to the nearest track that can reach it, or to a new one."""
        faces, found = _without_twins(frame.faces), dict[Track, Face]()
        present = [track for track in self.tracks if frame.again and track.ended == frame.number]
        if sum(one.box is None and one.face_id is None for one in list[Face | Track]([*faces, *present])) > 1:
            raise InputError(
                f"{self.name}: frame {frame.number} has several faces, and no box or face_id tells them apart. "
                "Export every column."
            )
        pairs = sorted(
            (cost, at, which)
            for at, face in enumerate(faces)
            for which, track in enumerate(self.tracks)
            if track not in present and (cost := self._cost(track, face, frame.time_s)) < math.inf
        )
        left = dict(enumerate(faces))
        for _, at, which in pairs:
            if at in left and self.tracks[which] not in found:
                found[self.tracks[which]] = left.pop(at)
        for face in left.values():
            found[self._new_track(face, [*present, *found])] = face
        for track, face in found.items():
            track.ended = self.latest = frame.number
            track.time_s, track.face_id, track.frames = frame.time_s, face.face_id, track.frames + 1
            track.ids[face.face_id] += 1
            if face.box:
                track.box, track.box_sum = face.box, tuple(map(sum, zip(track.box_sum, face.box, strict=True)))
            for other in (*present, *found):
                if other is not track:
                    track.beside.add(other)
                    other.beside.add(track)
        return found

    def count(self) -> int:
        return max(1, sum(_frames(person) >= LEAST_FRAMES for person in self._people()))

    def patient(self, picture: tuple[float, float] | None, final: bool) -> Person:
        """By all that has been seen. Where that does not decide, nobody, or an error if nothing more will come."""
        people = self._people()
        if self.face.isdecimal():
            chosen = max(self.tracks, key=lambda track: track.ids[int(self.face)], default=None)
            if chosen and chosen.ids[int(self.face)]:
                return [chosen]
            problem = f"no face has the face_id {self.face}. {self._remedy()}"
        elif point := point_of(self.face):
            if people and picture is None:
                raise InputError(f"{self.name}: it lacks the frame's size, which a point needs. Write left or right.")
            if patient := _choose("", [one for one in people if picture and _covers(one, np.multiply(point, picture))]):
                return patient
            problem = f"no face is at {self.face}. Write left or right."
        elif len(people) < 2:
            return people[0] if people else []
        elif placed := [person for person in people if person[0].box]:
            return _choose(self.face, placed)
        else:
            first, second = sorted(people, key=_frames, reverse=True)[:2]
            if not self.face and _frames(first) > _frames(second):
                return first
            problem = f"it has {len(people)} people, and neither their places nor their sizes. {self._remedy()}"
        if final and people:
            raise InputError(f"{self.name}: {problem}")
        return []

    def _remedy(self) -> str:
        ids = sorted({face_id for track in self.tracks for face_id in track.ids if face_id is not None})
        if not ids:
            return "It has no lasting ids. Write largest, left or right."
        return f"Give the patient's face_id as the face: {' or '.join(f'{face_id:g}' for face_id in ids)}."

    def _people(self) -> list[Person]:
        """Without places, a new `face_id` continues whoever was seen last among those never seen beside it."""
        owner: dict[Track, Person] = {}
        people: list[Person] = []
        for track in self.tracks:
            earlier = (owner[other] for other in track.after if other in owner)
            owner[track] = person = next((person for person in earlier if track.beside.isdisjoint(person)), [])
            people += [person] * (not person)
            person.append(track)
        return people

    def _cost(self, track: Track, face: Face, time_s: float) -> float:
        if not (track.box and face.box):
            return 0 if track.face_id == face.face_id and bool(track.box) == bool(face.box) else math.inf
        moved, grown = _apart(track.box, face.box)
        slack = 1 + min((time_s - track.time_s) / DRIFT_S, 1)
        if moved > slack * REACH or grown > slack * GROWTH:
            return math.inf
        return moved + grown + ABSENT * (track.ended < self.latest) + OTHER_ID * (track.face_id != face.face_id)

    def _new_track(self, face: Face, present: list[Track]) -> Track:
        absent = [track for track in self.tracks if track not in present]
        if len(self.tracks) >= MOST_TRACKS and absent:  # False detections would fill the memory of a long stream.
            self.tracks.remove(forgotten := min(absent, key=lambda track: track.frames))
            forgotten.after.clear()
            for track in forgotten.beside:
                track.beside.discard(forgotten)
        unplaced = sorted((track for track in absent if not (track.box or face.box)), key=lambda track: -track.ended)
        self.tracks.append(Track(after=unplaced))
        return self.tracks[-1]


def _frames(person: Person) -> int:
    return sum(track.frames for track in person)


def _usual_box(person: Person) -> np.ndarray:
    return np.sum([track.box_sum for track in person], axis=0) / _frames(person)


def _choose(face: str, people: list[Person]) -> Person:
    chosen = choose_person(face, [*map(_frames, people)], [*map(_usual_box, people)])
    return [] if chosen is None else people[chosen]


def _covers(person: Person, point: np.ndarray) -> bool:
    box = _usual_box(person)
    return bool((box[:2] <= point).all() and (point <= box[2:]).all())


def _apart(a: Box, b: Box) -> tuple[float, float]:
    """The distance between their middles in the size of a face, and the logarithm of their ratio of sizes."""
    size_a, size_b = (math.hypot(box[2] - box[0], box[3] - box[1]) / math.sqrt(2) for box in (a, b))
    distance = math.hypot(a[0] + a[2] - b[0] - b[2], a[1] + a[3] - b[1] - b[3]) / 2
    return distance / min(size_a, size_b), abs(math.log(size_a / size_b))


def _without_twins(faces: list[Face]) -> list[Face]:
    kept: list[Face] = []
    for face in faces:
        if not any(sum(_apart(face.box, one.box)) < TWIN if face.box and one.box else face == one for one in kept):
            kept.append(face)
    return kept
