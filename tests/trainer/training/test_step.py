import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from tests.makers import takes, write_shards
from tests.plain_i3d import PlainWsda, as_tuned
from wince.shards.plumbing.errors import InputError
from wince.trainer.config.settings import Augment, Lambda, Optimizer, load_config
from wince.trainer.data.augment import augment
from wince.trainer.data.job import load_data
from wince.trainer.data.series import Bags
from wince.trainer.objectives.ordinal import Ordinal
from wince.trainer.parallel.ranks import join
from wince.trainer.training.loop import Trainer
from wince.trainer.training.losses import losses

PAPER = ["model.weights=random", "model.dropout=0", "model.hop=1", "model.blocks=3", "augment.hold=0", "steps=10"]


def batch_of(trainer, step):
    spans = [trainer.sampler.place(draw, {}) for draw in trainer.sampler.draw(step)]
    return spans, trainer.feed.inputs(spans, next(trainer.feed.load([spans])))


def test_one_step_is_equations_6_to_9(make_job, tmp_path):
    shards = write_shards(tmp_path, {name: replace(take, faceless=[]) for name, take in takes("abcde").items()})
    job = make_job(*PAPER, "optimizer.lr=0.1", preset="paper", target=shards).model_copy(update={"source": shards})
    trainer = Trainer(load_data(job), join(launched=False))
    plain, network = PlainWsda(width=0.06, blocks=3).double(), trainer.network
    network.backbone.load_state_dict(as_tuned(plain.backbone.state_dict()))
    heads = {
        plain.source: network.heads["source"],
        plain.target: network.heads["target"],
        plain.domain: network.discriminator,
    }
    for theirs, ours in heads.items():
        ours.load_state_dict(theirs.state_dict())
    spans, clips = batch_of(trainer, 2)
    assert [span.is_source for span in spans] == [True, True, False, False]
    frame_labels = torch.tensor(np.stack([span.series.truth[span.ticks] for span in spans[:2]]))
    bag_labels = torch.tensor([span.bags.label.item() for span in spans[2:]], dtype=torch.double)

    source, target, domain = plain.terms(clips.double(), frame_labels, bag_labels)
    strength = 2 / (1 + math.exp(-10 * 2 / 10)) - 1
    equations = {
        plain.backbone: source + target - strength * domain,
        plain.source: source,
        plain.target: target,
        plain.domain: domain,
    }
    slopes = {
        part: torch.autograd.grad(loss, list(part.parameters()), retain_graph=True) for part, loss in equations.items()
    }
    for part in equations:
        for weight, slope in zip(part.parameters(), slopes[part], strict=True):
            weight.data -= 0.1 * (slope + 1e-5 * weight.data)

    trainer.step(2, spans, clips)
    plain.float()
    assert_close(dict(network.backbone.state_dict()), as_tuned(plain.backbone.state_dict()), atol=1e-4, rtol=1e-4)
    for theirs, ours in heads.items():
        assert_close(ours.state_dict(), theirs.state_dict())


def test_a_non_finite_loss_stops_before_the_update_and_names_the_recordings(make_job):
    trainer = Trainer(load_data(make_job()), join(launched=False))
    spans, clips = batch_of(trainer, 0)
    before = [weight.clone() for weight in trainer.network.parameters()]
    with pytest.raises(InputError, match=f"not finite.*{spans[-1].series.shard.entry.name}"):
        trainer.step(0, spans, clips * math.nan)
    assert_close(list(trainer.network.parameters()), before, rtol=0, atol=0)


@pytest.mark.parametrize("clip_scores", [True, False])
def test_overshooting_the_top_label_is_free_only_where_scores_are_clipped(make_job, clip_scores):
    trainer = Trainer(load_data(make_job("scenario=weak", f"clip_scores={clip_scores}")), join(launched=False))
    span = batch_of(trainer, 0)[0][0]
    steps = len(span.ticks)
    top = replace(span, bags=Bags(np.array([0]), np.array([steps]), np.array([5.0])), ceiling=np.full(steps, 5.0))
    over, under = (losses(trainer.network, {"target": torch.full((1, steps, 1), y)}, [top])[0] for y in (7.0, 3.0))
    assert under > 0 and (over == 0) == clip_scores


def test_speed_counts_the_frames_that_are_read(make_job):
    trainer = Trainer(load_data(make_job()), join(launched=False))
    clips = batch_of(trainer, 0)[1]
    assert trainer.frames_per_step == clips.shape[0] * clips.shape[2] == 4 * 32 / 4


def test_blending_changes_the_person_and_keeps_the_expression():
    crops, stranger = (
        torch.rand(shape, generator=torch.manual_seed(0)) * 50 + 100 for shape in ((3, 1, 20, 20), (1, 24, 24))
    )
    own, other = (augment(crops, 1, stranger, 16, Augment(blend=share), seed=0) for share in (0, 1))
    assert (own - other).abs().mean() > 0.005
    assert_close(other[:-1] - other[-1], own[:-1] - own[-1])


def test_schedules_follow_the_paper():
    assert Lambda().at(0.3) == pytest.approx(2 / (1 + math.exp(-3)) - 1)
    assert [Lambda(shape="linear", steepness=2, ceiling=0.5, delay=0.5).at(p) for p in (0.4, 0.75, 1)] == [
        0,
        0.25,
        0.5,
    ]
    stairs = Optimizer(lr=1, schedule="stairs")
    assert [stairs.rate_at(epoch, 50) for epoch in (19, 20, 24, 25)] == pytest.approx([1, 0.9, 0.9, 0.81])


def test_an_ordinal_bag_averages_the_steps_at_its_highest_level():
    chances = torch.full((1, 4, 6), 0.02)
    for step, (level, chance) in enumerate([(1, 0.9), (3, 0.9), (3, 0.5), (5, 0.9)]):
        chances[0, step] = (1 - chance) / 5
        chances[0, step, level] = chance
    ordinal = Ordinal()
    pooled = ordinal.pool(chances.log(), torch.tensor([[True, True, True, False]]), 0)
    assert_close(pooled.softmax(dim=-1)[0], chances[0, 1:3].mean(dim=0))
    soft = torch.exp(-((torch.arange(6.0) - 3) ** 2) / (2 * 0.3**2))
    expected = -(soft / soft.sum() * chances[0, 1:3].mean(dim=0).log()).sum()
    assert_close(ordinal.compare(pooled, torch.tensor([3.0]), torch.ones(1)), expected)


def test_an_unknown_key_names_the_nearest_one():
    for typed, meant in {"stpes": "steps", "lr": "optimizer.lr", "lambda.celing": "lambda.ceiling"}.items():
        with pytest.raises(InputError, match=f"unknown key '{typed}'. Did you mean '{meant}'"):
            load_config("small", [f"{typed}=1"])
    assert load_config("small", ["optimizer.lr=1e-4"]).optimizer.lr == 1e-4
