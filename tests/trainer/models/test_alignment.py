import numpy as np
import pytest
import torch

from wince.trainer.models.faces import Alignment

TURN = np.radians(5)
# Homographies, in half-widths of the face.
WARPS = {
    "right": [[1, 0, 0.08], [0, 1, 0], [0, 0, 1]],
    "up": [[1, 0, 0], [0, 1, -0.08], [0, 0, 1]],
    "turn": [[np.cos(TURN), -np.sin(TURN), 0], [np.sin(TURN), np.cos(TURN), 0], [0, 0, 1]],
    "stretch": [[1.08, 0, 0], [0, 0.93, 0], [0, 0, 1]],
    "yaw": [[1, 0, 0], [0, 1, 0], [0.1, 0, 1]],
    "pitch": [[1, 0, 0], [0, 1, 0], [0, -0.1, 1]],
    "all": [[1.03, 0.04, -0.05], [-0.02, 0.97, 0.04], [0.04, 0.03, 1]],
}


def picture(size, warp=((1, 0, 0), (0, 1, 0), (0, 0, 1)), seed=0):
    """Blobs, drawn from their formula at the warped places, so that the truth owes nothing to resampling."""
    rng, axis = np.random.default_rng(seed), (np.arange(size) + 0.5) / size * 2 - 1
    places = np.stack([*np.meshgrid(axis, axis), np.ones((size, size))], axis=-1) @ np.transpose(warp)
    offsets = (places[..., :2] / places[..., 2:])[:, :, None] - rng.uniform(-1, 1, (80, 2))
    return torch.tensor(np.exp(-(offsets**2).sum(axis=-1) / (2 * 0.1**2)) @ rng.normal(size=80)).float()


def distance(a, b):
    """Away from the rim, where a warp brings in what the other picture never showed."""
    rim = a.shape[-1] // 8
    return (a - b)[..., rim:-rim, rim:-rim].square().mean(dim=(-2, -1)).sqrt()


@pytest.mark.parametrize(("size", "most"), [(32, 0.3), (64, 0.15), (160, 0.15)])
def test_each_frames_warp_is_undone_against_its_own_spans_reference(size, most):
    references = torch.stack([picture(size, seed=seed)[None] for seed in (0, 1)])
    faces = torch.stack([torch.stack([picture(size, warp, seed) for warp in WARPS.values()]) for seed in (0, 1)])
    left = distance(Alignment(size)(faces, references), references) / distance(faces, references)
    assert left.max() < most, dict(zip(WARPS, left.T.tolist(), strict=True))


def test_other_light_does_not_mislead_it_and_is_left_as_it_is():
    reference, face = picture(64)[None, None], picture(64, WARPS["all"])[None, None]
    found = Alignment(64)(0.3 * face + 5, reference)
    assert distance((found - 5) / 0.3, reference) < 0.1 * distance(face, reference)


def test_a_local_change_such_as_a_frown_survives():
    reference, frown = picture(64)[None, None], torch.zeros(64, 64)
    frown[18:22, 26:38] = 1
    assert distance(Alignment(64)(reference + frown, reference), reference + frown) < 0.2 * distance(frown, 0)


def test_a_blank_reference_moves_nothing():
    face = picture(64)[None, None]
    torch.testing.assert_close(Alignment(64)(face, torch.zeros_like(face)), face, atol=1e-4, rtol=0)
