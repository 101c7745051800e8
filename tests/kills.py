"""Kill training and sharding with SIGKILL at seeded random moments, and check that nothing comes of it.

python -m tests.kills train 20 --config small --target SHARDS --source SHARDS steps=40 round_steps=4
python -m tests.kills shard 10 table labels.csv
"""

import os
import random
import sys
import tempfile
import time
from pathlib import Path

from tests.commands import WINCE, run, started, wait_for
from wince.shards.plumbing import files
from wince.trainer.runs.folder import RunFolder


def contents(folder):
    return {path.name: files.sha256(path) for path in files.visible(folder) if path.is_file()}


def kill_training(arguments, scratch, kills, seed=0):
    """Each run is killed once and resumed. Returns how many were killed inside a save."""
    rng, in_save = random.Random(seed), 0
    run(WINCE, "train", *arguments, "--out", scratch / "whole")
    whole = RunFolder(scratch / "whole")
    training_s = (whole.path / "journal.jsonl").stat().st_mtime - (whole.path / "run.json").stat().st_mtime
    rows = len(whole.journal()[0])
    for number in range(kills):
        folder, row = RunFolder(scratch / f"killed-{number}"), rng.randrange(rows - 2)
        with started(WINCE, "train", *arguments, "--out", folder.path) as process:
            wait_for(
                lambda folder=folder, row=row: len(folder.journal()[0]) >= row and (folder.path / "run.json").exists()
            )
            if number % 2:
                time.sleep(rng.uniform(0, training_s / rows))
            else:
                wait_for(lambda folder=folder: any(folder.checkpoints.glob(".*.partial")) or folder.finished, every_s=0)
            process.kill()
        in_save += any(folder.checkpoints.glob(".*.partial"))
        run(WINCE, "train", *arguments, "--out", folder.path)
        for name in ("model.safetensors", "predictions.csv"):
            assert contents(folder.path)[name] == contents(whole.path)[name], f"kill {number} changed {name}"
        assert [row["step"] for row in folder.journal()[0]] == [row["step"] for row in whole.journal()[0]]
    return in_save


def kill_sharding(arguments, scratch, kills, seed=0):
    """Each run is killed once and run again. Returns how many were killed before they finished."""
    rng, unfinished, command = random.Random(seed), 0, [WINCE, "shard", *arguments, "--size", "32"]
    run(*command, scratch / "whole")
    tars = len(list((scratch / "whole").glob("*.tar")))
    for number in range(kills):
        out, done = scratch / f"killed-{number}", rng.randrange(max(1, tars - 4))
        with started(*command, out) as process:
            wait_for(lambda out=out, done=done: len(list(out.glob("*.tar"))) >= done and any(out.glob("*.*")))
            time.sleep(rng.uniform(0, 0.1))
            process.kill()
        unfinished += not (out / "manifest.json").exists()
        run(*command, out)
        assert contents(out) == contents(scratch / "whole") and not any(out.glob(".*.partial"))
    return unfinished


if __name__ == "__main__":
    what, count, *rest = sys.argv[1:]
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as temporary:
        hits = {"train": kill_training, "shard": kill_sharding}[what](rest, Path(temporary), int(count))
    print(f"{count} kills, {hits} {'inside a save' if what == 'train' else 'before the end'}: all ended identical")
