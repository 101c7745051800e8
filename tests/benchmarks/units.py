"""The shallow model, on one core and on generated action units of SEWA's size."""

import os
import sys

import numpy as np
import torch
from torch import nn

from tests.benchmarks.timing import command, side_by_side

EPOCHS = 200


def plain_loop(epochs):
    """Model C as one would write it, validated as often as wince is. Speed does not depend on the values."""
    x, y, held_out = torch.randn(34, 37, 1768), torch.randn(34 * 1768), torch.randn(14, 37, 1768)
    model = nn.Sequential(nn.Conv1d(37, 1, 80, padding="same"), nn.Conv1d(1, 1, 1))
    optimizer = torch.optim.RMSprop(model.parameters(), 1e-3)
    for epoch in range(epochs):
        p = model(x).flatten()
        ccc = 2 * ((p - p.mean()) * (y - y.mean())).mean() / (p.var() + y.var() + (p.mean() - y.mean()) ** 2)
        optimizer.zero_grad()
        (1 - ccc + 0.01 * model[0].weight.abs().sum()).backward()
        optimizer.step()
        if (epoch + 1) % (epochs // 10) == 0:
            model(held_out).detach()


def shallow(options, scratch):
    from tests.commands import WINCE
    from tests.makers import openface_text, unit_track, write_sewa

    names = [*(f"Train_DE_{i:02d}" for i in range(34)), *(f"Devel_DE_{i:02d}" for i in range(14))]
    command(WINCE, "shard", "sewa", write_sewa(scratch / "sewa", names, 1768), scratch / "shards")
    core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    data = ["--target", scratch / "shards", "--validation", "Devel_*", "--out", scratch / "run", "target.label=valence"]
    sides = {
        "wince train": lambda: command(*core, WINCE, "train", "--config", "shallow", *data, f"steps={EPOCHS}"),
        "plain nn.Conv1d loop": lambda: command(*core, sys.executable, "-m", __name__),
    }
    side_by_side(f"Shallow model, 34 x 1,768 x 37, {EPOCHS} epochs, whole commands", sides, 1)
    header, *rows = openface_text(unit_track(np.random.default_rng(0), 200_000)).splitlines()
    (scratch / "rows.csv").write_text("\n".join([f"{header}, turn", *(f"{row}, 0" for row in rows)]))
    seconds, _ = command(
        *core, "sh", "-c", 'cat "$2" | "$0" predict "$1" -', WINCE, scratch / "run", scratch / "rows.csv"
    )
    print(f"Streaming through a pipe, start-up included: {len(rows) / seconds:,.0f} rows/s")


if __name__ == "__main__":
    plain_loop(EPOCHS)
