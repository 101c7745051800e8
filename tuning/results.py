"""A study's finished runs, gathered into tables."""

from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pandas as pd

from wince.trainer.config import METRICS_FILE, PREDICTIONS
from wince.trainer.reports.tables import Table
from wince.trainer.scores.metrics import METRICS, from_sums, sums
from wince.trainer.scores.resampling import WAYS, estimate, mean_of, resampled
from wince.trainer.scores.results import levels_of, read_run_results
from wince.trainer.scores.summary import LEVELS, shown
from wince.tuning.plan import Study
from wince.tuning.search import Search

ZERO = "always zero"
NAMES = [name.upper() for name in METRICS]


class Results:
    def __init__(self, study: Study, searches: list[Search]) -> None:
        self.study, self.searches = study, searches
        self.rows = list(dict.fromkeys(search.row for search in searches))
        self.subjects = sorted({subject for fold in study.folds.values() for subject in fold.test})
        shape = len(study.seeds), len(self.subjects), 7
        self.sums: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(shape))
        """Per row and level, with axes seed, subject and `metrics.sums`."""
        finished = {search: result for search in searches if (result := search.result)}
        self.scores = {search: result.read(METRICS_FILE) for search, result in finished.items()}
        self.shown: list[tuple[pd.DataFrame, pd.DataFrame]] = []
        """The predictions of the first row and seed."""
        for search, result in finished.items():
            tables, seed = read_run_results(result.path / PREDICTIONS), study.seeds.index(search.job.config.seed)
            if (search.row, seed) == (self.rows[0], 0):
                self.shown.append(tables)
            for level, pairs in levels_of(*tables).items():
                for subject, own in pairs.groupby("subject"):
                    place = seed, self.subjects.index(subject)
                    self.sums[search.row, level][place] = sums(own["truth"], own["prediction"])
                    self.sums[ZERO, level][place] = sums(own["truth"], np.zeros(len(own)))
        self.levels = [level for level in LEVELS if (ZERO, level) in self.sums] or ["frame"]

    def summary(self, levels: list[str], ways: tuple[str, ...] = WAYS) -> Table:
        rows = []
        for level, way, row in product(levels, ways, [*self.rows, ZERO]):
            own, totals = [search for search in self.searches if search.row == row], self.sums[row, level]
            runs = f"{sum(search in self.scores for search in own)} of {len(own)}" if own else ""
            values = resampled(totals, way)
            figures = (estimate(values[m]) if totals.any() else "missing" for m in METRICS)
            rows.append([row, level, way, runs, *figures, _count(totals, way)])
        return Table(("Row", "Level", "Averaging", "Results", *NAMES, "n"), rows)

    def differences(self) -> Table:
        """Each pair of rows, on the seeds and subjects that both have."""
        rows, level = [], self.levels[0]
        for first, second in combinations([*self.rows, ZERO], 2):
            a, b = self.sums[first, level], self.sums[second, level]
            if (both := (a[..., :1] > 0) & (b[..., :1] > 0)).any():
                one, other = resampled(a * both, "pooled"), resampled(b * both, "pooled")
                rows.append([first, second, *(estimate(one[m] - other[m]) for m in METRICS)])
        return Table(("Row", "Minus", *NAMES), rows)

    def per_subject(self) -> Table:
        rows, level = [], self.levels[0]
        zero = mean_of(from_sums(self.sums[ZERO, level])["mae"], 0)
        for row in self.rows:
            values = {name: mean_of(value, 0) for name, value in from_sums(self.sums[row, level]).items()}
            for i, subject in enumerate(self.subjects):
                gap = "undefined" if self.sums[row, level][:, i].any() else "missing"
                figures = [*(values[m][i] for m in METRICS), zero[i]]
                cells = (round(float(x), 3) if np.isfinite(x) else gap for x in figures)
                rows.append([row, subject, *cells, _count(self.sums[row, level][:, [i]])])
        return Table(("Row", "Subject", *NAMES, "MAE of zero", "n"), rows)

    def without_pain(self) -> list[str]:
        count, _, _, squares = self.sums[ZERO, self.levels[0]].sum(axis=0).T[:4]
        return [subject for subject, n, ss in zip(self.subjects, count, squares, strict=True) if n and not ss]

    def chosen(self) -> Table:
        keys = list(self.study.space or ["optimizer.lr", "lambda.shape", "lambda.ceiling"])
        rows = []
        for search in self.searches:
            cells: list[object] = ["missing", *[""] * (3 + len(keys))]
            if winner := search.winner:
                flat, scores = search.job_of(winner).config.flat(), self.scores[search]
                steps = sum(trial.steps for trial in search.trials)
                cells = [winner.number, shown(scores["validation_ccc"]), scores["best_step"], steps]
                cells += [float(f"{flat[key]:.3g}") if isinstance(flat[key], float) else str(flat[key]) for key in keys]
            rows.append([search.row, search.fold_name, search.job.config.seed, *cells])
        header = ("Row", "Fold", "Seed", "Trial", "Validation CCC", "Best step", "Steps in all trials", *keys)
        return Table(header, rows)

    def ranking(self) -> Table:
        """Action units by their attribution on training data, as the mean over the first row's runs."""
        first = (scores for search, scores in self.scores.items() if search.row == self.rows[0])
        sizes = [scores["attribution"]["units"] for scores in first if "attribution" in scores]
        means = pd.DataFrame(sizes).mean().sort_values(ascending=False)
        return Table(("Unit", "Mean absolute contribution"), [[unit, round(size, 4)] for unit, size in means.items()])

    def groups(self, group_of: dict[str, str]) -> Table:
        rows = []
        for group in sorted({group_of[subject] for subject in self.subjects} - {""}):
            for row in self.rows:
                own = self.sums[row, self.levels[0]][:, [group_of[subject] == group for subject in self.subjects]]
                rows.append([row, group, *map(estimate, resampled(own, "pooled").values()), _count(own)])
        return Table(("Row", "Group", *NAMES, "n"), rows)


def _count(sums_RS7: np.ndarray, way: str = "pooled") -> int:
    """The pairs behind a figure, or the subjects of a mean. Seeds repeat them."""
    pairs_S = sums_RS7[..., 0].max(axis=0)
    return int(pairs_S.sum() if way == "pooled" else np.count_nonzero(pairs_S))
