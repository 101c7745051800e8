"""Which input's results go under which name, in a folder that `predict` and `explain` write to again and again."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.receipts import Receipts

OWNERS = ".inputs.json"
LEDGER = TypeAdapter(dict[str, str])


class Names(NamedTuple):
    """One input's results."""

    scores: str
    episodes: str
    video: str
    page: str
    explanation: str
    maps: str
    contributions: str
    ranking: str

    @classmethod
    def of(cls, stem: str) -> "Names":
        explained = (f"{stem}.explained{end}" for end in (".html", ".png", ".csv", ".ranking.csv"))
        return cls(f"{stem}.csv", f"episodes/{stem}.csv", f"{stem}.scored.mp4", f"{stem}.html", *explained)


def claim_stems(out: Path, inputs: Sequence[Path]) -> list[str]:
    """A stem for each input's results. No two inputs share a name, even across commands, nor take a user's."""
    with files.owning(out, wait_s=10):
        stems = {owner: stem for stem, owner in _read_ledger(out / OWNERS).items()}
        claimed = [name for stem in stems.values() for name in Names.of(stem)]
        Receipts(out).adopt(claimed)
        present = (path.relative_to(out).as_posix() for path in [*out.iterdir(), *out.glob("episodes/*")])
        taken = {name.lower() for name in [*claimed, *present]}
        keys = [files.sha256(bytes(path.resolve())) for path in inputs]
        for path, key in zip(inputs, keys, strict=True):
            stem = first = path.resolve().name if path.is_dir() else path.stem
            number = 1
            while key not in stems and taken.intersection(Names.of(stem.lower())):
                number += 1
                stem = f"{first}-{number}"
            taken.update(Names.of(stems.setdefault(key, stem).lower()))
        files.write_json(out / OWNERS, {stem: owner for owner, stem in stems.items()})
    return [stems[key] for key in keys]


def _read_ledger(path: Path) -> dict[str, str]:
    try:
        return LEDGER.validate_python(json.loads(path.read_bytes())) if path.exists() else {}
    except ValueError:
        raise InputError(
            f"{path}: damaged, so it is not known whose results this folder holds. Choose another --out, or delete "
            "this file: the old results then stay, and new ones get other names."
        ) from None
