"""One reader per layout."""

from collections.abc import Callable
from pathlib import Path

from shards.corpora import biovid, recola, sewa, table, unbc
from shards.recording import Corpus, Reading

READERS: dict[str, Callable[[Path, Reading], Corpus]] = {
    "unbc": unbc.read,
    "recola": recola.read,
    "biovid": biovid.read,
    "sewa": sewa.read,
    "table": table.read,
}
