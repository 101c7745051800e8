"""The usual research script: MTCNN on every frame, a folder of JPEG crops, a DataLoader, the plain I3D.

It is given the obvious speed-ups: a process per core, batched detection, and loader workers.
"""

import json
import multiprocessing
import os
import sys
import time
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from facenet_pytorch import MTCNN
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler

from tests.plain_i3d import PlainWsda


def frames_of(video):
    capture = cv2.VideoCapture(str(video))
    while (frame := capture.read()[1]) is not None:
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)


def crops_of(video, size):
    detector, frames = MTCNN(), frames_of(video)
    while batch := list(islice(frames, 8)):
        for frame, boxes in zip(batch, detector.detect(np.stack(batch))[0], strict=True):
            left, top, right, bottom = (0, 0, size, size) if boxes is None else boxes[0].astype(int).clip(0)
            yield cv2.resize(frame[top:bottom, left:right], (size, size))


def _shard_one(video, out, size):
    torch.set_num_threads(1)
    (out / video.stem).mkdir(parents=True)
    for number, crop in enumerate(crops_of(video, size)):
        cv2.imwrite(str(out / video.stem / f"{number:06d}.jpg"), crop[..., ::-1])


def shard(folder, out, size):
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        pool.starmap(_shard_one, [(video, Path(out), int(size)) for video in Path(folder).glob("*.mp4")])


def as_clip(crops):
    return torch.from_numpy(np.stack(crops)).permute(3, 0, 1, 2) / 127.5 - 1


@torch.no_grad()
def scores_of(model, crops):
    crops, scores = iter(crops), []
    while window := list(islice(crops, 64)):
        scores += model.frames(model.target, model.backbone(as_clip(window)[None]), len(window))[0].tolist()
    return scores


def predict(video, out):
    np.savetxt(out, scores_of(PlainWsda().eval(), crops_of(video, 224)))


class Clips(Dataset):
    """64 frames at stride 8, from folders of crops that each hold a labels.json."""

    def __init__(self, folders):
        self.labels = {folder: json.loads((folder / "labels.json").read_text()) for folder in folders}
        self.windows = [(folder, a) for folder, labels in self.labels.items() for a in range(0, len(labels) - 63, 8)]

    def __len__(self):
        return len(self.windows)

    def __getitem__(self, index):
        folder, first = self.windows[index]
        clip = as_clip(list(read_crops(folder, range(first, first + 64))))
        return clip.flip(-1) if torch.rand(()) < 0.5 else clip, torch.tensor(self.labels[folder][first : first + 64])


def read_crops(folder, frames):
    return (cv2.imread(str(folder / f"{frame:06d}.jpg"))[..., ::-1] for frame in frames)


def train(root, goal, limit_s):
    """The paper's recipe at `small`'s width and size, until the test PCC reaches the goal. Scoring is not timed."""
    source, target, test = (Clips(sorted(Path(root, role).iterdir())) for role in ("source", "train", "test"))
    levels = torch.tensor([max(target.labels[folder][a : a + 64]) for folder, a in target.windows]).long()
    samplers = (torch.ones(len(source)), 1 / levels.bincount()[levels])
    loaders = [
        DataLoader(clips, 4, sampler=WeightedRandomSampler(weights, 400_000), num_workers=1)
        for clips, weights in zip((source, target), samplers, strict=True)
    ]
    model, began, best = PlainWsda(width=0.25), time.perf_counter(), -1
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, weight_decay=1e-5)
    for step, ((source_clips, frame_labels), (target_clips, labels)) in enumerate(zip(*loaders, strict=True), start=1):
        strength = np.tanh(5 * (time.perf_counter() - began) / float(limit_s))
        optimizer.zero_grad()
        sum(model.terms(torch.cat([source_clips, target_clips]), frame_labels, labels.amax(dim=1), strength)).backward()
        optimizer.step()
        taken_s = time.perf_counter() - began
        if step % 100 == 0 or taken_s > float(limit_s):
            scores = [scores_of(model.eval(), read_crops(folder, range(len(y)))) for folder, y in test.labels.items()]
            best = max(best, np.corrcoef(np.concatenate(scores), np.concatenate(list(test.labels.values())))[0, 1])
            model.train()
            began = time.perf_counter() - taken_s
            if best >= float(goal) or taken_s > float(limit_s):
                print(f"  baseline: best PCC {best:.3f} after {taken_s:.0f} s and {step} steps")
                return


if __name__ == "__main__":
    {"shard": shard, "predict": predict, "train": train}[sys.argv[1]](*sys.argv[2:])
