"""`wince shard`: a corpus in, a shard folder out."""

import multiprocessing
import zlib
from collections import Counter, defaultdict
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from wince.shards.corpora import READERS
from wince.shards.plumbing import files, workers
from wince.shards.plumbing.errors import InputError, nearest, raise_all
from wince.shards.recordings.recording import Corpus, Recording, Scale, ShardOptions
from wince.shards.recordings.subjects import respelled, respellings
from wince.shards.store.destination import earlier_manifest, own_files
from wince.shards.store.films import same_films
from wince.shards.store.format import FACE_PIPELINE, MANIFEST, TAR, VERSION, Manifest, Shard
from wince.shards.store.writer import UNIT_PSPI, Writer, Written
from wince.shards.tables import units
from wince.shards.video import frames as video

SIZE = 224


@dataclass(frozen=True)
class Built:
    manifest: Manifest
    reused: int
    unlisted: list[str]
    """Tars from an earlier run that the input no longer names. They are left for the user to delete."""
    failures: list[str]
    remarks: list[str]


def build(layout: str, source: Path, out: Path, size: int | None, options: ShardOptions) -> Built:
    if layout not in READERS:
        raise InputError(f"Unknown layout '{layout}'. Did you mean '{nearest(layout, READERS)}'?")
    if not source.exists():
        raise InputError(f"{source}: no such file or folder. Check the path.")
    old = earlier_manifest(out)
    if old and old.layout == layout == "table" and not options.scale and old.scales["score"].high is not None:
        options = replace(options, scale=old.scales["score"])  # Forgetting the option must not change the model.
    corpus = READERS[layout](source, options)
    if not corpus.recordings:
        raise InputError(f"{source}: no recordings found for the '{layout}' layout. See docs/data.md.")
    raise_all([f"{source}: {respelled(*pair)}" for pair in respellings(one.subject for one in corpus.recordings)])
    kinds = {units.holds_units(recording.media) for recording in corpus.recordings}
    if len(kinds) > 1:
        raise InputError(f"{source}: it mixes videos with action-unit tables. Shard each kind on its own.")
    face_size = None if True in kinds else size or SIZE
    _check_options(source, corpus, size, options.fps, bool(face_size))
    if old and (old.layout, old.size) != (layout, face_size):
        kind = f"{old.size} px faces" if old.size else "action units"
        raise InputError(f"{out}: it holds '{old.layout}' shards of {kind}. Choose another folder.")
    with files.owning(out):
        for partial in own_files(out, files.PARTIAL):
            partial.unlink()
        threads = max(1, workers.cores() // len(corpus.recordings))
        writer = Writer(out=out, size=size or SIZE, fps=options.fps, threads=threads)
        results = _write_apart(corpus, writer, bool(face_size))
        written = sorted((r for r in results if isinstance(r, Written)), key=lambda r: r.entry.name)
        failures = sorted(str(r) for r in results if isinstance(r, InputError))
        if not written:
            raise InputError("\n".join(failures))
        usual = Counter(one.units for one in written).most_common(1)[0][0]
        failures += [
            f"{one.entry.name}: its tool or columns differ from the other tables'. Export all with one tool."
            for one in written
            if one.units != usual
        ]
        manifest = Manifest(
            version=VERSION,
            layout=layout,
            size=face_size,
            units=usual,
            synthetic=options.synthetic,
            face_pipeline=FACE_PIPELINE,
            scales=corpus.scales | ({UNIT_PSPI: Scale(low=0, circular=True)} if usual else {}),
            recordings=[one.entry for one in written if one.units == usual],
        )
        files.write(out / MANIFEST, manifest.model_dump_json(indent=1))
    listed = {entry.stem for entry in manifest.recordings}
    unlisted = [tar.name for tar in own_files(out, TAR) if tar.stem not in listed]
    remarks = [f"{one.entry.name}: {remark}" for one in written for remark in one.remarks]
    return Built(manifest, sum(one.reused for one in written), unlisted, failures, remarks)


def _check_options(source: Path, corpus: Corpus, size: int | None, fps: float | None, faces: bool) -> None:
    if size and not faces:
        raise InputError(f"--size has no effect: {source} holds action units, not faces. Leave it out.")
    lacks_clock = video.lacks_clock if faces else units.lacks_clock
    # A file that cannot be read is reported when it is sharded.
    if fps and not any(workers.caught(lacks_clock, one.media) for one in corpus.recordings if not one.clock_s):
        raise InputError(f"--fps has no effect: every recording in {source} has times of its own. Leave it out.")


def _write_apart(corpus: Corpus, writer: Writer, faces: bool) -> list[Written | InputError]:
    """Refuse one film under two subjects. Those that begin alike go first, so a copy is found before the long wait."""
    by_opening = defaultdict(list)
    for recording in corpus.recordings:
        by_opening[_opening(recording.media, faces)].append(recording)
    suspects = {one.name for alike in by_opening.values() if len({one.subject for one in alike}) > 1 for one in alike}
    results: list[Written | InputError] = []
    for suspect in (True, False):
        if recordings := [one for one in corpus.recordings if (one.name in suspects) == suspect]:
            results += _write_all(recordings, writer, faces)
            _refuse_copies(corpus, writer.out, [result for result in results if isinstance(result, Written)])
    return results


def _opening(media: Path, faces: bool) -> object:
    """Something cheap that copies share, in whatever container."""
    with suppress(InputError, OSError):
        if faces:
            with closing(video.read_frames(media)) as frames:  # type: ignore[type-var]
                return next(zlib.crc32(image.tobytes()) for _, image in frames if image is not None)
        return files.sha256(media)
    return media


def _refuse_copies(corpus: Corpus, out: Path, written: list[Written]) -> None:
    order = {recording.name: number for number, recording in enumerate(corpus.recordings)}
    shards = [Shard(out, one.entry) for one in written]
    pairs = sorted({tuple(sorted(order[shard.entry.name] for shard in pair)) for pair in same_films(shards, shards)})
    involved = {number for pair in pairs for number in pair}
    for one, shard in zip(written, shards, strict=True):
        if order[one.entry.name] in involved and not one.reused:
            for suffix in one.entry.sha256:
                shard.path(suffix).unlink()
    raise_all(
        f"{copy.place or copy.media}: {copy.name} of subject '{copy.subject}' is the same film as {first.name} of "
        f"subject '{first.subject}'. Give both one subject, or remove one."
        for first, copy in ([corpus.recordings[number] for number in pair] for pair in pairs)
    )


def _write_all(recordings: list[Recording], writer: Writer, faces: bool) -> list[Written | InputError]:
    if faces:
        import wince.shards.store.crops  # noqa: F401  Imported here once, instead of in every forked worker.
    frames = multiprocessing.Value("q", 0, lock=False)  # Only shown, so a lost count is harmless.

    def count() -> None:
        frames.value += 1

    results, console = list[Written | InputError](), Console(stderr=True)
    total = len(recordings)
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, auto_refresh=False) as bar:
        task = bar.add_task("Sharding", total=total)

        def show() -> None:
            bar.update(task, completed=len(results), description=f"Sharding, {frames.value:,} frames", refresh=True)

        for result in workers.each(lambda recording: writer.write(recording, count), recordings, show):
            results.append(result)
            if not console.is_terminal and len(results) % max(10, total // 20) == 0:
                console.print(f"Sharded {len(results)} of {total} recordings")
    return results
