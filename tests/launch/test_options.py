"""An option that would have no effect is an error."""

import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from tests.commands import ROOT
from tests.conftest import fit, same, wince
from tests.makers import encode, takes, write_shards
from wince.shards.plumbing.errors import InputError
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import SCENARIOS, load_config
from wince.trainer.training.unread import check_training, unread_keys

V1 = ROOT / "tests/formats/v1"


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("train scenario=weak --source S", "--source"),
        ("train scenario=weak lambda.ceiling=0.5", "lambda.ceiling"),
        ("train scenario=target 'bag={frames: 8}'", "bag.frames"),
        ("train scenario=weak target.quantise=false", "target.quantise"),
        ("train model.kernel=5", "model.kernel"),
        ("train scenario=weak --train '*' patience=2", "patience"),
        ("train scenario=weak --train '*' refit=true", "refit"),
        ("train scenario=weak --validation a split=sorted", "split"),
        ("study loso scenario=weak --train a,b split=sorted", "split"),
        ("train --test a --test b", "--test"),
        ("study loso --sizes 8", "--sizes"),
        ("study loso --no-halving", "--no-halving"),
        ("study loso --seeds 1,2 seed=3", "seed"),
        ("study loso scenario=weak --source S", "--source"),
        ("study bags bag.frames=8", "bag.frames"),
        ("study scenarios scenario=uda", "scenario"),
        ("tune --trials 3 --search model.bands=1,4", "--search"),
        ("tune --search model.kernel=5:9", "model.kernel"),
        ("tune --search batch=4,8 batch=4", "batch"),
        ("tune scenario=weak optimizer.lr=0.1", "--search"),
    ],
)
def test_training_refuses_it_before_writing_anything(target, tmp_path, words, named):
    with pytest.raises(InputError, match=named) as caught:
        wince(*shlex.split(words), "--config", "small", "--target", target, "--out", tmp_path / "out")
    assert "needs --source" not in str(caught.value) and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("predict faces - --threshold 2", "--threshold"),
        ("predict faces a.mp4 --out out --fps 10", "--fps"),
        ("explain faces a.mp4 --out out --fps 10", "--fps"),
        ("predict units a.csv --out out --reference a.csv", "--reference"),
        ("explain units a.csv --out out --reference a.csv", "--reference"),
        ("predict units a.csv --out out --page", "--page"),
    ],
)
def test_scoring_refuses_it_before_writing_anything(tmp_path, monkeypatch, words, named):
    monkeypatch.chdir(tmp_path)
    encode(Path("a.mp4").absolute(), [crop.pixels for crop in takes("a")["a/0"].crops()])
    command, model, *rest = words.split()
    with pytest.raises(InputError, match=named):
        wince(command, V1 / model / "run", *rest)
    assert not Path("out").exists()


@pytest.mark.parametrize("scenario", sorted(SCENARIOS.keys() - {"wsda"}))  # That one reads every key.
def test_the_keys_that_are_refused_change_no_weight(make_job, scenario):
    job = make_job(f"scenario={scenario}", "steps=2")
    values = job.config.flat()
    numbers = {key: values[key] for key in unread_keys(job.config) if type(values[key]) in (int, float)}
    changes = [f"{key}={value + 1 if isinstance(value, int) else value / 2 + 0.2}" for key, value in numbers.items()]
    assert changes and same(fit(job), fit(make_job(f"scenario={scenario}", "steps=2", *changes)))


def test_bags_that_a_table_fixes_take_no_length(tmp_path):
    recordings = {name: replace(take, intervals=[(0, 1, take.truth.max())]) for name, take in takes("abc").items()}
    target = write_shards(tmp_path / "shards", recordings)
    with pytest.raises(InputError, match=r"bag\.frames has no effect.*intervals"):
        wince("train", "--config", "small", "--target", target, "--out", tmp_path, "scenario=weak", "bag.frames=8")


def test_a_version_1_run_resumes_with_the_idle_option_that_began_it(tmp_path):
    out, shards = shutil.copytree(V1 / "units/run", tmp_path / "run"), V1 / "units/shards"
    data = ["--target", shards, "--test", ShardSet(shards).subjects[-1], "--source", shards]
    assert "Resuming" in wince("train", "--config", out / "config.yaml", *data, "--out", out)


def test_a_key_that_one_run_of_a_study_reads_is_accepted(target):
    weak, wsda = (load_config("small", [f"scenario={name}"]) for name in ("weak", "wsda"))
    check_training([weak, wsda], ["lambda.ceiling", "loss.calm"], target, Path("source"), validated=True)
    with pytest.raises(InputError, match="scenario=weak"):
        check_training([weak], ["loss.calm"], target, None, validated=True)
