"""Find the patient among everyone seen so far. A file asks once, at its end; live input asks as it goes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from wince.shards.faces.detector import Detection, detect
from wince.shards.faces.likeness import features_of, gallery_of, portrait_of, unlikeness
from wince.shards.faces.people import Cast, Person
from wince.shards.faces.tracks import COARSE, Sighting, Tracker
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.boxes import area
from wince.shards.recordings.choice import choose_person, photo_of, point_of
from wince.shards.video.pictures import decode_image

LIKE_PHOTO, PHOTO_LEAD = 0.13, 1.2
"""The unlikeness up to which someone may be the person in a photo, and the lead needed over those beside them."""
REVIEW_FRAMES = 25
"""Live input chooses the patient again this often, and whenever a track begins."""


class Search:
    def __init__(self, face: str, media: Path | str) -> None:
        if face.isdecimal():
            raise InputError(f"{media}: '{face}' is a face_id, which videos lack. Write left, right or a point.")
        self.face, self.tracker, self.cast = face, Tracker(), Cast(point_of(face))
        self.photo = _looks_in(photo) if (photo := photo_of(face)) else None

    def push(self, number: int, image: np.ndarray) -> list[Sighting]:
        return self._note(self.tracker.push(number, image))

    def finish(self) -> list[Sighting]:
        return self._note(self.tracker.finish())

    def _note(self, sightings: list[Sighting]) -> list[Sighting]:
        for seen in sightings:
            self.cast.add(seen)
        return sightings

    def choose(self) -> tuple[Person | None, list[Person]]:
        """The patient, unless nobody fits the choice, and everyone else."""
        people = self.cast.people()
        patient = self._among(people) if people else None
        return patient, [person for person in people if person is not patient]

    def _among(self, people: list[Person]) -> Person | None:
        if self.photo is not None:
            people = [person for person in people if not person.fleeting] or people
            apart = {person: unlikeness(features_of(person.looks), self.photo) for person in people}
            nearest = min(people, key=apart.__getitem__)
            rival = min((apart[person] for person in people if person.was_beside(nearest)), default=np.inf)
            return nearest if apart[nearest] < min(LIKE_PHOTO, rival / PHOTO_LEAD) else None
        if self.cast.point:
            return max((one for one in people if one.at_point), key=lambda one: one.at_point, default=None)
        chosen = choose_person(self.face, [person.frames for person in people], [person.box for person in people])
        return None if chosen is None else people[chosen]


class News(NamedTuple):
    remark: str = ""
    corrected: bool = False
    """From this frame on, someone else is taken for the patient."""


class Watch:
    """A search whose choice is kept up to date, for live input."""

    def __init__(self, search: Search) -> None:
        self.search, self.news, self.told = search, News(), 1
        self.in_view, self.followed, self.sure = set[int](), set[int](), False

    def push(self, number: int, image: np.ndarray) -> list[Sighting]:
        sightings = self.search.push(number, image)
        tracks = {seen.track for seen in sightings}
        if tracks and (tracks - self.in_view or number % REVIEW_FRAMES == 0):
            self.in_view = tracks
            self._review(image.shape[1::-1])
        return sightings

    def is_patient(self, seen: Sighting) -> bool:
        return self.sure and seen.track in self.followed

    def take_news(self) -> News:
        news, self.news = self.news, News()
        return news

    def _review(self, shape: tuple[int, ...]) -> None:
        patient, others = self.search.choose()
        self.sure = patient is not None
        if patient:
            count, (_, x, y) = 1 + sum(not person.fleeting for person in others), census([patient], shape)[0]
            if self.followed and self.followed.isdisjoint(patient.tracks):
                self.news = News(f"now following the person at {x}x{y}. Earlier scores were someone else's.", True)
            elif count > self.told and not self.news.corrected:
                self.news = News(f"{count} people were seen. Following the one at {x}x{y}.")
            self.followed, self.told = set(patient.tracks), max(self.told, count)


def census(people: list[Person], shape: tuple[int, ...]) -> np.ndarray:
    """Per person: their frames, and their usual place in percent of the picture's width and height."""
    rows = [(person.frames, *(50 * (person.box[:2] + person.box[2:]) / shape).clip(0, 100)) for person in people]
    return np.reshape(rows, (-1, 3)).round().astype(np.int64)


def _looks_in(photo: Path) -> np.ndarray:
    if (image := decode_image(photo)) is None:
        raise InputError(f"{photo}: not a readable image. Copy it again.")
    faces: list[Detection] = []
    for quarters in range(4):
        faces += detect(image, COARSE * min(image.shape[:2]), quarters, [face.box for face in faces])
    faces.sort(key=lambda face: -area(face.box))
    if not faces or (len(faces) > 1 and area(faces[0].box) < 4 * area(faces[1].box)):
        raise InputError(f"{photo}: it shows {len(faces) or 'no'} faces. Give a picture of the patient's head alone.")
    return features_of(gallery_of(portrait_of(image, faces[0].pose)))
