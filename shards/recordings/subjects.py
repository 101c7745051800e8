"""When two subject ids may be one person. Sharding, folds and the source all ask here."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

WHOLE_NUMBER = re.compile(r"(\d+)[.,]0+")


@cache
def person(subject: str) -> str:
    """What is left of an id without its case, accents, punctuation and leading zeros.

    Numbers stay apart, so P1-1 is not P11 and 1.1 is not 1.10. A spreadsheet's 7.0 is 7.
    """
    text = plain_letters(subject).strip()
    if whole := WHOLE_NUMBER.fullmatch(text):
        text = whole[1]
    kept = "".join(letter if unicodedata.category(letter).startswith(("L", "M", "N", "So")) else " " for letter in text)
    numbered = re.sub(r"\d+", lambda run: ("".join(str(int(digit)) for digit in run[0]).lstrip("0") or "0") + ".", kept)
    return numbered.replace(" ", "") or text


def plain_letters(text: str) -> str:
    """In lower case and without accents. Marks that spell a sound, as in Hindi or Japanese, stay."""
    letters = "".join(map(_unaccented, unicodedata.normalize("NFKC", text))).casefold()
    return re.sub("[\u0300-\u036f]", "", letters)


def _unaccented(letter: str) -> str:
    # By Unicode's name, because ø and ł do not decompose.
    with suppress(KeyError, ValueError):
        return unicodedata.lookup(unicodedata.name(letter).partition(" WITH ")[0])
    return letter


def respellings(subjects: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each pair of different ids that may be one person, the earlier first."""
    known: dict[str, list[str]] = {}
    for subject in dict.fromkeys(subjects):
        spellings = known.setdefault(person(subject), [])
        yield from ((earlier, subject) for earlier in spellings)
        spellings.append(subject)


def respelled(first: str, second: str) -> str:
    return f"subjects '{second}' and '{first}' look like one person. Spell them alike, or apart."
