"""What the published data sets' readers share: finding folders however they were unpacked, and number files."""

from pathlib import Path

import numpy as np

from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.files import visible
from wince.shards.tables.sheets import NUMBER, delimiters_of, read_text

DEPTH = 4


def find_folder(root: Path, *names: str) -> Path | None:
    """The shallowest folder with one of the names, and inside it any twin that unzipping added."""
    wanted, level = {name.lower() for name in names}, [root]
    for _ in range(DEPTH):
        for folder in level:
            if folder.name.lower() in wanted:
                twins = [twin for twin in visible(folder, "*/") if twin.name.lower() in wanted]
                return twins[0] if twins else folder
        level = [child for folder in level for child in visible(folder, "*/")]
    return None


def need_folder(root: Path, *names: str) -> Path:
    """By the first of the names that is there."""
    if folder := next(filter(None, (find_folder(root, name) for name in names)), None):
        return folder
    raise InputError(f"{root}: no {' or '.join(names)} folder in it. Name the folder that you unpacked into.")


def read_numbers(path: Path, skip: int = 0) -> np.ndarray:
    """The rows of numbers under any header, after `skip` columns of text. ARFF reads this way too."""
    rows: list[list[float]] = []
    for line, text in enumerate(read_text(path).splitlines(), start=1):
        text = text.strip(" \t;,")
        cells = [cell.strip(" '\"") for cell in text.split(delimiters_of(text)[0])[skip:]]
        numbers = [float(cell.replace(",", ".")) for cell in cells if NUMBER.fullmatch(cell)]
        if cells and len(numbers) == len(cells) == len(rows[0] if rows else cells):
            rows.append(numbers)
        elif any(cells) and (rows or 2 * len(numbers) >= len(cells)):
            raise InputError(f"{path}, line {line}: a number is missing or unreadable. Unpack the file again.")
        elif {"time", "timestamp"} & {cell.lower() for cell in cells[1:]}:
            raise InputError(f"{path}, line {line}: the columns have been moved. Unpack the file again.")
    if not rows:
        raise InputError(f"{path}: no numbers in it. Unpack the file again.")
    return np.array(rows)


def read_series(path: Path, skip: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A column of times and the columns of values beside it."""
    table = read_numbers(path, skip)
    if table.shape[1] < 2 or (np.diff(table[:, 0]) < 0).any():
        raise InputError(f"{path}: expected rising times, then values. Unpack the file again.")
    return table[:, 0], table[:, 1:]
