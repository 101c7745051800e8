"""Each statistic against a library that works from the frames themselves."""

import json
import warnings

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from statsmodels.formula.api import mixedlm, ols
from statsmodels.stats.anova import anova_lm

from tests.commands import ROOT
from tests.conftest import wince
from wince.launch.terminal import say_scores
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import Scale
from wince.trainer.runs.model_file import read_card
from wince.trainer.scores.episodes import count_episodes
from wince.trainer.scores.metrics import METRICS, from_moments, moments, roc
from wince.trainer.scores.resampling import draws, estimate, paired, resample
from wince.trainer.scores.results import BAG_COLUMNS
from wince.trainer.scores.scale import ScoreScale
from wince.trainer.scores.scoring import score_results, score_seeds
from wince.trainer.scores.summary import plain_answer

SCALE, NO_BAGS = ScoreScale(label="vas", low=0, high=10, threshold=2), pd.DataFrame(columns=BAG_COLUMNS)


def ward(people=12, seed=0, sizes=(5, 40)):
    """Each has their own number of frames, and their own offset."""
    rng, parts = np.random.default_rng(seed), []
    for number in range(people):
        truth = rng.integers(0, 6, frames := rng.integers(*sizes)).astype(float)
        prediction = 0.7 * truth + rng.normal(rng.normal(0.5, 0.7), 1, frames)
        who = {"subject": f"s{number:02}", "video": f"v{number}", "frame": range(frames), "time": np.arange(frames) / 5}
        parts.append(pd.DataFrame(who | {"truth": truth, "prediction": prediction}))
    return pd.concat(parts, ignore_index=True)


AWKWARD = {
    "plain": lambda t: t,
    "ties, some at the threshold": lambda t: t.assign(prediction=t["prediction"].round()),
    "nobody in pain": lambda t: t.assign(truth=t["truth"] / 5),
    "everybody in pain": lambda t: t.assign(truth=t["truth"] + 2),
    "a constant subject": lambda t: t.assign(**{c: t[c].mask(t["subject"] == "s03", 0.1) for c in t.columns[-2:]}),
    "a constant model": lambda t: t.assign(prediction=2.3),
    "missing faces": lambda t: t.assign(prediction=t["prediction"].mask((t.index % 3 == 0) | (t["subject"] == "s00"))),
    "missing labels": lambda t: t.assign(truth=t["truth"].mask(t.index % 4 == 0)),
    "worse than chance": lambda t: t.assign(prediction=5 - t["prediction"]),
}


def by_libraries(pairs):
    x, y = pairs["truth"].to_numpy(), pairs["prediction"].to_numpy()
    (calm, false), (missed, found) = metrics.confusion_matrix(x >= 2, y >= 2, labels=[False, True])
    with warnings.catch_warnings(action="ignore"):
        return {
            "pcc": stats.pearsonr(x, y)[0],
            "mae": metrics.mean_absolute_error(x, y),
            "bias": np.mean(y - x),
            "auc": metrics.roc_auc_score(x >= 2, y) if 0 < missed + found < len(x) else np.nan,
            "sensitivity": found / (found + missed),
            "specificity": calm / (calm + false),
        }


def assert_same(ours, theirs, **tolerance):
    expected = {name: None if np.isnan(value) else value for name, value in theirs.items()}
    assert {name: ours[name] for name in theirs} == pytest.approx(expected, **({"abs": 1e-9} | tolerance))


@pytest.mark.parametrize("kind", AWKWARD)
def test_statistics_match_independent_libraries_on_awkward_data(kind):
    frames = AWKWARD[kind](ward())
    scores, pairs = score_results(frames, NO_BAGS, SCALE)["frame"], frames.dropna()
    ratings = pairs.reset_index().melt("index", ["truth", "prediction"])
    icc = pingouin.intraclass_corr(ratings, "index", "variable", "value")["ICC"]
    assert_same(scores["pooled"], by_libraries(pairs) | {"icc_absolute": icc[1], "icc": icc[2], "n": len(pairs)})

    anova = anova_lm(ols("I(prediction - truth) ~ C(subject)", pairs).fit())["mean_sq"]
    sizes, bias = pairs.groupby("subject").size(), scores["pooled"]["bias"]
    divisor = (sizes.sum() ** 2 - (sizes**2).sum()) / ((len(sizes) - 1) * sizes.sum())
    reach = 1.96 * np.sqrt(max(anova.iloc[0] - anova.iloc[1], 0) / divisor + anova.iloc[1])
    assert_same(scores["pooled"], {"loa_low": bias - reach, "loa_high": bias + reach})

    own = pd.DataFrame({subject: by_libraries(rows) for subject, rows in pairs.groupby("subject")})
    for subject in own:
        assert_same(scores["subjects"][subject], own[subject].to_dict())
    assert_same(scores["subject_mean"], own.mean(axis=1).to_dict() | {"n": own.shape[1]})
    json.dumps(scores, allow_nan=False)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6))))
def test_the_roc_curve_is_scikit_learns(pairs):
    painful, prediction = map(np.array, zip(*pairs, (True, 3), (False, 3), strict=True))
    expected = metrics.roc_curve(painful, prediction, drop_intermediate=False)[:2]
    np.testing.assert_allclose(roc(painful, prediction), expected)


def test_limits_of_agreement_are_a_mixed_models_and_the_plain_ones_without_repeats():
    def reach(frames):
        pooled = score_results(frames, NO_BAGS, SCALE)["frame"]["pooled"]
        return (pooled["loa_high"] - pooled["bias"]) / 1.96

    frames = ward(sizes=(20, 21)).eval("error = prediction - truth")
    model = mixedlm("error ~ 1", frames, groups="subject").fit()
    assert reach(frames) == pytest.approx(np.sqrt(model.scale + model.cov_re.iloc[0, 0]), rel=1e-3)
    for plain in (frames.query("frame == 0"), frames.query("subject == 's01'")):
        assert reach(plain) == pytest.approx(plain["error"].std())


@pytest.mark.parametrize("kind", ["plain", "ties, some at the threshold"])
def test_a_resample_has_the_figures_of_its_subjects_frames(kind):
    frames = AWKWARD[kind](ward(sizes=(50, 90)))
    subjects, figures = resample([frames], 2)
    for draw in (1, 700, 2000):
        drawn = np.repeat(subjects, draws(12)[draw].astype(int))
        copies = pd.concat(frames[frames["subject"] == name].assign(subject=i) for i, name in enumerate(drawn))
        ours = {name: values[draw] for name, values in figures.pooled.items()}
        assert_same(ours, by_libraries(copies), abs=1e-3 if kind == "plain" else 1e-9)
        assert ours["loa_low"] == pytest.approx(resample([copies], 2)[1].pooled["loa_low"][0])


def test_an_interval_is_scipys_over_subjects():
    frames = ward(25)
    errors = (frames["prediction"] - frames["truth"]).abs().groupby(frames["subject"]).mean()
    expected = stats.bootstrap([errors], np.mean, method="percentile", rng=1).confidence_interval
    ours = score_results(frames, NO_BAGS, SCALE)["frame"]["intervals"]["subject_mean"]["mae"]
    assert ours == pytest.approx([*expected], abs=0.05 * (expected.high - expected.low))


@pytest.mark.parametrize(("people", "least"), [(10, 0.75), (25, 0.85)])
def test_intervals_cover_the_populations_figure_about_as_often_as_the_docs_say(people, least):
    rng = np.random.default_rng(0)
    truths = rng.integers(0, 6, (3000, 100))
    errors = rng.normal(rng.normal(0.5, 0.7, (3000, 1)), 1, truths.shape)
    everyone = np.array([*map(moments, truths, 0.7 * truths + errors)])
    studies = [from_moments(draws(people) @ rng.choice(everyone, people)) for _ in range(300)]
    for name in ("pcc", "mae", "bias"):
        low, high = np.transpose([estimate(study[name]).interval for study in studies])
        true = from_moments(everyone.sum(axis=0))[name]
        assert least < np.mean((low <= true) & (true <= high)) < 0.97


def test_no_interval_rests_on_fewer_than_ten_subjects():
    def given_for(frames):
        intervals = score_results(frames, NO_BAGS, SCALE)["frame"]["intervals"]["pooled"]
        return {name for name, interval in intervals.items() if interval}

    frames = ward(10, sizes=(30, 40))
    assert not given_for(ward(9)) and given_for(frames) == {*METRICS}
    three_in_pain = frames.assign(truth=frames["truth"].where(frames["subject"] < "s03", 0))
    assert given_for(three_in_pain) == {*METRICS} - {"auc", "sensitivity"}


def test_seeds_are_averaged_and_rows_are_paired_on_the_subjects_that_both_have():
    first, second = ward(seed=0), ward(seed=1).query("subject != 's00'")
    each = [by_libraries(frames) for frames in (first, second)]
    both = score_seeds([(first, NO_BAGS), (second, NO_BAGS)], SCALE, {})["frame"]
    assert_same(both["pooled"], pd.DataFrame(each).mean().to_dict())
    gaps = paired([first], [first.query("subject != 's00'").eval("prediction = prediction + 1")], 2)
    assert [gaps["bias"].value, *gaps["bias"].interval, *gaps["pcc"].interval] == pytest.approx([-1, -1, -1, 0, 0])


def test_a_model_that_learned_nothing_beats_zero_and_is_not_said_to_be_good():
    frames = ward().eval("truth = truth + 3").assign(prediction=4.0)
    frames.loc[frames["subject"] == "s07", "prediction"] = 0.5
    scores = score_results(frames, NO_BAGS, SCALE, {"mean": 5.5, "median": 7})
    maes = [scores["frame"][name]["pooled"]["mae"] for name in ("zero", "mean", "median")]
    assert maes == pytest.approx([(frames["truth"] - guess).abs().mean() for guess in (0, 5.5, 7)])
    assert scores["frame"]["pooled"]["mae"] < maes[0]
    said = " ".join(plain_answer(scores))
    assert "12 people" in said and "does worse than" in said and "training mean" in said and "worst on s07" in said


def test_episodes_are_found_missed_false_or_unknown():
    def curve(text):
        return np.array([{"#": 3, ".": 0, "?": np.nan}[mark] for mark in text], float)

    # Found in two pieces; missed; false; without a face; without a label; too brief to be an episode.
    truth = curve("#########.....###..............###.....???........")
    score = curve("##.....##.............###......???.....###......#.")
    assert count_episodes(np.arange(50) / 10, truth, score, 2) == pytest.approx([2, 1, 1, 4.4 / 3600])
    time_s = np.arange(50) / 10 + 600 * (np.arange(50) > 27)
    assert count_episodes(time_s, truth, score, 2) == pytest.approx([2, 1, 1, 4.4 / 3600])


@given(st.lists(st.sampled_from([0, 0, 1, 2, 5, np.nan]), min_size=2, max_size=60))
def test_a_perfect_model_finds_every_episode_and_no_false_one(labels):
    truth = np.array(labels, float)
    true, found, false, _ = count_episodes(np.arange(len(truth)) / 10, truth, truth, 2)
    assert found == true and not false


def test_score_takes_a_threshold_or_a_fifth_of_the_runs_scale(tmp_path):
    (frames := ward()).to_csv(path := tmp_path / "predictions.csv", index=False)

    def scored(*options):
        return json.loads(wince("score", path, "--json", *options))

    assert scored()["scale"]["threshold"] == 1 and "inferred from the labels" in wince("score", path)
    assert_same(scored("--threshold", 2)["frame"]["pooled"], by_libraries(frames))
    (tmp_path / "metrics.json").write_text(json.dumps(stored := score_results(frames, NO_BAGS, SCALE, {"mean": 3})))
    assert scored() == stored
    with pytest.raises(InputError, match="--threshold"):
        scored("--threshold", "nan")
    (tmp_path / "metrics.json").write_text("{")
    with pytest.raises(InputError, match=r"metrics\.json: damaged"):
        scored()


@pytest.mark.parametrize("row", ["a,v,0,0,1,", "a,v,0,0,,1", "a,v,0,0,0,0", "a,v,0,0,-1,0"])
def test_a_file_with_next_to_nothing_in_it_is_still_scored(tmp_path, row):
    (tmp_path / "p.csv").write_text(f"subject,video,frame,time,truth,prediction\n{row}\n")
    assert "nan" not in wince("score", tmp_path / "p.csv") and "NaN" not in wince("score", tmp_path / "p.csv", "--json")


@pytest.mark.parametrize(
    ("low", "high", "said"), [(0, 5, "0.5 of 5"), (0, 100, "0 of 100"), (-1, 1, "0.49 on -1 to 1"), (0, 1, "0.49 of 1")]
)
def test_a_score_is_said_with_its_scale_and_no_false_precision(low, high, said):
    assert ScoreScale(label="x", low=low, high=high, threshold=1).out_of(0.486) == said


def test_quantised_labels_are_not_passed_off_as_the_raw_scale():
    pspi = Scale(low=0, high=5, levels=(1, 2, 3, 4, 6))
    card = read_card(ROOT / "tests/formats/v1/faces/run").model_copy(update={"label": "pspi", "scale": pspi, "top": 5})
    scale = ScoreScale.of(card)
    assert (str(scale), scale.threshold) == ("pspi level (0 to 5)", 1) and "6 quantised levels" in scale.meaning()


def test_the_scores_that_version_1_stored_are_still_printed(capsys):
    figures = {"pcc": 0.5, "mae": 1.25, "icc": None, "ccc": 0.4}
    ways = {"pooled": figures, "subject_mean": figures}
    level = ways | {"zero": ways, "subjects": {"a": figures}, "count": 9, "subjects_without_pcc": []}
    counts = {"frames": 9, "frames_without_face": 0, "frames_without_truth": 0, "bags_without_face": 0}
    say_scores({"frame": level, "groups": {"DE": {"frame": level}}, **counts})
    assert capsys.readouterr().out.splitlines()[1].split() == [
        "frame",
        "pooled",
        "0.500",
        "1.250",
        "undefined",
        "0.400",
    ]
