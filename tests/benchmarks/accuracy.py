"""The measurements of docs/accuracy.md that take more than one `wince train`."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import wince
from tests.benchmarks.probe import clip_features, ridge
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import load_config
from wince.trainer.data.folds import make_fold
from wince.trainer.data.job import Job
from wince.trainer.data.reference import References
from wince.trainer.data.timeline import Footage
from wince.trainer.parallel.ranks import join
from wince.trainer.training.run import train_stage

PEAK = slice(52, 76)
"""The frames of a `passing` clip at which its pain is full."""


def halves(shards):
    return (shards.subjects[::2], shards.subjects[1::2]), (shards.subjects[1::2], shards.subjects[::2])


def probe(arguments):
    """Each folder holds the same clips, with 5 for one emotion and 0 for the rest."""
    features = clip_features(ShardSet(arguments.shards[0]))
    for shards in map(ShardSet, arguments.shards):

        def table(subjects, shards=shards):
            rows = [(features[one.entry.name], one.labels["score"].intervals[0][2]) for one in shards.of(subjects)]
            return map(np.array, zip(*rows, strict=True))

        areas = []
        for known, unknown in halves(shards):
            test_MD, truth_M = table(unknown)
            areas.append(roc_auc_score(truth_M > 0, ridge(*table(known), test_MD)))
        print(f"{shards.folder.name}: the probe's clip AUC is {np.mean(areas):.3f}", flush=True)


def actors(arguments):
    for shards in map(ShardSet, arguments.shards):
        areas = []
        for seed in arguments.seeds:
            for _, unknown in halves(shards):
                config = load_config(arguments.config, ["scenario=weak", f"seed={seed}", *arguments.set])
                fold = make_fold(shards, unknown, config=config)
                out = arguments.out / f"{shards.folder.name}-{seed}-{unknown[0]}"
                job = Job(config=config, target=shards.folder, source=None, fold=fold, out=out)
                train_stage(job, join(launched=False), None)
                bags = pd.read_csv(out / "bags.csv").dropna()
                areas.append(roc_auc_score(bags["truth"] > 0, bags["prediction"]))
        print(f"{shards.folder.name}: clip AUC {np.mean(areas):.3f}, of {np.round(areas, 3)}", flush=True)


def scorer_of(run, folder):
    """From the names of a clip and of its reference, to the clip's scores."""
    model, clips = wince.load(run), {Path(one.entry.name).stem: one for one in ShardSet(folder).shards}

    def score(clip, reference=None):
        rest = partial(References([], model.card).faces, [clips[reference or clip]])
        return model.scorer.frames(replace(Footage.of(clips[clip]), rest=rest))

    return score, clips


def lasting(arguments):
    """Each face has the clips NAME-passing, NAME-lasting and NAME-rest."""
    for run in arguments.runs:
        score, clips = scorer_of(run, arguments.shards[0])
        rows = []
        for face in sorted({name.rpartition("-")[0] for name in clips}):
            held, rest = f"{face}-lasting", f"{face}-rest"
            curves = score(f"{face}-passing")[PEAK], score(held), score(held, rest), score(rest)
            rows.append([np.nanmedian(curve) for curve in curves])
        passing, alone, helped, calm = np.array(rows).T
        strong = passing >= 3
        print(
            f"{run}: of {strong.sum()} at 3 or more, {np.sum(strong & (abs(alone - passing) <= 1.5))} last within "
            f"1.5 and {np.sum(strong & (alone >= 1))} as an episode; with a resting clip "
            f"{np.sum(strong & (abs(helped - passing) <= 1))} within 1. Above 1 at rest: {np.sum(calm > 1)}",
            flush=True,
        )


def outside(arguments):
    """`--table` gives each video's `rest`, `kind` and `score`: 1 for pain, 0 for none."""
    table = pd.read_csv(arguments.table).dropna(subset="score").fillna("")
    for run in arguments.runs:
        score, _ = scorer_of(run, arguments.shards[0])
        for name, rests in {"own reference": table["video"], "resting clip": table["rest"]}.items():
            curves = [score(Path(a).stem, Path(b).stem) for a, b in zip(table["video"], rests, strict=True)]
            means, pain = np.array([np.nanmean(curve) for curve in curves]), table["score"] == 1
            talkers = np.concatenate([one for one, kind in zip(curves, table["kind"], strict=True) if kind == "filmed"])
            print(
                f"{run}, {name}: pain scores {means[pain].round(1)}, AUC {roc_auc_score(pain, means):.2f}, "
                f"{np.mean(talkers > 1):.1%} of talkers' frames above 1",
                flush=True,
            )


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (probe, actors, lasting, outside)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=measures)
    parser.add_argument("shards", type=Path, nargs="+")
    parser.add_argument("--runs", type=Path, nargs="+", help="lasting, outside: the finished runs")
    parser.add_argument("--table", type=Path, help="outside")
    parser.add_argument("--out", type=Path, help="actors: where the runs go")
    parser.add_argument("--config", default="clinic")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    arguments = parser.parse_args()
    measures[arguments.name](arguments)
