"""Find the file that a table's cell names."""

import os
import unicodedata
from functools import cache
from pathlib import Path, PureWindowsPath

from wince.shards.recordings.recording import VIDEO_SUFFIXES

PROJECT_SUFFIX = ".eaf"
"""ELAN names its own file, which it calls after the video."""


class Locator:
    """Paths as Windows and macOS read them: either slash, any letter case, either form of accents.

    Annotation tools write the path on the annotator's machine, or a name without its suffix. Both are looked for here.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.moved: dict[Path, PureWindowsPath] = {}
        self.find, self._entries = cache(self._find), cache(_entries)

    def _find(self, cell: str) -> Path:
        if not cell:
            raise ValueError("'video' is empty. Name the file, on every row.")
        if path := self._walk(Path(cell.replace("\\", "/")).parts):
            return path
        written = PureWindowsPath(cell)
        for first in range(1, len(written.parts)) if written.anchor else ():
            if path := self._walk(written.parts[first:]):
                if self.moved.setdefault(path, written) != written:
                    raise ValueError(f"'{cell}' and '{self.moved[path]}' would both be {path}. Correct the paths.")
                return path
        raise ValueError(f"no file '{cell}'. Paths are relative to the table's folder.")

    def _walk(self, parts: tuple[str, ...]) -> Path | None:
        path = self.folder
        for depth, part in enumerate(parts, start=1):
            alike = [path / part]
            if not os.path.exists(alike[0]):  # noqa: PTH110  Path's raises on a name too long, or a closed folder.
                alike = self._entries(path).get(_folded(part), [])
            if depth == len(parts) and (not alike or _folded(part).endswith(PROJECT_SUFFIX)):
                stem = _folded(part).removesuffix(PROJECT_SUFFIX)
                alike = [video for suffix in VIDEO_SUFFIXES for video in self._entries(path).get(stem + suffix, [])]
            if len(alike) != 1:
                return None
            path = alike[0]
        return path


def _entries(folder: Path) -> dict[str, list[Path]]:
    entries: dict[str, list[Path]] = {}
    for entry in folder.glob("*"):
        entries.setdefault(_folded(entry.name), []).append(entry)
    return entries


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
