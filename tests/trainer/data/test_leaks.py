"""What must not reach the weights."""

from dataclasses import replace

import numpy as np
import pytest

from tests.commands import ROOT
from tests.conftest import fit, same
from tests.makers import takes, write_shards
from wince.shards.plumbing.errors import InputError
from wince.shards.store.format import ShardSet
from wince.trainer.data.folds import Fold, make_fold, usable_source
from wince.trainer.data.job import load_data


@pytest.fixture
def changes_weights(make_job, tmp_path):
    def compare(change, *settings):
        recordings = takes("abcde")
        change(recordings)
        return not same(fit(make_job(*settings)), fit(make_job(*settings, target=write_shards(tmp_path, recordings))))

    return compare


@pytest.mark.parametrize("scenario", ["wsda", "uda", "pooled"])
def test_the_test_subject_changes_no_weight(changes_weights, scenario):
    def change(recordings):
        recordings["e/0"].seed, recordings["e/0"].truth = 99, 50 - recordings["e/0"].truth
        recordings["e/2"] = takes("e", frames=200)["e/0"]

    assert not changes_weights(change, f"scenario={scenario}")


@pytest.mark.parametrize("scenario", ["wsda", "weak"])
def test_frame_labels_under_the_bags_maxima_change_no_weight(changes_weights, scenario):
    def change(recordings):
        for take in recordings.values():
            take.truth = np.repeat(take.truth.reshape(-1, 8).max(axis=1), 8)

    assert not changes_weights(change, f"scenario={scenario}")


@pytest.mark.parametrize("scenario", ["wsda", "weak", "uda"])
def test_a_training_bag_changes_the_weights_unless_the_scenario_is_unsupervised(changes_weights, scenario):
    def change(recordings):
        recordings["b/1"].truth[:] = 2

    assert changes_weights(change, f"scenario={scenario}") == (scenario != "uda")


def test_labels_of_faceless_frames_change_no_weight(changes_weights):
    def change(recordings):
        for take in recordings.values():
            take.truth[take.faceless] = 9

    assert not changes_weights(change, "scenario=supervised-da")


def test_a_test_subject_does_not_come_back_through_the_source(make_job, target):
    data = load_data(make_job().model_copy(update={"source": target}))
    assert {series.shard.entry.subject for series in data.source} == set("abc")


def test_the_source_loses_whoever_shares_an_id_or_a_film_with_someone_held_out(make_job, tmp_path):
    recordings = takes(["É", "d ", "a", "x", "y", "z"])
    recordings["x/1"] = replace(takes("e")["e/0"], subject="x")
    recordings["y/1"] = replace(takes("b")["b/0"], subject="y")
    data = load_data(make_job().model_copy(update={"source": write_shards(tmp_path / "source", recordings)}))
    assert {series.shard.entry.subject for series in data.source} == {"a", "y", "z"}


def test_films_are_compared_in_shards_of_the_first_format():
    source, target = (ShardSet(ROOT / "tests/formats/v1/faces/shards") for _ in range(2))
    trained, tested = target.subjects
    for shard in source.shards:
        shard.entry = shard.entry.model_copy(update={"subject": f"other {shard.entry.subject}"})
    usable = usable_source(source, target, Fold(train={trained}, test={tested}))
    assert [shard.entry.subject for shard in usable] == [f"other {trained}"]


@pytest.mark.parametrize(("twin", "cause"), [("P07", "look like one person"), ("q", "share a film")])
def test_older_shards_cannot_put_one_person_on_both_sides(tmp_path, twin, cause):
    recordings = takes(["a", "b", "P-07", twin])
    if twin == "q":
        recordings["q/0"] = replace(recordings["P-07/0"], subject="q")
    shards = ShardSet(write_shards(tmp_path, recordings))
    with pytest.raises(InputError, match=cause):
        make_fold(shards, ["P-07"], ["a"])
    assert make_fold(shards, ["P-07", twin], ["a"]).train == {"b"}


def test_subjects_are_named_in_any_spelling(tmp_path):
    shards = ShardSet(write_shards(tmp_path, takes(["P-07", "P-70", "Zoë", "Q1", "Q10"], frames=32)))
    fold = make_fold(shards, test=["p7"], validation=["zoe"], train=["q1*"])
    assert fold == Fold(train={"Q1", "Q10"}, validation={"Zoë"}, test={"P-07"})
