"""Score a user's own file with a trained model, through the pipeline that made its training data."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shards.choice import parse_face
from shards.errors import InputError
from shards.geometry import stored_side
from shards.tars import write_crops, write_units
from shards.units import Units, holds_units, read_units
from shards.video import check_length
from shards.workers import cores
from trainer.card import Card
from trainer.episodes import Episode, find_episodes
from trainer.labels import TOP_LEVEL
from trainer.memory import avoid_page_faults
from trainer.model_file import load_model
from trainer.ranks import best_device
from trainer.scoring import Footage, Scorer


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """One entry per decoded frame."""

    frame: np.ndarray
    time: np.ndarray
    """Seconds since the first frame."""
    score: np.ndarray
    """On the scale of the training labels. NaN, never zero, where there is no face."""
    face: np.ndarray
    box: np.ndarray
    """Left, top, right and bottom of the face, in pixels. Empty for action units."""
    seconds: float
    threshold: float
    """The default for episodes: a fifth of the scale, which is level 1 of 5."""

    def episodes(self, threshold: float | None = None) -> list[Episode]:
        return find_episodes(self.time, self.score, self.seconds, self.threshold if threshold is None else threshold)


class Model:
    """A trained run, ready to score videos or action-unit tables."""

    def __init__(self, run: str | Path) -> None:
        avoid_page_faults()
        self.network = load_model(Path(run)).to(best_device())
        self.card, self.scorer = self.network.card, Scorer(self.network)

    def predict(
        self, media: str | Path, *, face: str = "", reference: str | Path | None = None, fps: float | None = None
    ) -> Prediction:
        """`face` picks the patient; `reference` is a clip of them at rest; `fps` times a folder of images."""
        with self.footage(Path(media), face, reference, fps) as (footage, frame):
            return self.prediction(footage, frame)

    def prediction(self, footage: Footage, frame: np.ndarray) -> Prediction:
        index = footage.index
        return Prediction(
            frame=frame,
            time=index.time_s - index.time_s[0],
            score=self.scorer.frames(footage),
            face=index.face,
            box=index.box,
            seconds=index.seconds - float(index.time_s[0]),
            threshold=self.card.top / TOP_LEVEL,
        )

    @contextmanager
    def footage(
        self, media: Path, face: str = "", reference: str | Path | None = None, fps: float | None = None
    ) -> Iterator[tuple[Footage, np.ndarray]]:
        """The input's crops or rows, and its frame numbers. Their file has no name, so no kill leaves it behind."""
        face = checked_face(face)
        if not media.exists():
            raise InputError(f"{media}: no such file. Check the path.")
        if holds_units(media) != bool(self.card.units):
            wanted = "an action-unit table" if self.card.units else "a video or a folder of images"
            raise InputError(f"{media}: this model reads {wanted}. Give it one, or use another run.")
        with tempfile.TemporaryFile() as file:
            if self.card.crop_size:
                from shards.crops import read_crops

                crops = read_crops(media, self.card.crop_size, face, fps, cores())
                index = write_crops(file, "input", crops, stored_side(self.card.crop_size))
                frame = np.arange(len(index.face))
                if reference:
                    index = replace(index, reference=self.resting_face(Path(reference), face, fps))
            else:
                track = read_units(media, face, fps)
                track = replace(track, values=track.values[:, own_columns(self.card, track.units, media)])
                index, frame = write_units(file, "input", track), track.frames
            check_length(media, index.seconds)
            yield Footage(index, lambda frames: index.read(file.fileno(), frames, media)), frame

    def resting_face(self, clip: Path, face: str, fps: float | None) -> np.ndarray:
        with self.footage(clip, face, None, fps) as (footage, _):
            if not footage.index.face.any():
                raise InputError(f"{clip}: no face in it. Give a clip of the patient at rest as the reference.")
            return footage.index.reference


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
