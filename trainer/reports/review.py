"""The page on which a nurse checks one video's scores against the face."""

from typing import TYPE_CHECKING

import numpy as np

from wince.trainer.models.family import Card
from wince.trainer.reports.charts import Curve
from wince.trainer.reports.page import Link, Section, clock, render
from wince.trainer.scores.episodes import JOIN_S, SHORTEST_S, Episode, runs_of
from wince.trainer.scores.scale import ScoreScale
from wince.trainer.scores.summary import CIRCULAR, MOST_NAMED, counted, people
from wince.trainer.scores.table import Table

if TYPE_CHECKING:
    from wince.trainer.inference.predict import Prediction

NO_FACE = "No face was seen in this video, so nothing is known about pain. That does not mean that there was none."
DRAWN = "This model learned from synthetic drawings of faces, and may misread real ones."
HOW = "Click the curve to see that moment. With the keyboard, the arrows move 1 s, or 0.1 s with Shift."


def render_review(title: str, video: str, prediction: "Prediction", card: Card, scale: ScoreScale) -> str:
    answer, sections, curve = [NO_FACE], [], None
    if prediction.face.any():
        episodes = prediction.episodes(scale.threshold)
        gaps_s = np.append(prediction.time, prediction.seconds)[runs_of(~prediction.face)]
        answer = [*([_faceless(gaps_s)] if len(gaps_s) else []), _found(prediction, episodes, scale)]
        curve = Curve.of(HOW, prediction.time, prediction.score, scale, episodes=episodes)
        sections = [_episodes(prediction, episodes, scale)]
        if len(gaps_s):
            rows = [[_seek(start), _seek(end), _lasting(end - start)] for start, end in gaps_s]
            sections.append(Section("No face, so nothing is known", table=Table(("From", "To", "Length"), rows)))
    answer += [remark[0].upper() + remark[1:] for remark in prediction.remarks]
    sections.append(about_model(card))
    return render(title, answer, model_caveats(card), sections, "review.html", video=video, curve=curve)


def _found(prediction: "Prediction", episodes: list[Episode], scale: ScoreScale) -> str:
    peak = int(np.nanargmax(prediction.score))
    found = counted(len(episodes), "episode") if episodes else "no episode"
    lasting = f", lasting {_lasting(sum(one.end - one.start for one in episodes))} in all" * bool(episodes)
    return (
        f"{'The' if prediction.face.all() else 'In the rest, the'} model found {found}{lasting}. An episode is a "
        f"stretch with {scale} at {scale.threshold:g} or more. "
        f"The highest score is {scale.out_of(prediction.score[peak])}, at {clock(prediction.time[peak])}."
    )


def _faceless(gaps_s: np.ndarray) -> str:
    times = ", ".join(f"{clock(start)} to {clock(end)}" for start, end in gaps_s)
    if len(gaps_s) > MOST_NAMED:
        times = f"{len(gaps_s):,} stretches, which are listed below"
    return f"For {_lasting(np.diff(gaps_s).sum())} there is no face, so nothing is known about pain: {times}."


def _episodes(prediction: "Prediction", episodes: list[Episode], scale: ScoreScale) -> Section:
    starts_s = prediction.time[runs_of(prediction.score >= scale.threshold)[:, 0]]
    # Episodes' times are rounded to milliseconds. Past an odd number of their edges, a moment is inside one.
    inside = np.searchsorted(np.ravel([one[:2] for one in episodes]), starts_s + 0.001) % 2
    brief = int((inside == 0).sum())
    text = (
        f"An episode is {SHORTEST_S:g} s or more at or above {scale.threshold:g}, and a dip under {JOIN_S:g} s does "
        "not end it. A shorter peak is not listed, because a blink or a jolt of the camera can cause one."
    ) + f" This video has {counted(brief, 'such peak')}." * bool(brief)
    rows = [
        [_seek(one.start), _seek(one.end), _lasting(one.end - one.start), scale.out_of(one.peak), _seek(one.peak_time)]
        for one in episodes
    ]
    table = Table(("From", "To", "Length", "Peak", "Peak at"), rows)
    return Section("Episodes", text, table=table) if rows else Section("No episode", text)


def _seek(time_s: float) -> Link:
    return Link.to("", clock(time_s), f"#t={time_s:.3f}")


def _lasting(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.{1 if seconds >= 0.1 else 2}f} s"


def model_caveats(card: Card) -> list[str]:
    return [DRAWN] * bool(card.provenance and card.provenance.synthetic) + [CIRCULAR] * card.scale.circular


def about_model(card: Card) -> Section:
    """What it was trained on, and how it did on people whom it never saw."""
    scale, origin = ScoreScale.of(card), card.provenance
    notes = [scale.meaning()]
    if not origin:
        unknown = "This model's file is from an older wince, and does not say what it was trained on or how it scored."
        return Section("About this model", notes=[*notes, f"{unknown} Ask whoever trained it for its report."])
    trained = [people(origin.people)] * bool(origin.people)
    trained += [f"{people(origin.source_people)} from another data set"] * bool(origin.source_people)
    notes.append(f"It was trained on {counted(origin.recordings, 'recording')} of {' and '.join(trained)}.")
    if origin.continued:
        notes.append("Before that it was another model, trained on other data.")
    if tested := origin.tested:
        unit = {"bag": "labelled interval"}.get(tested.level, tested.level)
        notes.append(
            f"On {people(tested.people)} whom it never saw, its score for a {unit} was off by "
            f"{scale.number(tested.mae, 1)} on average. That is {'' if tested.mae < tested.guess_mae else 'no '}better "
            f"than always giving the same answer, which was off by {scale.number(tested.guess_mae, 1)}."
        )
        if tested.sensitivity is not None and tested.specificity is not None:
            notes.append(
                f"It flagged {tested.sensitivity:.0%} of their {unit}s that were rated {tested.threshold:g} or "
                f"more, and wrongly flagged {1 - tested.specificity:.0%} of the rest."
            )
        notes.append("It may do worse on other people, cameras or lighting.")
    else:
        notes.append("It has not been tested on people whom it never saw, so its accuracy is not known.")
    return Section("About this model", notes=notes)
