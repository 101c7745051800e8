"""Any family's backbone under the head that scores, giving one output per tick."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wince.shards.plumbing.errors import InputError
from wince.trainer.models.backbone import Backbone
from wince.trainer.models.family import Card, FaceFamily
from wince.trainer.objectives import OBJECTIVES
from wince.trainer.objectives.base import Objective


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

    def prepare(self, ticks: Tensor, reference: Tensor | None) -> Tensor:
        """Faces (B T C H W) with their reference, or unit rows (B T U), to the backbone's input."""
        if self.card.units:
            return F.pad(self.front(ticks), (0, 0, *self.backbone.reach))
        return self.front(ticks, reference)

    def levels(self, inputs: Tensor) -> Tensor:
        """The head's reading (B T), on the model's scale and unclipped."""
        return self.levels_of(self.backbone(inputs))

    def levels_of(self, features_BTC: Tensor) -> Tensor:
        return self.objective.readout(self.per_tick(self.heads[self.card.head], features_BTC))

    def to_scores(self, levels: Tensor) -> Tensor:
        """Levels on the user's scale."""
        scores = self.card.levels.to_scores(levels)
        return scores.clamp(self.card.scale.low, self.card.top) if self.card.clip_scores else scores
