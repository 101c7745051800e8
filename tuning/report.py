"""A study's report.html, with each of its tables beside it."""

import numpy as np
import pandas as pd

from wince.shards.plumbing.receipts import Receipts
from wince.shards.store.format import ShardSet
from wince.trainer.config import REPORT
from wince.trainer.reports.charts import render
from wince.trainer.reports.figures import inline, new_figure, png
from wince.trainer.reports.report import curves_of
from wince.trainer.reports.tables import Table, write_table
from wince.trainer.scores.metrics import FEWEST
from wince.trainer.scores.resampling import RESAMPLES, estimate, resampled
from wince.trainer.scores.summary import CIRCULAR, SYNTHETIC
from wince.tuning.plan import Study
from wince.tuning.published import published_for
from wince.tuning.results import Results
from wince.tuning.search import Search


def write_study_report(study: Study, searches: list[Search]) -> tuple[Table, list[str]]:
    """Returns the headline table, and a line for each missing result."""
    results, manifest = Results(study, searches), ShardSet(study.target).manifest
    level = results.levels[0]
    tables = {
        "scores": ("Scores", results.summary(results.levels)),
        "published": ("Published on UNBC", published_for(study.kind, manifest, study.config.target)),
        "differences": (f"Paired differences, pooled at {level} level", results.differences()),
        "groups": (
            f"Per group, pooled at {level} level",
            results.groups({e.subject: e.group for e in manifest.recordings}),
        ),
        "ranking": ("Action units, by attribution on the training data", results.ranking()),
        "settings": ("Chosen settings", results.chosen()),
        "subjects": (f"Per subject, at {level} level", results.per_subject()),
    }
    filled = {name: (heading, table) for name, (heading, table) in tables.items() if table and table.rows}
    for name, (_, table) in filled.items():
        write_table(study.out / name, table)
    missing = [
        f"Missing: {search.row}, fold {search.fold_name}, seed {search.job.config.seed}. "
        + next((trial.error for trial in search.trials if trial.error), "")
        for search in searches
        if search not in results.scores
    ]
    pictures = {}
    if study.sizes and results.scores:
        Receipts(study.out).write(f"{study.kind}.png", picture := _draw_sizes(results))
        pictures[f"Score against the number of {'frames in a bag' if study.kind == 'bags' else 'features'}"] = inline(
            picture
        )
    shown = [pd.concat(parts) for parts in zip(*results.shown, strict=True)]
    page = render(
        "figures.html",
        title=f"{study.kind}: {study.out.name}",
        notes=[*_notes(results), *missing],
        tables=dict(filled.values()),
        pictures=pictures,
        curves=curves_of(*shown) if shown else [],
    )
    Receipts(study.out).write(REPORT, page)
    return results.summary([level], ("pooled",)), missing


def _notes(results: Results) -> list[str]:
    study, scores, calm = results.study, list(results.scores.values()), results.without_pain()
    first = [
        own for s, own in results.scores.items() if (s.row, s.job.config.seed) == (results.rows[0], study.seeds[0])
    ]
    notes = [
        f"Data: {study.target.name}; {len(results.subjects)} test subjects; folds: {len(study.folds)}; "
        f"seeds {', '.join(map(str, study.seeds))}; {study.config.steps} steps a run. "
        f"Bags made from frame labels have stride {study.config.bag.stride}.",
        f"Figures are means over seeds, with 95% intervals from {RESAMPLES} resamples of the subjects. "
        f"n counts pairs, or the subjects of a mean. PCC, ICC and CCC need {FEWEST} pairs or more.",
        f"Of {sum(own['frames'] for own in first):,} test frames, "
        f"{sum(own['frames_without_face'] for own in first):,} without a face are left out.",
        f"Curves are those of '{results.rows[0]}' with seed {study.seeds[0]}.",
    ]
    if calm:
        notes.append(
            f"Without pain, {len(calm)} of {len(results.subjects)} subjects: {', '.join(calm)}. "
            "Their own PCC is undefined, so it is not in the subject mean; they count in every other figure."
        )
    if results.levels == ["bag"]:
        notes.append("There is no frame truth, so only bags are scored.")
    for task in ("two_class", "five_class"):
        if known := [own["accuracy"][task] for own in first if own.get("accuracy", {}).get(task) is not None]:
            notes.append(f"Accuracy, {task.replace('_', ' ')}, as the mean of folds: {np.mean(known):.3f}.")
    flags = {"circular": CIRCULAR, "synthetic": SYNTHETIC}
    return notes + [text for flag, text in flags.items() if any(own[flag] for own in scores)]


def _draw_sizes(results: Results) -> bytes:
    figure, rows = new_figure(9, 3), results.rows[::-1]
    values = [resampled(results.sums[row, results.levels[0]], "pooled") for row in rows]
    labels = [row.rpartition("-")[2] for row in rows]
    for axes, metric in zip(figure.subplots(1, 3), ("pcc", "ccc", "mae"), strict=True):
        points = [estimate(one[metric]) for one in values]
        axes.plot(labels, [point.value for point in points], "o-", color="#d9480f")
        axes.vlines(labels, [point.low for point in points], [point.high for point in points], color="#59626d")
        axes.set_title(f"{results.levels[0]} {metric.upper()}")
    return png(figure)
