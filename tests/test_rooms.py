"""The layout that docs/architecture.md describes."""

import ast
import re

from tests.commands import ROOT

ROOMS = [
    "launch",
    "tuning",
    *(f"trainer/{room}" for room in ["training", "explain", "reports", "inference", "runs", "scores", "data"]),
    *(f"trainer/{room}" for room in ["config", "models", "objectives", "parallel"]),
    *(f"shards/{room}" for room in ["build", "corpora", "store", "faces", "video", "tables", "recordings", "plumbing"]),
]
"""A room imports only those after it."""
SOURCES = [path for top in ("launch", "tuning", "trainer", "shards") for path in (ROOT / top).rglob("*.py")]


def room_of(path):
    return next((at for at, room in enumerate(ROOMS) if re.match(rf"{room}\b", path)), None)


def imported(source):
    for node in ast.walk(ast.parse(source.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


def test_imports_run_one_way():
    upward = [
        (str(source), name)
        for source in SOURCES
        for name in imported(source)
        if name.startswith("wince.")
        and room_of(name.removeprefix("wince.").replace(".", "/")) < room_of(source.relative_to(ROOT).as_posix())
    ]
    assert not upward


def test_a_room_is_small_and_says_what_it_is_for():
    for folder in {source.parent for source in SOURCES}:
        assert ast.get_docstring(ast.parse((folder / "__init__.py").read_text())), folder
        assert len(list(folder.glob("[!_]*.py"))) <= 12, folder
