"""Any family's backbone under the head that scores, giving one output per tick."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wince.shards.plumbing.errors import InputError
from wince.trainer.models.backbone import Backbone
from wince.trainer.models.family import Card, FaceFamily
from wince.trainer.objectives import OBJECTIVES
from wince.trainer.objectives.base import Objective

DOUBT = 1.0
"""Over so many levels around `model.lasting`, a reference goes from trusted to doubted."""


def median(codes: Tensor, dim: int = 0) -> Tensor:
    """A reference from the codes of its faces. By sorting, which ONNX has, and NumPy does far faster on a CPU."""
    plain = codes.is_cpu and not codes.requires_grad and not torch.compiler.is_exporting()
    ordered, count = (
        torch.from_numpy(np.sort(codes.numpy(), dim)) if plain else codes.sort(dim).values,
        codes.shape[dim],
    )
    return (ordered.select(dim, (count - 1) // 2) + ordered.select(dim, count // 2)) / 2


class Network(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card, model = card, card.model
        self.objective: Objective = OBJECTIVES.load(card.objective, Objective)()
        if card.units and self.objective.outputs > 1:
            raise InputError(f"loss.kind={card.objective} needs several outputs; a model of units has one. Use mse.")
        self.front = model.front(card.fps, card.units.columns if card.units else ())
        self.backbone: Backbone = model.backbone(self.front.channels)
        self.heads = nn.ModuleDict({card.head: self.new_head()})
        self.size, self.hop = (model.size, model.hop) if isinstance(model, FaceFamily) else (0, 1)
        """Pixels a side of the faces that it reads, and it reads one tick in `hop`."""
        self.stride = self.hop * self.backbone.stride
        """Ticks per output before interpolation. Spans and chunks are multiples of it."""

    def new_head(self) -> nn.Linear:
        """It starts near level 1 for any face. On a single filter it starts as a plain scale."""
        head = nn.Linear(channels := self.backbone.channels, self.objective.outputs)
        if channels == 1:
            nn.init.constant_(head.weight, 0.5)
        else:
            nn.init.normal_(head.weight, std=0.06 / channels**0.5)
        nn.init.constant_(head.bias, 1 / self.card.model.gain)
        return head

    @property
    def reach(self) -> tuple[int, int]:
        """Ticks before and after a chunk, in whole strides, that its scores depend on."""
        if self.card.units:
            return self.backbone.reach[0] + self.front.reach[0], self.backbone.reach[1] + self.front.reach[1]
        before, after = ((-(-inputs // self.backbone.stride) + 1) * self.stride for inputs in self.backbone.reach)
        return before, after

    def whole(self, ticks: int) -> int:
        """Rounded up to whole strides. ONNX rounds a negative quotient the other way, so none is used."""
        return (ticks + self.stride - 1) // self.stride * self.stride

    def first_needed(self, tick: int) -> int:
        """Where a chunk must start to score this tick as one pass over the recording would."""
        return max(0, tick - tick % self.stride - self.reach[0])

    def picks(self, ticks: int) -> Tensor:
        """The ticks that are read of a chunk: the middle one of each hop. The last repeats to fill a stride."""
        return (torch.arange(self.whole(ticks) // self.hop) * self.hop + self.hop // 2).clamp(max=ticks - 1)

    def per_tick(self, head: nn.Module, features_BTC: Tensor) -> Tensor:
        x_BTK = self.card.model.gain * head(features_BTC)
        if self.stride == 1:
            return x_BTK
        return F.interpolate(x_BTK.transpose(1, 2), scale_factor=self.stride, mode="linear").transpose(1, 2)

    def prepare(self, rows_BTU: Tensor) -> Tensor:
        """Action units to the backbone's input."""
        return F.pad(self.front(rows_BTU), (0, 0, *self.backbone.reach))

    def encode(self, faces_BTCHW: Tensor) -> Tensor:
        return self.front.encode(faces_BTCHW.flatten(0, 1)).unflatten(0, faces_BTCHW.shape[:2])

    def inputs(self, codes: Tensor, reference: Tensor, alone: bool) -> Tensor:
        """One recording's codes (T ...) and its reference, to the backbone's input."""
        return self.front(codes[None], reference[None], torch.tensor([alone], device=codes.device))

    def doubt(self, reference: Tensor) -> Tensor:
        """From 0 to 1: how far the reference itself, read alone, looks like pain."""
        if (level := self.card.model.lasting_level) is None:
            return reference.new_zeros(())
        still = reference.expand((sum(self.reach) + self.stride) // self.hop, *reference.shape)
        own = self.levels(self.inputs(still, reference, alone=True))[0, self.reach[0]]
        return ((own - level) / DOUBT + 0.5).clamp(0, 1)

    def unblinded(self, read: Callable[[bool], Tensor], doubt: Tensor) -> Tensor:
        """Levels against the reference, raised to those of the faces alone as far as the reference is in doubt.

        A change from the reference is precise, since whatever is the person's or the camera's cancels. It is also blind
        to any pain that the reference shares.
        """
        levels = read(False)
        if self.card.model.lasting_level is None or not (torch.compiler.is_exporting() or doubt):
            return levels
        return levels + doubt * (read(True) - levels).relu()

    def face_levels(self, codes: Tensor, reference: Tensor) -> Tensor:
        """One recording's levels (1 T), in one pass."""
        return self.unblinded(lambda alone: self.levels(self.inputs(codes, reference, alone)), self.doubt(reference))

    def levels(self, inputs: Tensor) -> Tensor:
        """The head's reading (B T), on the model's scale and unclipped."""
        return self.levels_of(self.backbone(inputs))

    def levels_of(self, features_BTC: Tensor) -> Tensor:
        return self.objective.readout(self.per_tick(self.heads[self.card.head], features_BTC))

    def to_scores(self, levels: Tensor) -> Tensor:
        """Levels on the user's scale."""
        scores = self.card.levels.to_scores(levels)
        return scores.clamp(self.card.scale.low, self.card.top) if self.card.clip_scores else scores
