"""`wince inspect`: what a shard folder holds."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.receipts import Receipts
from wince.shards.recordings.recording import Scale
from wince.shards.store.films import thumbnail
from wince.shards.store.format import Shard, ShardSet, pipeline_remark

SHEET = "contact-sheet.png"
MOST_VALUES = 20
SHEET_ROWS, SHEET_COLUMNS, TILE = 200, 12, 96


def summarise(shards: ShardSet) -> dict[str, Any]:
    """Counts, after checking every file: a damaged one is an error here, as it would be in training."""
    for shard in shards.shards:
        shard.verify()
    manifest, entries = shards.manifest, shards.manifest.recordings
    per_subject: dict[str, Counter[str]] = {subject: Counter() for subject in shards.subjects}
    for entry in entries:
        counts = {"recordings": 1, "frames": entry.frames, "frames_without_face": entry.frames_without_face}
        per_subject[entry.subject].update(counts)
    return {
        "layout": manifest.layout,
        "size": manifest.size,
        "units": manifest.units and manifest.units.model_dump(),
        "subjects": len(per_subject),
        "recordings": len(entries),
        "frames": sum(entry.frames for entry in entries),
        "frames_without_face": sum(entry.frames_without_face for entry in entries),
        "labels": {name: _label_counts(shards, name, scale) for name, scale in manifest.scales.items()},
        "per_subject": per_subject,
        "face_pipeline": manifest.face_pipeline,
        "remarks": [
            *pipeline_remark(shards.folder, manifest.face_pipeline),
            *(f"{shard.entry.name}: {remark}" for shard in shards.shards for remark in shard.index.remarks()),
        ],
    }


def _label_counts(shards: ShardSet, name: str, scale: Scale) -> dict[str, dict[str, int]]:
    labels = [shard.labels[name] for shard in shards.shards if name in shard.labels]
    frames = np.array([value for label in labels for value in label.values])
    intervals = np.array([score for label in labels for *_, score in label.intervals])
    return {kind: _histogram(one, scale) for kind, one in (("frames", frames), ("intervals", intervals)) if one.size}


def _histogram(values: np.ndarray, scale: Scale) -> dict[str, int]:
    distinct, counts = np.unique(np.digitize(values, scale.levels) if scale.levels else values, return_counts=True)
    if len(distinct) <= MOST_VALUES:
        return {f"{value:g}": int(count) for value, count in zip(distinct, counts, strict=True)}
    counts, edges = np.histogram(values, bins=5)
    return {f"{edges[i]:.2g} to {edges[i + 1]:.2g}": int(count) for i, count in enumerate(counts)}


def draw_contact_sheet(shards: ShardSet, path: Path) -> None:
    """A row of evenly spaced crops per recording, red without a face; below it, everyone who was not followed."""
    import cv2

    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: the name must end in .png.")
    spaced = set(shards.shards[:: -(-len(shards.shards) // SHEET_ROWS)])
    crowded = set([shard for shard in shards.shards if len(shard.index.portraits)][:SHEET_ROWS])
    rows = [row for shard in shards.shards if shard in spaced or shard in crowded for row in _sheet_rows(shard)]
    if shards.manifest.version == 1 and path == shards.folder / SHEET:
        Receipts(shards.folder).adopt([SHEET])
    Receipts(path.parent).write(path.name, cv2.imencode(".png", np.vstack(rows))[1].tobytes())


def _sheet_rows(shard: Shard) -> Iterator[np.ndarray]:
    import cv2

    def caption(*texts: str) -> np.ndarray:
        strip = np.full((18, TILE * SHEET_COLUMNS, 3), 255, np.uint8)
        for at, text in enumerate(texts):
            cv2.putText(strip, text, (at * TILE + 2, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
        return strip

    index, frames = shard.index, np.linspace(0, shard.entry.frames - 1, SHEET_COLUMNS).astype(int)
    crops = np.stack([thumbnail(jpeg, TILE) for jpeg in shard.read(frames)])
    crops[~index.face[frames]] = (40, 40, 170)
    yield from (caption(f"{shard.entry.subject}   {shard.entry.name}"), np.hstack(list(crops)))
    if len(index.portraits):
        yield caption("Not followed:", *(f"at {x}x{y}" for _, x, y in index.others))
        strip = thumbnail(index.portraits.tobytes(), TILE, len(index.others))
        width = TILE * SHEET_COLUMNS
        yield np.pad(strip, ((0, 0), (TILE, width), (0, 0)), constant_values=255)[:, :width]
