"""One reader per layout."""

from collections.abc import Callable
from pathlib import Path

from wince.shards.corpora import biovid, recola, sewa, unbc
from wince.shards.corpora.table import reader as table
from wince.shards.recordings.recording import Corpus, Reading

READERS: dict[str, Callable[[Path, Reading], Corpus]] = {
    "unbc": unbc.read,
    "recola": recola.read,
    "biovid": biovid.read,
    "sewa": sewa.read,
    "table": table.read,
}
