"""One backbone under the three heads of the WSDA paper's Figure 1, giving one output per step."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wince.trainer.config.scenarios import SCENARIOS
from wince.trainer.models.card import Card
from wince.trainer.models.faces.channels import ContrastInput, RgbInput
from wince.trainer.models.i3d.inception import I3D
from wince.trainer.models.shallow import Shallow, UnitInput
from wince.trainer.objectives import OBJECTIVES

DISCRIMINATOR_WIDTH = 128


class ReverseGradient(torch.autograd.Function):
    """The identity forward, -lambda backward: what puts the minus sign in equation 6 but not in 9."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, strength: float) -> Tensor:
        ctx.strength = strength
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return -ctx.strength * grad, None


def _head(channels: int, outputs: int, gain: float) -> nn.Linear:
    """It starts near level 1 for any face. On a single filter it starts as a plain scale."""
    head = nn.Linear(channels, outputs)
    if channels == 1:
        nn.init.constant_(head.weight, 0.5)
    else:
        nn.init.normal_(head.weight, std=0.06 / channels**0.5)
    nn.init.constant_(head.bias, 1 / gain)
    return head


class Network(nn.Module):
    """It has only the heads that its scenario trains."""

    front: RgbInput | ContrastInput | UnitInput
    backbone: I3D | Shallow

    def __init__(self, card: Card) -> None:
        super().__init__()
        config, model = card.config, card.config.model
        self.card, self.scenario, self.objective = card, SCENARIOS[config.scenario], OBJECTIVES[config.loss.kind]
        if card.units:
            window = max(1, round(model.window_s * config.fps))
            self.front = UnitInput(card.units.columns, window, model.causal, model.features)
            self.backbone = Shallow(self.front.channels, model.variant, model.kernel, model.causal)
        else:
            self.front = ContrastInput(model.size) if model.input == "contrast" else RgbInput()
            frozen = model.norm == "frozen"
            self.backbone = I3D(
                self.front.channels,
                model.width,
                model.time_kernels,
                model.time_strides,
                frozen,
                model.blocks,
                model.bands,
            )
        channels, self.dropout = self.backbone.channels, nn.Dropout(model.dropout)
        names = dict.fromkeys([self.scenario.test_head, *[self.scenario.source_head] * self.scenario.source])
        self.heads = nn.ModuleDict({name: _head(channels, self.objective.outputs, model.gain) for name in names})
        if self.scenario.adversarial:
            self.discriminator = nn.Sequential(
                nn.Linear(channels, DISCRIMINATOR_WIDTH), nn.ReLU(), nn.Linear(DISCRIMINATOR_WIDTH, 1)
            )
        self.hop = model.hop
        """The network reads one step in this many."""
        self.stride = self.hop * self.backbone.stride
        """Steps per output before interpolation. Spans and chunks are multiples of it."""
        self.gain = model.gain

    @property
    def reach(self) -> tuple[int, int]:
        """Steps before and after a chunk, in whole strides, that its scores depend on."""
        if isinstance(self.front, UnitInput):
            return self.backbone.reach[0] + self.front.reach[0], self.backbone.reach[1] + self.front.reach[1]
        before, after = ((-(-inputs // self.backbone.stride) + 1) * self.stride for inputs in self.backbone.reach)
        return before, after

    def forward(self, inputs: Tensor, reversal: float = 0) -> dict[str, Tensor]:
        """What `front` made, to each head's outputs (B T K) and the domain logits (B 1 1)."""
        features_BTC = self.backbone(inputs)
        with torch.autocast(inputs.device.type, enabled=False):
            features_BTC = features_BTC.to(next(self.parameters()).dtype)
            dropped = self.dropout(features_BTC)
            outputs = {name: self._per_step(head, dropped) for name, head in self.heads.items()}
            if self.scenario.adversarial and self.training:
                clip_B1C = ReverseGradient.apply(features_BTC.mean(dim=1, keepdim=True), reversal)
                outputs["domain"] = self.discriminator(clip_B1C)
        return outputs

    def _per_step(self, head: nn.Module, features_BTC: Tensor) -> Tensor:
        x_BTK = self.gain * head(features_BTC)
        if self.stride == 1:
            return x_BTK
        return F.interpolate(x_BTK.transpose(1, 2), scale_factor=self.stride, mode="linear").transpose(1, 2)

    def prepare(self, steps: Tensor, reference: Tensor | None) -> Tensor:
        """Faces (B T C H W) with their reference, or unit rows (B T U), to the backbone's input."""
        if isinstance(self.front, UnitInput):
            return F.pad(self.front(steps), (0, 0, *self.backbone.reach))
        return self.front(steps, reference)

    def levels(self, inputs: Tensor) -> Tensor:
        """The test head's reading (B T), on the model's scale and unclipped."""
        return self.levels_of(self.backbone(inputs))

    def levels_of(self, features_BTC: Tensor) -> Tensor:
        return self.objective.readout(self._per_step(self.heads[self.scenario.test_head], features_BTC))

    def to_scores(self, levels: Tensor) -> Tensor:
        """Levels on the user's scale."""
        scores = self.card.levels.to_scores(levels)
        return scores.clamp(self.card.scale.low, self.card.top) if self.card.config.clip_scores else scores

    def fold(self) -> None:
        """Model D: multiply the dense layer into the filter, leaving one convolution."""
        assert isinstance(self.backbone, Shallow)
        head, layer = self.heads[self.scenario.test_head].state_dict(), self.backbone.convolutions[0].state_dict()
        layer["weight"].mul_(head["weight"][0])
        layer["bias"].mul_(head["weight"][0]).add_(head["bias"])
        self.heads = nn.ModuleDict({self.scenario.test_head: nn.Identity()})
