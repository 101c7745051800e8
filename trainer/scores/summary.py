"""Scores as tables and sentences, the same in the terminal, in a run's report and in a study's.

`Rows` holds the content of a metrics.json for each model that is compared. A single run is the row without a name.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from wince.trainer.scores.metrics import FEWEST
from wince.trainer.scores.scale import ScoreScale
from wince.trainer.scores.table import FEWEST_SUBJECTS, RESAMPLES, Estimate, Table, shown

Say = Callable[[str], None]
Rows = Mapping[str, dict[str, Any]]
DISCLAIMER = "wince is a research tool, not a medical device. Do not base a patient's care on its scores."
CIRCULAR = (
    "This task is circular: the target is a formula of the very action units that the model reads. "
    "Its scores say nothing about recognising pain in video."
)
SYNTHETIC = "These faces are synthetic drawings. Their scores say nothing about accuracy on patients."
LEVELS, WAYS = ("frame", "window", "video", "bag"), ("pooled", "subject_mean")
COLUMNS = {
    "pcc": "PCC",
    "mae": "MAE",
    "icc": "ICC",
    "icc_absolute": "ICC absolute",
    "ccc": "CCC",
    "n": "n",
    "bias": "Bias",
    "loa_low": "Lower limit",
    "loa_high": "Upper limit",
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
}
GUESSES = {"zero": "zero", "mean": "the training mean", "median": "the training median"}
MOST_NAMED = 3


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def people(number: int) -> str:
    return counted(number, "person", "people")


def main_level(scores: dict[str, Any]) -> str:
    """The finest that has any truth."""
    return "bag" if "bag" in scores and not scores["frame"]["count"] else "frame"


def _table(keys: Sequence[str], names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Table:
    """Each row begins with its model's name, which a single run has no use for."""
    skip = not any(row[0] for row in rows)
    return Table(["Row", *keys, *names][skip:], [row[skip:] for row in rows], 1 + len(keys) - skip)


def _figures(values: dict[str, Any], intervals: Mapping[str, Any]) -> list[Any]:
    """A version 1 run stored fewer."""
    return [
        values.get(m, "") if m == "n" or m not in values else Estimate(values[m], intervals.get(m)) for m in COLUMNS
    ]


def _averaged(level: dict[str, Any], way: str) -> list[Any]:
    return _figures(level[way], level.get("intervals", {}).get(way, {}))


def _each(rows: Rows, levels: Sequence[str], ways: Sequence[str]) -> Iterator[tuple[list[str], dict[str, Any], str]]:
    """Each line's keys, its level's scores, and its way of averaging. A row without scores is missing."""
    for level in levels:
        if any(scores.get(level, {}).get("count") for scores in rows.values()):
            for way in ways:
                for name, scores in rows.items():
                    yield [name, level, way.replace("_", " ")], scores.get(level, {}), way


def score_table(rows: Rows, levels: Sequence[str] = LEVELS, ways: Sequence[str] = WAYS) -> Table:
    """A study's rows also say how many of their runs finished."""
    study, lines = any("results" in scores for scores in rows.values()), []
    for keys, own, way in _each(rows, levels, ways):
        figures = _averaged(own, way) if own else ["missing"] * len(COLUMNS)
        lines.append([*keys, *[rows[keys[0]].get("results", "none")] * study, *figures])
    return _table(("Level", "Averaging", *["Results"] * study), [*COLUMNS.values()], lines)


def guess_table(rows: Rows, levels: Sequence[str] = LEVELS, ways: Sequence[str] = WAYS) -> Table:
    """The model's MAE beside that of each constant answer, on the same pairs."""
    names = [name for name in GUESSES if any(name in scores.get("frame", {}) for scores in rows.values())]
    lines = []
    for keys, own, way in _each(rows, levels, ways):
        if own:
            maes = [Estimate(one[way]["mae"]) if one else "" for one in (own, *map(own.get, names))]
            lines.append([*keys, *maes, *([gap := _gap(own, way), verdict(gap)] if "best_guess" in own else ["", ""])])
    header = ["MAE", *(f"MAE of {name}" for name in names), "MAE minus the best guess's", "Verdict on MAE"]
    return _table(("Level", "Averaging"), header, lines)


def episode_table(rows: Rows) -> Table:
    lines = []
    for name, scores in rows.items():
        if (own := scores.get("episodes")) and own["hours"]:
            decimals = {"share_found": 3, "false_per_hour": 1}
            rates = [Estimate(own[rate], own["intervals"][rate], places) for rate, places in decimals.items()]
            lines.append([name, *rates, own["n"], float(f"{own['hours']:.3g}")])
    return _table((), ("Share found", "False an hour", "True episodes", "Hours"), lines)


def subject_table(rows: Rows, level: str) -> Table:
    """In the place of limits of agreement, which describe a group, it has the best guess's MAE."""
    kept = [m for m in COLUMNS if not m.startswith("loa_")] + ["guess_mae"]
    lines = [
        [name, subject, *(own[m] if m == "n" else Estimate(own[m]) for m in kept)]
        for name, scores in rows.items()
        for subject, own in scores.get(level, {}).get("subjects", {}).items()
    ]
    return _table(("Subject",), [COLUMNS.get(m, "MAE of the best guess") for m in kept], lines)


def group_table(rows: Rows, level: str) -> Table:
    lines = [
        [name, group, *_averaged(own[level], "pooled")]
        for name, scores in rows.items()
        for group, own in scores.get("groups", {}).items()
        if level in own
    ]
    return _table(("Group",), [*COLUMNS.values()], lines)


def _gap(level: dict[str, Any], way: str) -> Estimate:
    return Estimate(level["best_guess"][way]["mae_difference"], level["best_guess"][way]["interval"])


def verdict(mae_difference: Estimate) -> str:
    if mae_difference.value is None or abs(mae_difference.value) < 1e-9:
        return "no better"
    if mae_difference.interval and mae_difference.interval[0] <= 0 <= mae_difference.interval[1]:
        return "not clearly better" if mae_difference.value < 0 else "not clearly worse"
    return "better" if mae_difference.value < 0 else "worse"


def plain_answer(scores: dict[str, Any], model: str = "The model") -> list[str]:
    """On how many people, whether it beats the best trivial guess, and on whom it does worst."""
    own = scores[level := main_level(scores)]
    if not own["count"]:
        return ["Nothing could be scored: no frame or bag has both a face and a label."]
    if "scale" not in scores:  # Version 1.
        return []
    scale, gap, subjects = ScoreScale(**scores["scale"]), _gap(own, "pooled"), own["subjects"]
    guess, role = own["best_guess"]["pooled"]["name"], scores.get("scored")
    whom = {None: "", "test": " whom it never saw"}.get(role, f" from its own {role}, which flatters it")
    outcome = {"better": "beats", "worse": "does worse than", "not clearly better": "does not clearly beat"}
    errors = [scale.number(one["pooled"]["mae"], 1) for one in (own, own[guess])]
    doubt = f"With fewer than {FEWEST_SUBJECTS} people there is no interval, so this may not hold for others."
    if gap.interval:
        low, high = (scale.number(end, 1) for end in gap.interval)
        doubt = f"The 95% interval of its error minus the guess's is {low} to {high}, where below 0 is better."
    answer = [
        f"{model} was scored on {people(len(subjects))}{whom}.",
        f"It {outcome.get(verdict(gap), 'does not beat')} the best trivial guess, which is always to answer "
        f"{GUESSES[guess]}. On {scale}, its mean error for a {level} is {errors[0]}, and the guess's is {errors[1]}. "
        + doubt,
    ]
    if len(subjects) > 1:
        worst = sorted(subjects, key=lambda name: -subjects[name]["mae"])[: min(MOST_NAMED, len(subjects) // 2)]
        named = ", then ".join(f"{name} (error {scale.number(subjects[name]['mae'], 1)})" for name in worst)
        unhelped = sum(one["mae"] >= one["guess_mae"] for one in subjects.values())
        answer.append(
            f"It does worst on {named}. It beats that guess for {len(subjects) - unhelped} of {people(len(subjects))}."
        )
    return answer


def caveats(scores: dict[str, Any]) -> list[str]:
    return [CIRCULAR] * bool(scores.get("circular")) + [SYNTHETIC] * bool(scores.get("synthetic"))


def score_notes(scores: dict[str, Any]) -> list[str]:
    notes = [f"Data: the {scores['scored']} subjects of {scores['data']}."] if "data" in scores else []
    if "scale" in scores:
        scale = ScoreScale(**scores["scale"])
        notes.append(f"{scale.meaning()} What is detected is {scale.threshold:g} or more, in truth and prediction.")
        if not scores["guesses"]:
            notes.append("The training labels are not known here, so zero is the only trivial guess.")
    notes += [
        f"Of {scores['frames']:,} frames, {scores['frames_without_face']:,} without a face are left out"
        + (f", and {scores['frames_without_truth']:,} have no frame label." if scores["frames_without_truth"] else "."),
        f"n counts pairs, or the subjects of a mean. PCC, ICC and CCC need {FEWEST} pairs or more.",
        f"Brackets hold 95% intervals from {RESAMPLES:,} resamples of the subjects. "
        f"A figure that rests on fewer than {FEWEST_SUBJECTS} subjects has none.",
    ]
    if scores.get("scored", "test") != "test":
        notes.append("No test subject was named. These subjects shaped the model, so the scores flatter it.")
    if main_level(scores) == "bag":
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
    return notes
