"""An I3D wired by hand to score red and to see, but not count, blue. The map has to find the red patch."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.commands import ROOT
from wince.shards.faces.geometry import stored_side
from wince.shards.store.crops import to_jpeg
from wince.trainer.config.settings import load_config
from wince.trainer.data.timeline import Footage, Timeline
from wince.trainer.explain.faces import grad_cam
from wince.trainer.inference.scoring import Scorer
from wince.trainer.models.network import Network
from wince.trainer.runs.model_file import read_card

PLACES = [(0.25, 0.75), (0.75, 0.75), (0.75, 0.25)]
"""Down and across. The red patch stays at each for `STAY` ticks, and the blue one is always at the top left."""
STAY = 24


@torch.no_grad()
def red_detector(size, blocks):
    shape = [f"model.size={size}", f"model.blocks={blocks}", "model.width=0.06", "model.input=rgb", "model.hop=2"]
    model = load_config("small", [*shape, "model.bands=1"]).model
    network = Network(read_card(ROOT / "tests/formats/v1/faces/run").model_copy(update={"model": model})).eval()
    for name, weight in network.backbone.named_parameters():
        if weight.ndim == 5:  # Each layer hands the three colours on in its first three channels.
            weight.zero_()
            if "Mixed" not in name or "fused" in name:
                weight[:3, :3, *(length // 2 for length in weight.shape[2:])] = torch.eye(3)
    network.heads[network.card.head].weight.zero_()[0, 0] = 1
    return network


def crop(size, place):
    side = stored_side(size)
    pixels = np.zeros((side, side, 3), np.uint8)
    for centre, colour in ((place, (220, 0, 0)), ((0.25, 0.25), (0, 0, 255))):
        top, left = (round((side - size) / 2 + (at - 0.1) * size) for at in centre)
        pixels[top : top + size // 5, left : left + size // 5] = colour
    return to_jpeg(pixels)


@pytest.mark.parametrize(("size", "blocks"), [(64, 4), (112, 9), (224, 9)])
def test_the_map_finds_the_evidence_of_its_own_moment_and_not_the_decoy(size, blocks):
    crops, ticks = [crop(size, place) for place in PLACES], STAY * len(PLACES)
    index = SimpleNamespace(reference=np.frombuffer(crops[0], np.uint8))
    footage = Footage(index, lambda frames: [crops[frame // STAY] for frame in frames])
    scorer, timeline = Scorer(red_detector(size, blocks)), Timeline.of(np.arange(ticks) / 25, np.ones(ticks, bool), 25)
    for number, place in enumerate(PLACES):
        heat = grad_cam(scorer, footage, timeline, number * STAY + STAY // 2)
        distance = np.abs(np.indices(heat.shape) / size - np.reshape(place, (2, 1, 1))).max(axis=0)
        # The map has only seven or eight cells across, and pooling spreads the patch over its neighbours.
        near = distance < 0.3
        assert distance.flat[heat.argmax()] < 0.25 and heat[near].mean() > 5 * heat[~near].mean()
        assert heat[size // 4, size // 4] < 0.05 * heat.max()
