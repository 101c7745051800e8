"""`make gpu` runs these."""

import numpy as np
import pytest
import torch

from tests.conftest import fit, same
from wince.shards.store.decoders import DECODERS
from wince.shards.store.format import ShardSet

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("grey", [False, True])
def test_gpu_decoding_matches_cpu_decoding(face_shards, decoder, grey):
    pytest.importorskip("nvidia.dali" if decoder == "dali" else "torchvision")
    jpegs = ShardSet(face_shards).shards[0].read(np.arange(96))
    on_cpu, on_gpu = (DECODERS[decoder](torch.device(name), grey)(jpegs) for name in ("cpu", "cuda"))
    assert on_gpu.is_cuda and (on_gpu.cpu().float() - on_cpu).abs().mean() < 2  # nvJPEG upsamples colour its own way.


def test_training_in_bf16_gives_finite_weights(make_job):
    weights = fit(make_job("precision=bf16", "decoder=torchvision"))
    assert all(weight.isfinite().all() for weight in weights.values())
    assert not same(weights, fit(make_job("precision=bf16", "decoder=torchvision", "steps=1")))
