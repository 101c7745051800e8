"""What `wince predict` writes for each input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from wince.shards.plumbing import workers
from wince.shards.plumbing.csv_out import DECIMALS, write_csv
from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.receipts import Receipts
from wince.trainer.inference.inputs import InputLoader
from wince.trainer.inference.stems import Names, claim_stems
from wince.trainer.reports.review import render_review
from wince.trainer.scores.episodes import Episode
from wince.trainer.scores.scale import ScoreScale
from wince.trainer.scores.summary import counted

if TYPE_CHECKING:
    from wince.trainer.inference.predict import Model, Prediction

COLUMNS = ("frame", "time", "prediction", "face")


@dataclass(frozen=True, kw_only=True)
class Outputs:
    out: Path
    threshold: float | None
    video: bool
    page: bool
    loader: InputLoader

    def write(self, prediction: "Prediction", media: Path, stem: str) -> str:
        """Returns what sums the input up."""
        columns = (
            prediction.frame,
            prediction.time.round(6),
            prediction.score.astype(float).round(DECIMALS),
            prediction.face.astype(int),
        )
        receipts, names = Receipts(self.out), Names.of(stem)
        receipts.check(
            names.episodes, names.scores, *[names.video] * (self.video or self.page), *[names.page] * self.page
        )
        # However this ends, they must not outlive their scores.
        receipts.remove(names.page, names.video, names.episodes)
        with receipts.writing(names.scores) as path:
            write_csv(path, COLUMNS, zip(*columns, strict=True))
        episodes, faceless = prediction.episodes(self.threshold), int((~prediction.face).sum())
        with receipts.writing(names.episodes) as path:
            write_csv(path, Episode._fields, episodes)
        scale = ScoreScale.of(self.loader.card).at(self.threshold)
        if self.video or self.page:
            from wince.trainer.reports.overlay import write_overlay

            with receipts.writing(names.video) as path:
                write_overlay(media, path, prediction, scale, self.loader.fps)
        if self.page:
            receipts.write(names.page, render_review(media.name, names.video, prediction, self.loader.card, scale))
        found = counted(len(episodes), "episode")
        found = found if prediction.face.any() else "no face, so nothing is known about pain"
        line = f"{self.out / stem}.csv: {len(prediction.face):,} frames, {faceless:,} without a face; {found}"
        return "\n".join([line, *(f"{media}: {remark}" for remark in prediction.remarks)])


def recordings_in(inputs: Sequence[Path]) -> list[Path]:
    """A folder of videos stands for them, without those that `predict` drew."""
    from wince.shards.video.frames import videos_in

    found = (video for path in inputs for video in (path.is_dir() and videos_in(path)) or [path])
    return [path for path in found if path in inputs or not path.name.endswith(Names.of("").video)]


def predict_files(run: Path, inputs: Sequence[Path], outputs: Outputs) -> Iterator[str | InputError]:
    """A line or an error for each input; one bad file does not stop the others."""
    named = dict(zip(claim_stems(outputs.out, inputs), inputs, strict=True))

    @cache
    def model() -> "Model":
        from wince.trainer.inference.predict import Model

        return Model(run)

    def write(stem: str) -> str:
        # A lone input's faces are found while torch starts up.
        with outputs.loader.open(named[stem], model if len(named) == 1 else None) as (footage, frame):
            return outputs.write(model().prediction(footage, frame), named[stem], stem)

    if len(named) > 1:
        _ = outputs.loader.resting  # Before the fork, or each worker would track the clip for itself.
    if len(named) > 1 and model().scorer.device.type == "cpu":  # A process that has used CUDA cannot fork.
        import torch

        torch.set_num_threads(1)
        yield from workers.each(write, list(named))
    else:
        yield from (workers.caught(write, stem) for stem in named)
