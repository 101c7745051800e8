"""What is bright must be what raised the score."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch

import wince as api
from tests.commands import ROOT
from tests.conftest import wince
from wince.shards.faces.geometry import stored_side
from wince.shards.store.crops import to_jpeg
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import load_config
from wince.trainer.data.timeline import Footage, Timeline
from wince.trainer.explain.covering import cover_each_place, crop_of
from wince.trainer.inference.scoring import Scorer
from wince.trainer.models.network import Network
from wince.trainer.runs.model_file import read_card

PLACES = [(0.25, 0.75), (0.75, 0.75), (0.75, 0.25)]
"""Down and across. The red patch stays at each for `STAY` ticks, and the blue one is always at the top left."""
STAY = 24


@torch.no_grad()
def red_detector(size, blocks):
    """An I3D wired by hand to score red and to see, but not count, blue."""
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


@pytest.mark.parametrize(("size", "blocks"), [(32, 1), (64, 4), (80, 9)])
def test_the_map_finds_the_evidence_of_its_own_moment_and_not_the_decoy(size, blocks):
    crops, ticks = [crop(size, place) for place in PLACES], STAY * len(PLACES)
    index = SimpleNamespace(reference=np.frombuffer(crops[0], np.uint8), face=np.ones(ticks, bool))
    footage = Footage(index, lambda frames: [crops[frame // STAY] for frame in frames])
    scorer, timeline = Scorer(red_detector(size, blocks)), Timeline.of(np.arange(ticks) / 25, np.ones(ticks, bool), 25)
    for number, place in enumerate(PLACES):
        heat, _ = cover_each_place(scorer, footage, timeline, number * STAY + STAY // 2)
        distance = np.abs(np.indices(heat.shape) / len(heat) - np.reshape(place, (2, 1, 1))).max(axis=0)
        # The map has only six cells across, and each cover reaches into its neighbours.
        near = distance < 0.3
        assert distance.flat[heat.argmax()] < 0.25 and heat[near].mean() > 5 * heat[~near].mean()
        assert heat[len(heat) // 4, len(heat) // 4] < 0.05 * heat.max()


def test_painting_over_the_bright_place_lowers_the_score_and_calm_faces_are_dark(face_run, face_shards):
    model, shards = api.load(face_run), ShardSet(face_shards).of(frozenset({"patient05"}))
    footage = max(map(Footage.of, shards), key=lambda one: model.scorer.frames(one).max())
    score, timeline = model.scorer.frames(footage), Timeline.of(footage.index.time_s, footage.index.face, 25)
    peak, calm = score.argmax(), score.argmin()
    heat, calm_heat = (cover_each_place(model.scorer, footage, timeline, frame)[0] for frame in (peak, calm))
    assert score[peak] > 2.5 and calm_heat.max() <= score[calm] + 0.1 < heat.max() / 2

    def fall(place):
        """Under flat paint, which is not the cover that made the map."""
        crops = [crop_of(footage, frame) for frame in range(len(score))]
        painted = [
            to_jpeg(np.where(place[..., None], crop[place].mean(axis=0), crop).astype(np.uint8)) for crop in crops
        ]
        return score[peak] - model.scorer.frames(replace(footage, read=lambda at: [painted[i] for i in at]))[peak]

    bright, dark = heat >= np.quantile(heat, 0.8), heat <= np.quantile(heat, 0.2)
    assert fall(bright) > max(1, 2 * fall(dark))


def test_the_page_marks_each_moment_and_gives_it_a_colour_bar(face_run, drawn, tmp_path):
    wince("explain", face_run, drawn.unseen, "--out", tmp_path)
    page = (tmp_path / f"{drawn.unseen.stem}.explained.html").read_text()
    assert page.count("<b style") == page.count("Fall in score (0 to 5)") == page.count(" of 5.") / 2 >= 4
    assert "brightest place covered" in page and "the true label" not in page
    assert cv2.imread(str(tmp_path / f"{drawn.unseen.stem}.explained.png")).std() > 20
