"""What `wince predict` writes for each input."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from shards import files, workers
from shards.csv_out import DECIMALS, write_csv
from shards.errors import InputError
from trainer.charts import Curve, limits_of, render
from trainer.episodes import Episode
from trainer.footage import Reader

if TYPE_CHECKING:
    from trainer.predict import Model, Prediction

COLUMNS = ("frame", "time", "prediction", "face")
OWNERS = ".inputs.json"
EPISODES = "episodes"


def claim_stems(out: Path, inputs: Sequence[Path]) -> list[str]:
    """A name for each input's results. No two inputs share one, even across commands, nor take a user's file."""
    out.mkdir(parents=True, exist_ok=True)
    ledger = out / OWNERS
    owners: dict[str, str] = json.loads(ledger.read_bytes()) if ledger.is_file() else {}
    stems, taken = {owner: stem for stem, owner in owners.items()}, {stem.lower() for stem in owners}
    taken |= {path.stem.lower() for path in out.iterdir() if path.suffix in (".csv", ".html")}
    keys = [files.sha256(bytes(path.resolve())) for path in inputs]
    for path, key in zip(inputs, keys, strict=True):
        stem = first = path.resolve().name if path.is_dir() else path.stem
        number = 1
        while key not in stems and stem.lower() in taken:
            number += 1
            stem = f"{first}-{number}"
        taken.add(stems.setdefault(key, stem).lower())
    files.write_json(ledger, {stem: owner for owner, stem in stems.items()})
    return [stems[key] for key in keys]


@dataclass(frozen=True, kw_only=True)
class Outputs:
    out: Path
    threshold: float | None
    video: bool
    page: bool
    reader: Reader

    def write(self, prediction: "Prediction", media: Path, stem: str) -> str:
        """Returns a line that sums the input up."""
        columns = (
            prediction.frame,
            prediction.time.round(6),
            prediction.score.astype(float).round(DECIMALS),
            prediction.face.astype(int),
        )
        write_csv(self.out / f"{stem}.csv", COLUMNS, zip(*columns, strict=True))
        episodes, faceless = prediction.episodes(self.threshold), int((~prediction.face).sum())
        (self.out / EPISODES).mkdir(exist_ok=True)
        write_csv(self.out / EPISODES / f"{stem}.csv", Episode._fields, episodes)
        limits, film = limits_of(prediction.score, self.reader.card.levels.ends), f"{stem}.scored.mp4"
        if self.video or self.page:
            from trainer.overlay import write_overlay

            if not len(prediction.box):
                raise InputError(f"{media}: a table has no pictures. Leave out --video and --page.")
            write_overlay(media, self.out / film, prediction, limits, self.reader.fps)
        if self.page:
            page = render(
                "review.html",
                title=media.name,
                video=film,
                curve=Curve.of("Click the curve to go to that moment", prediction.time, prediction.score, limits),
                episodes=episodes,
                threshold=prediction.threshold if self.threshold is None else self.threshold,
                faceless=faceless,
                frames=len(prediction.face),
            )
            files.write(self.out / f"{stem}.html", page)
        found = f"{len(episodes)} episodes" if prediction.face.any() else "no face, so nothing is known about pain"
        return f"{self.out / stem}.csv: {len(prediction.face):,} frames, {faceless:,} without a face; {found}"


def predict_files(run: Path, inputs: Sequence[Path], outputs: Outputs) -> Iterator[str | InputError]:
    """A line or an error for each input; one bad file does not stop the others."""
    with files.owning(outputs.out, wait_s=10):
        named = dict(zip(claim_stems(outputs.out, inputs), inputs, strict=True))

    @cache
    def model() -> "Model":
        from trainer.predict import Model

        return Model(run)

    def write(stem: str) -> str:
        # A lone input's faces are found while torch starts up.
        with outputs.reader.open(named[stem], model if len(named) == 1 else None) as (footage, frame):
            return outputs.write(model().prediction(footage, frame), named[stem], stem)

    if len(named) > 1 and model().scorer.device.type == "cpu":  # A process that has used CUDA cannot fork.
        import torch

        torch.set_num_threads(1)
        yield from workers.each(write, list(named))
    else:
        yield from (workers.caught(write, stem) for stem in named)
