"""The shallow CNN's settings."""

from typing import Any, Literal

from pydantic import PositiveInt

from wince.trainer.models.family import UnitFamily


class ShallowFamily(UnitFamily):
    variant: Literal["A", "B", "C", "D"] = "C"
    kernel: PositiveInt = 80

    def backbone(self, channels: int) -> Any:
        from wince.trainer.models.shallow.convolutions import Shallow

        return Shallow(channels, self.variant, self.kernel, self.causal)

    def finish(self, network: Any) -> None:
        if self.variant == "D":
            network.heads[network.card.head] = network.backbone.absorb(network.heads[network.card.head])

    def unread(self) -> dict[str, str]:
        return {"model.kernel": "model.variant=A"} if self.variant == "A" else {}

    @property
    def linear(self) -> bool:
        return self.variant != "A"
