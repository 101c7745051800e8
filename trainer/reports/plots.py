"""The three figures that a study of agreement shows."""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wince.shards.plumbing.receipts import Receipts
from wince.trainer.reports.figures import GREY, ORANGE, inline, saved, styled
from wince.trainer.reports.page import Link, Section
from wince.trainer.scores.metrics import roc
from wince.trainer.scores.resampling import resample
from wince.trainer.scores.scale import ScoreScale

MOST_DOTS = 1000
PLACE = (0.2, 0.2, 0.66, 0.76)
"""Of the axes in a figure. Every run draws these, and an automatic layout would double the time."""
FILES = ("agreement.pdf", "bland-altman.pdf", "roc.pdf")


@styled()
def write_plots(out: Path, pairs: pd.DataFrame, level: str, scale: ScoreScale, whose: str = "") -> Section:
    figures = {name: values[0] for name, values in resample([pairs], scale.threshold)[1].pooled.items()}
    dots, receipts = pairs.sample(min(len(pairs), MOST_DOTS), random_state=0), Receipts(out)
    text = f"{whose}Each dot is a {level}"
    text += (
        f": {len(dots):,} drawn at random from {len(pairs):,}. Lines use them all." if len(dots) < len(pairs) else "."
    )
    sheets = [Figure(figsize=(3.5, 3.2)) for _ in FILES]
    axes = [sheet.add_axes(PLACE) for sheet in sheets]
    captions = [_agreement(axes[0], dots, scale), _bland_altman(axes[1], dots, scale, figures)]
    if pd.notna(figures["auc"]):
        captions.append(_roc(axes[2], pairs, scale, figures))
    else:
        text += f" There is no ROC curve, because every truth is on the same side of {scale.threshold:g}."
    receipts.remove(*FILES[len(captions) :])
    pictures = {}
    for name, caption, sheet in zip(FILES, captions, sheets, strict=False):
        pictures[caption] = inline(sheet)
        receipts.write(name, saved(sheet, "pdf"))
    return Section("Figures", text, [Link.to(name) for name in FILES[: len(captions)]], pictures=pictures)


def _scatter(axes: Axes, x: pd.Series, y: pd.Series) -> None:
    axes.plot(x, y, "o", color=ORANGE, markersize=4, markeredgewidth=0, alpha=0.3 if len(x) > 100 else 0.8)


def _agreement(axes: Axes, dots: pd.DataFrame, scale: ScoreScale) -> str:
    _scatter(axes, dots["truth"], dots["prediction"])
    axes.plot(*[(scale.low, scale.high)] * 2, "--", color=GREY, linewidth=1)
    axes.set(xlabel=f"True {scale}", ylabel=f"Predicted {scale}")
    return "Agreement. A perfect model's dots lie on the dashed line."


def _bland_altman(axes: Axes, dots: pd.DataFrame, scale: ScoreScale, figures: dict[str, float]) -> str:
    _scatter(axes, (dots["truth"] + dots["prediction"]) / 2, dots["prediction"] - dots["truth"])
    lines = {name: figures[name] for name in ("loa_low", "bias", "loa_high") if pd.notna(figures[name])}
    for name, value in lines.items():
        axes.axhline(value, color=GREY, linewidth=1, linestyle="-" if name == "bias" else "--")
        axes.text(1.02, value, scale.number(value, 1), transform=axes.get_yaxis_transform(), va="center")
    axes.set(xlabel=f"Mean of true and predicted\n{scale}", ylabel="Predicted minus true")
    return "Bland-Altman. The solid line is the bias, and the dashed ones are the limits of agreement."


def _roc(axes: Axes, pairs: pd.DataFrame, scale: ScoreScale, figures: dict[str, float]) -> str:
    false, true = roc(pairs["truth"].to_numpy() >= scale.threshold, pairs["prediction"].to_numpy())
    axes.plot((0, 1), (0, 1), "--", color=GREY, linewidth=1)
    axes.plot(false, true, color=ORANGE, label=f"AUC {figures['auc']:.3f}")
    point = 1 - figures["specificity"], figures["sensitivity"]
    axes.plot(*point, "o", color="black", label=f"cut at {scale.threshold:g}")
    axes.set(xlabel="1 - specificity", ylabel=f"Sensitivity to {scale.threshold:g} or more on\n{scale}")
    axes.legend(loc="lower right")
    return "ROC. The nearer the top left, the better. The dashed line is guessing."
