"""What commands print, and how they end."""

import gc
import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from wince.shards.plumbing.errors import InputError
from wince.trainer.scores.table import Table


def say(text: str) -> None:
    print(text, flush=True)


def warn(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr, flush=True)


def say_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    lines = [[str(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    say("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def say_tables(tables: Iterable[Table]) -> None:
    for block in (block for table in tables if table.rows for block in table.blocks()):
        say_table(block.header, block.rows)
        say("")


def say_scores(scores: dict[str, Any]) -> None:
    """The answer comes last, where a terminal leaves it in view."""
    from wince.trainer.scores import summary

    rows, level = {"": scores}, summary.main_level(scores)
    tables = [summary.score_table(rows), summary.group_table(rows, level), summary.episode_table(rows)]
    say_tables([*tables, summary.guess_table(rows, [level])])
    say("\n".join([*summary.score_notes(scores), "", *summary.plain_answer(scores), *summary.caveats(scores)]))


def run(command: Callable[[], object]) -> None:
    """A user's mistake, or a full disk, ends in one message and status 2."""
    gc.set_threshold(*gc.get_threshold()[:2], 1000)  # Full sweeps of what imports leave are a tenth of start-up.
    try:
        command()
    except (InputError, OSError) as error:
        if os.environ.get("LOCAL_RANK", "0") != "0":
            time.sleep(5)  # If rank 0 has the same message, the launcher ends this rank before it repeats it.
        if isinstance(error, OSError) and error.filename:
            warn(f"{error.filename}: {error.strerror}. Put that right, then run the same command again.")
        else:
            warn(str(error))
        sys.exit(2)
    finally:
        gc.freeze()  # Nor need they be swept on the way out.
