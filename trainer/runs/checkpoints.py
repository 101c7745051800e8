"""Checkpoints as safetensors, since DeepSpeed's own are written in place and unpickled on loading."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError

VERSION = 1
KEPT = 2
PARTS = ("model", "optimizer", "best")
NAMES = f"{'[0-9]' * 8}-{'[0-9a-f]' * 16}.safetensors"
"""A step and a checksum. Any other file in the folder is the user's."""


@dataclass
class Progress:
    """With the tensors, all that the next step depends on. Random numbers and schedules follow from `step`."""

    step: int = 0
    best_step: int = 0
    """That of the weights that are kept, whose score may be up to `tolerance` below the best."""
    best_score: float | None = None
    stale_rounds: int = 0
    journal_bytes: int = 0


@dataclass
class Checkpoint:
    progress: Progress = field(default_factory=Progress)
    tensors: dict[str, dict[str, Tensor]] = field(default_factory=dict)


def save_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    flat = {
        f"{part}/{name}": tensor.detach().to("cpu", copy=True)
        for part, tensors in checkpoint.tensors.items()
        for name, tensor in tensors.items()
    }
    header = json.dumps({"version": VERSION} | asdict(checkpoint.progress))
    content = safetensors.torch.save(flat | {"progress": torch.tensor(list(header.encode()), dtype=torch.uint8)})
    folder.mkdir(exist_ok=True)
    files.write(folder / f"{checkpoint.progress.step:08d}-{files.sha256(content)[:16]}.safetensors", content)
    for stale in [*_newest_first(folder)[KEPT:], *folder.glob(f".*{files.PARTIAL}")]:
        stale.unlink()


def load_checkpoint(folder: Path) -> tuple[Checkpoint | None, list[str]]:
    """The newest whole checkpoint, and a notice for each damaged one, which is set aside."""
    damaged, found = [], None
    for path in _newest_first(folder):
        content = path.read_bytes()
        if path.stem.endswith(files.sha256(content)[:16]) and (found := _parse(path, content)):
            break
        damaged.append(path)
    for path in damaged:
        path.replace(path.with_suffix(".damaged"))
    resumed = f"the checkpoint of step {found.progress.step}" if found else "the start"
    return found, [
        f"{path}: damaged (its checksum or content is wrong). Falling back to {resumed}." for path in damaged
    ]


def _parse(path: Path, content: bytes) -> Checkpoint | None:
    try:
        flat = safetensors.torch.load(content)
        header = json.loads(bytes(flat.pop("progress").tolist()))
        if header.pop("version") > VERSION:
            raise InputError(f"{path}: it is from a newer wince. Upgrade wince.")
        tensors = {p: {k.removeprefix(f"{p}/"): v for k, v in flat.items() if k.startswith(f"{p}/")} for p in PARTS}
        return Checkpoint(Progress(**header), tensors)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        return None


def _newest_first(folder: Path) -> list[Path]:
    return files.visible(folder, NAMES)[::-1]
