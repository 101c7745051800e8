"""Tell wince's own results from a user's files, so that no command replaces or removes the latter.

A result's checksum is kept in a hidden folder beside it. A file without one, or edited since, is the user's.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError

RECEIPTS = ".wince"


@dataclass(frozen=True)
class Receipts:
    folder: Path
    """Names are relative to it."""

    def check(self, *names: str) -> None:
        for name in names:
            if os.path.lexists(self.folder / name) and not self._is_ours(name):
                raise InputError(
                    f"{self.folder / name}: wince did not write this file, or it was changed since, so it is left as "
                    "it is. Move it, or choose another place for the results."
                )

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """The path of a result, for the caller to replace in one step, as `files.replacing` does."""
        self.check(name)
        (self.folder / RECEIPTS).mkdir(parents=True, exist_ok=True)
        (self.folder / name).parent.mkdir(exist_ok=True)
        self._receipt(name).write_bytes(b"")  # Blank, it vouches for the old file or the new, whichever a kill leaves.
        try:
            yield self.folder / name
        finally:
            self._sign(name)

    def write(self, name: str, content: str | bytes) -> None:
        with self.writing(name) as path:
            files.write(path, content)

    def remove(self, *names: str) -> None:
        """Those that are wince's own."""
        for name in filter(self._is_ours, names):
            (self.folder / name).unlink()
            self._sign(name)

    def adopt(self, names: Iterable[str]) -> None:
        """Version 1 kept no receipts. In a folder that it wrote, the results under its own names are taken as ours."""
        if not (self.folder / RECEIPTS).is_dir():
            (self.folder / RECEIPTS).mkdir()
            for name in names:
                self._sign(name)

    def _is_ours(self, name: str) -> bool:
        path, receipt = self.folder / name, self._receipt(name)
        return path.is_file() and receipt.is_file() and receipt.read_bytes() in (b"", files.sha256(path).encode())

    def _sign(self, name: str) -> None:
        if (self.folder / name).is_file():
            files.write(self._receipt(name), files.sha256(self.folder / name))
        else:
            self._receipt(name).unlink(missing_ok=True)

    def _receipt(self, name: str) -> Path:
        """Under a name that a user's search for results does not find."""
        return self.folder / RECEIPTS / files.sha256(os.fsencode(name))[:32]
