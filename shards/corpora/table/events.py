"""Event logs, as BORIS and The Observer write them: a state may take one row to start and another to stop."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

KINDS = {
    **{word.upper(): word for word in ("start", "stop", "point", "state")},
    **{f"State {word}": word for word in ("start", "stop", "point")},
    "Point": "point",
}


class Edge(NamedTuple):
    time_s: float
    starts: bool
    score: float
    place: int


def event_kind(cells: Iterable[str | None]) -> str:
    """Start, stop, point or state; empty for a row that is no event. The tools' names for the column vary."""
    return next((KINDS[cell] for cell in cells if cell in KINDS), "")


def states(edges: Iterable[Edge]) -> Iterator[tuple[Edge, Edge | None]]:
    """Each start with the next stop of its score, and each edge that has no partner with None."""
    running: dict[float, Edge] = {}
    for edge in sorted(edges):  # At one time a stop comes first, so a state may follow another of the same score.
        start = running.pop(edge.score, None)
        if edge.starts:
            running[edge.score] = edge
        if start:
            yield start, None if edge.starts else edge
        elif not edge.starts:
            yield edge, None
    yield from ((start, None) for start in running.values())
