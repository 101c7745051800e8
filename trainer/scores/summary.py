"""Scores as a table and sentences, the same in the terminal and in reports."""

from collections.abc import Callable
from typing import Any

from wince.trainer.scores.metrics import FEWEST, METRICS

Say = Callable[[str], None]
DISCLAIMER = "wince is a research tool, not a medical device. Do not base a patient's care on its scores."
CIRCULAR = (
    "This task is circular: the target is a formula of the very action units that the model reads. "
    "Its scores say nothing about recognising pain in video."
)
SYNTHETIC = "These faces are synthetic drawings. Their scores say nothing about accuracy on patients."
HEADER = ("Level", "Predictor", "Averaging", *(name.upper() for name in METRICS), "n")
LEVELS = ("frame", "window", "video", "bag")


def shown(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def figures(values: dict[str, Any]) -> list[str]:
    """The cells under HEADER's metrics. A version 1 run stored no n."""
    return [*(shown(values[name]) for name in METRICS), str(values.get("n", ""))]


def score_rows(scores: dict[str, Any]) -> list[list[str]]:
    def row(level: str, predictor: str, way: str, values: dict[str, Any]) -> list[str]:
        return [level, predictor, way.replace("_", " "), *figures(values[way])]

    levels = [level for level in LEVELS if scores.get(level, {}).get("count")]
    rows = [
        row(level, predictor, way, values)
        for level in levels
        for predictor, values in (("model", scores[level]), ("always zero", scores[level]["zero"]))
        for way in ("pooled", "subject_mean")
    ]
    groups = scores.get("groups", {}).items()
    return rows + [
        row(level, f"model, group {name}", "pooled", own[level]) for name, own in groups for level in levels[:1]
    ]


def score_notes(scores: dict[str, Any]) -> list[str]:
    notes = [
        f"Of {scores['frames']:,} frames, {scores['frames_without_face']:,} without a face are left out"
        + (f", and {scores['frames_without_truth']:,} have no frame label." if scores["frames_without_truth"] else ".")
    ]
    notes.append(f"n counts pairs, or the subjects of a mean. PCC, ICC and CCC need {FEWEST} pairs or more.")
    if "label" in scores:
        notes.insert(0, f"Label '{scores['label']}' on the {scores['scored']} subjects of {scores['data']}.")
    if scores.get("scored", "test") != "test":
        notes.append("No test subject was named. These subjects shaped the model, so the scores flatter it.")
    if "bag" in scores and not scores["frame"]["count"]:
        notes.append("There is no frame truth, so only bags are scored: each bag's label against its highest frame.")
    if scores["bags_without_face"]:
        notes.append(f"{scores['bags_without_face']:,} bags that are mostly without a face are left out.")
    if flat := scores["frame"]["subjects_without_pcc"]:
        notes.append(
            f"Frame PCC is undefined for {len(flat)} of {len(scores['frame']['subjects'])} subjects, who have too few "
            f"pairs, or whose truth or prediction never varies (no pain, as a rule): {', '.join(flat)}. "
            "They count in every other figure."
        )
    if accuracy := scores.get("accuracy"):
        notes.append(
            f"Accuracy: {shown(accuracy['two_class'])} for two classes, {shown(accuracy['five_class'])} for five."
        )
    return notes + [CIRCULAR] * bool(scores.get("circular")) + [SYNTHETIC] * bool(scores.get("synthetic"))
