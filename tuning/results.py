"""A study's finished runs, scored row by row as one run is."""

from itertools import combinations
from typing import Any

import pandas as pd

from wince.shards.store.format import ShardSet
from wince.trainer.config import METRICS_FILE, PREDICTIONS, REPORT
from wince.trainer.config.settings import SCENARIOS
from wince.trainer.reports.page import Link
from wince.trainer.runs.model_file import read_card
from wince.trainer.scores.metrics import LIMITS, defined
from wince.trainer.scores.resampling import paired
from wince.trainer.scores.results import BAG_COLUMNS, FRAME_COLUMNS, read_run_results
from wince.trainer.scores.scale import ScoreScale
from wince.trainer.scores.scoring import Tables, levels_of, score_groups, score_seeds
from wince.trainer.scores.summary import COLUMNS, main_level, verdict
from wince.trainer.scores.table import Table, shown
from wince.tuning.plan import Study
from wince.tuning.search import Search


class Results:
    """It needs one finished run at least."""

    def __init__(self, study: Study, searches: list[Search]) -> None:
        self.study, self.searches = study, searches
        self.folders = {search: result for search in searches if (result := search.result)}
        self.runs = {search: folder.read(METRICS_FILE) for search, folder in self.folders.items()}
        self.scale = self._scale()
        self.rows: dict[str, dict[str, Any]] = {search.row: {} for search in searches}
        """What a metrics.json would hold for all of a row's folds. Empty if none has finished."""
        self.first = next(row for row in self.rows if any(search.row == row for search in self.runs))
        self.pairs: dict[str, list[pd.DataFrame]] = {}
        """Of each row and seed, at the main level."""
        group_of = {entry.name: entry.group for entry in ShardSet(study.target).manifest.recordings}
        for row in self.rows:
            if own := [search for search in self.runs if search.row == row]:
                seeds = [self._joined([one for one in own if one.job.config.seed == seed]) for seed in study.seeds]
                self.rows[row] = self._score(own, seeds, group_of)
                self.rows[row]["results"] = f"{len(own)} of {sum(search.row == row for search in searches)}"
                if row == self.first:
                    self.level = main_level(self.rows[row])
                    self.seed, self.shown = max(zip(study.seeds, seeds, strict=True), key=lambda one: len(one[1][0]))
                levels = [levels_of(*tables) for tables in seeds]
                self.pairs[row] = [one.get(self.level, one["frame"][:0]) for one in levels]

    def _scale(self) -> ScoreScale:
        """A scale that nobody declared differs between folds. One threshold serves them all: that of the widest."""
        labelled = [search for search in self.runs if SCENARIOS[search.job.config.scenario].target_labelled]
        scales = (ScoreScale.of(read_card(self.folders[search].path)) for search in labelled or self.runs)
        return max(scales, key=lambda scale: scale.high - scale.low).at(self.study.threshold)

    def _joined(self, searches: list[Search]) -> Tables:
        tables = [read_run_results(self.folders[search].path / PREDICTIONS) for search in searches]
        frames, bags = (
            pd.concat([one[i] for one in tables if len(one[i])] or [pd.DataFrame(columns=names)], ignore_index=True)
            for i, names in enumerate((FRAME_COLUMNS, BAG_COLUMNS))
        )
        return frames, bags

    def _score(self, searches: list[Search], seeds: list[Tables], group_of: dict[str, str]) -> dict[str, Any]:
        runs = [self.runs[search] for search in searches]
        guesses = {
            name: {subject: self.runs[one]["guesses"][name] for one in searches for subject in one.job.fold.test}
            for name in runs[0].get("guesses", ())
            if all("guesses" in run for run in runs)  # Version 1 stored none.
        }
        scores = score_seeds(seeds, self.scale, guesses) | {"scored": "test", "data": self.study.target.name}
        scores |= {flag: any(run[flag] for run in runs) for flag in ("circular", "synthetic")}
        scores["groups"] = score_groups(seeds, self.scale, guesses, group_of)
        if sizes := [run["attribution"]["units"] for run in runs if "attribution" in run]:
            scores["attribution"] = {"units": pd.DataFrame(sizes).mean().sort_values(ascending=False).to_dict()}
        if accuracies := [run["accuracy"] for run in runs if "accuracy" in run]:
            means = pd.DataFrame(accuracies, dtype=float).mean()
            scores["accuracy"] = {task: defined(mean) for task, mean in means.items()}
        return scores

    def differences(self) -> Table:
        """Each pair of rows, on the seeds and subjects that both have."""
        metrics, rows = [name for name in COLUMNS if name not in ("n", "bias", *LIMITS)], []
        for first, second in combinations(self.pairs, 2):
            gaps = paired(self.pairs[first], self.pairs[second], self.scale.threshold)
            if gaps["mae"].value is not None:
                rows.append([first, second, verdict(gaps["mae"]), *(gaps[name] for name in metrics)])
        return Table(("Row", "Minus", "Verdict on MAE", *(COLUMNS[name] for name in metrics)), rows, keys=2)

    def chosen(self) -> Table:
        keys = list(self.study.space or ["optimizer.lr", "lambda.shape", "lambda.ceiling"])
        rows = []
        for search in self.searches:
            fold, cells = search.fold_name, list[object](["missing"] * (4 + len(keys)))
            if search in self.runs and (winner := search.winner):
                flat, scores = search.job_of(winner).config.flat(), self.runs[search]
                fold = Link.to((self.folders[search].path / REPORT).relative_to(self.study.out).as_posix(), fold)
                steps = sum(trial.steps for trial in search.trials)
                cells = [winner.number, shown(scores["validation_ccc"]), scores["best_step"], steps]
                cells += [float(f"{flat[key]:.3g}") if isinstance(flat[key], float) else str(flat[key]) for key in keys]
            rows.append([search.row, fold, search.job.config.seed, *cells])
        header = ("Row", "Fold", "Seed", "Trial", "Validation CCC", "Best step", "Steps in all trials", *keys)
        return Table(header, rows, keys=3)
