"""From an encoder's features of each face to features over time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wince.trainer.models.backbone import Backbone

SMOOTHING = 1.5
"""The spread, in faces that are read, of the average that the convolution over time starts as."""


class Temporal(Backbone):
    """A face that is read alone has weights of its own: they must ignore who it is, which a change already does.

    Both sets start at zero, and SGD keeps them among the directions that the labels bear out. A small cohort never
    unlearns a random start, or Adam's equal step on every feature.
    """

    chunk = 1024

    def __init__(self, inputs: int, hidden: int, context: int) -> None:
        super().__init__()
        self.channels, self.reach = hidden, (context, context)
        self.change, self.alone = nn.Linear(inputs, hidden), nn.Linear(inputs, hidden)
        self.time = nn.Conv1d(hidden, hidden, 2 * context + 1, bias=False)
        average = (-0.5 * (torch.arange(-context, context + 1) / SMOOTHING) ** 2).softmax(dim=0)
        with torch.no_grad():
            self.time.weight.mul_(0.3).add_(torch.eye(hidden)[..., None] * average)
            for parameter in (*self.change.parameters(), *self.alone.parameters()):
                parameter.zero_()

    def forward(self, x_BDT: Tensor) -> Tensor:
        flags_BT1, x_BTD = x_BDT.mT[..., :1], x_BDT.mT[..., 1:]
        expression_BTC = torch.where(flags_BT1 > 0, self.alone(x_BTD), self.change(x_BTD))
        return F.gelu(self.time(F.pad(expression_BTC.mT, self.reach, mode="replicate")).mT)
