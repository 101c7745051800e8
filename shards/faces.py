"""Follow one person's face through a video, looking only at the past."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from shards.choice import choose
from shards.detector import Detection, detect, refine
from shards.geometry import overlap, pose_of
from shards.registration import Template, look_of, patch_of

KEY_FRAMES = 32
SEARCH_FRAMES = 4
"""While the face is lost MTCNN runs this often. Its last place is checked on every frame."""
CLOSE_SEARCH_FRAMES = 64
COARSE, FINE = 1 / 12, 1 / 48
"""The smallest face sought, as a share of the frame's shorter side."""
# Likeness runs to 1. Two people score about 0.6 and seldom over 0.8; one person's next frame, over 0.9.
SURE, FOLLOWED, IN_PLACE, ELSEWHERE = 0.82, 0.5, 0.3, 0.7
PATIENCE_FRAMES = 100
"""A lost face must at first come back SURE; the bar then sinks to IN_PLACE or ELSEWHERE over this time."""
GALLERY = 32


@dataclass(frozen=True)
class Face:
    box: np.ndarray
    pose: np.ndarray
    registered: np.ndarray
    look: np.ndarray


class FaceTracker:
    """Call it with each frame in turn.

    It remembers how the subject looks, and how everyone seen beside them looks. A face that resembles a
    bystander more than the subject is refused, even when it stands where the subject stood.
    """

    def __init__(self, face: str = "") -> None:
        self.choice = face
        self.frame = -1
        self.lost_for = 0
        self.last: Face | None = None
        self.template: Template | None = None
        self.own_looks: deque[np.ndarray] = deque(maxlen=GALLERY)
        self.other_looks: deque[np.ndarray] = deque(maxlen=GALLERY)

    def __call__(self, image: np.ndarray) -> Face | None:
        self.frame += 1
        face = self._follow(image)
        if face is None and self.lost_for % SEARCH_FRAMES == 0:
            face = self._search(image)
        elif face and self.frame % KEY_FRAMES == 0:
            self._remember(image, face, detect(image, (face.box[2] - face.box[0]) / 2))
        self.lost_for = 0 if face else self.lost_for + 1
        if face and self.template:
            self.last = face
            self.template.add(face.registered)
        return face

    def _follow(self, image: np.ndarray) -> Face | None:
        found = refine(image, self.last.box) if self.last else None
        if found and self.last and overlap(found.box, self.last.box) < 0.7:
            found = refine(image, found.box)  # After a quick move the first answer lags.
        return self._subject_among(image, [found] if found else [])

    def _search(self, image: np.ndarray) -> Face | None:
        height, width = image.shape[:2]
        smallest = COARSE * min(height, width)
        if self.last:
            smallest = (self.last.box[2] - self.last.box[0]) / 2
        found = detect(image, smallest)
        face = self._pick(image, found)
        if face is None and self.lost_for % CLOSE_SEARCH_FRAMES == 0:
            found = detect(image, FINE * min(height, width))
            face = self._pick(image, found)
        if face:
            self._remember(image, face, found)
        return face

    def _pick(self, image: np.ndarray, found: list[Detection]) -> Face | None:
        if self.last:
            return self._subject_among(image, found)
        index = choose(self.choice, [one.box for one in found], image.shape[1], image.shape[0])
        return None if index is None else self._register(image, found[index])

    def _register(self, image: np.ndarray, found: Detection) -> Face:
        pose = pose_of(found.landmarks)
        patch = patch_of(image, pose)
        self.template = self.template or Template(patch)
        correction, registered = self.template.register(patch)
        return Face(found.box, pose @ correction, registered, look_of(registered))

    def _subject_among(self, image: np.ndarray, found: list[Detection]) -> Face | None:
        faces = [self._register(image, one) for one in found]
        return max(filter(self._is_subject, faces), key=self._likeness, default=None) if faces else None

    def _likeness(self, face: Face) -> float:
        assert self.last
        return float(max(face.look @ look for look in [self.last.look, *self.own_looks]))

    def _is_subject(self, face: Face) -> bool:
        assert self.last
        likeness = self._likeness(face)
        rival = max((face.look @ look for look in self.other_looks), default=0)
        # The second test stops the track from sliding, frame by frame, onto a face that moves in front.
        if rival > likeness or rival > max(SURE, *(face.look @ look for look in self.own_looks)):
            return False
        in_place = overlap(face.box, self.last.box) > 0.3
        if in_place and not self.lost_for:
            return likeness > FOLLOWED
        bars = [SURE, IN_PLACE if in_place else ELSEWHERE]
        return likeness > float(np.interp(self.lost_for, [0, PATIENCE_FRAMES], bars))

    def _remember(self, image: np.ndarray, face: Face, found: list[Detection]) -> None:
        self.own_looks.append(face.look)
        others = [one for one in found if overlap(one.box, face.box) < 0.15]
        self.other_looks.extend(self._register(image, one).look for one in others)
