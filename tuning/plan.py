"""A study: rows of a table, times folds, times seeds."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wince.shards.plumbing.errors import InputError
from wince.shards.store.format import ShardSet, stem_of
from wince.trainer.config import METRICS_FILE
from wince.trainer.config.settings import SCENARIOS, Config
from wince.trainer.data.folds import Fold, make_fold, match_subjects
from wince.trainer.data.job import Job
from wince.trainer.runs.folder import fingerprint
from wince.trainer.training.unread import check_training
from wince.tuning.search import Search
from wince.tuning.space import Params, Space, corners, first_trials

ALL_FEATURES = "all"


@dataclass(frozen=True, kw_only=True)
class Study:
    kind: str
    config: Config
    target: Path
    source: Path | None
    out: Path
    folds: dict[str, Fold]
    seeds: Sequence[int]
    sizes: Sequence[int] = ()
    """Bag lengths, or numbers of features."""
    trials: int = 1
    space: Space = field(default_factory=dict)
    halving: bool = True
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.trials > 1 and not all(fold.validation for fold in self.folds.values()):
            raise InputError(f"{self.target}: a search needs validation subjects, and a fold has none. Add subjects.")
        if self.kind == "bags" and SCENARIOS[self.config.scenario].target != "bags":
            raise InputError(f"Scenario '{self.config.scenario}' uses no bags. Set scenario=wsda or scenario=weak.")
        if self.kind == "features" and not self.config.model.linear:
            raise InputError("Feature selection needs a linear model of action units. Use --config shallow.")

    @property
    def rows(self) -> dict[str, Params]:
        """Each row's changes to the config. The others are compared with the first."""
        if self.kind == "scenarios":
            others: dict[str, Params] = {name: {"scenario": name} for name in SCENARIOS}
            return {"wsda": others["wsda"], "wsda-lambda-0": others["wsda"] | {"lambda.ceiling": 0}} | others
        if self.kind == "bags":
            return {f"bags-of-{size}": {"bag.frames": size} for size in sorted(self.sizes, reverse=True)}
        return {ALL_FEATURES if self.kind == "features" else self.config.scenario: {}}

    def check_effect(self, fixed: Collection[str], searched: bool, options: Collection[str]) -> None:
        """Refuse a typed key, a source or a search that would change no run."""
        for key in fixed:
            if all(key in changes for changes in self.rows.values()):
                raise InputError(f"{key} has no effect: `wince study {self.kind}` sets it for each row. Leave it out.")
        configs = [one for changes in self.rows.values() for one in corners(self.config.changed(changes), self.space)]
        validated = any(fold.validation for fold in self.folds.values())
        check_training(configs, [*fixed, *self.space], self.target, self.source, validated, options)
        if searched and self.trials <= (given := len(first_trials(self.config, self.space))):
            raise InputError(f"--search has no effect on the first {given} trials. Set --trials above {given}.")

    def searches(self) -> list[Search]:
        return [
            self._search(row, name, self.config.changed(changes | {"seed": seed}))
            for seed in self.seeds
            for name in self.folds
            for row, changes in self.rows.items()
        ]

    def follow_ups(self, done: list[Search]) -> list[Search]:
        """Feature selection retrains on the top features of the same fold's full model, ranked on its training data."""
        searches = []
        for full in done if self.kind == "features" else ():
            if full.result:
                ranked = list(full.result.read(METRICS_FILE)["attribution"]["features"])
                searches += [
                    self._search(f"top-{k}", full.fold_name, full.job.config.changed({"model.features": ranked[:k]}))
                    for k in sorted(self.sizes, reverse=True)
                    if k < len(ranked)
                ]
        return searches

    def identity(self) -> dict[str, Any]:
        """What a rerun must not change. It may add seeds, folds and sizes."""
        data = {"target": self.target} | ({"source": self.source} if self.source else {})
        return {
            "kind": self.kind,
            "config": {key: value for key, value in self.config.flat().items() if key != "seed"},
            "trials": self.trials,
            "halving": self.halving,
            "space": {key: repr(distribution) for key, distribution in self.space.items()},
            "data": {role: fingerprint(folder) for role, folder in data.items()},
        }

    def _search(self, row: str, fold_name: str, config: Config) -> Search:
        plain = re.fullmatch(r"[\w-]{1,60}", fold_name, re.ASCII)
        out = self.out / row / (fold_name if plain else stem_of(fold_name)) / f"seed-{config.seed}"
        fold = self.folds[fold_name]
        job = Job(config=config, target=self.target, source=self.source, fold=fold, out=out, threshold=self.threshold)
        return Search(row=row, fold_name=fold_name, job=job, space=self.space, count=self.trials, halving=self.halving)


def make_folds(
    shards: ShardSet, left_out: Sequence[str], test: Sequence[str], configs: Sequence[Config], **roles: Sequence[str]
) -> dict[str, Fold]:
    """One named split, or else a fold for each subject left out. The `configs` of all rows share them."""
    # So no target label may move them if any row must not read one.
    config = min(configs, key=lambda one: SCENARIOS[one.scenario].target_labelled)
    if test or roles["train_groups"]:
        if left_out:
            raise InputError("--folds leaves one subject out at a time, and --test names one split. Use one of them.")
        return {"split": make_fold(shards, test, **roles, config=config)}
    train, validation = (match_subjects(shards, roles[role]) for role in ("train", "validation"))
    return {
        subject: make_fold(shards, [subject], sorted(validation - {subject}), sorted(train - {subject}), config=config)
        for subject in sorted(match_subjects(shards, left_out or ["*"]))
    }
