"""The folder that shards go into. It is new, empty, or holds shards of the same kind."""

import re
from pathlib import Path

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.receipts import RECEIPTS
from wince.shards.store.format import FEATURES, INDEX, LABELS, MANIFEST, TAR, Manifest, read_manifest
from wince.shards.store.inspection import SHEET

STEM = r"(\w+-)?[0-9a-f]{10}"
WRITTEN = "|".join([*(STEM + re.escape(suffix) for suffix in (TAR, INDEX, LABELS)), *map(re.escape, (MANIFEST, SHEET))])
OURS = re.compile(rf"{WRITTEN}|\.({WRITTEN}){re.escape(files.PARTIAL)}|\.lock|{FEATURES}|{re.escape(RECEIPTS)}")
LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|lost\+found")


def earlier_manifest(out: Path) -> Manifest | None:
    """That of the last run that finished. Without one, the folder may hold only what a killed run leaves."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: it is a file. Name a new or empty folder.")
    names = sorted(path.name for path in out.glob("*"))
    others = [name for name in names if not (OURS.fullmatch(name) or LITTER.fullmatch(name))]
    try:
        if (out / MANIFEST).exists():
            return read_manifest(out)
    except InputError:
        if own_files(out, TAR):  # Otherwise the file is someone else's, and they must not be told to delete it.
            raise
        others.append(MANIFEST)
    if others:
        raise InputError(f"{out}: it holds other files, such as {others[0]}. Choose a new or empty folder.")
    return None


def own_files(out: Path, suffix: str) -> list[Path]:
    return sorted(path for path in out.glob(f"*{suffix}") if OURS.fullmatch(path.name))
