"""A copy of a video with the face box and the curve drawn in."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from shards import files
from shards.video import read_frames
from shards.workers import cores
from trainer.charts import runs_of
from trainer.predict import Prediction

NARROWEST, WIDEST, STRIP = 480, 1280, 96
ORANGE, GREY, BLUE, INK = (217, 72, 15), (204, 210, 217), (24, 100, 171), (28, 33, 39)
TICK = Fraction(1, 90000)


def write_overlay(
    media: Path, path: Path, prediction: Prediction, limits: tuple[float, float], fps: float | None
) -> None:
    with (
        files.replacing(path) as partial,
        av.open(str(partial.absolute()), "w", "mp4", {"movflags": "faststart"}) as film,
    ):
        rate = Fraction(len(prediction.time) / max(prediction.seconds, 0.04)).limit_denominator(1001)
        stream, pts = film.add_stream("libx264", rate, {"crf": "23", "preset": "veryfast"}), -1
        for number, (time_s, image) in enumerate(read_frames(media, fps, cores())):
            if number == 0:
                width = min(max(image.shape[1], NARROWEST), WIDEST) // 2 * 2
                height = round(image.shape[0] * width / image.shape[1] / 2) * 2
                stream.width, stream.height, stream.time_base = width, height + STRIP, TICK
                stream.codec_context.time_base = TICK
                strip, x = _draw_curve(prediction, limits, width)
            scale = np.tile([width / image.shape[1], height / image.shape[0]], 2)
            picture = np.vstack([cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), strip])
            caption = "no face"
            if prediction.face[number]:
                left, top, right, bottom = (prediction.box[number] * scale).round().astype(int).tolist()
                cv2.rectangle(picture[:height], (left, top), (right, bottom), ORANGE, 2)
                caption = f"{prediction.score[number]:.1f}"
            cv2.line(picture, (int(x[number]), height), (int(x[number]), height + STRIP), BLUE, 1)
            cv2.putText(picture, caption, (6, height + 18), cv2.FONT_HERSHEY_SIMPLEX, 0.6, INK, 1, cv2.LINE_AA)
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            pts = max(pts + 1, round(time_s / TICK))
            frame.pts, frame.time_base = pts, TICK
            film.mux(stream.encode(frame))
        film.mux(stream.encode())


def _draw_curve(prediction: Prediction, limits: tuple[float, float], width: int) -> tuple[np.ndarray, np.ndarray]:
    strip = np.full((STRIP, width, 3), 255, np.uint8)
    x = (np.append(prediction.time, prediction.seconds) / prediction.seconds * (width - 1)).astype(np.int32)
    y = np.interp(np.nan_to_num(prediction.score), limits, (STRIP - 5, 24)).astype(np.int32)
    for first, stop in runs_of(~prediction.face):
        strip[:, x[first] : x[stop] + 1] = GREY
    lines = [np.column_stack([x[first:stop], y[first:stop]]) for first, stop in runs_of(prediction.face)]
    cv2.polylines(strip, lines, False, ORANGE, 2, cv2.LINE_AA)
    return strip, x
