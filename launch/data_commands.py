"""`wince shard` and `wince inspect`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wince.launch import options
from wince.launch.terminal import say, say_table, warn
from wince.shards.plumbing.errors import InputError, raise_all


def shard(
    layout: Annotated[str, Argument(metavar="unbc|recola|biovid|sewa|table")],
    source: Annotated[Path, Argument(metavar="INPUT", help="The folder as you unpacked it, or your table.")],
    out: Annotated[Path, Argument(metavar="OUT", help="The shard folder to make or update.")],
    size: Annotated[
        int | None, Option(min=16, max=1024, help="The side of a model's view of the face, in pixels. Default: 224.")
    ] = None,
    scale: Annotated[
        str | None, Option(metavar="LOW:HIGH", help="table: the lowest and highest possible score. Reruns keep it.")
    ] = None,
    column: Annotated[
        list[str] | None, Option(metavar="OURS=THEIRS", help="table: your name for one of our columns. Repeatable.")
    ] = None,
    frame_labels: Annotated[
        Path | None, Option(metavar="TABLE", help="table: add rows of video, time and score.")
    ] = None,
    fps: options.Fps = None,
    units: Annotated[bool, Option("--units", help="unbc: store the coded FACS units, not the faces.")] = False,
    expressive_only: Annotated[
        bool, Option("--expressive-only", help="biovid: leave out the usual 20 people.")
    ] = False,
) -> None:
    """Turn videos or action-unit tables into shards. Running it again redoes only what changed."""
    from wince.shards.build import build
    from wince.shards.corpora.table.reader import parse_columns
    from wince.shards.corpora.table.scores import parse_scale
    from wince.shards.recordings.recording import ShardOptions

    for flag, given, owner in (
        ("--scale", scale, "table"),
        ("--column", column, "table"),
        ("--frame-labels", frame_labels, "table"),
        ("--units", units, "unbc"),
        ("--expressive-only", expressive_only, "biovid"),
    ):
        if given and layout != owner:
            raise InputError(f"{flag} belongs to `wince shard {owner}`. Leave it out.")
    ends, names = None if scale is None else parse_scale(scale), parse_columns(column or ())
    choices = ShardOptions(
        fps=fps, units=units, frame_labels=frame_labels, expressive_only=expressive_only, scale=ends, columns=names
    )
    built = build(layout, source, out, size, choices)
    entries = built.manifest.recordings
    say(
        f"{out}: {len(entries)} recordings ({built.reused} unchanged), {sum(e.frames for e in entries):,} frames, "
        f"{sum(e.frames_without_face for e in entries):,} without a face."
    )
    if (stored := built.manifest.scales.get("score")) and stored.high is not None:
        say(f"Scores run from {stored.low:g} to {stored.high:g}.")
    for entry in entries:
        if 2 * entry.frames_without_face > entry.frames:
            warn(f"{entry.name}: no face in {entry.frames_without_face} of {entry.frames} frames.")
    warn(*built.remarks)
    if built.unlisted:
        warn(f"No longer in the input, so not used, but still in {out}: {', '.join(built.unlisted)}")
    raise_all(built.failures)


def inspect(
    shards: Annotated[Path, Argument(metavar="SHARDS")],
    as_json: options.Json = False,
    sheet: Annotated[
        Path | None, Option(metavar="PNG", help="Where to draw the crops. Default: in SHARDS, except with --json.")
    ] = None,
) -> None:
    """Check shards, count what they hold, and draw a contact sheet of the crops."""
    from wince.shards.store.format import ShardSet
    from wince.shards.store.inspection import SHEET, draw_contact_sheet, summarise

    opened = ShardSet(shards)
    if sheet and not opened.manifest.size:
        raise InputError(f"--sheet has no effect: {shards} holds action units, which have no pictures. Leave it out.")
    summary = summarise(opened)
    if as_json:
        say(json.dumps(summary, indent=1))
    else:
        columns = ("recordings", "frames", "frames_without_face")
        rows = [[subject, *(counts[c] for c in columns)] for subject, counts in summary["per_subject"].items()]
        say_table(
            ("Subject", "Recordings", "Frames", "Without a face"),
            [*rows, [f"{len(rows)} subjects", *(summary[c] for c in columns)]],
        )
        for name, kinds in summary["labels"].items():
            for kind, counts in kinds.items():
                say(f"{name}, {kind} per score: " + ", ".join(f"{score}: {count}" for score, count in counts.items()))
        warn(*summary["remarks"])
    if opened.manifest.size and (sheet or not as_json):
        draw_contact_sheet(opened, sheet or shards / SHEET)
        (warn if as_json else say)(f"Contact sheet: {sheet or shards / SHEET}")
