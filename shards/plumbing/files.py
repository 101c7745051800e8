"""Files that are either whole or absent, whatever kills the writer."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from wince.shards.plumbing.errors import InputError

PARTIAL = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it takes `path`'s place once it is complete and on the disk."""
    partial = path.with_name(f".{path.name}{PARTIAL}")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        # A new one, since PyAV's cannot be changed. The user knows the file by its final name.
        ours = not error.filename or str(error.filename).endswith(partial.name)
        raise OSError(error.errno, error.strerror or str(error), str(path) if ours else error.filename) from error
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, content: object) -> None:
    write(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def sha256(content: Path | bytes | str) -> str:
    if isinstance(content, Path):
        with content.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


@contextmanager
def owning(folder: Path, wait_s: float = 0) -> Iterator[None]:
    """Keep other jobs out of a folder. The system frees the lock when its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(timeout=wait_s)
    except Timeout:
        raise InputError(f"{folder}: another job is using this folder. Wait, or choose another.") from None
    with held:
        yield


def visible(folder: Path, pattern: str = "*") -> list[Path]:
    """A folder's entries in order, without the litter that macOS and Windows leave."""
    return sorted(p for p in folder.glob(pattern) if not p.name.startswith((".", "__MACOSX", "Thumbs.db")))
