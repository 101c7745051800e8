import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wince.shards.plumbing.errors import InputError
from wince.trainer.config.settings import load_config, parse_pairs
from wince.trainer.reports.tables import Table, write_table
from wince.trainer.scores.metrics import agreement
from wince.trainer.scores.resampling import estimate, resample
from wince.tuning.search import Search
from wince.tuning.space import PAPER, make_space


def walk(job, count, score):
    """Play a search through, reloading it from its JSON before every stage. Returns it with its last stage."""
    while True:
        search = Search(row="r", fold_name="f", job=job, space=make_space(job.config), count=count)
        stage = search.next_stage()
        if stage.until is None:
            return search, stage
        value = score(stage)
        search.record(stage, value or 0, stage.until, "broke" if value is None else "")


def test_halving_finds_the_best_in_a_third_of_the_steps_and_waits_for_ramps(make_job):
    search, last = walk(make_job("steps=100", "round_steps=10"), 16, lambda stage: stage.job.config.optimizer.lr)
    configs = [search.job_of(trial).config for trial in search.trials]
    assert [trial.params for trial in search.trials[:2]] == [PAPER, {"lambda.ceiling": 0}]
    assert last.job.config.optimizer.lr == max(config.optimizer.lr for config in configs)
    assert sum(trial.steps for trial in search.trials) <= 1600 / 3
    for trial, config in zip(search.trials, configs, strict=True):
        assert config.reversal.at(trial.steps / 100) >= config.reversal.maximum / 2


@pytest.mark.parametrize(
    ("fixed", "searched", "allowed"),
    [
        (["optimizer.lr=0.02"], [], {"optimizer.lr": {0.02}}),
        (["lambda={ceiling: 0.3, shape: linear}"], [], {"lambda.ceiling": {0.3}, "lambda.shape": {"linear"}}),
        (["lambda.ceiling=0"], [], {"lambda.ceiling": {0}, "lambda.steepness": {10}}),
        ([], ["lambda.ceiling=0.2,0.4"], {"lambda.ceiling": {0.2, 0.4}}),
        ([], ["model.bands=1,2"], {"model.bands": {1, 2}}),
    ],
)
def test_no_trial_leaves_what_the_user_fixed_or_the_range_that_they_gave(make_job, fixed, searched, allowed):
    job = make_job(*fixed)
    space = make_space(job.config, searched, parse_pairs(fixed))
    search = Search(row="r", fold_name="f", job=job, space=space, count=5)
    configs = [search.next_stage().job.config.flat() for _ in range(5)]
    assert {key: {config[key] for config in configs} for key in allowed} == allowed


def test_the_runner_up_takes_over_from_a_failed_finalist(make_job):
    job = make_job("steps=100", "round_steps=10")
    search = Search(row="r", fold_name="f", job=job, space=make_space(job.config), count=3)
    while (stage := search.next_stage()).until:
        search.record(
            stage, stage.trial.number, stage.until, "broke" * (stage.trial.number == 2 and stage.until == 100)
        )
    assert stage.trial.number == 1 and search.status(search.trials[2]) == "FAILED"


def test_any_key_can_be_searched_but_not_udas_lambda():
    space = make_space(load_config("shallow"), ["target.delay_s=0:6", "model.kernel=log:10:80", "model.variant=B,C"])
    assert set(space) == {"optimizer.lr", "target.delay_s", "model.kernel", "model.variant"}
    assert set(make_space(load_config("small", ["scenario=uda"]))) == {"optimizer.lr"}
    for bad in ("stpes=1:2", "optimizer.lr=2:1", "model.variant=Z", "lambda.ceiling=0:1"):
        with pytest.raises(InputError):
            make_space(load_config("shallow"), [bad])


@given(st.integers(0, 1000), st.integers(10, 14))
def test_the_bootstrap_is_centred_on_the_plain_figures(seed, subjects):
    truth, noise = np.random.default_rng(seed).normal(size=(2, subjects, 20))
    who = np.arange(subjects).repeat(20)
    _, figures = resample(
        [pd.DataFrame({"subject": who, "truth": truth.ravel(), "prediction": (truth + noise).ravel()})], 1
    )
    own = [agreement(t, t + n)["mae"] for t, n in zip(truth, noise, strict=True)]
    mean = estimate(figures.subject_mean["mae"])
    assert (
        mean.value == pytest.approx(np.mean(own))
        and min(own) - 1e-9 <= mean.interval[0] <= mean.interval[1] <= max(own) + 1e-9
    )
    assert estimate(figures.pooled["pcc"]).value == pytest.approx(
        agreement(truth.ravel(), (truth + noise).ravel())["pcc"]
    )


def test_names_stay_text_in_every_format(tmp_path):
    write_table(tmp_path / "t", Table(["Subject"], [["=1+1"], [r"<b>|\input{x}_"]]))
    assert "'=1+1" in (tmp_path / "t.csv").read_text()
    assert r"\<b\>\|\\input{x}\_" in (tmp_path / "t.md").read_text()
    assert r"\textbackslash{}input\{x\}\_" in (tmp_path / "t.tex").read_text()
