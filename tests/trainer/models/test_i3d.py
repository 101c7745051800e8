import json
import zlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torchvision.models import GoogLeNet

from tests.commands import SHARED, needs_shared
from tests.plain_i3d import PlainI3D, as_tuned
from wince.shards.plumbing.errors import InputError
from wince.trainer.models.i3d.inception import I3D
from wince.trainer.models.i3d.pretrained import load_pretrained

SHAPES = [{}, {"time_kernels": (1, 1, 1, 3, 1), "time_strides": (1, 1, 1), "blocks": 4}]


@needs_shared
def test_the_public_checkpoint_gives_the_public_outputs(tmp_path):
    reference, state = json.loads((SHARED / "data/i3d-reference.json").read_text()), {}
    for name, shape in reference["tensors"].items():
        z = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
        if name.endswith("conv3d.weight"):
            state[name] = z * np.sqrt(2 / np.prod(shape[1:]))
        else:
            state[name] = np.exp(0.1 * z) if name.endswith(("bn.weight", "running_var")) else 0.1 * z
    torch.save({name: torch.tensor(values).float() for name, values in state.items()}, tmp_path / "rgb_imagenet.pt")
    load_pretrained(model := I3D().eval(), str(tmp_path / "rgb_imagenet.pt"))
    for case in reference["cases"]:
        with torch.no_grad():
            ours = model(torch.tensor(np.random.RandomState(0).uniform(-1, 1, case["input_shape"])).float())[0, :, ::16]
        theirs = torch.tensor(case["spatial_mean_of_every_16th_channel"])
        assert (ours - theirs).abs().max() < 1e-4 * theirs.abs().max()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("clip", [(16, 32, 32), (11, 45, 37)])
@pytest.mark.parametrize("frozen", [False, True])
def test_outputs_and_gradients_are_the_plain_models(shape, clip, frozen):
    torch.manual_seed(0)
    plain, tuned = PlainI3D(width=0.12, **shape).double(), I3D(width=0.12, frozen_norm=frozen, **shape).double()
    for name, tensor in plain.state_dict().items():
        if ".bn." in name and tensor.is_floating_point():
            tensor += 0.3 * torch.rand_like(tensor)
    tuned.load_state_dict(as_tuned(plain.state_dict()))
    x = torch.randn(3, 3, *clip, dtype=torch.double)
    ours, theirs = tuned(x), plain.train(not frozen)(x)
    assert_close(ours, theirs)
    direction = torch.randn_like(ours)
    ours.backward(direction), theirs.backward(direction)
    gradients = as_tuned({name: weight.grad for name, weight in plain.named_parameters()})
    assert_close({name: weight.grad for name, weight in tuned.named_parameters()}, gradients)
    assert_close(dict(tuned.state_dict()), as_tuned(plain.state_dict()))


def test_googlenet_inflates_to_the_same_function_of_a_still_video(tmp_path):
    flat = GoogLeNet(init_weights=False).eval()
    torch.save(flat.state_dict(), tmp_path / "googlenet.pth")
    load_pretrained(model := I3D().eval(), str(tmp_path / "googlenet.pth"))
    for name in ("3a", "4c", "5b"):
        theirs, ours = getattr(flat, f"inception{name}"), model.layers[f"Mixed_{name[0]}{chr(ord(name[1]) + 1)}"]
        image = torch.rand(1, theirs.branch1.conv.in_channels, 5, 5)
        assert_close(ours(image[:, :, None].repeat(1, 1, 3, 1, 1))[:, :, 1], theirs(image))
    assert_close(model.layers["Conv3d_1a_7x7"].conv3d.weight.sum(dim=2), flat.conv1.conv.weight)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("code from the file ran",)


@pytest.mark.parametrize("content", [None, {"other": torch.zeros(1)}, Trap()])
def test_weights_that_cannot_be_used_are_never_replaced_by_random_ones(tmp_path, content):
    if content is not None:
        torch.save(content, tmp_path / "weights.pt")
    with pytest.raises(InputError, match=r"weights\.pt"):
        load_pretrained(I3D(width=0.1), str(tmp_path / "weights.pt"))


def test_the_receptive_field_is_99_frames():
    assert sum(I3D(width=0.1).reach) + 1 == 99


@given(st.tuples(*[st.sampled_from([1, 3, 7])] * 5), st.tuples(*[st.integers(1, 3)] * 3), st.integers(1, 9), st.data())
def test_a_clip_in_any_pieces_gives_the_features_of_one_pass(kernels, strides, length, data):
    model = I3D(2, 0.01, kernels, strides, blocks=8).eval()
    x = torch.randn(1, 2, (length + 40 // model.stride) * model.stride, 4, 4)
    cuts = sorted(data.draw(st.sets(st.integers(1, x.shape[2] - 1), max_size=12)))
    with torch.no_grad():
        assert_close(model.forward_pieces(x.tensor_split(cuts, dim=2)), model(x), rtol=1e-3, atol=1e-9)
