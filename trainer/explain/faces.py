"""`wince explain` for a model of faces: what raised the score at the moments that matter."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track

from wince.shards.plumbing.receipts import Receipts
from wince.trainer.data.timeline import Footage, Timeline
from wince.trainer.explain.covering import cover_each_place, crop_of
from wince.trainer.inference.predict import Prediction
from wince.trainer.inference.scoring import Scorer
from wince.trainer.inference.stems import Names
from wince.trainer.reports.charts import Curve
from wince.trainer.reports.figures import inline, new_figure, saved, styled
from wince.trainer.reports.page import Link, Section, clock, render
from wince.trainer.reports.review import about_model, model_caveats
from wince.trainer.scores.scale import ScoreScale

MOMENTS = 8
FAINT = 0.05
"""A score this share of the way up the scale has nothing to explain."""
ANSWER = (
    "Bright places raised the score: when one is blurred out and the video is scored again, the score falls by the "
    "amount on the colour bar. A dark face had nothing that raised it. This shows what the model reacts to, which need "
    "not be pain."
)


class Moment(NamedTuple):
    crop: np.ndarray
    falls: np.ndarray
    caption: str


@styled()
def explain_faces(scorer: Scorer, footage: Footage, prediction: Prediction, out: Path, stem: str) -> None:
    index, card, receipts, names = footage.index, scorer.network.card, Receipts(out), Names.of(stem)
    receipts.check(names.maps, names.explanation)
    timeline, scale = Timeline.of(index.time_s, index.face, card.fps), ScoreScale.of(card)
    frames, moments, console = _highest(prediction.score), list[Moment](), Console(stderr=True)
    for frame in track(frames, "Covering", console=console, transient=True, disable=not console.is_terminal):
        crop, score = crop_of(footage, frame), prediction.score[frame]
        falls, caption = np.zeros(crop.shape[:2]), f"{len(moments) + 1}. At {clock(prediction.time[frame])}, "
        caption += f"{scale.name} {scale.out_of(score)}."
        if score > scale.low + FAINT * (scale.high - scale.low):
            falls, left = cover_each_place(scorer, footage, timeline, frame)
            caption += f"\nWith the brightest place covered, {scale.number(left)}." * bool(falls.any())
        moments.append(Moment(crop, falls, caption))

    # A calm video's noise must not fill the colour bar.
    strongest = max(*(moment.falls.max() for moment in moments), (scale.high - scale.low) / 5)
    receipts.write(names.maps, saved(_draw(moments, strongest, scale, titled=True), "png"))
    pictures = {moment.caption: inline(_draw([moment], strongest, scale)) for moment in moments}
    curve = Curve.of("The numbers mark the moments below.", prediction.time, prediction.score, scale, marked=frames)
    text = "The highest-scoring frame of each part of the video. All share one colour bar."
    sections = [
        Section("The score over time", curves=[curve]),
        Section("What raised it", text, [Link.to(names.maps)], pictures=pictures),
        about_model(card),
    ]
    receipts.write(names.explanation, render(stem, [ANSWER], model_caveats(card), sections))


def _highest(score: np.ndarray) -> list[int]:
    """The highest frame of each part with a face. A peak on the edge of two parts is taken once."""
    faces = np.flatnonzero(np.isfinite(score))
    parts = np.array_split(np.arange(len(faces)), min(MOMENTS, len(faces)))
    peaks, kept = [part[score[faces[part]].argmax()] for part in parts], list[int]()
    for peak in sorted(peaks, key=lambda peak: -score[faces[peak]]):
        if all(abs(peak - other) >= len(faces) / MOMENTS / 2 for other in kept):
            kept.append(peak)
    return faces[sorted(kept)].tolist()


def _draw(moments: Sequence[Moment], strongest: float, scale: ScoreScale, titled: bool = False) -> Figure:
    columns = min(len(moments), 4)
    rows = -(-len(moments) // columns)
    figure = new_figure(3.4 * columns, (1.7 + 0.65 * titled) * rows + 0.55)
    panels = figure.subplots(rows, columns, squeeze=False)
    for axes in panels.flat:
        axes.set_axis_off()
    for axes, (crop, falls, caption) in zip(panels.flat, moments, strict=False):
        side = len(crop)
        axes.imshow(np.hstack([crop, np.broadcast_to(crop.mean(axis=2, keepdims=True), crop.shape).astype(np.uint8)]))
        place = (side - 0.5, 2 * side - 0.5, side - 0.5, -0.5)
        heat = axes.imshow(falls, "inferno", vmin=0, vmax=strongest, alpha=0.75, extent=place)
        axes.set(xlim=(-0.5, 2 * side - 0.5), title=caption * titled)
    bar = figure.colorbar(heat, ax=panels, location="bottom", aspect=25 * columns, pad=0.02, label=f"Fall in {scale}")
    bar.ax.set_facecolor("grey")  # It stands for the face under the map.
    return figure
