"""The default split, and the refit that gives its validation subjects back."""

import json
from collections import Counter

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import TINY, fit, same, weights_of, wince
from tests.makers import takes, write_shards
from wince.shards.plumbing.errors import InputError
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import load_config
from wince.trainer.data.folds import Fold, make_fold
from wince.trainer.data.job import load_data
from wince.trainer.data.validation import Spread, balanced
from wince.trainer.parallel.ranks import join
from wince.trainer.runs.checkpoints import load_checkpoint
from wince.trainer.runs.folder import RunFolder
from wince.trainer.runs.model_file import read_card
from wince.trainer.training import run
from wince.tuning import study
from wince.tuning.plan import Study, make_folds

IDS = list("abcdefghijklmnop")
NO_ROLES = {"train": [], "validation": [], "train_groups": []}


def cohort(folder, pain):
    recordings = takes(IDS, frames=32)
    for take in recordings.values():
        take.truth = np.repeat([pain(IDS.index(take.subject)), 0.0], 16)
    return ShardSet(write_shards(folder, recordings))


@pytest.fixture(scope="module")
def rising(tmp_path_factory):
    return cohort(tmp_path_factory.mktemp("rising"), lambda number: 2 + number)


@given(st.lists(st.none() | st.integers(0, 3), min_size=1, max_size=40), st.integers(0, 50))
def test_a_fifth_of_the_labelled_validate_and_leave_something_to_learn(labels, turn):
    spreads = {f"p{at}": None if label is None else Spread(label, 0, label) for at, label in enumerate(labels)}
    able = {subject for subject, spread in spreads.items() if spread} or set(spreads)
    chosen = balanced(spreads, turn)
    assert chosen < able and len(chosen) == (max(1, round(len(able) / 5)) if len(able) > 1 else 0)
    assert chosen == balanced(dict(reversed(spreads.items())), turn)
    assert any(labels) == any(spreads[subject].high for subject in able - chosen if spreads[subject])


def test_validation_spans_the_labels_and_rotates_over_the_folds(rising):
    config = load_config("small", ["scenario=weak"])
    folds = make_folds(rising, [], [], [config], **NO_ROLES)
    for subject, fold in folds.items():
        others = [one for one in IDS if one != subject]
        assert sorted(others.index(one) // 5 for one in fold.validation) == [0, 1, 2] and len(fold.train) == 12
        assert fold == make_fold(rising, [subject], config=config)
    turns = Counter(subject for fold in folds.values() for subject in fold.validation)
    assert turns.keys() == set(IDS) and max(turns.values()) <= 5


def test_only_labels_that_the_run_may_read_move_the_split(rising, tmp_path):
    def moves(other, *scenarios):
        configs = [load_config("small", [f"scenario={name}"]) for name in scenarios]
        before, after = (make_folds(shards, [], ["d"], configs, **NO_ROLES) for shards in (rising, other))
        return before != after

    shuffled = cohort(tmp_path / "shuffled", lambda number: 2 + number * 7 % 16)
    assert moves(shuffled, "wsda") and moves(shuffled, "target")
    assert not moves(shuffled, "uda") and not moves(shuffled, "source") and not moves(shuffled, "wsda", "uda")
    assert not moves(cohort(tmp_path / "tested", lambda number: 99 if number == 3 else 2 + number), "wsda")


def test_the_paper_preset_keeps_the_papers_split(rising):
    assert make_fold(rising, config=load_config("paper")).validation == set(IDS[10:])


def test_the_source_is_split_by_the_same_rule(make_job, rising):
    for rule, count in (("balanced", 3), ("sorted", 5)):  # Of 14, without those called d and e.
        data = load_data(make_job("scenario=source", f"split={rule}").model_copy(update={"source": rising.folder}))
        assert len({series.shard.entry.subject for series in data.validation}) == count


def test_a_run_from_before_these_keys_resumes_with_its_split_and_no_refit(rising, tmp_path):
    command = ["train", "--config", "small", "--target", rising.folder, "--out", tmp_path, *TINY, "scenario=weak"]
    wince(*command, "split=sorted", "refit=false")
    weights, folder = weights_of(tmp_path), RunFolder(tmp_path)
    config = yaml.safe_load((tmp_path / "config.yaml").read_text())
    del config["split"], config["refit"]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    (tmp_path / "run.json").write_text(json.dumps(folder.read("run.json") | {"version": 1}))
    for path in (tmp_path / "metrics.json", max(folder.checkpoints.iterdir())):
        path.unlink()
    with pytest.raises(InputError, match="refit: was False, now True"):
        wince(*command, "refit=true")
    assert "Resuming from step 3" in wince(*command) and same(weights_of(tmp_path), weights)


def test_a_study_from_before_these_keys_continues_with_its_folds(rising, tmp_path):
    def begin(config):
        folds = make_folds(rising, ["a"], [], [config], **NO_ROLES)
        plan = Study(
            kind="loso", config=config, target=rising.folder, source=None, out=tmp_path, folds=folds, seeds=[0]
        )
        return study._begin(plan)

    key = begin(load_config("small", ["split=sorted", "refit=false"]))
    record = json.loads((path := tmp_path / study.RECORD).read_text())
    del record["config"]["split"], record["config"]["refit"]
    path.write_text(json.dumps(record))
    with pytest.raises(InputError, match="split: was sorted, now balanced"):
        begin(load_config("small"))
    assert begin(study.as_begun(tmp_path, load_config("small"))) == key


def test_a_refit_is_a_run_on_everyone_that_stops_where_validation_chose(make_job):
    settings = ["steps=40", "round_steps=1", "patience=2", "tolerance=0"]
    weights = fit(job := make_job(*settings, "refit=true"))
    scores = RunFolder(job.out).read("metrics.json")
    everyone = make_job(*settings).model_copy(update={"fold": Fold(train=set("abcd"), test={"e"})})
    run.train_stage(everyone, join(launched=False), scores["best_step"])
    expected = load_checkpoint(RunFolder(everyone.out).checkpoints)[0].tensors["model"]
    assert scores["best_step"] < 38 and scores["validation_ccc"] is not None and scores["scored"] == "test"
    assert same(weights, {name: expected[name] for name in weights})


def test_a_refit_takes_in_the_sources_validation_people_too(make_job):
    fit(job := make_job("scenario=uda", "refit=true"))
    provenance = read_card(job.out).provenance
    assert (provenance.people, provenance.source_people) == (4, 3)


def test_a_refit_that_is_stopped_resumes_to_the_same_weights(make_job):
    def stop(text):
        if text.startswith("Refit: step 6"):
            raise KeyboardInterrupt

    whole, job = (make_job("refit=true", "tolerance=2") for _ in range(2))
    with pytest.raises(KeyboardInterrupt):
        run.train(job, join(launched=False), stop)
    run.train(job, join(launched=False), (said := []).append)
    assert "Refit: Resuming from step 3." in said and same(weights_of(job.out), fit(whole))
