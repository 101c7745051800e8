"""`wince demo`: the whole pipeline, on faces that it draws itself."""

from pathlib import Path
from typing import Annotated

from typer import Option

from wince.launch import data_commands, model_commands, options, train
from wince.launch.terminal import say

STEPS = "steps=150"


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the demo's files go.")] = Path("demo"),
    settings: options.Settings = None,
) -> None:
    """Draw synthetic face videos, shard them, train, and score an unseen one."""
    from wince.shards.build import build
    from wince.shards.corpora.drawn import draw_corpus
    from wince.shards.recordings.recording import ShardOptions
    from wince.trainer.config.settings import SCENARIOS, load_config
    from wince.trainer.scores.summary import SYNTHETIC

    settings = [STEPS, *(settings or ())]
    source = out / "source" if SCENARIOS[load_config("small", settings).scenario].source else None
    say(f"{SYNTHETIC}\nDrawing videos in {out / 'videos'}")
    drawn = draw_corpus(out / "videos")
    build("table", drawn.source, out / "source", 64, ShardOptions(synthetic=True))
    build("table", drawn.labels, out / "target", 64, ShardOptions(synthetic=True, frame_labels=drawn.truth))
    data_commands.inspect(out / "target")
    train.train("small", out / "target", out / "run", source, drawn.test, drawn.validation, settings=settings)
    model_commands.predict(out / "run", [str(drawn.unseen)], out / "predictions", page=True)
    say(f"Open {out / 'run/report.html'} and {out / 'predictions' / drawn.unseen.stem}.html.\n{SYNTHETIC}")
