"""Training, on the shards given with --target and --source. Subjects 1-15 train, 16-18 validate, the rest test."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import torch

from tests.benchmarks.timing import command, side_by_side, weighed
from tests.commands import DEEPSPEED, TRAIN, WINCE, isolated
from wince.shards.plumbing.workers import each
from wince.shards.store.format import INDEX, LABELS, MANIFEST, TAR, ShardSet
from wince.trainer.config.settings import load_config
from wince.trainer.data.folds import Fold
from wince.trainer.data.job import Job
from wince.trainer.data.labels import LabelReader
from wince.trainer.parallel.ranks import join
from wince.trainer.runs.folder import RunFolder
from wince.trainer.training.run import train_stage


def small(options, target=None):
    subjects = ShardSet(options.target).subjects
    split = ["--validation", ",".join(subjects[15:18]), "--test", ",".join(subjects[18:])]
    return ["--config", "small", "--target", target or options.target, "--source", options.source, *split]


def logged(run, key):
    return float(np.median([row[key] for row in RunFolder(run).journal()[0] if key in row][1:]))


def as_folders(options, root):
    """The baseline gets wince's own registered crops, which can only help it."""
    config, subjects = load_config("paper"), ShardSet(options.target).subjects
    for role, folder, labels, people, factor in (
        ("source", options.source, config.source, ShardSet(options.source).subjects, 5),
        ("train", options.target, config.target, subjects[:15], 1),
        ("test", options.target, config.target, subjects[18:], 1),
    ):
        for shard in (shards := ShardSet(folder)).of(frozenset(people)):
            (out := root / role / shard.entry.stem).mkdir(parents=True)
            truth = factor * LabelReader.of(shards, labels).frames(shard)
            (out / "labels.json").write_text(json.dumps(truth[np.isfinite(truth)].tolist()))
            for number, jpeg in enumerate(shard.read(np.flatnonzero(np.isfinite(truth)))):
                (out / f"{number:06d}.jpg").write_bytes(jpeg)
    return root


def accuracy(options, scratch):
    print("Time to frame PCC 0.80")
    for steps in (50, 100, 200, 400):
        seconds, _ = command(WINCE, "train", *small(options), "--out", scratch / str(steps), f"steps={steps}")
        pcc = RunFolder(scratch / str(steps)).read("metrics.json")["frame"]["pooled"]["pcc"] or 0
        print(f"  wince train, steps={steps}: PCC {pcc:.3f} in {seconds:.0f} s", flush=True)
        if pcc >= 0.8:
            break
    folders = as_folders(options, scratch / "folders")
    subprocess.run(
        [sys.executable, "-m", "tests.benchmarks.baseline", "train", folders, "0.8", str(options.limit)], check=True
    )


def trials(options, scratch):
    """One worker and stages of a single step, so each gap holds a whole stage: it is an upper bound."""
    subject, settings = ShardSet(options.target).subjects[-1], ["steps=5", "round_steps=1", "lambda.shape=constant"]
    search = ["--folds", subject, "--trials", 8, "--parallel", 1, "--out", scratch / "search", *settings]
    began = time.time()
    command(*isolated([WINCE, "tune", *small(options)[:6], *search]))
    starts = sorted(path.stat().st_mtime for path in scratch.glob("search/*/*/*/trial-*/config.yaml"))
    gaps = np.diff(starts)
    print(f"The first trial begins after {starts[0] - began:.1f} s, and takes {gaps[0]:.1f} s with its imports")
    print(f"  each later one: {np.median(gaps[1:]):.1f} s, at most {gaps[1:].max():.1f}")


def ranks(options, scratch):
    rates = {1: [], 2: []}
    for repeat in range(2):
        for count, found in rates.items():
            out, cores = scratch / f"{count}-{repeat}", ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
            launch = ["taskset", "-c", cores, DEEPSPEED, "--num_accelerators", count, TRAIN]
            command(*launch, *small(options), "--out", out, "steps=100", env=os.environ | {"OMP_NUM_THREADS": "1"})
            found.append(round(logged(out, "frames_per_s")))
    print(f"Frames/s of small, a core a rank: {rates}; {np.mean(rates[2]) / np.mean(rates[1]):.2f}x")


def linked(folder, out, count):
    """`count` recordings: the folder's own, again and again under new names."""
    manifest, entries = ShardSet(folder).manifest, []
    out.mkdir()
    for number in range(count):
        entry = manifest.recordings[number % len(manifest.recordings)]
        entries.append(entry.model_copy(update={"name": f"{entry.name}-{number}", "stem": f"r{number}"}))
        for suffix in (TAR, INDEX, LABELS):
            (out / f"r{number}{suffix}").symlink_to((folder / f"{entry.stem}{suffix}").resolve())
    (out / MANIFEST).write_text(manifest.model_copy(update={"recordings": entries}).model_dump_json())
    return out


def scale(options, scratch):
    shards = ShardSet(options.target)
    for times in (1, 10):
        target, out = linked(options.target, scratch / f"x{times}", times * len(shards.shards)), scratch / f"run{times}"
        seconds, peak = weighed(WINCE, "train", *small(options, target), "--out", out, "steps=100")
        rate = logged(out, "frames_per_s")
        print(f"Train on {times}x the frames: {rate:.0f} frames/s, {seconds:.0f} s in all, peak {peak:.0f} MiB")
    large = linked(options.target, scratch / "large", 8700)
    side_by_side("Opening an index of 8,700 recordings", {"wince": lambda: ShardSet(large)})
    for name, words in {
        "--help": ["--help"],
        "inspect": ["inspect", options.target, "--sheet", scratch / "sheet.png"],
        "score": ["score", scratch / "run1/predictions.csv"],
    }.items():
        side_by_side("Start-up", {f"wince {name}": lambda words=words: command(WINCE, *words)}, 5)


def search(options, scratch):
    """Search; then run every stopped trial to its end, and the winner with other seeds."""
    subject, settings = (
        ShardSet(options.target).subjects[-1],
        [f"steps={options.steps}", "batch=10"],
    )
    began = time.perf_counter()
    command(*isolated([WINCE, "tune", *small(options)[:6], "--folds", subject, "--out", scratch / "search", *settings]))
    (state,) = scratch.glob("search/*/*/*/search.json")
    trials, folders = json.loads(state.read_text()), sorted(state.parent.glob("trial-*"))
    winner = next(folder for folder in folders if RunFolder(folder).finished)

    def to_the_end(folder, out, *changes):
        config, fold = (
            load_config(str(folder / "config.yaml"), changes),
            Fold(**RunFolder(folder).read("run.json")["subjects"]),
        )
        train_stage(
            Job(config=config, target=options.target, source=options.source, fold=fold, out=out),
            join(False),
            config.steps,
        )
        return round(max(row.get("validation/ccc") or 0 for row in RunFolder(out).journal()[0]), 4)

    share = sum(trial["steps"] for trial in trials) / (len(trials) * options.steps)
    print(f"Search of {len(trials)} trials in {time.perf_counter() - began:.0f} s, with {share:.1%} of the steps")
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    stages = [(folder, folder) for folder in folders] + [
        (winner, scratch / f"seed{seed}", f"seed={seed}") for seed in (1, 2, 3)
    ]
    scores = dict(each(lambda stage: (stage[1], to_the_end(*stage)), stages))
    ends = sorted((scores[folder] for folder in folders), reverse=True)
    print(f"  winner {scores[winner]}; all trials to the end {ends}")
    print(f"  the winner with other seeds {[scores[stage[1]] for stage in stages[-3:]]}")
