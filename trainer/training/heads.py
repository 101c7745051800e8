"""The three heads of the WSDA paper's Figure 1. Two of them serve only training."""

import torch
from torch import Tensor, nn

from wince.trainer.config.settings import SCENARIOS, Config
from wince.trainer.models.family import Card
from wince.trainer.models.network import Network

DISCRIMINATOR_WIDTH = 128


def reverse_gradient(x: Tensor, strength: float) -> Tensor:
    """The identity forward, -lambda backward: what puts the minus sign in equation 6 but not in 9."""
    return x.detach() - strength * (x - x.detach())


class TrainingNetwork(Network):
    """It has only the heads that its scenario trains."""

    def __init__(self, card: Card, config: Config) -> None:
        super().__init__(card)
        self.config, self.scenario, self.dropout = config, SCENARIOS[config.scenario], nn.Dropout(config.model.dropout)
        if self.scenario.source and self.scenario.source_head != card.head:
            self.heads[self.scenario.source_head] = self.new_head()
        if self.scenario.adversarial:
            self.discriminator = nn.Sequential(
                nn.Linear(self.backbone.channels, DISCRIMINATOR_WIDTH), nn.ReLU(), nn.Linear(DISCRIMINATOR_WIDTH, 1)
            )

    def forward(self, inputs: Tensor, reversal: float = 0) -> dict[str, Tensor]:
        """What `front` made, to each head's outputs (B T K) and the domain logits (B 1 1)."""
        features_BTC = self.backbone(inputs)
        with torch.autocast(features_BTC.device.type, enabled=False):
            features_BTC = features_BTC.to(next(self.parameters()).dtype)
            dropped = self.dropout(features_BTC)
            outputs = {name: self.per_tick(head, dropped) for name, head in self.heads.items()}
            if self.scenario.adversarial and self.training:
                clip_B1C = reverse_gradient(features_BTC.mean(dim=1, keepdim=True), reversal)
                outputs["domain"] = self.discriminator(clip_B1C)
        return outputs
