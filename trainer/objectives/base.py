"""What each objective provides. Axes: B spans, T steps, K outputs, N labels."""

from abc import ABC, abstractmethod

from torch import Tensor


class Objective(ABC):
    outputs = 1

    def readout(self, outputs_BTK: Tensor) -> Tensor:
        """The intensity per step."""
        return outputs_BTK[..., 0]

    def pool(self, outputs_NTK: Tensor, inside_NT: Tensor) -> Tensor:
        """Equation 1 of the WSDA paper: a bag is as painful as its worst frame."""
        return outputs_NTK.masked_fill(~inside_NT[..., None], -float("inf")).amax(dim=1)

    @abstractmethod
    def compare(self, outputs_NK: Tensor, labels_N: Tensor, weights_N: Tensor) -> Tensor:
        """The loss. The weights sum to 1."""
