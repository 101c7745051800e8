"""The `wince` command."""

import typer

from wince.launch import data_commands, demo, model_commands, options, study_commands, terminal, train

app = typer.Typer(
    help="Learn to score pain in every frame of a face video. A research tool, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    data_commands.shard,
    data_commands.inspect,
    train.train,
    study_commands.tune,
    study_commands.study,
    model_commands.predict,
    model_commands.score,
    model_commands.explain,
    model_commands.export,
):
    app.command(cls=options.Command)(command)


def main() -> None:
    terminal.run(app)


if __name__ == "__main__":
    main()
