"""`wince explain` for a linear model of action units: its filter, each unit's contribution, and their ranking."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wince.shards.plumbing.csv_out import write_csv
from wince.shards.plumbing.receipts import Receipts
from wince.shards.tables.units import describe
from wince.trainer.data.timeline import Footage
from wince.trainer.explain.attribution import by_unit, column_of, contributions, importance, linear_filter
from wince.trainer.inference.predict import Prediction
from wince.trainer.inference.scoring import Scorer
from wince.trainer.inference.stems import Names
from wince.trainer.models.network import Network
from wince.trainer.reports.figures import ORANGE, inline, new_figure, styled
from wince.trainer.reports.page import Link, Section, render
from wince.trainer.reports.review import about_model, model_caveats
from wince.trainer.scores.scale import ScoreScale
from wince.trainer.scores.table import Table

COLOURS = "Red raises the score, and blue lowers it."


@styled()
def explain_units(scorer: Scorer, footage: Footage, prediction: Prediction, out: Path, stem: str) -> None:
    network = scorer.network
    features, (parts_TF, bias) = network.front.names, contributions(network, footage)
    names, parts_TU = by_unit(features, parts_TF)
    sizes = importance(parts_TU)
    ranking = (
        ("rank", "unit", "mean absolute contribution", "share"),
        [(i + 1, name, round(sizes[i], 4), round(sizes[i] / (sizes.sum() or 1), 3)) for i, name in enumerate(names)],
    )
    receipts, results = Receipts(out), Names.of(stem)
    receipts.check(results.contributions, results.explanation)
    with receipts.writing(results.ranking) as path:
        write_csv(path, *ranking)
    table = np.column_stack([prediction.time, prediction.score, np.where(prediction.face, bias, np.nan), parts_TU])
    rows = ((frame, *row) for frame, row in zip(prediction.frame, table.round(6), strict=True))
    with receipts.writing(results.contributions) as path:
        write_csv(path, ("frame", "time", "prediction", "bias", *names), rows)
    scale = ScoreScale.of(network.card)
    answer = [
        f"{names[0]} moved the score most. In each frame, the units' contributions and a constant of "
        f"{scale.number(bias, 1)} add up to the prediction of {scale}."
    ]
    pictures = {
        "Contributions over time": _draw_contributions(prediction, names, parts_TU, scale),
        "The filter": _draw_filter(network, features, scale),
    }
    files = [Link.to(name) for name in (results.ranking, results.contributions)]
    sections = [
        Section("Ranking", files=files, table=Table(*ranking, keys=2)),
        *(Section(name, pictures={COLOURS: inline(figure)}) for name, figure in pictures.items()),
        about_model(network.card),
    ]
    receipts.write(results.explanation, render(stem, answer, model_caveats(network.card), sections))


def _draw_contributions(prediction: Prediction, names: list[str], parts_TU: np.ndarray, scale: ScoreScale) -> Figure:
    figure = new_figure(7, 2.5 + 0.22 * len(names))
    curve, rows = figure.subplots(2, sharex=True, height_ratios=[2, 0.22 * len(names)])
    curve.plot(prediction.time, prediction.score, color=ORANGE)
    curve.set_ylabel(str(scale))
    rows.set_facecolor("#ccd2d9")
    shown = np.searchsorted(prediction.time, np.linspace(0, prediction.time[-1], 2000))
    _draw_rows(rows, parts_TU[shown].T, names, (0, prediction.seconds), "seconds (grey: no face)", f"Added to {scale}")
    return figure


def _draw_filter(network: Network, features: list[str], scale: ScoreScale) -> Figure:
    figure, fps, (before, after) = new_figure(7, 1 + 0.2 * len(features)), network.card.fps, network.backbone.reach
    names = [f"{describe(column_of(name))} {name[len(column_of(name)) + 1 :]}" for name in features]
    span_s = ((-before - 0.5) / fps, (after + 0.5) / fps)
    weights = linear_filter(network)[0].cpu().numpy()
    _draw_rows(figure.subplots(), weights, names, span_s, "seconds from the scored moment", f"Weight in {scale}")
    return figure


def _draw_rows(
    axes: Axes, values: np.ndarray, names: list[str], span_s: tuple[float, float], caption: str, unit: str
) -> None:
    limit, extent = np.nanmax(np.abs(values), initial=1e-9), (*span_s, len(names) - 0.5, -0.5)
    image = axes.imshow(
        values, "RdBu_r", aspect="auto", interpolation="nearest", vmin=-limit, vmax=limit, extent=extent
    )
    axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.set_xlabel(caption)
    axes.figure.colorbar(image, ax=axes, label=unit)
