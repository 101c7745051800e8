"""From the tables of frames and bags to the content of metrics.json."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wince.trainer.scores.episodes import count_episodes
from wince.trainer.scores.metrics import METRICS, defined
from wince.trainer.scores.resampling import Resampled, estimate, over_seeds, ratio, resample
from wince.trainer.scores.scale import Guesses, ScoreScale
from wince.trainer.scores.summary import LEVELS, WAYS

WINDOW = 64
Tables = tuple[pd.DataFrame, pd.DataFrame]
"""Frames and bags."""


def score_results(
    frames: pd.DataFrame, bags: pd.DataFrame, scale: ScoreScale, guesses: Guesses | None = None
) -> dict[str, Any]:
    return score_seeds([(frames, bags)], scale, guesses or {})


def score_seeds(seeds: Sequence[Tables], scale: ScoreScale, guesses: Guesses) -> dict[str, Any]:
    """Each figure is the mean over the seeds."""
    levels, (frames, bags) = [levels_of(*tables) for tables in seeds], max(seeds, key=lambda tables: len(tables[0]))
    faceless, unlabelled = frames["prediction"].isna(), frames["truth"].isna()
    scores = {
        level: _score_level(pairs, scale.threshold, {"zero": 0.0, **guesses})
        for level in LEVELS
        if (pairs := [one[level] for one in levels if level in one])
    }
    return scores | {
        "episodes": _score_episodes([tables[0] for tables in seeds], scale.threshold),
        "scale": scale.model_dump(mode="json"),
        "guesses": dict(guesses),
        "frames": len(frames),
        "frames_without_face": int(faceless.sum()),
        "frames_without_truth": int((unlabelled & ~faceless).sum()),
        "bags_without_face": int(bags["prediction"].isna().sum()),
    }


def score_groups(
    seeds: Sequence[Tables], scale: ScoreScale, guesses: Guesses, group_of: Mapping[str, str]
) -> dict[str, dict[str, Any]]:
    """The same for each group. `group_of` names each video's, or gives it none."""
    keys = [[table["video"].map(group_of) for table in tables] for tables in seeds]

    def own(group: str) -> list[Tables]:
        return [(frames[a == group], bags[b == group]) for (frames, bags), (a, b) in zip(seeds, keys, strict=True)]

    groups = {group for frames, _ in keys for group in frames.dropna().unique()} - {""}
    return {group: score_seeds(own(group), scale, guesses) for group in sorted(groups)}


def levels_of(frames: pd.DataFrame, bags: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The (subject, truth, prediction) pairs of each level. Windows and videos take their frames' maximum."""
    scored = frames.dropna(subset=["truth", "prediction"])
    scored = scored.assign(window=scored["frame"] // WINDOW)

    def peaks(*keys: str) -> pd.DataFrame:
        return scored.groupby(["subject", *keys], as_index=False)[["truth", "prediction"]].max()

    levels = {"frame": scored, "window": peaks("video", "window"), "video": peaks("video")}
    levels |= {"bag": bags.dropna(subset=["truth", "prediction"])} if len(bags) else {}
    return {level: pairs[["subject", "truth", "prediction"]] for level, pairs in levels.items()}


def _score_level(seeds: list[pd.DataFrame], threshold: float, guesses: Guesses) -> dict[str, Any]:
    def guessing(guess: float | Mapping[str, float]) -> Resampled:
        answers = (pairs["subject"].map(guess) if isinstance(guess, Mapping) else guess for pairs in seeds)
        return resample([one.assign(prediction=y) for one, y in zip(seeds, answers, strict=True)], threshold)[1]

    def values(one: Resampled) -> dict[str, Any]:
        counts = zip(WAYS, (int(one.pairs_S.sum()), len(subjects)), strict=True)
        return {way: {m: defined(getattr(one, way)[m][0]) for m in METRICS} | {"n": n} for way, n in counts}

    (subjects, model), trivial = resample(seeds, threshold), {name: guessing(one) for name, one in guesses.items()}
    best = {way: min(trivial, key=lambda name: getattr(trivial[name], way)["mae"][0]) for way in WAYS}
    gaps = {way: estimate(getattr(model, way)["mae"] - getattr(trivial[best[way]], way)["mae"]) for way in WAYS}
    own = {
        subject: {m: defined(model.own[m][i]) for m in METRICS}
        | {"n": int(model.pairs_S[i]), "guess_mae": defined(trivial[best["pooled"]].own["mae"][i])}
        for i, subject in enumerate(subjects)
    }
    return {
        **values(model),
        "intervals": {way: {m: estimate(getattr(model, way)[m]).interval for m in METRICS} for way in WAYS},
        **{name: values(one) for name, one in trivial.items()},
        "best_guess": {
            way: {"name": best[way], "mae_difference": gap.value, "interval": gap.interval} for way, gap in gaps.items()
        },
        "subjects": own,
        "count": int(model.pairs_S.sum()),
        "subjects_without_pcc": [name for name, one in own.items() if one["pcc"] is None],
    }


def _score_episodes(seeds: list[pd.DataFrame], threshold: float) -> dict[str, Any]:
    subjects = sorted({subject for frames in seeds for subject in frames["subject"].unique()})
    totals_RS4, place = np.zeros((len(seeds), len(subjects), 4)), {name: i for i, name in enumerate(subjects)}
    for totals_S4, frames in zip(totals_RS4, seeds, strict=True):
        if "time" in frames:
            curves = (ordered := frames.sort_values("time"))[["time", "truth", "prediction"]].to_numpy(float)
            for (subject, _), rows in ordered.groupby(["subject", "video"]).indices.items():
                time_s, truth, prediction = curves[rows].T
                totals_S4[place[subject]] += count_episodes(time_s, truth, prediction, threshold)
    rates = {
        name: estimate(over_seeds([ratio(one[:, top], one[:, bottom]) for one in totals_RS4]))
        for name, top, bottom in (("share_found", 1, 0), ("false_per_hour", 2, 3))
    }
    true, _, _, hours = totals_RS4.max(axis=0).sum(axis=0).tolist()
    return {
        **{name: one.value for name, one in rates.items()},
        "intervals": {name: one.interval for name, one in rates.items()},
        "n": int(true),
        "hours": hours,
    }


def class_accuracies(bags: pd.DataFrame) -> dict[str, float | None]:
    """BioVid's usual tasks, with fixed thresholds: the nearest of five levels, and baseline against the highest."""
    scored = bags.dropna(subset=["prediction"])
    extremes = scored[scored["truth"].isin([0, 4])]
    hits = {
        "five_class": scored["prediction"].round().clip(0, 4) == scored["truth"],
        "two_class": (extremes["prediction"] >= 2) == (extremes["truth"] == 4),
    }
    return {name: float(hit.mean()) if len(hit) else None for name, hit in hits.items()}
