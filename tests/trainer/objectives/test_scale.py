"""The user's scale, and the levels that a model works in."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import wince as api
from tests.conftest import fit, same
from tests.makers import takes, write_shards
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import Scale
from wince.shards.store.format import LABELS, MANIFEST, ShardSet
from wince.trainer.data.job import load_data
from wince.trainer.data.sampling import Sampler
from wince.trainer.data.series import Bags
from wince.trainer.data.timeline import Footage
from wince.trainer.objectives.levels import Levels
from wince.trainer.parallel.ranks import join
from wince.trainer.reports.charts import limits_of
from wince.trainer.runs.model_file import read_card
from wince.trainer.training.heads import TrainingNetwork
from wince.trainer.training.losses import losses
from wince.trainer.training.run import train_stage


def shards_on(out, change, subjects="abcde", **ends):
    write_shards(out, {name: replace(take, truth=change(take.truth)) for name, take in takes(subjects).items()})
    manifest = ShardSet(out).manifest.model_copy(update={"scales": {"score": Scale(**ends)}})
    (out / MANIFEST).write_text(manifest.model_dump_json())
    return out


@pytest.mark.parametrize("declared", [False, True])
def test_a_scale_from_1_trains_as_one_from_0_and_scores_come_back_on_it(make_job, tmp_path, declared):
    def trained(low):
        ends = {"low": low, "high": low + 9} if declared else {}
        target, source = (
            shards_on(tmp_path / f"{who}{low}", lambda y: y + low, who, **ends) for who in ("abcde", "xy")
        )
        job = make_job(target=target).model_copy(update={"source": source})
        weights = fit(job)
        prediction = api.load(job.out).prediction(Footage.of(ShardSet(target).shards[0]), np.arange(64))
        return weights, np.array([*prediction.score, prediction.threshold, *limits_of(read_card(job.out).levels.ends)])

    (weights, figures), (shifted_weights, shifted) = trained(0), trained(1)
    assert same(weights, shifted_weights)
    np.testing.assert_allclose(shifted, figures + 1, atol=1e-5)


def test_a_declared_scale_is_open_at_its_own_top_and_nowhere_below(make_job, tmp_path):
    data = load_data(make_job("scenario=weak", target=shards_on(tmp_path, lambda y: y, low=0, high=10)))
    network, sampler = TrainingNetwork(data.card, data.config), Sampler(data, 4)
    assert network.to_scores(torch.tensor([-1, 4.5, 7])).tolist() == [0, 9, 10]
    span = sampler.place(sampler.draw(0)[0], {})

    def cost_of_overshooting(score):
        level = data.card.levels.to_levels(score)
        bag = replace(span, bags=Bags(np.array([0]), np.array([32]), np.array([level])), ceiling=np.full(32, level))
        return losses(network, {"target": torch.full((1, 32, 1), 6.0)}, [bag])[0]

    assert cost_of_overshooting(5) > 0 == cost_of_overshooting(10)


@pytest.mark.parametrize(
    ("shift", "ends"), [(2, {"low": 0, "high": 10}), (3, {}), (-2, {"low": -5, "high": 5}), (-2, {})]
)
def test_the_lowest_bags_are_calm_only_at_the_bottom_of_the_scale(make_job, tmp_path, shift, ends):
    target = shards_on(tmp_path, lambda y: y + shift, **ends)
    sampler = Sampler(load_data(make_job("scenario=weak", "bag.frames=64", "loss.ceiling=0", target=target)), 4)
    draws = [draw for step in range(3, 40) for draw in sampler.draw(step)]
    lowest = min(draw.pool.bounds(draw.window)[2] for draw in draws)
    for draw in (draw for draw in draws if draw.pool.bounds(draw.window)[2] == lowest):
        span = sampler.place(draw, {draw.window: 60})
        assert 60 in span.ticks and len(set(span.ticks)) == 32


@given(st.integers(-20, 20), st.integers(1, 100), st.booleans())
def test_levels_map_back_and_a_signed_scale_keeps_its_zero(low, length, declared):
    labels = np.linspace(low, low + length, 7)
    levels = Levels.of(Scale(low=low, high=low + length) if declared else Scale(), labels)
    np.testing.assert_allclose(levels.to_scores(levels.to_levels(labels)), labels, atol=1e-9)
    keeps_zero = low < 0 < low + length or (low > 1 and not declared)
    assert levels.to_scores(0) == (0 if keeps_zero else low) and levels.top >= labels.max()


@pytest.mark.parametrize("scenario", ["uda", "source"])
def test_unsupervised_training_opens_no_target_label(make_job, tmp_path, scenario):
    source = shards_on(tmp_path / "source", lambda y: y, "xyz", low=0, high=7)
    for name, ends, expected in (("plain", {}, (0, 7)), ("declared", {"low": 1, "high": 10}, (1, 10))):
        target = shards_on(tmp_path / name, lambda y: y + 1, **ends)
        for path in target.glob(f"*{LABELS}"):
            path.unlink()
        job = make_job(f"scenario={scenario}", target=target).model_copy(update={"source": source})
        assert load_data(job).card.levels.ends == expected


def test_a_version_1_run_ends_on_the_map_that_it_was_trained_on(make_job, tmp_path):
    job = make_job("scenario=weak", target=shards_on(tmp_path / "shards", lambda y: y + 1))
    train_stage(job, join(launched=False), 3)
    shutil.rmtree(job.out / "checkpoints")
    record = json.loads((job.out / "run.json").read_text())
    del record["version"]
    (job.out / "run.json").write_text(json.dumps(record))
    fit(job)
    assert read_card(job.out).levels.ends == (0, 6) and len(pd.read_csv(job.out / "predictions.csv")) == 128


def test_a_run_does_not_resume_on_another_scale(make_job, tmp_path):
    job = make_job("scenario=weak", target=shards_on(tmp_path, lambda y: y))
    train_stage(job, join(launched=False), 3)
    shards_on(tmp_path, lambda y: y, low=0, high=10)
    with pytest.raises(InputError, match="--scale: was absent, now 0:10"):
        fit(job)
