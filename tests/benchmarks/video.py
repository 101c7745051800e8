"""Face finding, sharding and prediction, on the video given with --video."""

import sys
from itertools import count, islice

import av
import cv2
import numpy as np
import torch
from facenet_pytorch import MTCNN

from tests.benchmarks.timing import command, side_by_side, weighed
from tests.commands import WINCE
from tests.makers import encode
from tests.scenes import patient_boxes
from wince.shards.recordings.boxes import overlap
from wince.shards.video.frames import read_frames
from wince.trainer.config.settings import load_config
from wince.trainer.models.family import Card
from wince.trainer.models.network import Network
from wince.trainer.runs.model_file import save_model

BASELINE = [sys.executable, "-m", "tests.benchmarks.baseline"]


def frames_at(video, width, height, frames=200):
    """Scaled to the height, and padded or cut to the width."""
    for _, image in islice(read_frames(video), frames):
        image = cv2.resize(image, None, fx=height / len(image), fy=height / len(image), interpolation=cv2.INTER_AREA)
        image = np.pad(image, ((0, 0), (width, width), (0, 0)), mode="edge")
        yield image[:, (image.shape[1] - width) // 2 :][:, :width]


def looped(path, images, frames):
    """A long video, made without encoding it all: one there-and-back pass, repeated."""
    unit = encode(
        path.with_suffix(".mkv"), [*images, *images[::-1]][:frames], options={"preset": "veryfast", "bf": "0"}
    )
    with av.open(str(unit)) as once, av.open(str(path), "w") as film:
        stream = film.add_stream_from_template(once.streams.video[0])
        packets = [(bytes(packet), packet.is_keyframe) for packet in once.demux() if packet.size]
        for number in range(frames):
            content, is_keyframe = packets[number % len(packets)]
            packet = av.Packet(content)
            packet.stream, packet.is_keyframe, packet.time_base = stream, is_keyframe, once.streams.video[0].time_base
            packet.pts = packet.dts = 40 * number
            packet.duration = 40
            film.mux(packet)
    return path


def untrained(preset, out):
    """Speed does not depend on the weights."""
    config = load_config(preset)
    out.mkdir(exist_ok=True)
    card = Card(
        model=config.model,
        objective=config.loss.kind,
        head="target",
        fps=config.fps,
        clip_scores=config.clip_scores,
        label="score",
        scale={},
        top=5,
        crop_size=config.model.size,
        units=None,
    )
    save_model(Network(card), out / "model.safetensors")
    return out


def faces(options, scratch):
    threads, detector = torch.get_num_threads(), MTCNN()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    for width, height, frames in ((320, 240, 128), (1920, 1080, 12)):
        images, boxes = list(frames_at(options.video, width, height, frames)), {}
        sides = {
            "wince": lambda images=images, boxes=boxes: boxes.update(ours=patient_boxes(images)),
            "MTCNN on every frame": lambda images=images, boxes=boxes: boxes.update(
                theirs=[detector.detect(i)[0] for i in images]
            ),
        }
        side_by_side(
            f"Face finding, {len(images)} frames of {width}x{height}, one core", sides, 3 if height < 500 else 1
        )
        agreement = [
            overlap(a, b[0]) if np.isfinite(a).all() else 0
            for a, b in zip(*boxes.values(), strict=True)
            if b is not None
        ]
        print(f"  median IoU {np.median(agreement):.3f}")
    torch.set_num_threads(threads)


def shard(options, scratch):
    outs = (scratch / f"out-{number}" for number in count())
    for width, height, frames, repeats in ((320, 240, 100, 3), (320, 240, 3000, 1), (1920, 1080, 300, 1)):
        (folder := scratch / f"{height}-{frames}").mkdir()
        looped(folder / "a.mp4", list(frames_at(options.video, width, height, 100)), frames)
        (folder / "b.mp4").hardlink_to(folder / "a.mp4")
        (folder / "labels.csv").write_text("video,subject,score\na.mp4,a,\nb.mp4,a,\n")
        sides = {
            "wince": lambda folder=folder: command(WINCE, "shard", "table", folder / "labels.csv", next(outs)),
            "baseline": lambda folder=folder: command(*BASELINE, "shard", folder, next(outs), 224),
        }
        side_by_side(f"Shard, two videos of {frames} frames, {width}x{height}, 224 px crops", sides, repeats)


def many(options, scratch):
    looped(video := scratch / "visit.mp4", list(frames_at(options.video, 320, 240, 96)), 192)
    for videos in (100, 1000):
        (folder := scratch / str(videos)).mkdir()
        for number in range(videos):
            (folder / f"{number}.mp4").hardlink_to(video)
        (folder / "labels.csv").write_text("video,subject,score\n" + "".join(f"{n}.mp4,s,\n" for n in range(videos)))
        seconds, peak = weighed(WINCE, "shard", "table", folder / "labels.csv", folder / "out", "--size", 64)
        print(f"Shard {videos} videos of 192 frames: {videos * 192 / seconds:.0f} frames/s, peak {peak:.0f} MiB")


def predict(options, scratch):
    images, runs = (
        list(frames_at(options.video, 320, 240)),
        {name: untrained(name, scratch / name) for name in ("paper", "small", "clinic")},
    )
    for frames, repeats in ((128, 5), (1500, 1)):
        video = looped(scratch / f"{frames}.mp4", images, frames)
        sides = {
            f"wince, {name}": lambda run=run, video=video: command(
                WINCE, "predict", run, video, "--out", scratch / "out"
            )
            for name, run in runs.items()
        }
        sides = {
            "wince, paper": sides.pop("wince, paper"),
            "baseline": lambda video=video: command(*BASELINE, "predict", video, scratch / "baseline.txt"),
        } | sides
        seconds = side_by_side(f"Predict, {frames} frames of 320x240", sides, repeats)
        print(*(f"  {name}: {frames / seconds[f'wince, {name}']:.0f} frames/s" for name in ("small", "clinic")))


def length(options, scratch):
    images, run = list(frames_at(options.video, 320, 240)), untrained("small", scratch / "small")
    for minutes in (6, 60):
        video = looped(scratch / f"{minutes}.mp4", images, minutes * 1500)
        seconds, peak = weighed(WINCE, "predict", run, video, "--out", scratch / "out")
        print(
            f"Predict with small, {minutes} minutes: {minutes * 1500 / seconds:.0f} frames/s, peak {peak:.0f} MiB",
            flush=True,
        )
