"""MTCNN's three networks (Zhang et al., 2016), with facenet-pytorch's weights.

They run in NumPy, which is as fast as torch on pictures this small. `wince shard` then never imports torch and
torchvision, which takes longer than following a face through half a minute of video.
"""

import math
import pickle
from collections import OrderedDict
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from threadpoolctl import ThreadpoolController

POOLS = {"pnet": (2, 0, 0), "rnet": (3, 3, 0, 0), "onet": (3, 3, 2, 0, 0)}
"""The side of the maximum that follows each hidden layer."""
_BLAS = ThreadpoolController().select(user_api="blas")


def run(name: str, images_NHWC: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each window: the chance of a face (N H W), and four shifts of its box, then any landmarks (N H W K)."""
    *hidden, head = _layers(name)
    x = (images_NHWC.astype(np.float32) - 127.5) / 128
    with _BLAS.limit(limits=1):  # The cores are already shared out among recordings.
        for (weight, bias, slope), pool in zip(hidden, POOLS[name], strict=True):
            x = _convolve(x, weight, bias)
            x += np.minimum(x, 0) * (slope - 1)
            if pool:
                x = _pool(_pool(x, pool).swapaxes(1, 2), pool).swapaxes(1, 2)
        x = _convolve(x, *head)
    return (1 + np.tanh((x[..., 1] - x[..., 0]) / 2)) / 2, x[..., 2:]


def _convolve(x_NHWC: np.ndarray, weight_HWCK: np.ndarray, bias_K: np.ndarray) -> np.ndarray:
    (count, height, width, _), side = x_NHWC.shape, len(weight_HWCK)
    places = count, height - side + 1, width - side + 1
    windows = as_strided(x_NHWC, (*places, *weight_HWCK.shape[:3]), x_NHWC.strides[:3] + x_NHWC.strides[1:])
    outputs = windows.reshape(math.prod(places), -1) @ weight_HWCK.reshape(-1, len(bias_K))
    outputs += bias_K
    return outputs.reshape(*places, -1)


def _pool(x: np.ndarray, side: int) -> np.ndarray:
    """The maximum along axis 1 at stride 2. The last window may be cut short."""
    pooled = x[:, : x.shape[1] - side + 2 : 2].copy(order="K")
    for offset in range(1, side):
        others = x[:, offset::2][:, : pooled.shape[1]]
        np.maximum(part := pooled[:, : others.shape[1]], others, out=part)
    return pooled


@cache
def _layers(name: str) -> list[tuple[np.ndarray, ...]]:
    """Dense layers become convolutions, and the heads become one."""
    tensors, layers, channels = _read(name), list[tuple[np.ndarray, ...]](), 3
    for _ in POOLS[name]:
        weight, bias, slope, *tensors = tensors
        if weight.ndim == 2:  # Its input was flattened by column, row and channel.
            weight = weight.reshape(-1, 3, 3, channels).transpose(0, 3, 2, 1)
        layers.append((weight.transpose(2, 3, 1, 0).copy(), bias, slope))
        channels = len(bias)
    heads = np.concatenate(tensors[::2]).reshape(-1, channels).T
    return [*layers, (heads[None, None].copy(), np.concatenate(tensors[1::2]))]


class _Unpickler(pickle.Unpickler):
    """It reads a tensor as the arguments that torch would rebuild it from."""

    def find_class(self, module: str, name: str) -> Any:
        return OrderedDict if name == "OrderedDict" else lambda *arguments: arguments

    def persistent_load(self, storage: Any) -> Any:
        return storage[2]


def _read(name: str) -> list[np.ndarray]:
    """Torch's older format: three pickles of header, one of tensors, one of storage keys, then each storage."""
    path = distribution("facenet-pytorch").locate_file(f"facenet_pytorch/data/{name}.pt")
    with Path(str(path)).open("rb") as file:
        *_, tensors, keys = (_Unpickler(file).load() for _ in range(5))
        stored = {key: np.frombuffer(file.read(4 * int.from_bytes(file.read(8), "little")), "<f4") for key in keys}
    return [
        as_strided(stored[key][first:], shape, [4 * step for step in steps])
        for key, first, shape, steps, *_ in tensors.values()
    ]
