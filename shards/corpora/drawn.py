"""Synthetic face videos for the demo and the tests, shaded just enough for MTCNN to take them for faces."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from wince.shards.plumbing import files
from wince.shards.plumbing.csv_out import write_csv
from wince.shards.plumbing.errors import InputError

FPS, SIDE, BAG = 25, 256, 32
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE].astype(np.float32)
MARK = ".drawn"


def _glow(x: float, y: float, width: float, height: float) -> np.ndarray:
    return np.exp(-(((COLUMNS - x) / width) ** 2) - ((ROWS - y) / height) ** 2)


def _oval(
    image: np.ndarray, x: float, y: float, width: float, height: float, colour: Iterable[float], turn: float = 0
) -> None:
    fixed = [round(16 * value) for value in (x, y, width, height)]
    cv2.ellipse(image, fixed[:2], fixed[2:], turn, 0, 360, [float(c) for c in colour], -1, cv2.LINE_AA, 4)


class Person:
    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.skin = np.array([225, 178, 150]) * rng.uniform(0.7, 1.05) + rng.uniform(-8, 8, 3)
        self.hair = np.array([70, 50, 35]) * rng.uniform(0.4, 1.1)
        self.eyes, self.brow, self.mouth = rng.uniform(24, 28), rng.uniform(96, 99), rng.uniform(172, 178)
        cheek = rng.uniform(58, 66)
        self.head = np.full((SIDE, SIDE, 3), rng.uniform(110, 190, 3), np.uint8)
        _oval(self.head, 128, 285, 125, 60, rng.uniform(40, 160, 3))
        _oval(self.head, 128, 215, 36, 40, self.skin * 0.7)
        _oval(self.head, 128, 100, cheek + 9, 76, self.hair)
        _oval(self.head, 128, 132, cheek, 82, self.skin)
        shade = 0.72 + 0.33 * _glow(128, 128, 65, 110) + 0.12 * _glow(128, 135, 6, 20) - 0.2 * _glow(128, 157, 14, 4)
        for side in (-1, 1):
            shade -= 0.27 * _glow(128 + side * self.eyes, 112, 19, 11) + 0.13 * _glow(128 + side * 13, 140, 5, 16)
            shade -= 0.45 * _glow(128 + side * 8, 153, 4, 3)
        self.head = (self.head * shade[..., None]).clip(0, 255).astype(np.uint8)

    def face(self, pain: float, smile: float, blink: float) -> np.ndarray:
        """Pain lowers the brows, narrows the eyes and lifts the upper lip."""
        image, opening = self.head.copy(), 5.5 * (1 - 0.75 * pain) * (1 - 0.9 * blink)
        for side in (-1, 1):
            x = 128 + side * self.eyes
            _oval(image, x - side * 3 * pain, self.brow + 7 * pain, 17, 3, self.hair, side * (4 - 18 * pain))
            _oval(image, x, 113, 13, opening + 1.5, self.skin * 0.3)
            _oval(image, x, 114, 11, 0.9 * opening, self.skin * 0.4 + 110)
            _oval(image, x, 113.5, 5.5, opening, self.hair * 0.6)
        lips, width = self.skin * [0.75, 0.5, 0.55], 21 + 8 * smile
        _oval(image, 128, self.mouth - 3 * pain - 2 * smile, width, 7 + 2 * pain, lips)
        _oval(image, 128, self.mouth - 3 * pain - 3 * smile, width, 1 + 2 * max(pain, smile), lips * 0.35)
        return cv2.GaussianBlur(image, (0, 0), 1.2)

    def film(self, pain: np.ndarray, smile: np.ndarray, seed: int, tint: float = 1) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(seed)
        phases, blinks = rng.uniform(0, 6, 3), pulses(rng, len(pain), len(pain) // 70, 3)
        for t, strengths in enumerate(zip(pain, smile, blinks, strict=True)):
            x, y, roll = np.sin(t / np.array([23, 31, 41]) + phases)
            move = cv2.getRotationMatrix2D((128, 128), 4 * roll, 0.6)
            move[:, 2] += (6 * x - 32, 3 * y - 48)
            image = cv2.warpAffine(self.face(*strengths), move, (192, 160), borderMode=cv2.BORDER_REPLICATE)
            yield cv2.multiply(image, (1.0, tint, tint**2, 0))


def pulses(rng: np.random.Generator, frames: int, count: int, half_width: float) -> np.ndarray:
    """Flat-topped rises and falls between 0 and 1."""
    track = np.zeros(frames)
    for centre in rng.uniform(0.15, 0.85, count) * frames:
        pulse = (2 - 2 * np.abs(np.arange(frames) - centre) / half_width).clip(0, 1)
        track = np.maximum(track, rng.uniform(0.5, 1) * pulse)
    return track


def write_video(path: Path, frames: Iterable[np.ndarray]) -> None:
    with files.replacing(path) as partial, av.open(str(partial.absolute()), "w", "mp4") as film:
        stream = film.add_stream("libx264", FPS, {"crf": "20", "preset": "veryfast", "threads": "1"})
        for number, image in enumerate(frames):
            if number == 0:
                stream.height, stream.width = image.shape[:2]
            film.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        film.mux(stream.encode())


@dataclass(frozen=True, kw_only=True)
class Drawn:
    labels: Path
    """The patients' worst level in each stretch of BAG frames."""
    truth: Path
    source: Path
    validation: str
    test: str
    unseen: Path


def draw_corpus(out: Path, patients: int = 10, sources: int = 4, frames: int = 160) -> Drawn:
    """Each patient has a video with pain and one without. Source people are filmed in another light."""
    if files.visible(out) and not (out / MARK).exists():
        raise InputError(f"{out}: it holds other files. Choose another folder for the demo.")
    out.mkdir(parents=True, exist_ok=True)
    (out / MARK).touch()
    labels, truth = [["video", "subject", "start", "end", "score"]], [["video", "time", "score"]]
    source = [["video", "subject", "time", "score"]]
    names = [f"patient{i + 1:02d}" for i in range(patients)]
    for seed, name in enumerate([*names, *(f"actor{i + 1:02d}" for i in range(sources))]):
        rng, person = np.random.default_rng(seed), Person(seed)
        for visit in (1, 2) if name in names else (1,):
            pain = pulses(rng, frames, 2 * (visit == 1), frames / 6)
            smile, video = pulses(rng, frames, 1, frames / 6) * (1 - pain), f"{name}_visit{visit}.mp4"
            write_video(out / video, person.film(pain, smile, 2 * seed + visit, 0.9 if name in names else 1.05))
            level = np.rint(5 * pain).astype(int)
            if name in names:
                truth += [[video, str(t / FPS), str(y)] for t, y in enumerate(level)]
                bounds = [(a, min(a + BAG, frames)) for a in range(0, frames, BAG)]
                labels += [[video, name, str(a / FPS), str(b / FPS), str(level[a:b].max())] for a, b in bounds]
            else:
                source += [[video, name, str(t / FPS), str(y)] for t, y in enumerate(level)]
    paths = {stem: out / f"{stem}.csv" for stem in ("labels", "truth", "source")}
    for path, (header, *rows) in zip(paths.values(), (labels, truth, source), strict=True):
        write_csv(path, header, rows)
    return Drawn(**paths, validation=",".join(names[-3:-1]), test=names[-1], unseen=out / f"{names[-1]}_visit1.mp4")
