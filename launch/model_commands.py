"""Commands that use a finished run: predict, score, explain and export."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wince.launch import options
from wince.launch.terminal import say, say_scores, warn
from wince.shards.plumbing.errors import InputError, raise_all

LIVE = re.compile(r"-|/dev/video\d+|[a-z]+://.+")


def predict(
    run: options.Run,
    inputs: Annotated[
        list[str],
        Argument(
            metavar="INPUT...",
            help="Videos, folders or unit tables; or one of -, /dev/video0, a stream's URL.",
        ),
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where the results go. Live scores go to standard output.")
    ] = None,
    face: options.Face = "",
    reference: options.Reference = None,
    same_person: Annotated[
        bool, Option("--same-person", help="The inputs show one person, and together give the reference.")
    ] = False,
    fps: options.Fps = None,
    threshold: options.Threshold = None,
    video: Annotated[bool, Option("--video", help="Also write a video with the curve and face box drawn in.")] = False,
    page: Annotated[bool, Option("--page", help="Also write that video and a page where the curve seeks it.")] = False,
) -> None:
    """Score every frame, and list the episodes."""
    live = any(map(LIVE.fullmatch, inputs))
    if live and (len(inputs) > 1 or out or video or page):
        raise InputError("A live input comes alone, without --out, --video or --page. Redirect its output to keep it.")
    if not live and out is None:
        raise InputError("Say where the results go, with --out DIR.")
    if threshold is not None and live:
        raise InputError("--threshold has no effect on a live input, which gets no list of episodes. Leave it out.")
    from wince.shards.store.format import pipeline_remark
    from wince.trainer.inference.inputs import InputLoader, checked_face
    from wince.trainer.reports.outputs import Outputs, predict_files, recordings_in
    from wince.trainer.runs.model_file import read_card
    from wince.trainer.training.unread import check_scoring

    card, face, paths = read_card(run), checked_face(face), [] if live else recordings_in(list(map(Path, inputs)))
    if same_person and (reference or len(paths) < 2 or not card.model.encodes):
        raise InputError(
            "--same-person has no effect: it needs several inputs, no --reference, and a model with a pretrained "
            "encoder, such as clinic's. Leave it out."
        )
    check_scoring(card, paths, reference, fps)
    clips = tuple(paths if same_person else filter(None, [reference]))
    warn(*pipeline_remark(run, card.face_pipeline))
    if card.units and (video or page):
        raise InputError(f"{run}: this model reads tables, which have no pictures. Leave out --video and --page.")
    if out is None:
        _predict_live(run, inputs[0], face, clips, fps)
        return
    loader, failures = InputLoader(card, face, clips, fps), []
    outputs = Outputs(out=out, threshold=threshold, video=video, page=page, loader=loader)
    for result in predict_files(run, paths, outputs):
        if isinstance(result, InputError):
            failures.append(str(result))
        else:
            say(result)
    raise_all(failures)


def _predict_live(run: Path, address: str, face: str, reference: tuple[Path, ...], fps: float | None) -> None:
    from wince.trainer.inference.inputs import InputLoader
    from wince.trainer.inference.live import lag_s, live_units, live_video
    from wince.trainer.inference.predict import Model
    from wince.trainer.reports.outputs import COLUMNS

    model = Model(run)
    if model.card.units and address != "-":
        raise InputError(f"{address}: this model reads action units. Pipe their rows to `wince predict RUN -`.")
    if fps and not model.card.units:
        raise InputError("--fps has no effect on live video, which is timed by its stream. Leave it out.")
    if model.card.units:
        batches = live_units(model, sys.stdin.buffer, face, fps)  # type: ignore[arg-type]
    else:
        resting = InputLoader(model.card, face, reference).resting
        batches = live_video(model, "pipe:0" if address == "-" else address, face, resting, warn)
    warn(f"Lag: {lag_s(model.network):.2f} s. A frame's score is written once that much more input has arrived.")
    say(",".join(COLUMNS))
    for batch in filter(None, batches):
        cells = ((frame, at, ",0" if score is None else f"{round(score, 5)},1") for frame, at, score in batch)
        say("\n".join(f"{frame},{round(at, 6)},{scored}" for frame, at, scored in cells))


def score(
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS.csv")],
    threshold: options.Threshold = None,
    as_json: options.Json = False,
) -> None:
    """Recompute the scores from a predictions file."""
    from wince.trainer.scores.results import read_basis, read_run_results
    from wince.trainer.scores.scoring import score_results

    frames, bags = read_run_results(predictions)
    scale, guesses = read_basis(predictions, frames, bags)
    scores = score_results(frames, bags, scale.at(threshold), guesses)
    if as_json:
        say(json.dumps(scores, indent=1))
    else:
        say_scores(scores)


def explain(
    run: options.Run,
    media: Annotated[Path, Argument(metavar="INPUT")],
    out: options.Out,
    face: options.Face = "",
    reference: options.Reference = None,
    fps: options.Fps = None,
) -> None:
    """Show where the model looked, or what each action unit added."""
    from wince.trainer.explain.faces import explain_faces
    from wince.trainer.explain.units import explain_units
    from wince.trainer.inference.inputs import InputLoader
    from wince.trainer.inference.predict import Model
    from wince.trainer.inference.stems import Names, claim_stems
    from wince.trainer.training.unread import check_scoring

    model = Model(run)
    check_scoring(model.card, [media], reference, fps)
    with InputLoader(model.card, face, (reference,) if reference else (), fps).open(media) as (footage, frames):
        if not footage.index.face.any():
            raise InputError(f"{media}: no face in it, so there is nothing to explain. Give another input.")
        warn(*(f"{media}: {remark}" for remark in footage.index.remarks()))
        (stem,) = claim_stems(out, [media])
        draw = explain_units if model.card.units else explain_faces
        draw(model.scorer, footage, model.prediction(footage, frames), out, stem)
    say(str(out / Names.of(stem).explanation))


def export(run: options.Run, path: Annotated[Path, Argument(metavar="MODEL.onnx")]) -> None:
    """Write the model as ONNX, for inputs of any length."""
    from wince.trainer.inference.export import export_onnx
    from wince.trainer.runs.model_file import load_model

    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path}: the name must end in .onnx.")
    network = load_model(run)
    shapes = ", ".join(f"{name} {shape}" for name, shape in export_onnx(network, path).items())
    say(f"{path}: {shapes}, at {network.card.fps:g} steps a second, to scores [1, 'steps'].")
