"""Run benchmarks on an idle machine. Each prints medians, spreads and ratios."""

import argparse
import os
import tempfile
from multiprocessing import get_context
from pathlib import Path

from tests.benchmarks import loading, step, training, units, video

WORKS = (
    *(video.faces, video.shard, video.predict, video.length, video.many, loading.loading, units.shallow),
    *(training.search, training.trials, training.accuracy, training.ranks, training.scale),
)
BENCHMARKS = {"step": lambda *_: step.main()} | {work.__name__: work for work in WORKS}


def run(name):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{scratch}/mlflow.db"
        BENCHMARKS[name](options, Path(scratch))


parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", help=f"any of {', '.join(BENCHMARKS)}; default: all")
parser.add_argument("--video", type=Path, required=True, help="a video of one face")
parser.add_argument("--target", type=Path, required=True, help="shards of 25 subjects with frame labels, at --size 64")
parser.add_argument("--source", type=Path, required=True, help="source shards, at --size 64")
parser.add_argument("--limit", type=int, default=1800, help="seconds after which the baseline's training is stopped")
parser.add_argument("--steps", type=int, default=100, help="steps a trial, in the search benchmark")
options = parser.parse_args()
for name in options.names or BENCHMARKS:
    # A process each: one that has trained would hand its allocator and thread settings on to the next baseline.
    (process := get_context("fork").Process(target=run, args=(name,))).start()
    process.join()
    if process.exitcode:
        parser.exit(1)
