"""Arguments that several commands share. Nothing in launch/ imports a heavy library until a command runs."""

import math
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from wince.shards.plumbing.errors import InputError

Preset = Annotated[
    str, Option("--config", metavar="PRESET|FILE", help="clinic, default, small, paper, shallow, or a YAML file.")
]
Target = Annotated[Path, Option(metavar="SHARDS", help="The subjects to be scored.")]
Source = Annotated[Path | None, Option(metavar="SHARDS", help="Other people, with a label on every frame.")]
Out = Annotated[Path, Option(metavar="DIR", help="Where the results go.")]
Test = Annotated[str, Option(metavar="ID,...", help="Test subjects. Patterns such as 'Devel_*' work too.")]
Validation = Annotated[str, Option(metavar="ID,...", help="Validation subjects. Default: a fifth, balanced by label.")]
Train = Annotated[str, Option(metavar="ID,...", help="Training subjects. Default: the rest.")]
Groups = Annotated[str, Option(metavar="GROUP,...", help="Train and validate within these groups; test on the others.")]
Init = Annotated[Path | None, Option(metavar="RUN", help="Start from this finished run, or its model file.")]
Settings = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Changes to the config.")]
Run = Annotated[Path, Argument(metavar="RUN", help="A finished run's folder.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Fps = Annotated[
    float | None, Option(min=0.01, help="Frame rate of inputs that carry none. Image folders default to 25.")
]
Face = Annotated[
    str, Option(help="The patient's face: largest, left, right, a point in percent (30x50), a photo, or a face_id.")
]
Reference = Annotated[Path | None, Option(metavar="CLIP", help="A clip of the patient at rest.")]


def _finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise InputError("--threshold takes a score on your scale. Give a number, or leave it out.")
    return value


Threshold = Annotated[
    float | None, Option(callback=_finite, help="The score at which pain begins. Default: a fifth of the scale.")
]


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer would keep the last value of a repeated option: `--test a --test b` would train on a."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not option.multiple:
                raise InputError(f"{option.opts[0]} is given more than once. Give it once, with commas in a list.")
        return super().parse_args(ctx, args)


def given(**values: object) -> list[str]:
    """The options that have a value."""
    return [f"--{name}" for name, value in values.items() if value]


def listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
