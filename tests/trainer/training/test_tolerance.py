"""Which round's weights a run keeps. Training is real; the validation scores are scripted."""

import json

import pytest

from tests.conftest import fit, same
from wince.trainer.runs.folder import RunFolder
from wince.trainer.training import loop

# The best is the second. Each later one is within 0.125 of the one before, and the fourth just that far from the best.
SCORES = [0.25, 0.75, 0.6875, 0.625, 0.5625, 0.25]
# With these, a short run is the start of a long one.
STEADY = ["round_steps=1", "optimizer.schedule=constant", "lambda.shape=constant"]


@pytest.fixture
def scripted(make_job, monkeypatch):
    """Trains, and returns the step that the run says it kept, the last step, and the model's weights."""
    agreement = loop.agreement

    def train(scores, *changes):
        script = iter(scores)
        monkeypatch.setattr(loop, "agreement", lambda *a, **k: agreement(*a, **k) | {"ccc": next(script)})
        weights = fit(job := make_job(*STEADY, f"steps={len(scores)}", *changes))
        kept = json.loads((job.out / "metrics.json").read_text())["best_step"]
        return kept, RunFolder(job.out).journal()[0][-1]["step"], weights

    return train


@pytest.mark.parametrize(("tolerance", "step"), [(0, 2), (0.125, 4)])
def test_the_newest_weights_within_tolerance_of_the_best_are_kept(scripted, tolerance, step):
    kept, last, weights = scripted(SCORES, f"tolerance={tolerance}")
    assert (kept, last) == (step, 6)
    assert same(weights, scripted(range(step), "tolerance=0")[2])


def test_a_round_within_tolerance_is_kept_but_does_not_renew_patience(scripted):
    assert scripted(SCORES, "tolerance=0.125", "patience=2")[:2] == (4, 4)
