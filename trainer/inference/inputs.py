"""A user's own file as stored frames, through the pipeline that made a model's training data. It needs no torch."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO

import numpy as np

from wince.shards.plumbing import workers
from wince.shards.plumbing.errors import InputError, raise_all
from wince.shards.recordings.choice import parse_face
from wince.shards.store.format import Index, write_units
from wince.shards.tables.units import Units, holds_units, read_units
from wince.trainer.data.reference import MOST_FACES, evenly, resting_faces
from wince.trainer.data.timeline import Footage
from wince.trainer.models.family import Card


@dataclass(frozen=True)
class InputLoader:
    card: Card
    face: str = ""
    reference: tuple[Path, ...] = ()
    """Recordings of one person, whose faces give the reference of every input."""
    fps: float | None = None

    @contextmanager
    def open(self, media: Path, meanwhile: Callable[[], object] | None = None) -> Iterator[tuple[Footage, np.ndarray]]:
        """The input's crops or rows, and its frame numbers. Their file has no name, so no kill leaves it behind."""
        resting = self.resting
        with tempfile.TemporaryFile() as file:
            index, frame = workers.beside(lambda: self._store(media, file), meanwhile)
            read = partial(index.read, file.fileno(), name=media)
            yield Footage(index, read, resting.copy if resting else None), frame

    @cached_property
    def resting(self) -> list[bytes]:
        """A recording that cannot be read is passed over while another gives a face: scoring it will say why."""
        clips = evenly(self.reference, MOST_FACES)

        def faces(clip: Path) -> list[bytes]:
            with replace(self, reference=()).open(clip) as (footage, _):
                if not footage.index.face.any():
                    raise InputError(f"{clip}: no face in it, so it gives no reference. Give a clip of the patient.")
                return resting_faces(footage, self.card, len(clips))

        found = list(workers.each(faces, clips)) if len(clips) > 1 else [faces(clip) for clip in clips]
        if not (resting := [face for own in found if not isinstance(own, InputError) for face in own]):
            raise_all(list(map(str, found)))
        return resting

    def _store(self, media: Path, file: IO[bytes]) -> tuple[Index, np.ndarray]:
        from wince.shards.video.frames import check_length

        card, face = self.card, checked_face(self.face)
        if not media.exists():
            raise InputError(f"{media}: no such file. Check the path.")
        if holds_units(media) != bool(card.units):
            wanted = "an action-unit table" if card.units else "a video or a folder of images"
            raise InputError(f"{media}: this model reads {wanted}. Give it one, or use another run.")
        if card.crop_size:
            from wince.shards.store.crops import Cropper

            index = Cropper(card.crop_size, face, self.fps, workers.cores()).store(media, file, "input")
            frame = np.arange(len(index.face))
        else:
            track = read_units(media, face, self.fps)
            track = replace(track, values=track.values[:, own_columns(card, track.units, media)])
            index, frame = write_units(file, "input", track), track.frames
        check_length(media, index.seconds)
        return index, frame


def checked_face(face: str) -> str:
    try:
        return parse_face(face)
    except ValueError as error:
        raise InputError(str(error)) from None


def own_columns(card: Card, units: Units, name: object) -> list[int]:
    """Where the model's columns are in a table from the tool that it was trained on."""
    assert card.units
    if units.tool != card.units.tool:
        raise InputError(
            f"{name}: these units are from {units.tool}, and the model was trained on {card.units.tool}'s, "
            "which have another scale. Use the same tool, or train on this one."
        )
    if missing := [column for column in card.units.columns if column not in units.columns]:
        raise InputError(f"{name}: it lacks {', '.join(missing)}, which the model reads. Export every column.")
    return [units.columns.index(column) for column in card.units.columns]
