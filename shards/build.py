"""`wince shard`: a corpus in, a shard folder out."""

import multiprocessing
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from shards import files, workers
from shards.corpora import READERS
from shards.errors import InputError, nearest
from shards.format import INDEX, LABELS, MANIFEST, TAR, VERSION, Manifest, read_manifest
from shards.inspection import SHEET
from shards.recording import Corpus, Reading, Scale
from shards.units import holds_units
from shards.writer import UNIT_PSPI, Writer, Written


@dataclass(frozen=True)
class Built:
    manifest: Manifest
    reused: int
    unlisted: list[str]
    """Tars from an earlier run that the input no longer names. They are left for the user to delete."""
    failures: list[str]


def build(layout: str, source: Path, out: Path, size: int, reading: Reading) -> Built:
    if layout not in READERS:
        raise InputError(f"Unknown layout '{layout}'. Did you mean '{nearest(layout, READERS)}'?")
    if not source.exists():
        raise InputError(f"{source}: no such file or folder. Check the path.")
    corpus = READERS[layout](source, reading)
    if not corpus.recordings:
        raise InputError(f"{source}: no recordings found for the '{layout}' layout. See docs/data.md.")
    kinds = {holds_units(recording.media) for recording in corpus.recordings}
    if len(kinds) > 1:
        raise InputError(f"{source}: it mixes videos with action-unit tables. Shard each kind on its own.")
    face_size = None if True in kinds else size
    _check_destination(out, layout, face_size)
    with files.owning(out):
        for partial in out.glob(f".*{files.PARTIAL}"):
            partial.unlink()
        threads = max(1, workers.cores() // len(corpus.recordings))
        results = _write_all(corpus, Writer(out=out, size=size, fps=reading.fps, threads=threads), bool(face_size))
        written = sorted((r for r in results if isinstance(r, Written)), key=lambda r: r.entry.name)
        failures = sorted(str(r) for r in results if isinstance(r, InputError))
        if not written:
            raise InputError("\n".join(failures))
        units = Counter(one.units for one in written).most_common(1)[0][0]
        failures += [
            f"{one.entry.name}: its tool or columns differ from the other tables'. Export all with one tool."
            for one in written
            if one.units != units
        ]
        manifest = Manifest(
            version=VERSION,
            layout=layout,
            size=face_size,
            units=units,
            synthetic=reading.synthetic,
            scales=corpus.scales | ({UNIT_PSPI: Scale(low=0, circular=True)} if units else {}),
            recordings=[one.entry for one in written if one.units == units],
        )
        files.write(out / MANIFEST, manifest.model_dump_json(indent=1))
    listed = {entry.stem for entry in manifest.recordings}
    unlisted = [tar.name for tar in files.visible(out, f"*{TAR}") if tar.stem not in listed]
    return Built(manifest, sum(one.reused for one in written), unlisted, failures)


def _check_destination(out: Path, layout: str, size: int | None) -> None:
    if (out / MANIFEST).exists():
        old = read_manifest(out)
        if (old.layout, old.size) != (layout, size):
            kind = f"{old.size} px faces" if old.size else "action units"
            raise InputError(f"{out}: it holds '{old.layout}' shards of {kind}. Choose another folder.")
    elif any(not path.name.endswith((TAR, INDEX, LABELS, SHEET)) for path in files.visible(out)):
        raise InputError(f"{out}: it holds other files. Choose a new or empty folder.")


def _write_all(corpus: Corpus, writer: Writer, faces: bool) -> list[Written | InputError]:
    if faces:
        import shards.crops  # noqa: F401  Imported here once, instead of in every forked worker.
    frames = multiprocessing.Value("q", 0, lock=False)  # Only shown, so a lost count is harmless.

    def count() -> None:
        frames.value += 1

    results, console = list[Written | InputError](), Console(stderr=True)
    total = len(corpus.recordings)
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, auto_refresh=False) as bar:
        task = bar.add_task("Sharding", total=total)

        def show() -> None:
            bar.update(task, completed=len(results), description=f"Sharding, {frames.value:,} frames", refresh=True)

        for result in workers.each(lambda recording: writer.write(recording, count), corpus.recordings, show):
            results.append(result)
            if not console.is_terminal and len(results) % max(10, total // 20) == 0:
                console.print(f"Sharded {len(results)} of {total} recordings")
    return results
