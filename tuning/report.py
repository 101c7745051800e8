"""A study's report.html: a run's report for each row at once, with the rows compared."""

from dataclasses import dataclass

import numpy as np

from wince.shards.plumbing.receipts import Receipts
from wince.shards.store.format import ShardSet
from wince.trainer.config import REPORT
from wince.trainer.config.settings import SCENARIOS
from wince.trainer.reports.figures import GREY, ORANGE, inline, new_figure, saved, styled
from wince.trainer.reports.page import Link, Section, render
from wince.trainer.reports.report import glossary, picture_sections, score_tables, write_tables
from wince.trainer.scores import summary
from wince.trainer.scores.table import Table
from wince.trainer.scores.terms import TERMS
from wince.tuning.plan import Study
from wince.tuning.published import published_for
from wince.tuning.results import Results
from wince.tuning.search import Search


@dataclass(frozen=True)
class Headline:
    tables: list[Table]
    answer: list[str]
    caveats: list[str]
    missing: list[str]
    """A line for each missing result."""


def write_study_report(study: Study, searches: list[Search]) -> Headline:
    missing = [
        f"Missing: {search.row}, fold {search.fold_name}, seed {search.job.config.seed}. "
        + next((trial.error for trial in search.trials if trial.error), "")
        for search in searches
        if not search.result
    ]
    headline, sections = Headline([], ["No run finished, so there are no scores."], [], missing), []
    if len(missing) < len(searches):
        results = Results(study, searches)
        main = (results.rows, [results.level], ["pooled"])
        tables, caveats = (
            [summary.score_table(*main), summary.guess_table(*main)],
            summary.caveats(results.rows[results.first]),
        )
        headline, sections = Headline(tables, _answer(results), caveats, missing), _sections(results)
    failures = [Section("Missing results", "Run the same command again to retry them.", notes=missing)] * bool(missing)
    page = render(f"{study.kind}: {study.out.name}", headline.answer, headline.caveats, [*failures, *sections])
    Receipts(study.out).write(REPORT, page)
    return headline


def _answer(results: Results) -> list[str]:
    rows, lost = results.rows, len(results.searches) - len(results.runs)
    answer = summary.plain_answer(rows[results.first], f"The model '{results.first}'" if len(rows) > 1 else "The model")
    verdicts = {
        name: line[-1]
        for name, scores in rows.items()
        for line in summary.guess_table({name: scores}, [results.level], ["pooled"]).rows
    }
    if len(verdicts) > 1:
        better = [name for name, verdict in verdicts.items() if verdict == "better"]
        answer.append(f"Of {len(verdicts)} rows, these beat their best trivial guess: {', '.join(better) or 'none'}.")
    return answer + [f"The scores leave out {lost} of {len(results.searches)} runs, which failed."] * bool(lost)


def _sections(results: Results) -> list[Section]:
    study, level, scale = results.study, results.level, results.scale
    own = {
        "differences": (f"One row minus another, pooled at {level} level", results.differences()),
        "published": (
            "Published on UNBC",
            published_for(study.kind, ShardSet(study.target).manifest, study.config.target),
        ),
        "settings": ("Chosen settings, with a link to each fold's report", results.chosen()),
    }
    shared = score_tables(results.rows, level, scale)
    subjects = {"subjects": shared.pop("subjects")}
    tables = write_tables(study.out, shared | own | subjects)
    whose = f"These are of '{results.first}' with seed {results.seed}. "
    plots, curves = picture_sections(study.out, *results.shown, level, scale, whose)
    plots += [_write_sizes(results)] if study.sizes else []
    notes = [
        f"{summary.counted(len(study.folds), 'fold')} of {study.config.steps} steps a run. Figures are means over the "
        f"seeds {', '.join(map(str, study.seeds))}. Each subject's trivial guesses come from the training labels of "
        f"their own fold. Bags made from frame labels have stride {study.config.bag.stride}.",
        *(_scenario(row) for row in results.rows if row in SCENARIOS),
        *summary.score_notes(results.rows[results.first]),
    ]
    return [*tables[:1], *plots, *tables[1:], Section("Notes", notes=notes), glossary(tables), curves]


def _scenario(name: str) -> str:
    scenario = SCENARIOS[name]
    target = {"frames": "frame labels", "bags": "bag labels", "unlabelled": "video without labels"}
    taught = ["the source's frame labels"] * scenario.source
    taught += [f"the target's {target[scenario.target]}"] if scenario.target else []
    adapted = ", while it is pushed to see both sets alike, with strength lambda" * scenario.adversarial
    return f"Row '{name}' learns from {' and '.join(taught)}{adapted}."


@styled()
def _write_sizes(results: Results) -> Section:
    study, level = results.study, results.level
    rows = {name.rpartition("-")[2]: own[level] for name, own in reversed(results.rows.items()) if level in own}
    what = "Frames in a bag" if study.kind == "bags" else "Features"
    figure = new_figure(7, 2.6)
    for axes, metric in zip(figure.subplots(1, 3), ("pcc", "ccc", "mae"), strict=True):
        ends = np.array([own["intervals"]["pooled"][metric] or (None, None) for own in rows.values()], float)
        axes.plot([*rows], np.array([own["pooled"][metric] for own in rows.values()], float), "o-", color=ORANGE)
        axes.vlines([*rows], *ends.T, color=GREY)
        axes.set(xlabel=what, ylabel=f"{level} {metric.upper()}\n{TERMS[metric.upper()][0]}")
    names = [f"{study.kind}.{kind}" for kind in ("pdf", "png")]
    for name in names:
        Receipts(study.out).write(name, saved(figure, name[-3:]))
    caption = f"On {results.scale}. Bars are 95% intervals, where there are enough subjects."
    return Section(
        f"Scores by the number of {what.lower()}", "", [*map(Link.to, names)], pictures={caption: inline(figure)}
    )
