"""Figures with intervals from resampling subjects, since one person's frames are not independent.

An axis B holds a figure for the subjects S as they are, and then for each resample of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from wince.trainer.scores.metrics import LIMITS, METRICS, auc, from_counts, from_moments, moments
from wince.trainer.scores.table import FEWEST_SUBJECTS, RESAMPLES, Estimate

BINS = 256
Figures = dict[str, np.ndarray]


@dataclass(frozen=True)
class Resampled:
    pooled: Figures
    subject_mean: Figures
    own: Figures
    """Along S."""
    pairs_S: np.ndarray


@lru_cache(maxsize=2)
def draws(subjects: int) -> np.ndarray:
    """How often each subject is drawn (B S). It depends only on their number, so two models' resamples are paired."""
    if subjects < FEWEST_SUBJECTS:
        return np.ones((1, subjects))
    drawn = np.random.default_rng(0).multinomial(subjects, np.full(subjects, 1 / subjects), RESAMPLES)
    return np.vstack([np.ones(subjects), drawn])


def resample(seeds: Sequence[pd.DataFrame], threshold: float) -> tuple[list[str], Resampled]:
    """The subjects, and each metric as the mean over seeds. A seed is a table of subject, truth and prediction."""
    subjects = sorted({subject for pairs in seeds for subject in pairs["subject"].unique()})
    each = [_resample(pairs, subjects, threshold) for pairs in seeds]
    pooled, subject_mean = (
        {name: over_seeds([getattr(one, way)[name] for one in each]) for name in METRICS}
        for way in ("pooled", "subject_mean")
    )
    own = {name: _mean(np.array([one.own[name] for one in each])) for name in METRICS}
    return subjects, Resampled(pooled, subject_mean, own, np.max([one.pairs_S for one in each], axis=0))


def paired(first: Sequence[pd.DataFrame], second: Sequence[pd.DataFrame], threshold: float) -> dict[str, Estimate]:
    """Each pooled metric of one model minus another's, on the subjects that both have under each seed."""

    def shared(ours: Sequence[pd.DataFrame], theirs: Sequence[pd.DataFrame]) -> Figures:
        seeds = [a[a["subject"].isin(b["subject"].unique())] for a, b in zip(ours, theirs, strict=True)]
        return resample(seeds, threshold)[1].pooled

    one, other = shared(first, second), shared(second, first)
    return {name: estimate(one[name] - other[name]) for name in METRICS}


def _resample(pairs: pd.DataFrame, subjects: list[str], threshold: float) -> Resampled:
    truth, prediction = pairs["truth"].to_numpy(float), pairs["prediction"].to_numpy(float)
    rows, painful, count = pairs.groupby("subject").indices, truth >= threshold, len(subjects)
    correct = painful == (prediction >= threshold)
    moments_SM, auc_S, who = np.zeros((count, len(moments(truth[:0], truth[:0])))), np.full(count, np.nan), 0 * painful
    for place, subject in enumerate(subjects):
        if (own := rows.get(subject)) is not None:
            moments_SM[place], who[own] = moments(truth[own], prediction[own]), place
            auc_S[place] = auc(painful[own], prediction[own])

    figures_S = from_moments(moments_SM) | {"auc": auc_S}
    pooled = {name: _supported(one, moments_SM[:, 0]) for name, one in from_moments(draws(count) @ moments_SM).items()}
    pooled["auc"] = _pooled_auc(who, painful, prediction, count)
    for name, among in {"sensitivity": painful, "specificity": ~painful}.items():
        hits_S, cases_S = (np.bincount(who[chosen], minlength=count) for chosen in (among & correct, among))
        figures_S[name], pooled[name] = _divide(hits_S, cases_S), ratio(hits_S, cases_S)
    means = {name: ratio(np.nan_to_num(one), np.isfinite(one)) for name, one in figures_S.items()}
    # The mean of each person's own limits would leave out how people differ.
    return Resampled(pooled, means | {name: means[name] * np.nan for name in LIMITS}, figures_S, moments_SM[:, 0])


def _pooled_auc(who: np.ndarray, painful: np.ndarray, prediction: np.ndarray, count: int) -> np.ndarray:
    """The value is exact. Resamples move about it as they do with the predictions in BINS ranks, in linear time."""
    ranked = np.sort(prediction)
    edges = np.unique(ranked)
    if len(edges) > BINS:
        edges = np.unique(ranked[:: -(-len(ranked) // BINS)])
    counts_S2K = np.zeros((count, 2, len(edges)))
    np.add.at(counts_S2K, (who, painful.astype(int), np.searchsorted(edges, prediction, "right") - 1), 1)
    binned_B = from_counts(np.tensordot(draws(count), counts_S2K, 1))
    return _supported((binned_B - binned_B[0] + auc(painful, prediction)).clip(0, 1), *counts_S2K.sum(axis=2).T)


def ratio(top_S: np.ndarray, bottom_S: np.ndarray) -> np.ndarray:
    """One sum over subjects divided by another, along B."""
    counts_BS = draws(len(top_S))
    return _supported(_divide(counts_BS @ top_S, counts_BS @ bottom_S), bottom_S)


def _supported(values_B: np.ndarray, *evidence_S: np.ndarray) -> np.ndarray:
    """Without its resamples if too few subjects bear on it, as when only two of twenty were ever in pain."""
    enough = min(map(np.count_nonzero, evidence_S)) >= FEWEST_SUBJECTS
    return np.where(enough | (np.arange(len(values_B)) == 0), values_B, np.nan)


def over_seeds(seeds_B: Sequence[np.ndarray]) -> np.ndarray:
    """The mean of those that define the figure. A resample that one of them lacks is left out."""
    known = [one for one in seeds_B if np.isfinite(one[0])]
    return np.mean(known or seeds_B, axis=0)


def _mean(values: np.ndarray) -> np.ndarray:
    return _divide(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))


@np.errstate(divide="ignore", invalid="ignore")
def _divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / bottom


def estimate(values_B: np.ndarray) -> Estimate:
    """The value with its 95% percentile interval."""
    resamples = values_B[1:][np.isfinite(values_B[1:])]
    if not np.isfinite(values_B[0]):
        return Estimate(None)
    return Estimate(float(values_B[0]), np.percentile(resamples, [2.5, 97.5]).tolist() if len(resamples) else None)
