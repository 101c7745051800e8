from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import fit
from tests.makers import takes, write_shards
from wince.shards.plumbing.errors import InputError
from wince.shards.store.format import ShardSet
from wince.trainer.data.folds import make_fold
from wince.trainer.data.job import load_data
from wince.trainer.data.sampling import Sampler
from wince.trainer.data.series import Bags
from wince.trainer.data.timeline import Timeline
from wince.trainer.data.validation import last_ids

TRUTH = st.lists(st.integers(0, 5), min_size=1, max_size=60).map(lambda levels: np.array(levels, float))


@given(TRUTH, st.integers(1, 20), st.integers(1, 8))
def test_what_is_inferred_from_bags_is_true_of_the_frames(truth, frames, stride):
    bags = Bags.from_frames(truth, frames, stride)
    assert bags.label.tolist() == [truth[a:b].max() for a, b in zip(bags.start, bags.end, strict=True)]
    ceiling = bags.ceiling(len(truth))
    narrowed = bags.narrowed(ceiling, np.ones(len(truth), bool))
    assert (truth <= ceiling).all() and (narrowed.peaks(truth) == narrowed.label).all()


@given(st.lists(st.tuples(st.integers(0, 300), st.booleans()), min_size=1, max_size=40), st.sampled_from([10, 25]))
def test_a_step_shows_a_face_and_never_one_from_its_future(frames, fps):
    gaps_ms, face = map(np.array, zip(*frames, strict=True))
    timeline = Timeline.of(np.cumsum(gaps_ms) / 1000, face, fps)
    steps = np.flatnonzero(timeline.seen)
    assert face[timeline.frame_of_tick[steps]].all() and timeline.seen[timeline.tick_of_frame[face]].all()
    assert (timeline.tick_of_frame[timeline.frame_of_tick[steps]] <= steps).all()


def test_an_intervals_end_is_exclusive():
    bags = Bags.from_intervals(np.array([[0, 2.56, 1], [2.56, 5.12, 2]]), 25, 128)
    assert (bags.start.tolist(), bags.end.tolist()) == ([0, 64], [64, 128])


@pytest.mark.parametrize("frames", [8, 32, 64])
def test_a_spans_bags_keep_their_true_labels_whatever_their_length(make_job, frames):
    sampler, truth = Sampler(load_data(make_job(f"bag.frames={frames}", "scenario=weak")), 4), takes("abc")
    for draw in (draw for step in range(40) for draw in sampler.draw(step)):
        start, end, _ = draw.pool.bounds(draw.window)
        levels = truth[draw.pool.series[draw.window[0]].shard.entry.name].truth
        span = sampler.place(draw, {draw.window: start + levels[start:end].argmax()})
        assert len(span.ticks) == 32 and len(span.bags)
        np.testing.assert_allclose(
            span.bags.peaks(levels[span.ticks]) * 5 / max(take.truth.max() for take in truth.values()), span.bags.label
        )


def test_spans_of_both_domains_and_every_label_are_read_alone_equally_often(make_job):
    """Otherwise being alone would tell the discriminator the domain, and the head the label."""
    sampler, alone = Sampler(load_data(make_job("augment.hold=0.9", "batch=20")), 4), defaultdict(list)
    for draw in (draw for step in range(400) for draw in sampler.draw(step)):
        alone[draw.pool.is_source, draw.pool.bounds(draw.window)[2] > 0].append(draw.alone)
    assert [np.mean(flags) for flags in alone.values()] == pytest.approx([0.3] * 4, abs=0.05)


def test_levels_are_balanced_and_the_source_share_is_kept(make_job):
    sampler = Sampler(load_data(make_job("balance=1", "batch=8", "source_share=0.25", "loss.ceiling=0")), 4)
    draws = [draw for step in range(400) for draw in sampler.draw(step)]
    assert [draw.pool.is_source for draw in draws[:8]] == [True] * 2 + [False] * 6
    counts = Counter(round(draw.pool.bounds(draw.window)[2]) for draw in draws if not draw.pool.is_source)
    assert len(counts) > 2 and max(counts.values()) < 1.3 * min(counts.values())


def test_a_long_video_with_one_score_trains_and_a_faceless_bag_is_counted(make_job, tmp_path):
    recordings = takes("abcde", frames=400)
    for name, take in recordings.items():
        recordings[name] = replace(take, truth=None, intervals=((0, None, 2 * take.truth.max()),))
    recordings["a/1"].faceless = list(range(300))
    job = make_job("scenario=weak", target=write_shards(tmp_path, recordings))
    assert load_data(job).bags_without_face == 1
    fit(job)
    assert "only bags are scored" in (job.out / "report.html").read_text()


def test_folds_never_overlap_and_the_paper_splits_15_to_9(target):
    assert last_ids(f"{i:02d}" for i in range(24)) == {str(i) for i in range(15, 24)}
    with pytest.raises(InputError, match="named for two"):
        make_fold(ShardSet(target), ["a"], ["a"])
    with pytest.raises(InputError, match=r"no subject 'aa'\. Did you mean 'a'"):
        make_fold(ShardSet(target), ["aa"])
