"""Matplotlib figures, for pages that must stand alone and as files for a paper."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

ORANGE, GREY = "#d9480f", "#59626d"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A label's name is the user's text, dollar signs and all.
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.unicode_minus": False,  # A PDF would embed a second font for it.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Journals refuse Type 3.
}


@contextmanager
def styled() -> Iterator[None]:
    """Around whatever draws and saves a figure. A notebook's own style is left alone."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=150, layout="constrained")


def saved(figure: Figure, kind: str) -> bytes:
    with io.BytesIO() as buffer:
        figure.savefig(buffer, format=kind)
        figure.set_layout_engine("none")  # It is laid out now, and a second format need not pay for that again.
        return buffer.getvalue()


def inline(figure: Figure) -> Markup:
    """As SVG, so that its text can be read at any size."""
    text = saved(figure, "svg").decode()
    return Markup(text[text.index("<svg") :])
