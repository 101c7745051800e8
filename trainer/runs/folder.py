"""A run's folder: what it was started with, and the journal of what happened since."""

import json
import os
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.receipts import Receipts
from wince.shards.store.format import ShardSet
from wince.shards.tables.sheets import read_text
from wince.trainer.config import BAGS, CONFIG, JOURNAL, METRICS_FILE, MODEL, PREDICTIONS, RECORD, REPORT
from wince.trainer.config.settings import Config, flatten, load_config, read_settings
from wince.trainer.data.job import Job
from wince.trainer.scores.metrics import Scores

VERSION = 2
MOST_DIFFERENCES = 8


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def finished(self) -> bool:
        """metrics.json is written last."""
        return (self.path / METRICS_FILE).is_file()

    @property
    def version(self) -> int:
        """Of the format that the run was started in."""
        return self.read(RECORD).get("version", 1) if (self.path / RECORD).is_file() else VERSION

    @property
    def config(self) -> Config:
        return self.as_begun(load_config(str(self.path / CONFIG)))

    def as_begun(self, config: Config) -> Config:
        """A preset's keys that are newer than the run must not change it."""
        begun = (self.path / RECORD).is_file()
        return config.as_begun(flatten(read_settings(self.path / CONFIG))) if begun else config

    def read(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads(read_text(self.path / name)))
        except (ValueError, TypeError):
            raise InputError(f"{self.path / name}: damaged. Restore it, or choose another --out.") from None

    def begin(self, job: Job, init: Mapping[str, object] | None = None) -> None:
        """Start the folder, or make sure that it was started for this very job."""
        data = {role: fingerprint(folder) for role, folder in job.shard_folders.items()}
        record = {"subjects": job.fold.model_dump(), "data": data, "init": init}
        if (self.path / RECORD).is_file():
            stored = self.read(RECORD)
            was = self.config.flat() | flatten({key: stored.get(key) for key in record})
            refuse_changes(self.path, was, job.config.flat() | flatten(record))
        else:
            claim_empty(self.path, {CONFIG: job.config.to_yaml()})
            files.write(self.path / CONFIG, job.config.to_yaml())
            files.write_json(self.path / RECORD, {"version": VERSION, "id": uuid.uuid4().hex} | record)
        if self.version == 1 and not self.finished:
            Receipts(self.path).adopt([MODEL, PREDICTIONS, BAGS, REPORT])

    def abandon(self) -> None:
        for name in (RECORD, CONFIG, JOURNAL):
            (self.path / name).unlink(missing_ok=True)

    def log(self, step: int, values: Scores) -> None:
        with (self.path / JOURNAL).open("a") as file:
            file.write(json.dumps({"step": step, **values}) + "\n")

    def journal_bytes(self) -> int:
        """The journal's length, once it is on the disk."""
        with (self.path / JOURNAL).open("ab") as file:
            os.fsync(file.fileno())
            return file.tell()

    def rewind(self, length: int) -> None:
        """Forget the steps that a killed run took after its last checkpoint."""
        os.truncate(self.path / JOURNAL, min(length, self.journal_bytes()))

    def journal(self, offset: int = 0) -> tuple[list[dict[str, Any]], int]:
        """The whole lines from `offset` on, and where they end."""
        if not (self.path / JOURNAL).is_file():
            return [], offset
        with (self.path / JOURNAL).open("rb") as file:
            file.seek(offset)
            text = file.read()
        text = text[: text.rfind(b"\n") + 1]
        return [json.loads(line) for line in text.splitlines()], offset + len(text)

    def ccc_at(self, step: int) -> float | None:
        """The validation CCC of the round that ended at `step`."""
        return {row["step"]: row["validation/ccc"] for row in self.journal()[0] if "validation/ccc" in row}.get(step)


def fingerprint(folder: Path) -> dict[str, str]:
    """What training takes from a shard folder. `--scale` changes what the weights mean, and no recording's checksum."""
    shards = ShardSet(folder)
    scales = shards.manifest.scales if shards.manifest.layout == "table" else {}
    declared = {f"{name} --scale": f"{one.low:g}:{one.high:g}" for name, one in scales.items() if one.high is not None}
    return shards.checksums() | declared


def claim_empty(folder: Path, ours: Mapping[str, str]) -> None:
    """Refuse a folder with anything in it but the files that a killed start left."""
    for path in files.visible(folder):
        if not (path.is_file() and path.name in ours and path.read_bytes() == ours[path.name].encode()):
            raise InputError(f"{folder}: it holds other files, such as {path.name}. Choose a new or empty folder.")


def refuse_changes(folder: Path, was: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    changes = [
        f"  {key}: was {was.get(key, 'absent')}, now {now.get(key, 'absent')}"
        for key in sorted({*was, *now})
        if was.get(key) != now.get(key)
    ]
    if changes:
        more = [f"  ... and {len(changes) - MOST_DIFFERENCES} more"] * (len(changes) > MOST_DIFFERENCES)
        head = f"{folder}: it was started with other settings or data. Restore them, or choose another --out."
        raise InputError("\n".join([head, *changes[:MOST_DIFFERENCES], *more]))
