"""A table as CSV, Markdown and LaTeX. A subject's name stays text in each."""

import re
from pathlib import Path
from typing import Any

from wince.shards.plumbing.csv_out import write_csv
from wince.shards.plumbing.receipts import Receipts
from wince.trainer.scores.table import Estimate, Table

SUFFIXES = ("csv", "md", "tex")
LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
}
LATEX |= {special: f"\\{special}" for special in "&%$#_{}"}


def write_table(stem: Path, table: Table) -> None:
    receipts = Receipts(stem.parent)
    with receipts.writing(f"{stem.name}.csv") as path:
        _write_csv(path, table)
    text = [[" ".join(str(cell).split()) for cell in row] for row in [table.header, *table.rows]]

    markdown = [
        "| " + " | ".join(re.sub(r"([\\`*_<>|&$~]|\](?=[(\[]))", r"\\\1", cell) for cell in row) + " |" for row in text
    ]
    receipts.write(f"{stem.name}.md", "\n".join([markdown[0], "|---" * len(text[0]) + "|", *markdown[1:], ""]))

    head, *body = (" & ".join(cell.translate(str.maketrans(LATEX)) for cell in row) + r" \\" for row in text)
    lines = [
        rf"\begin{{tabular}}{{{'l' * len(text[0])}}}",
        r"\hline",
        head,
        r"\hline",
        *body,
        r"\hline",
        r"\end{tabular}",
        "",
    ]
    receipts.write(f"{stem.name}.tex", "\n".join(lines))


def _write_csv(path: Path, table: Table) -> None:
    """An estimate becomes three columns of numbers."""
    wide = {i for row in table.rows for i, cell in enumerate(row) if isinstance(cell, Estimate)}

    def cells(index: int, cell: Any) -> list[Any]:
        if isinstance(cell, Estimate):
            numbers = (cell.value, *(cell.interval or (None, None)))
            return [None if number is None else round(number, 4) for number in numbers]
        return [cell, "", ""] if index in wide else [cell]

    header = [
        f"{name}{end}" for i, name in enumerate(table.header) for end in ("", " low", " high")[: 3 if i in wide else 1]
    ]
    write_csv(path, header, ([part for i, cell in enumerate(row) for part in cells(i, cell)] for row in table.rows))
