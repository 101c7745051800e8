"""Each face on its own through a pretrained image network, to one vector of features."""

from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from wince.shards.plumbing.errors import InputError
from wince.trainer.models.backbone import Front
from wince.trainer.models.timm.weights import architecture_of, create

BANDS = 7
"""The most strips of the face, from brow to chin, whose features are kept apart."""
BRIGHTNESS, CONTRAST = 0.48, 0.17


class Encoder(Front):
    """It sees the face without its surroundings, colour or exposure, which tell cameras apart and say nothing of pain.

    `depth` counts timm's feature stages, which are a ViT's blocks. Stages before `tune_from` stay frozen.
    """

    grey = True
    mean: Tensor
    std: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, name: str, size: int, depth: int | None, tune_from: int | None, rate: float, bf16: bool) -> None:
        super().__init__()
        self.network: Any = create(architecture_of(name))
        stages = self.network.feature_info
        self.depth, self.rate, self.bf16, self.margin = depth or len(stages), rate, bf16, size // 8
        if max(self.depth, tune_from or 0) > len(stages):
            raise InputError(f"model.encoder={name} has {len(stages)} stages. Lower model.depth or model.tune_from.")
        stage = stages[self.depth - 1]
        sides = (size - self.margin, size - 2 * self.margin)
        self.shape = tuple(max(1, round(side / stage["reduction"])) * stage["reduction"] for side in sides)
        self._fit(self.network)
        self.network.requires_grad_(False)
        for parameter in self._after(stages[: tune_from - 1]) if tune_from else ():
            parameter.requires_grad_()
        self.bands = min(self.shape[0] // stage["reduction"], BANDS)
        self.channels = stage["num_chs"] * self.bands
        self.register_buffer("mean", torch.zeros(3, 1, 1))
        self.register_buffer("std", torch.ones(3, 1, 1))
        self.register_buffer("centre", torch.zeros(self.channels))
        self.register_buffer("spread", torch.ones(self.channels))

    def _fit(self, network: Any) -> None:
        if hasattr(network, "set_input_size"):  # Transformers, whose position embeddings it resamples.
            network.set_input_size(img_size=self.shape)
        network.prune_intermediate_layers([self.depth - 1], prune_norm=True)

    def _after(self, stages: list[dict[str, Any]]) -> list[Tensor]:
        """The parameters that come after those stages' own."""
        frozen = tuple(f"{stage['module']}." for stage in stages)
        names, parameters = zip(*self.network.named_parameters(), strict=True)
        return list(parameters[max((at + 1 for at, name in enumerate(names) if name.startswith(frozen)), default=0) :])

    def load_pretrained(self, name: str) -> None:
        self._fit(pretrained := create(name, pretrained=True))
        try:
            self.network.load_state_dict(pretrained.state_dict())
        except RuntimeError:
            raise InputError(f"model.encoder={name}: it changes its architecture's layers. Choose another.") from None
        self.mean, self.std = (torch.tensor(pretrained.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))

    def train(self, mode: bool = True) -> Self:
        """BatchNorm keeps its pretrained statistics: a batch holds too few people to give others."""
        return super().train(False)

    def encode(self, faces_NCHW: Tensor) -> Tensor:
        faces = faces_NCHW[..., self.margin :, self.margin : -self.margin]
        if faces.shape[2:] != self.shape:
            faces = F.interpolate(faces, self.shape, mode="bilinear")
        faces = faces - faces.mean(dim=(2, 3), keepdim=True)
        faces = BRIGHTNESS + CONTRAST * faces / (faces.square().mean(dim=(2, 3), keepdim=True).sqrt() + 0.01)
        with torch.autocast(faces.device.type, torch.bfloat16, self.bf16 and _has_bf16(faces.device)):
            (maps_NCHW,) = self.network.forward_intermediates(
                (faces - self.mean) / self.std, indices=[self.depth - 1], stop_early=True, intermediates_only=True
            )
        maps_NCHW = F.layer_norm(maps_NCHW.float().movedim(1, -1), maps_NCHW.shape[1:2]).movedim(-1, 1)
        cheek = maps_NCHW.shape[-1] // 6  # The outline of the face moves with the head, not with the expression.
        middle_NCHW = maps_NCHW[..., cheek : maps_NCHW.shape[-1] - cheek]
        return F.adaptive_avg_pool2d(middle_NCHW, (self.bands, 1)).flatten(1)

    def signature(self) -> object:
        return type(self.network).__name__, self.shape, self.mean.tolist(), self.bf16 and _has_bf16(self.mean.device)

    def standardise(self, codes_ND: Tensor) -> None:
        self.centre, self.spread = codes_ND.mean(dim=0), codes_ND.std(dim=0, correction=0) + 1e-3

    def forward(self, codes_BTD: Tensor, reference_BD: Tensor, alone_B: Tensor) -> Tensor:
        """(B 1+D T): whether a face is read alone, and its change from the reference or else from the average face."""
        origin_BD = torch.where(alone_B[:, None], self.centre, reference_BD)
        flags_BT1 = alone_B[:, None, None].expand_as(codes_BTD[..., :1]).to(codes_BTD.dtype)
        return torch.cat([flags_BT1, (codes_BTD - origin_BD[:, None]) / self.spread], dim=-1).mT


def _has_bf16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than fp32, and ONNX Runtime lacks it on a CPU."""
    if torch.compiler.is_exporting():
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
