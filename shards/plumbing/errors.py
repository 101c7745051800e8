"""The one exception that reaches users as a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_PROBLEMS_SHOWN = 200


class InputError(Exception):
    """Something the user can fix. The text names the file, the cause and the remedy."""


def raise_all(found: Iterable[str]) -> None:
    """Raise every problem at once, so that a table is not fixed one line per attempt."""
    if problems := list(found):
        hidden = len(problems) - MOST_PROBLEMS_SHOWN
        more = [f"... and {hidden} more."] if hidden > 0 else []
        raise InputError("\n".join([*problems[:MOST_PROBLEMS_SHOWN], *more]))


def nearest(name: str, known: Iterable[str]) -> str:
    """The known name most like a mistyped one."""
    return next(iter(get_close_matches(name, list(known), n=1, cutoff=0)), "")
