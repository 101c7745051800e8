"""A copy of a video with the face box and the curve drawn in."""

from fractions import Fraction
from itertools import chain, repeat
from pathlib import Path

import av
import cv2
import numpy as np

from wince.shards.plumbing import files
from wince.shards.plumbing.workers import cores
from wince.shards.video.frames import read_frames
from wince.trainer.inference.predict import Prediction
from wince.trainer.reports.charts import limits_of
from wince.trainer.scores.episodes import runs_of
from wince.trainer.scores.scale import ScoreScale

NARROWEST, WIDEST, STRIP = 480, 1280, 96
ORANGE, GREY, BLUE, INK = (217, 72, 15), (204, 210, 217), (24, 100, 171), (28, 33, 39)
TICK = Fraction(1, 90000)


def write_overlay(media: Path, path: Path, prediction: Prediction, scale: ScoreScale, fps: float | None) -> None:
    with (
        files.replacing(path) as partial,
        av.open(str(partial.absolute()), "w", "mp4", {"movflags": "faststart"}) as film,
    ):
        lasts_s = max(prediction.seconds - prediction.time[0], 0.04)
        rate = Fraction(len(prediction.time) / lasts_s).limit_denominator(1001)
        stream, pts = film.add_stream("libx264", rate, {"crf": "23", "preset": "veryfast"}), -1
        frames = read_frames(media, fps, cores())
        # The first frames may be spoiled, and the first whole one sets the size.
        spoiled, first = next((number, frame) for number, frame in enumerate(frames) if frame[1] is not None)
        assert first[1] is not None
        width = min(max(first[1].shape[1], NARROWEST), WIDEST) // 2 * 2
        height = round(first[1].shape[0] * width / first[1].shape[1] / 2) * 2
        stream.width, stream.height, stream.time_base = width, height + STRIP, TICK
        stream.codec_context.time_base = TICK
        strip, x = _draw_curve(prediction, scale, width)
        name = scale.name if scale.name.isascii() else "score"  # OpenCV's font has no other letters.
        blank = np.zeros((height, width, 3), np.uint8)

        def show(time_s: float, view: np.ndarray, caption: str, at: int) -> None:
            nonlocal pts
            picture = np.vstack([view, strip])
            cv2.line(picture, (at, height), (at, height + STRIP), BLUE, 1)
            cv2.putText(picture, caption, (6, height + 18), cv2.FONT_HERSHEY_SIMPLEX, 0.6, INK, 1, cv2.LINE_AA)
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            pts = max(pts + 1, round(time_s / TICK))
            frame.pts, frame.time_base = pts, TICK
            film.mux(stream.encode(frame))

        if prediction.time[0] > 0:  # This copy has no sound, so a player would start its clock at the first frame.
            show(0, blank, "no picture", 0)
        for number, (_, image) in enumerate(chain(repeat((0.0, None), spoiled), [first], frames)):
            view, caption = blank, "damaged"
            if image is not None:
                view, caption = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), "no face"
                if prediction.face[number]:
                    zoom = np.tile([width / image.shape[1], height / image.shape[0]], 2)
                    left, top, right, bottom = (prediction.box[number] * zoom).round().astype(int).tolist()
                    cv2.rectangle(view, (left, top), (right, bottom), ORANGE, 2)
                    caption = f"{name} {scale.out_of(prediction.score[number])}"
            show(float(prediction.time[number]), view, caption, int(x[number]))
        film.mux(stream.encode())


def _draw_curve(prediction: Prediction, scale: ScoreScale, width: int) -> tuple[np.ndarray, np.ndarray]:
    limits = limits_of(prediction.score, scale.low, scale.high)
    strip = np.full((STRIP, width, 3), 255, np.uint8)
    x = (np.append(prediction.time, prediction.seconds) / prediction.seconds * (width - 1)).astype(np.int32)
    y = np.interp(np.nan_to_num(prediction.score), limits, (STRIP - 5, 24)).astype(np.int32)
    strip[:, : x[0]] = GREY
    for first, stop in runs_of(~prediction.face):
        strip[:, x[first] : x[stop] + 1] = GREY
    lines = [np.column_stack([x[first:stop], y[first:stop]]) for first, stop in runs_of(prediction.face)]
    cv2.polylines(strip, lines, False, ORANGE, 2, cv2.LINE_AA)
    return strip, x
