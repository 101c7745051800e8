"""Predictions files, written and read."""

import json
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
from wince.shards.tables.sheets import Row, read_sheets, read_text
from wince.trainer.config import BAGS, METRICS_FILE, PREDICTIONS
from wince.trainer.scores.scale import Guesses, ScoreScale

FRAME_COLUMNS = ("subject", "video", "frame", "time", "truth", "prediction")
BAG_COLUMNS = ("subject", "video", "start", "end", "truth", "prediction")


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


def read_basis(predictions: Path, frames: pd.DataFrame, bags: pd.DataFrame) -> tuple[ScoreScale, Guesses]:
    """The scale and the trivial guesses of the run that wrote this file, or else what its own truths show."""
    beside = predictions.with_name(METRICS_FILE)
    try:
        stored = json.loads(read_text(beside)) if predictions.name == PREDICTIONS and beside.is_file() else {}
        if "scale" in stored:
            return ScoreScale(**stored["scale"]), {name: float(one) for name, one in stored["guesses"].items()}
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InputError(f"{beside}: damaged. Restore it, or score a copy of {PREDICTIONS} elsewhere.") from None
    return ScoreScale.from_truth(np.concatenate([frames["truth"], bags["truth"]]).astype(float)), {}
