"""The face pipeline that sharding, prediction and live scoring share: frames in, the patient's JPEG crops out."""

import os
import tempfile
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO

import cv2
import numpy as np

from wince.shards.faces.geometry import MARGIN, cut, stored_side
from wince.shards.faces.patient import News, Search, Watch, census
from wince.shards.faces.tracks import Sighting
from wince.shards.store.format import Index, TarWriter
from wince.shards.video.frames import read_frames

QUALITY = 92
KEPT_FACES = 64
NO_BOX = np.full(4, np.nan)
HELD_FRAMES = 24


@dataclass(frozen=True)
class Crop:
    time_s: float
    box: np.ndarray
    jpeg: bytes | None
    """None where the patient was not seen."""

    @cached_property
    def pixels(self) -> np.ndarray:
        assert self.jpeg
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))


@dataclass(frozen=True)
class Cropper:
    size: int
    face: str = ""
    fps: float | None = None
    threads: int = 1

    def store(self, media: Path, file: IO[bytes], stem: str, on_frame: Callable[[], None] = lambda: None) -> Index:
        """Who the patient is shows only at the end, so everyone's crops wait in a file without a name."""
        search, times_s, spoiled, shape = Search(self.face, media), array("d"), 0, (1, 1)
        places, boxes = array("q"), array("f")

        def keep(sightings: list[Sighting]) -> None:
            for seen in sightings:
                places.extend((seen.frame, seen.track, spool.tell(), spool.write(self._jpeg(seen))))
                boxes.extend(seen.box)

        with tempfile.TemporaryFile() as spool:
            for number, (time_s, image) in enumerate(read_frames(media, self.fps, self.threads)):
                times_s.append(time_s)
                spoiled, shape = spoiled + (image is None), shape if image is None else image.shape[1::-1]
                keep([] if image is None else search.push(number, image))
                on_frame()
            keep(search.finish())
            spool.flush()
            patient, others = search.choose()
            (frames, tracks, offsets, lengths), box = np.reshape(places, (-1, 4)).T, np.reshape(boxes, (-1, 4))
            rows, own = np.full(len(times_s), -1), np.isin(tracks, list(patient.tracks) if patient else [])
            rows[frames[own]] = np.flatnonzero(own)
            crops = (
                Crop(time_s, NO_BOX, None)
                if row < 0
                else Crop(time_s, box[row], os.pread(spool.fileno(), lengths[row], offsets[row]))
                for time_s, row in zip(times_s, rows, strict=True)
            )
            index = write_crops(file, stem, crops, stored_side(self.size))
        others = [person for person in others if not patient or not person.fleeting]
        portraits = to_jpeg(np.hstack([person.portrait for person in others])) if others else b""
        return replace(
            index,
            followed=census([patient] if patient else [], shape),
            others=census(others, shape),
            portraits=np.frombuffer(portraits, np.uint8),
            spoiled=np.array([spoiled]),
        )

    def follow(self, address: Path | str) -> Iterator[tuple[Crop, News]]:
        """The frames as they arrive. One without the patient waits a little, in case a search finds them in it."""
        watch, held = Watch(Search(self.face, address)), dict[int, tuple[float, list[Sighting]]]()

        def release(number: int) -> tuple[Crop, News]:
            time_s, faces = held.pop(number)
            own = next(filter(watch.is_patient, faces), None)
            return Crop(time_s, own.box, self._jpeg(own)) if own else Crop(time_s, NO_BOX, None), watch.take_news()

        for number, (time_s, image) in enumerate(read_frames(address, self.fps)):
            held[number] = time_s, []
            for seen in () if image is None else watch.push(number, image):
                if seen.frame in held:
                    held[seen.frame][1].append(seen)
            found = any(map(watch.is_patient, held[number][1]))
            yield from map(release, list(held)[: None if found else -HELD_FRAMES])
        yield from map(release, list(held))

    def _jpeg(self, seen: Sighting) -> bytes:
        return to_jpeg(cut(seen.image, seen.pose, stored_side(self.size), MARGIN))


def write_crops(file: IO[bytes], stem: str, crops: Iterable[Crop], side: int) -> Index:
    tar, median, blank = TarWriter(file, stem, ".jpg"), MedianFace(), to_jpeg(np.zeros((side, side, 3), np.uint8))
    times_s, boxes = array("d"), array("f")
    for crop in crops:
        times_s.append(crop.time_s)
        boxes.extend(crop.box)
        tar.add(crop.jpeg or blank)
        median.add(crop)
    box = np.array(boxes).reshape(-1, 4)
    return tar.close(np.array(times_s), ~np.isnan(box[:, 0]), box, median.jpeg())


def to_jpeg(pixels: np.ndarray, quality: int = QUALITY) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


class MedianFace:
    """The median of evenly spaced crops. Every second one is dropped whenever the store fills."""

    def __init__(self) -> None:
        self.kept: list[Crop] = []
        self.seen, self.spacing = 0, 1

    def add(self, crop: Crop) -> None:
        if crop.jpeg and self.seen % self.spacing == 0:
            self.kept.append(crop)
            if len(self.kept) == KEPT_FACES:
                self.kept, self.spacing = self.kept[::2], 2 * self.spacing
        self.seen += bool(crop.jpeg)

    def jpegs(self) -> list[bytes]:
        return [crop.jpeg for crop in self.kept if crop.jpeg]

    def jpeg(self) -> bytes:
        if not self.kept:
            return b""
        return to_jpeg(
            np.sort(np.stack([crop.pixels for crop in self.kept], axis=-1), kind="stable")[..., len(self.kept) // 2],
            100,
        )
