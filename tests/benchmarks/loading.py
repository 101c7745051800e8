"""Reading and decoding clips, on crops of the video given with --video."""

import json

import numpy as np
import torch
from torch.utils.data import DataLoader

from tests.benchmarks.baseline import Clips
from tests.benchmarks.timing import command, side_by_side
from tests.benchmarks.video import frames_at, looped
from tests.commands import WINCE
from wince.shards.store.decoders import Dali
from wince.shards.store.format import ShardSet
from wince.trainer.runs.folder import RunFolder

FRAMES = 696


def loading(options, scratch):
    looped(scratch / "a.mp4", list(frames_at(options.video, 320, 240)), FRAMES)
    (scratch / "b.mp4").hardlink_to(scratch / "a.mp4")
    rows = ["video,subject,start,end,score", "a.mp4,a,0,2.56,0", "a.mp4,a,4,6.56,5", "b.mp4,b,0,2.56,1"]
    (scratch / "labels.csv").write_text("\n".join(rows))
    for size, presets in ((64, {"small": [100, 20]}), (224, {"default": [10, 4], "paper": [10, 2]})):
        command(WINCE, "shard", "table", scratch / "labels.csv", shards := scratch / f"shards-{size}", "--size", size)
        against_the_loader(ShardSet(shards).shards[0], scratch / f"crops-{size}", size)
        for preset, (steps, batch) in presets.items():
            settings = ["scenario=weak", "model.weights=random", f"steps={steps}", f"batch={batch}"]
            out = scratch / preset
            command(
                WINCE, "train", "--config", preset, "--target", shards, "--validation", "b", "--out", out, *settings
            )
            waits = [row["data_wait"] for row in RunFolder(out).journal()[0] if "data_wait" in row]
            print(f"  {preset}, batch={batch}: data wait {np.mean(waits):.1%} of a step", flush=True)


def against_the_loader(shard, folder, size):
    """Both sides go from the same JPEGs on disk to batches of eight clips in [-1, 1]."""
    folder.mkdir()
    (folder / "labels.json").write_text(json.dumps([0] * FRAMES))
    for number, jpeg in enumerate(shard.read(np.arange(FRAMES))):
        (folder / f"{number:06d}.jpg").write_bytes(jpeg)
    clips, decoder = Clips([folder]), Dali(torch.device("cpu"), grey=False)
    loader = DataLoader(clips, 8, num_workers=2, persistent_workers=True)
    frames = np.array([first + np.arange(64) for _, first in clips.windows])

    def ours():
        for batch in frames.reshape(-1, 8 * 64):
            decoder(shard.read(batch)).div(127.5).sub_(1)

    sides = {"wince, DALI": ours, "DataLoader": lambda: sum(1 for _ in loader)}
    side_by_side(f"Loading {len(clips)} RGB clips of 64 frames, {size} px", sides, 3, warm=1)
