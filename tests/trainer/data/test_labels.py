"""From a recording's raw labels to the steps and bags that training sees."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.makers import Take, takes, write_shards
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import Label, Scale
from wince.trainer.config.settings import Config, Labels
from wince.trainer.data.job import load_data
from wince.trainer.data.labels import LabelReader
from wince.trainer.data.series import load_series


def series_of(label, supervision, rate=25, fps=25, delay_s=0):
    """Of a recording of ten seconds."""
    index = SimpleNamespace(time_s=np.arange(10 * rate) / rate, face=np.ones(10 * rate, bool))
    shard = SimpleNamespace(index=index, labels={"score": label}, entry=SimpleNamespace(seconds=10))
    return load_series(shard, LabelReader("score", Scale(delay_s=delay_s), Labels()), supervision, Config(fps=fps))


@given(
    st.sets(st.integers(0, 9), min_size=1),
    st.integers(0, 999),
    st.sampled_from([5, 10, 25, 30, 60, 120]),
    st.sampled_from([10, 25]),
)
def test_every_moment_labels_a_step_near_it_at_any_pair_of_rates(seconds, offset_ms, rate, fps):
    label = Label(times_s=[second + offset_ms / 1000 for second in sorted(seconds)], values=sorted(seconds))
    truth = series_of(label, "frames", rate, fps).truth
    steps = np.flatnonzero(np.isfinite(truth))
    assert set(truth[steps]) == seconds
    np.testing.assert_allclose(steps / fps, truth[steps] + offset_ms / 1000, atol=1.5 / rate + 1 / fps)


@pytest.mark.parametrize(
    ("delay_s", "expected"),
    [
        (0, [(0, 50), (0, 55), (0, 150), (200, 250), (0, 250)]),
        (2, [(0, 100), (150, 200), (0, 250)]),
        (-2, [(50, 100), (50, 105), (50, 200), (0, 250)]),
    ],
)
def test_a_bag_that_the_delay_moves_out_of_its_video_is_left_out_and_counted(delay_s, expected):
    label = Label(intervals=[(0, 2, 1), (0, 2.2, 2), (0, 6, 3), (8, 10, 4), (0, None, 5)])
    series = series_of(label, "bags", delay_s=delay_s)
    assert list(zip(series.bags.start, series.bags.end, strict=True)) == expected
    assert series.bags_without_face == 5 - len(expected)


def test_moments_under_a_scenario_of_bags_name_the_scenario_that_reads_them(make_job, tmp_path):
    class Spotted(Take):
        def label(self):
            return Label(times_s=[0.5, 2], values=self.truth[[12, 50]].tolist())

    spotted = {name: Spotted(**vars(take)) for name, take in takes("abcde").items()}
    target = write_shards(tmp_path, spotted)
    with pytest.raises(InputError, match=r"single moments.*scenario=target"):
        load_data(make_job("scenario=weak", target=target))
    assert load_data(make_job("scenario=target", target=target)).target
