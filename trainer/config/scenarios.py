"""A scenario is a choice of loss terms: Table I of the WSDA paper, plus weak labels alone."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Scenario:
    source: bool
    target: Literal["frames", "bags", "unlabelled"] | None
    adversarial: bool = False
    one_head: bool = False

    @property
    def target_labelled(self) -> bool:
        return self.target in ("frames", "bags")

    @property
    def source_head(self) -> str:
        return "target" if self.one_head else "source"

    @property
    def test_head(self) -> str:
        return "target" if self.target_labelled else "source"


SCENARIOS = {
    "source": Scenario(source=True, target=None),
    "target": Scenario(source=False, target="frames"),
    "pooled": Scenario(source=True, target="frames", one_head=True),
    "uda": Scenario(source=True, target="unlabelled", adversarial=True),
    "wsda": Scenario(source=True, target="bags", adversarial=True),
    "supervised-da": Scenario(source=True, target="frames", adversarial=True),
    "weak": Scenario(source=False, target="bags"),
}
