"""Predictions files, and the scores that follow from them. Nothing here imports torch."""

from array import array
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wince.shards.plumbing.csv_out import from_text, write_csv
from wince.shards.plumbing.errors import MOST_PROBLEMS_SHOWN, InputError, raise_all
from wince.shards.tables.sheets import Row, read_sheets
from wince.trainer.config import BAGS, PREDICTIONS
from wince.trainer.scores.metrics import METRICS, agreement

FRAME_COLUMNS = ("subject", "video", "frame", "time", "truth", "prediction")
BAG_COLUMNS = ("subject", "video", "start", "end", "truth", "prediction")
WINDOW = 64


def write_frame(path: Path, table: pd.DataFrame) -> None:
    write_csv(path, list(table.columns), table.itertuples(index=False))


def read_results(path: Path, columns: Sequence[str] = FRAME_COLUMNS) -> pd.DataFrame:
    """A row is kept as its numbers and two shared names, so that a table at the size limit fits in memory."""
    sheets = (sheet for sheet in read_sheets(path, [name for name in columns if name != "time"], {}) if sheet.header)
    first, names, lines, problems = next(sheets), cache(from_text), array("q"), list[str]()
    cells: dict[str, Any] = {"subject": [], "video": []}
    cells |= {name: array("d") for name in columns[2:] if name in first.header}
    for row in chain.from_iterable(sheet.rows for sheet in chain([first], sheets)):
        try:
            row.check_width()
            if not (row["subject"] and row["video"]):
                raise ValueError("'subject' or 'video' is empty. Fill it in, or remove the row.")
            for name, column in cells.items():
                column.append(names(row[name]) if name in ("subject", "video") else _number(row, name))
            lines.append(row.line)
        except ValueError as error:
            problems.append(f"{path}, line {row.line}: {error}" if len(problems) < MOST_PROBLEMS_SHOWN else "")
    raise_all(problems)
    table = pd.DataFrame(
        {name: np.asarray(one, object if isinstance(one, list) else float) for name, one in cells.items()}
    )
    if "frame" in table and (twice := table.duplicated(["subject", "video", "frame"])).any():
        raise InputError(f"{path}, line {lines[twice.argmax()]}: this frame is listed twice. Keep one row.")
    return table


def _number(row: Row, name: str) -> float:
    return np.nan if name in ("truth", "prediction") and row[name].lower() in ("", "nan", "na") else row.number(name)


def read_run_results(predictions: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A predictions file and, if it is a run's own, those of the bags beside it that its rows bear out."""
    frames, beside = read_results(predictions), predictions.with_name(BAGS)
    if frames.empty:
        raise InputError(f"{predictions}: it has no rows. Name a run's {PREDICTIONS}.")
    if predictions.name != PREDICTIONS or not beside.is_file():
        return frames, pd.DataFrame(columns=BAG_COLUMNS)
    bags = read_results(beside, BAG_COLUMNS)
    videos, borne_out = frames.groupby(["subject", "video"]).indices, pd.Series(False, bags.index)
    for video, own in bags.groupby(["subject", "video"]):
        if video in videos:
            borne_out[own.index] = _borne_out(own, frames.iloc[videos[video]])
    return frames, bags[borne_out]


def _borne_out(bags: pd.DataFrame, frames: pd.DataFrame) -> pd.Series:
    """A bag's prediction is that of one of its frames. Rows that were filtered out, or rescored, no longer hold it."""
    found = bags["prediction"].isin(frames["prediction"]) | bags["prediction"].isna()
    if "time" not in frames:
        return found
    times_s = np.sort(frames["time"])
    return found & (bags["end"] >= times_s[0]) & (bags["start"] <= times_s[-1] + np.diff(times_s).max(initial=0))


def levels_of(frames: pd.DataFrame, bags: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The (subject, truth, prediction) pairs of each level. Windows and videos take their frames' maximum."""
    scored = frames.dropna(subset=["truth", "prediction"])
    scored = scored.assign(window=scored["frame"] // WINDOW)

    def peaks(*keys: str) -> pd.DataFrame:
        return scored.groupby(["subject", *keys], as_index=False)[["truth", "prediction"]].max()

    levels = {"frame": scored, "window": peaks("video", "window"), "video": peaks("video")}
    return levels | ({"bag": bags.dropna(subset=["prediction"])} if len(bags) else {})


def score_results(frames: pd.DataFrame, bags: pd.DataFrame) -> dict[str, Any]:
    """The content of metrics.json."""
    faceless, unlabelled = frames["prediction"].isna(), frames["truth"].isna()
    scores: dict[str, Any] = {name: _score_level(pairs) for name, pairs in levels_of(frames, bags).items()}
    return scores | {
        "frames": len(frames),
        "frames_without_face": int(faceless.sum()),
        "frames_without_truth": int((unlabelled & ~faceless).sum()),
        "bags_without_face": int(bags["prediction"].isna().sum()),
    }


def _score_level(pairs: pd.DataFrame) -> dict[str, Any]:
    def summary(table: pd.DataFrame) -> dict[str, Any]:
        subjects = {name: agreement(own["truth"], own["prediction"]) for name, own in table.groupby("subject")}
        known = {m: [one[m] for one in subjects.values() if one[m] is not None] for m in METRICS}
        return {
            "pooled": agreement(table["truth"], table["prediction"]),
            "subject_mean": {m: float(np.mean(np.array(known[m]))) if known[m] else None for m in METRICS}
            | {"n": len(subjects)},
            "subjects": subjects,
        }

    ours, zero = summary(pairs), summary(pairs.assign(prediction=0.0))
    return ours | {
        "zero": {way: zero[way] for way in ("pooled", "subject_mean")},
        "count": len(pairs),
        "subjects_without_pcc": [name for name, one in ours["subjects"].items() if one["pcc"] is None],
    }


def class_accuracies(bags: pd.DataFrame) -> dict[str, float | None]:
    """BioVid's usual tasks, with fixed thresholds: the nearest of five levels, and baseline against the highest."""
    scored = bags.dropna(subset=["prediction"])
    extremes = scored[scored["truth"].isin([0, 4])]
    hits = {
        "five_class": scored["prediction"].round().clip(0, 4) == scored["truth"],
        "two_class": (extremes["prediction"] >= 2) == (extremes["truth"] == 4),
    }
    return {name: float(hit.mean()) if len(hit) else None for name, hit in hits.items()}
