"""Every page is a title, a plain answer, and sections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from wince.trainer.reports.charts import Curve
from wince.trainer.scores.summary import DISCLAIMER
from wince.trainer.scores.table import Table
from wince.trainer.scores.terms import TERMS


class Link(str):
    """Text that a page makes a link of. In a terminal or a file it stays text."""

    href: str

    @classmethod
    def to(cls, path: str, text: str = "", fragment: str = "") -> Self:
        link = cls(text or path)
        link.href = quote(path) + fragment
        return link


@dataclass(frozen=True)
class Section:
    heading: str
    text: str = ""
    files: Sequence[Link] = ()
    table: Table | None = None
    curves: Sequence[Curve] = ()
    pictures: Mapping[str, Markup] = field(default_factory=dict)
    """By caption."""
    notes: Sequence[str] = ()
    terms: Mapping[str, str] = field(default_factory=dict)
    config: str = ""


def clock(seconds: float, hours: bool = False) -> str:
    """As a player shows it, with tenths."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return (f"{minutes // 60}:{minutes % 60:02}" if hours or minutes >= 60 else str(minutes)) + f":{tenths / 10:04.1f}"


@cache
def _templates() -> Environment:
    loader = PackageLoader(__package__)
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.globals |= {"disclaimer": DISCLAIMER, "terms": TERMS, "clock": clock}
    return templates


def render(
    title: str,
    answer: Sequence[str],
    caveats: Sequence[str],
    sections: Sequence[Section],
    template: str = "base.html",
    **more: Any,
) -> str:
    page = _templates().get_template(template)
    return page.render(title=title, answer=answer, caveats=caveats, sections=sections, **more)
