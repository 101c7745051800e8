"""Data sets as they were unpacked, read into recordings: one reader for each layout, and the demo's drawn faces."""

from collections.abc import Callable
from pathlib import Path

from wince.shards.corpora import biovid, recola, sewa, unbc
from wince.shards.corpora.table import reader as table
from wince.shards.recordings.recording import Corpus, ShardOptions

READERS: dict[str, Callable[[Path, ShardOptions], Corpus]] = {
    "unbc": unbc.read,
    "recola": recola.read,
    "biovid": biovid.read,
    "sewa": sewa.read,
    "table": table.read,
}
