"""A report.html with its tables and figures beside it. It holds curves and numbers, never a picture of a face."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wince.shards.plumbing.receipts import Receipts
from wince.trainer.config import REPORT
from wince.trainer.reports.charts import Curve, limits_of
from wince.trainer.reports.page import Link, Section, render
from wince.trainer.reports.plots import write_plots
from wince.trainer.reports.tables import SUFFIXES, write_table
from wince.trainer.scores import summary
from wince.trainer.scores.scale import ScoreScale
from wince.trainer.scores.scoring import levels_of
from wince.trainer.scores.table import Estimate, Table
from wince.trainer.scores.terms import TERMS

Titled = tuple[str, Table | None]
"""A table under its heading."""


def write_report(
    out: Path, frames: pd.DataFrame, bags: pd.DataFrame, scores: dict[str, Any], more: Sequence[Section] = ()
) -> None:
    """Of one model. `more` ends the page."""
    level, scale = summary.main_level(scores), ScoreScale(**scores["scale"])
    tables = write_tables(out, score_tables({"": scores}, level, scale))
    plots, curves = picture_sections(out, frames, bags, level, scale)
    notes = Section("Notes", notes=summary.score_notes(scores))
    sections = [*tables[:2], *plots, *tables[2:], notes, glossary(tables), curves, *more]
    page = render(out.absolute().name, summary.plain_answer(scores), summary.caveats(scores), sections)
    Receipts(out).write(REPORT, page)


def score_tables(rows: summary.Rows, level: str, scale: ScoreScale) -> dict[str, Titled]:
    """By the stem of their files. The first two matter most."""
    sizes = [scores["attribution"]["units"] for scores in rows.values() if "attribution" in scores][:1]
    ranking = [[unit, Estimate(size)] for one in sizes for unit, size in one.items()]
    return {
        "guesses": (f"Against the trivial guesses, on {scale}", summary.guess_table(rows, [level])),
        "scores": (f"Scores on {scale}, with a threshold of {scale.threshold:g}", summary.score_table(rows)),
        "episodes": (f"Episodes of {scale.threshold:g} or more", summary.episode_table(rows)),
        "groups": (f"Per group, pooled at {level} level", summary.group_table(rows, level)),
        "ranking": (
            f"Action units, by what they add to {scale} on the training data",
            Table(("Unit", "Mean absolute contribution"), ranking),
        ),
        "subjects": (f"Per subject, at {level} level", summary.subject_table(rows, level)),
    }


def write_tables(out: Path, tables: Mapping[str, Titled]) -> list[Section]:
    """Those that have rows."""
    sections = []
    for stem, (heading, table) in tables.items():
        names = [f"{stem}.{suffix}" for suffix in SUFFIXES]
        if table and table.rows:
            write_table(out / stem, table)
            sections.append(Section(heading, files=[Link.to(name) for name in names], table=table))
        else:
            Receipts(out).remove(*names)
    return sections


def picture_sections(
    out: Path, frames: pd.DataFrame, bags: pd.DataFrame, level: str, scale: ScoreScale, whose: str = ""
) -> tuple[list[Section], Section]:
    """The figures, if anything was scored, and each video's curves, as in the WSDA paper's Figure 2."""
    pairs = levels_of(frames, bags).get(level, ())
    limits = limits_of(frames["truth"], frames["prediction"], bags["truth"], scale.low, scale.high, scale.threshold)
    labelled = {video: own[["start", "end", "truth"]].to_numpy().tolist() for video, own in bags.groupby("video")}
    curves = [
        Curve.of(
            f"{subject}: {video}",
            own["time"].to_numpy(),
            own["prediction"].to_numpy(),
            scale,
            limits=limits,
            truth=own["truth"].to_numpy(),
            bags=labelled.get(video, ()),
        )
        for (subject, video), own in frames.groupby(["subject", "video"])
    ]
    plots = [write_plots(out, pairs, level, scale, whose)] if len(pairs) else []
    return plots, Section("Each video", whose, curves=curves)


def glossary(sections: Sequence[Section]) -> Section:
    """Of the words that their tables use."""
    tables = [section.table for section in sections if section.table]
    words = {str(cell) for table in tables for row in [table.header, *table.rows] for cell in row}
    return Section(
        "What the words mean", terms={term: text for term, (_, text) in TERMS.items() if term in words and text}
    )
