"""Follow every face through a video. A track is a run of frames that surely show one person; `people.py` joins them."""

from collections import deque
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, cycle

import numpy as np

from wince.shards.faces.detector import KEPT, PYRAMID_FACE, Detection, detect, refine, right_way_up
from wince.shards.faces.geometry import cut
from wince.shards.faces.likeness import BUST_EXTENT, distances, look_of, portrait_of
from wince.shards.faces.registration import Template, detail_of, patch_of
from wince.shards.recordings.boxes import area, clear_of, overlap

COARSE, SEARCH_FRAMES = 1 / 12, 16
SEARCHES = {COARSE: (SEARCH_FRAMES, 0), 1 / 24: (64, 24), 1 / 48: (256, 136)}
"""By the smallest face sought, as a share of the frame's shorter side: every how many frames, and from which on."""
QUARTERS = (0, 1, 0, 3, 0, 2)
"""Each search tries the next of these rolls, in quarter turns."""
EMPTY_HASTE = 4
"""With nobody in view, searches are this many times as frequent."""
PAST_FRAMES, PAST_BYTES = 2 * SEARCH_FRAMES * len(QUARTERS), 128 << 20
"""A face that a search finds is followed back through so much of the past."""
MOMENT_FRAMES = 6
"""Too short a time for one person to take another's place."""
WAIT_FRAMES = 50
"""A lost face's last place is checked on every frame for this long."""
LOOK_FRAMES, DETECT_FRAMES, STILL_DETAIL = 6, 4, 0.97
MOST_FACES = 12
RIGHT_WAY_UP = 0.99
"""MTCNN is never so sure of a face that it reads at the wrong roll."""
BLURRED, KEPT_BLURRED = 0.98, 0.25
"""When MTCNN doubts a clear face, it is hidden. A face that it always doubts is followed down to a lower chance."""
SAME_DETAIL, SAME_COLOUR, CONTINUOUS = 0.95, 6, 0.045
"""A track goes on if its detail and colours have hardly changed since the last frame, or else if its look is near."""


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """One face in one frame."""

    frame: int
    track: int
    image: np.ndarray
    box: np.ndarray
    pose: np.ndarray
    portraits: dict[int, np.ndarray]
    """By track, pictures to judge likeness by: this one's on some frames, and the last of one that ended here."""
    mistaken: int | None = None
    """A track that showed this face the wrong way up, and is void."""


@dataclass(frozen=True)
class Frame:
    number: int
    image: np.ndarray
    boxes: dict[int, np.ndarray] = field(default_factory=dict)
    """By track."""

    def is_free(self, box: np.ndarray) -> bool:
        return clear_of(box, self.boxes.values())


class Glance:
    """A face in one frame, registered, and what shows whether the next frame has the same one."""

    def __init__(self, image: np.ndarray, found: Detection, template: Template) -> None:
        self.image, self.found = image, found
        self.correction, self.registered = template.register(patch_of(image, found.pose))
        self.detail = detail_of(self.registered)
        self.colours = cut(image, found.pose, 3, BUST_EXTENT).astype(np.float32)

    @cached_property
    def portrait(self) -> np.ndarray:
        return portrait_of(self.image, self.found.pose)

    @cached_property
    def look(self) -> np.ndarray:
        return look_of(self.portrait)[None]

    def resembles(self, other: "Glance", least_detail: float) -> bool:
        return self.detail @ other.detail > least_detail and np.abs(self.colours - other.colours).mean() < SAME_COLOUR


@dataclass
class Follower:
    """It stays with the face in one place, and starts a new track whenever that face may be someone else's."""

    found: Detection
    frame: Frame
    template: Template
    track: int | None = None
    glance: Glance | None = None
    still: bool = False
    clarity: float = 0
    """MTCNN's usual chance for this face."""

    def seek(self, frame: Frame) -> Glance | None:
        """Between MTCNN's turns, a face that holds still is followed by registration alone."""
        step = abs(frame.number - self.frame.number)
        if self.glance and self.still and step == 1 and frame.number % DETECT_FRAMES:
            glance = Glance(frame.image, self.found, self.template)
            if glance.resembles(self.glance, STILL_DETAIL):
                return glance
        least = KEPT if self.clarity > BLURRED else KEPT_BLURRED
        found = refine(frame.image, self.found, least)
        if found and overlap(found.box, self.found.box) < 0.7:
            found = refine(frame.image, found, least)  # After a quick move the first answer lags.
        if found and found.chance < RIGHT_WAY_UP and (step > 1 or frame.number % SEARCH_FRAMES == 0):
            found = right_way_up(frame.image, found, followed=True) or found
        return Glance(frame.image, found, self.template) if found else None

    def flips(self, frame: Frame, now: Glance) -> bool:
        return frame.number - self.frame.number == 1 and np.cos(now.found.roll - self.found.roll) < 0.5

    def move(self, frame: Frame, now: Glance, tracks: Iterator[int]) -> Sighting:
        before, track, portraits, found = self.glance, self.track, {}, now.found
        if before and track is not None:
            step = abs(frame.number - self.frame.number)
            same = step == 1 and now.resembles(before, SAME_DETAIL)
            self.still = same and now.resembles(before, STILL_DETAIL)
            if step > MOMENT_FRAMES or (not same and distances(now.look, before.look).item() > CONTINUOUS):
                portraits[track], track = before.portrait, None
        if track is None:
            track = next(tracks)
            self.template.loosen()
        if track != self.track or frame.number % LOOK_FRAMES == 0:
            portraits[track] = now.portrait
        pose = found.pose @ self.template.add(now.correction, now.registered)
        self.found, self.frame, self.track, self.glance = found, frame, track, now
        self.clarity += (found.chance - self.clarity) / self.template.count
        frame.boxes[track] = found.box
        return Sighting(
            frame=frame.number, track=track, image=frame.image, box=found.box, pose=pose, portraits=portraits
        )


class Tracker:
    def __init__(self) -> None:
        self.followers: list[Follower] = []
        self.past: deque[Frame] = deque()
        self.tracks, self.quarters = count(), {share: cycle(QUARTERS) for share in SEARCHES}

    def push(self, number: int, image: np.ndarray) -> list[Sighting]:
        """The faces in this frame, and those in earlier frames that it brought to light."""
        frame = Frame(number, image)
        self.followers = [one for one in self.followers if number - one.frame.number <= WAIT_FRAMES]
        sightings = self._follow(frame)
        sightings += self._search(frame, self._searches(frame))
        self.past.append(frame)
        while len(self.past) > max(1, min(PAST_FRAMES, PAST_BYTES // image.nbytes)):
            self.past.popleft()
        return sightings

    def finish(self) -> list[Sighting]:
        """Whoever came after the last search."""
        frame = self.past.pop() if self.past else None
        if frame is None or (frame.boxes and frame.number < SEARCH_FRAMES):
            return []
        return self._search(frame, _at_every_roll(frame))

    def _search(self, frame: Frame, searches: list[tuple[float, int]]) -> list[Sighting]:
        sightings = []
        for smallest, quarters in searches:
            for found in detect(frame.image, smallest, quarters, list(frame.boxes.values())):
                sightings += self._begin(frame, found)
        return sightings

    def _follow(self, frame: Frame) -> list[Sighting]:
        """Where two followers reach one face, the one that had it last and moved least keeps it."""
        moves = [(one, glance) for one in self.followers if (glance := one.seek(frame))]
        moves.sort(key=lambda move: (-move[0].frame.number, -overlap(move[0].found.box, move[1].found.box)))
        sightings = []
        for follower, glance in moves:
            if frame.is_free(glance.found.box) and follower.flips(frame, glance):
                sightings += self._begin_again(frame, follower, glance.found)
            elif frame.is_free(glance.found.box):
                sightings.append(follower.move(frame, glance, self.tracks))
        return sightings

    def _begin_again(self, frame: Frame, follower: Follower, found: Detection) -> list[Sighting]:
        self.followers = [one for one in self.followers if one is not follower]
        for earlier in self.past:
            earlier.boxes.pop(follower.track or 0, None)
        return [replace(seen, mistaken=follower.track) for seen in self._begin(frame, found)]

    def _searches(self, frame: Frame) -> list[tuple[float, int]]:
        """The smallest face and the roll of each search that is due."""
        side, haste = min(frame.image.shape[:2]), 1.0 if frame.boxes else EMPTY_HASTE
        if frame.boxes and PAST_FRAMES * frame.image.nbytes <= PAST_BYTES:
            haste = 0.5  # So much of the past is kept that a later search loses nothing.
        lost = [one.found for one in self.followers if 0 < frame.number - one.frame.number <= 2]
        searches = [(found.size.min() / 2, round(found.roll / (np.pi / 2)) % 4) for found in lost]
        if not self.past:
            return _at_every_roll(frame)
        for share, (every, first) in SEARCHES.items():
            finer = share == COARSE or 2 * share * side > PYRAMID_FACE
            if finer and (haste * frame.number - first) % every == 0:
                searches.append((share * side, next(self.quarters[share])))
        return searches

    def _begin(self, frame: Frame, found: Detection) -> list[Sighting]:
        waiting = [one for one in self.followers if one.frame is not frame]
        follower = next((one for one in waiting if overlap(one.found.box, found.box) > 0), None)
        if follower is None:
            if len(self.followers) >= MOST_FACES:
                least = min(waiting or self.followers, key=lambda one: area(one.found.box))
                if not waiting and area(found.box) < 2 * area(least.found.box):
                    return []
                self.followers = [one for one in self.followers if one is not least]
            self.followers.append(follower := Follower(found, frame, Template(patch_of(frame.image, found.pose))))
        sightings = [follower.move(frame, Glance(frame.image, found, follower.template), self.tracks)]
        back = replace(follower, template=deepcopy(follower.template))
        for earlier in reversed(self.past):
            seen = back.seek(earlier)
            if not seen or not earlier.is_free(seen.found.box) or back.track in earlier.boxes:
                break
            sightings.append(back.move(earlier, seen, self.tracks))
        return sightings


def _at_every_roll(frame: Frame) -> list[tuple[float, int]]:
    return [(COARSE * min(frame.image.shape[:2]), quarters) for quarters in range(4)]
