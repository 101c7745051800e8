import json

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.metrics import mean_absolute_error

from tests.conftest import wince
from wince.shards.plumbing.errors import InputError
from wince.trainer.scores.episodes import find_episodes
from wince.trainer.scores.metrics import agreement
from wince.trainer.scores.results import BAG_COLUMNS, FRAME_COLUMNS, read_run_results
from wince.trainer.scores.scoring import class_accuracies


@pytest.mark.parametrize("seed", range(4))
def test_metrics_match_independent_libraries(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 6, 40).astype(float)
    prediction = rng.normal() * truth + rng.normal(1, 1, 40)
    ratings = pd.DataFrame({"frame": [*range(40)] * 2, "rater": [0] * 40 + [1] * 40, "score": [*truth, *prediction]})
    r, spreads = pearsonr(truth, prediction)[0], truth.std() / prediction.std()
    shift = (truth.mean() - prediction.mean()) ** 2 / (truth.std() * prediction.std())
    icc = pingouin.intraclass_corr(ratings, "frame", "rater", "score")["ICC"]
    assert agreement(truth, prediction) == pytest.approx(
        {
            "pcc": r,
            "mae": mean_absolute_error(truth, prediction),
            "icc": icc[2],
            "icc_absolute": icc[1],
            "bias": prediction.mean() - truth.mean(),
            "ccc": r * 2 / (spreads + 1 / spreads + shift),  # Lin's form: PCC times a bias correction.
            "n": 40,
        }
    )


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-50, 50)), min_size=1), st.integers(-3, 3))
def test_metrics_are_ordered_and_only_ccc_and_mae_see_a_shift(pairs, shift):
    truth, prediction = np.array(pairs).T / [[1], [10]]
    scores, shifted = agreement(truth, prediction), agreement(truth, prediction + shift)
    assert (scores["pcc"] is None) == (len(truth) < 5 or np.ptp(truth) == 0 or np.ptp(prediction) == 0)
    if scores["pcc"] is not None:
        assert abs(scores["ccc"]) - 1e-9 <= abs(scores["icc"]) <= abs(scores["pcc"]) + 1e-9
        assert [shifted["pcc"], shifted["icc"]] == pytest.approx([scores["pcc"], scores["icc"]], abs=1e-9)


def test_score_counts_tails_faceless_frames_and_subjects_without_pain(tmp_path):
    rows = [f"007,v,{i},0,{4 * (i == 69)},{3 * (i == 69)}" for i in range(70)] + ["NA,v,0,0,0,1", "NA,v,1,0,5,"]
    (tmp_path / "p.csv").write_text("\n".join(["subject,video,frame,time,truth,prediction", *rows]))
    scores = json.loads(wince("score", tmp_path / "p.csv", "--json"))
    assert [scores[level]["count"] for level in ("frame", "window", "video")] == [71, 3, 2]
    assert scores["frames_without_face"] == 1 and scores["frame"]["subjects_without_pcc"] == ["NA"]
    assert scores["frame"]["subject_mean"]["mae"] == pytest.approx((1 / 70 + 1) / 2)
    assert (
        scores["video"]["zero"]["pooled"].items() >= {"pcc": None, "mae": 2, "icc": None, "ccc": None, "n": 2}.items()
    )
    (tmp_path / "p.csv").write_text("\n".join(["subject,video,frame,time,truth,prediction", *rows, rows[0]]))
    with pytest.raises(InputError, match=r"line 74.*twice"):
        wince("score", tmp_path / "p.csv")


def test_two_points_give_their_count_and_no_correlation(tmp_path):
    (tmp_path / "p.csv").write_text("subject,video,frame,time,truth,prediction\na,v,0,0,0,1\na,v,1,1,4,2\n")
    said = wince("score", tmp_path / "p.csv")
    assert said.splitlines()[1].split()[2:] == ["undefined", "1.500", "undefined", "undefined", "undefined", "2"]
    assert "need 5 pairs" in said


@pytest.mark.parametrize(
    ("change", "truths"),
    [
        (lambda frames: frames, [1, 2, 3, 4]),
        (lambda frames: frames.query("subject == 'b'"), [3, 4]),
        (lambda frames: frames.query("time >= 2"), [2, 4]),
        (lambda frames: frames.assign(video="w"), []),
        (lambda frames: frames.assign(prediction=0.5), []),
    ],
)
def test_only_the_bags_that_a_files_own_rows_bear_out_are_scored(tmp_path, change, truths):
    frames = pd.DataFrame([(who, "v", i, i / 2, 0, 1) for who in "ab" for i in range(6)], columns=FRAME_COLUMNS)
    bags = [("a", "v", 0, 1, 1, 1), ("a", "v", 2, 3, 2, 1), ("b", "v", 0, 1, 3, 1), ("b", "v", 2, 3, 4, 1)]
    change(frames).to_csv(tmp_path / "predictions.csv", index=False)
    pd.DataFrame(bags, columns=BAG_COLUMNS).to_csv(tmp_path / "bags.csv", index=False)
    assert read_run_results(tmp_path / "predictions.csv")[1]["truth"].tolist() == truths


def test_class_accuracies():
    bags = pd.DataFrame({"truth": [0, 4, 4, 2], "prediction": [0.4, 2.1, 1.9, 2.2]})
    assert class_accuracies(bags) == {"five_class": 0.5, "two_class": 2 / 3}


def test_episodes_bridge_a_dip_but_not_a_lost_face():
    score = np.array([0, 2, 3, 0, 2, 2, np.nan, 4, 4, 4, *[0] * 6, 5, 0])
    assert find_episodes(np.arange(18) / 10, score, 1.8, 1) == [(0.1, 0.6, 3, 0.2), (0.7, 1.0, 4, 0.7)]
