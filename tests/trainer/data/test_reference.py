from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wince as api
from tests.conftest import fit
from tests.makers import Take, takes, write_shards
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import load_config
from wince.trainer.data.job import load_data
from wince.trainer.data.reference import References, evenly
from wince.trainer.data.timeline import Footage


@given(st.integers(0, 400), st.integers(1, 130))
def test_a_sample_is_spread_over_the_whole(count, most):
    picked = evenly(range(count), most)
    assert len(set(picked)) == min(count, most) and np.diff([-1, *picked, count]).max() <= -(-count // most) + 1


@pytest.mark.parametrize(("preset", "unmarked"), [("clinic", ["a/0", "a/1"]), ("small", ["a/0"])])
def test_a_reference_is_the_persons_own_and_from_resting_recordings_if_any_are_marked(target, preset, unmarked):
    shards = ShardSet(target).of({"a", "b"})
    shards[3].entry = shards[3].entry.model_copy(update={"rest": True})
    references = References(shards, SimpleNamespace(model=load_config(preset).model, fps=25))
    assert [[one.entry.name for one in references.of(shard)] for shard in shards[::2]] == [unmarked, ["b/1"]]


def test_a_source_interval_without_pain_labels_all_its_frames(make_job, tmp_path):
    calm = {"x/0": Take("x", np.zeros(64), 1, None, intervals=[(0, 1, 0), (1, 2, 3)])}
    (source,) = load_data(make_job().model_copy(update={"source": write_shards(tmp_path, calm)})).source
    assert (source.truth[:25] == 0).all() and np.isnan(source.truth[25:]).all()


def test_pain_that_never_lets_up_is_read_and_rest_is_not(make_job, tmp_path):
    target = write_shards(tmp_path / "ward", takes("abcdefgh"))
    job = make_job("scenario=target", "steps=150", "round_steps=75", "batch=12", "augment.hold=1", target=target)
    fit(job)
    still = {f"z/{level}": Take("z", np.full(64, level), 9, np.zeros(64)) for level in (0.0, 5.0)}
    scorer, shards = api.load(job.out).scorer, ShardSet(write_shards(tmp_path / "still", still)).shards
    rest, pain = (scorer.frames(Footage.of(shard)) for shard in shards)
    assert rest.max() < 1 and np.median(pain) > 3
    scorer.network.card = (card := scorer.network.card).model_copy(
        update={"model": card.model.model_copy(update={"lasting": None})}
    )
    assert np.median(scorer.frames(Footage.of(shards[1]))) < np.median(pain) - 1  # The change alone is blind to it.
