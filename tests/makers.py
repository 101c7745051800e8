"""Small data, made on the spot."""

from dataclasses import dataclass, field
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import safetensors.numpy

from wince.shards.faces.geometry import stored_side
from wince.shards.plumbing import files
from wince.shards.recordings.recording import Label, Scale
from wince.shards.store.crops import NO_BOX, to_jpeg, write_crops
from wince.shards.store.format import (
    FACE_PIPELINE,
    INDEX,
    LABEL_FILE,
    LABELS,
    MANIFEST,
    TAR,
    VERSION,
    Entry,
    Manifest,
    stem_of,
)

SIZE = 16
REPEATABLE = {"libx264": {"mbtree": "0"}}
"""With its macroblock tree, x264 gives other bytes on each run on some processors."""
OPENFACE_UNITS = (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)


@dataclass
class Take:
    """A recording whose "face" is noise with a patch that brightens with `look`."""

    subject: str
    look: np.ndarray
    seed: int
    truth: np.ndarray | None = None
    intervals: tuple = ()
    faceless: list = field(default_factory=list)

    def crops(self):
        rng, side = np.random.default_rng(self.seed), stored_side(SIZE)
        person = rng.uniform(60, 120, (side, side, 3))
        for frame, level in enumerate(self.look):
            pixels = person + rng.normal(0, 3, person.shape)
            pixels[4:9, 4:14] += 22 * level
            pixels, face = pixels.astype(np.uint8), frame not in self.faceless
            box, jpeg = (np.arange(4.0) + self.seed / 1000, to_jpeg(pixels)) if face else (NO_BOX, None)
            yield SimpleNamespace(time_s=frame / 25, box=box, jpeg=jpeg, pixels=pixels)

    def label(self):
        truth = [] if self.truth is None else self.truth.tolist()
        return Label(times_s=[frame / 25 for frame in range(len(truth))], values=truth, intervals=self.intervals)


def takes(subjects, frames=64):
    made = {}
    for subject in subjects:
        for visit in (0, 1):
            seed = 2 * sum(subject.encode()) + visit
            rng = np.random.default_rng(seed)
            pulse = (rng.integers(3, 6) - np.abs(np.arange(frames) - rng.integers(12, frames - 12)) // 3).clip(0)
            look = pulse * (1.0 - visit)
            made[f"{subject}/{visit}"] = Take(subject, look, seed, look.copy(), faceless=[5, 6, 7] * visit)
    return made


def write_shards(out, recordings):
    """Real shards of made-up crops, which spares the trainer's tests the face finding."""
    out.mkdir(parents=True, exist_ok=True)
    entries = []
    for name, take in sorted(recordings.items()):
        stem = stem_of(name)
        with (out / f"{stem}{TAR}").open("wb") as file:
            index = write_crops(file, stem, take.crops(), stored_side(SIZE))
        (out / f"{stem}{INDEX}").write_bytes(safetensors.numpy.save(vars(index)))
        (out / f"{stem}{LABELS}").write_bytes(LABEL_FILE.dump_json({"score": take.label()}))
        entries.append(
            Entry(
                name=name,
                subject=take.subject,
                group="",
                stem=stem,
                frames=len(take.look),
                frames_without_face=int((~index.face).sum()),
                seconds=len(take.look) / 25,
                sha256={suffix: files.sha256(out / f"{stem}{suffix}") for suffix in (TAR, INDEX, LABELS)},
            )
        )
    manifest = Manifest(
        version=VERSION,
        layout="table",
        size=SIZE,
        units=None,
        synthetic=True,
        face_pipeline=FACE_PIPELINE,
        scales={"score": Scale()},
        recordings=entries,
    )
    (out / MANIFEST).write_text(manifest.model_dump_json())
    return out


def encode(
    path,
    images,
    times_s=None,
    codec="libx264",
    pixels="yuv420p",
    options=None,
    rate=25,
    rotation=0,
    aspect=None,
    matrix=None,
    sound_s=0,
    muxing=None,
):
    """`sound_s` adds that much silence, from time 0."""
    images = list(images)
    times_s = np.arange(len(images)) / rate if times_s is None else times_s
    tick = Fraction(1, rate if path.suffix in (".avi", ".m2v") else 1000)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxing) as film:
        stream = film.add_stream(codec, rate, REPEATABLE.get(codec, {}) | (options or {}))
        (stream.height, stream.width), stream.pix_fmt = images[0].shape[:2], pixels
        stream.codec_context.time_base, stream.bit_rate = tick, 0 if codec.startswith("libx") else 3_000_000
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        if rotation:
            stream.set_display_rotation(rotation)
        if matrix:
            stream.set_display_matrix(matrix)
        if sound_s:
            sound = film.add_stream("aac", 48000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, int(48000 * sound_s)), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 48000, 0
            film.mux([*sound.encode(silence), *sound.encode()])
        for image, time_s in zip(images, times_s, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = round(time_s / tick), tick
            film.mux(stream.encode(frame))
        film.mux(stream.encode())
    return path


def unit_track(rng, steps):
    """17 units that wander smoothly between 0 and 5."""
    noise = rng.normal(size=(steps + 14, len(OPENFACE_UNITS)))
    return (1.5 + 3 * np.lib.stride_tricks.sliding_window_view(noise, 15, axis=0).mean(axis=-1)).clip(0, 5).round(2)


def planted(units):
    """A known filter: AU4 over the last two seconds, less AU12 a second ago."""
    au4, au12 = (units[:, OPENFACE_UNITS.index(unit)] - 1.5 for unit in (4, 12))
    return (
        0.4 * np.convolve(au4, np.ones(20) / 20)[: len(units)]
        - 0.2 * np.convolve(au12, np.eye(1, 11, 10)[0])[: len(units)]
    )


def openface_text(units, fps=10, failed=(), dropped=()):
    header = ["frame", "face_id", "timestamp", "confidence", "success", *(f"AU{unit:02d}_r" for unit in OPENFACE_UNITS)]
    rows = [
        [i + 1, 0, f"{i / fps:.3f}", 0.98, int(i not in failed), *row]
        for i, row in enumerate(units)
        if i not in dropped
    ]
    return "".join(", ".join(map(str, row)) + "\n" for row in [header, *rows])


def write_sewa(root, names, steps):
    """Valence follows `planted`, and is rated 2.8 s late. Each table has a speaker-turn flag."""
    for folder in ("labels", "visual_features"):
        (root / folder).mkdir(parents=True)
    for seed, name in enumerate(names):
        units = unit_track(np.random.default_rng(seed), steps)
        rated = np.pad(planted(units), (28, 0))[:steps]
        header = ";".join(["name", "frameTime", "confidence", *(f"AU{unit:02d}_r" for unit in OPENFACE_UNITS), "turn"])
        rows = [f"'{name}';{i / 10:.1f};0.98;{';'.join(map(str, row))};{i // 50 % 2}" for i, row in enumerate(units)]
        (root / f"visual_features/{name}.csv").write_text("\n".join([header, *rows]))
        (root / f"labels/{name}.csv").write_text(
            "".join(f"'{name}';{i / 10:.1f};0.1;{y:.5f};0\n" for i, y in enumerate(rated))
        )
    return root
