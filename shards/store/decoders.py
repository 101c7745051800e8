"""JPEG crops to tensors. DALI does it on the GPU if there is one; OpenCV serves where DALI has no wheel."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

Decoder = Callable[[Sequence[bytes]], Tensor]
"""Equal-sized JPEGs to uint8, axes N C H W."""
DALI_BATCH = 256


class Dali:
    """The sampler feeds single frames, so no clip length is fixed in the graph."""

    def __init__(self, device: torch.device, grey: bool) -> None:
        from nvidia.dali import Pipeline, fn, types

        on_gpu = device.type == "cuda"
        self.pipeline = Pipeline(
            batch_size=DALI_BATCH,
            num_threads=torch.get_num_threads(),
            device_id=device.index or 0 if on_gpu else None,
            prefetch_queue_depth=1,
        )
        with self.pipeline:
            jpegs = fn.external_source(name="jpegs", dtype=types.UINT8, ndim=1)
            colours = types.GRAY if grey else types.RGB
            self.pipeline.set_outputs(
                fn.decoders.image(jpegs, device="mixed" if on_gpu else "cpu", output_type=colours)
            )
        self.pipeline.build()

    def __call__(self, jpegs: Sequence[bytes]) -> Tensor:
        parts = []
        for first in range(0, len(jpegs), DALI_BATCH):
            batch = [np.frombuffer(jpeg, np.uint8) for jpeg in jpegs[first : first + DALI_BATCH]]
            (images,) = self.pipeline.run(jpegs=batch)
            parts.append(torch.from_dlpack(images.as_tensor()))
        return torch.cat(parts).permute(0, 3, 1, 2)


class OpenCv:
    """It also serves scoring, where few frames are decoded and DALI's start-up would not pay."""

    def __init__(self, device: torch.device, grey: bool) -> None:
        self.device, self.mode = device, cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR_RGB

    def __call__(self, jpegs: Sequence[bytes]) -> Tensor:
        images = np.stack([np.atleast_3d(cv2.imdecode(np.frombuffer(jpeg, np.uint8), self.mode)) for jpeg in jpegs])
        return torch.from_numpy(images).to(self.device).permute(0, 3, 1, 2)


DECODERS: dict[str, Callable[[torch.device, bool], Decoder]] = {"dali": Dali, "opencv": OpenCv, "torchvision": OpenCv}
"""Stored runs may name torchvision, which has deprecated its own decoder. On a CPU it gave OpenCV's pixels."""
