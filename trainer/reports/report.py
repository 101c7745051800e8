"""A run's report.html. It holds curves and figures, never a picture of a face."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from wince.trainer.data.job import Job
from wince.trainer.reports.charts import Curve, limits_of, render
from wince.trainer.scores.summary import HEADER, figures, score_notes, score_rows, shown


def curves_of(frames: pd.DataFrame, bags: pd.DataFrame, ends: Sequence[float] = ()) -> list[Curve]:
    """Predicted against true, per video, as in the WSDA paper's Figure 2."""
    limits = limits_of(frames["truth"], frames["prediction"], bags["truth"], ends)
    labelled = {video: own[["start", "end", "truth"]].to_numpy().tolist() for video, own in bags.groupby("video")}
    return [
        Curve.of(
            f"{subject}: {video}",
            own["time"].to_numpy(),
            own["prediction"].to_numpy(),
            limits,
            own["truth"].to_numpy(),
            labelled.get(video, ()),
        )
        for (subject, video), own in frames.groupby(["subject", "video"])
    ]


def render_report(
    job: Job, frames: pd.DataFrame, bags: pd.DataFrame, scores: dict[str, Any], ends: Sequence[float]
) -> str:
    level = "bag" if "bag" in scores and not scores["frame"]["count"] else "frame"
    return render(
        "run.html",
        title=job.out.absolute().name,
        notes=score_notes(scores),
        scores=(HEADER, score_rows(scores)),
        level=level,
        subjects=(
            ("Subject", *HEADER[3:]),
            [[name, *figures(own)] for name, own in scores[level]["subjects"].items()],
        ),
        ranking=[(unit, shown(size)) for unit, size in scores.get("attribution", {}).get("units", {}).items()],
        curves=curves_of(frames, bags, ends),
        fold=job.fold.model_dump(),
        config=job.config.to_yaml(),
    )
