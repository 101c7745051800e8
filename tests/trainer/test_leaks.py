"""What must not reach the weights."""

import numpy as np
import pytest

from tests.conftest import fit, same
from tests.makers import takes, write_shards
from trainer.data import load_data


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
