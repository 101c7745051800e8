"""What each objective provides, and those with one number per tick. Axes: B spans, T ticks, K outputs, N labels."""

from abc import ABC, abstractmethod

from torch import Tensor


class Objective(ABC):
    outputs = 1

    def readout(self, outputs_BTK: Tensor) -> Tensor:
        """The intensity per tick."""
        return outputs_BTK[..., 0]

    def pool(self, outputs_NTK: Tensor, inside_NT: Tensor, temperature: float) -> Tensor:
        """Equation 1 of the WSDA paper: a bag is as painful as its worst frame.

        Above temperature 0, the frames within about that many levels of the worst share its place. The bare
        maximum teaches one frame a bag, which is too little when bags are few.
        """
        masked = outputs_NTK.masked_fill(~inside_NT[..., None], -float("inf"))
        if not temperature:
            return masked.amax(dim=1)
        return ((masked.detach() / temperature).softmax(dim=1) * outputs_NTK).sum(dim=1)

    def penalty(self, error: Tensor) -> Tensor:
        """The cost of being off by so many levels."""
        return error.square()

    @abstractmethod
    def compare(self, outputs_NK: Tensor, labels_N: Tensor, weights_N: Tensor) -> Tensor:
        """The loss. The weights sum to 1."""


class MeanSquare(Objective):
    def compare(self, outputs_NK: Tensor, labels_N: Tensor, weights_N: Tensor) -> Tensor:
        """The squared error of equations 2 and 4."""
        return weights_N @ self.penalty(outputs_NK[:, 0] - labels_N)


class Huber(MeanSquare):
    def penalty(self, error: Tensor) -> Tensor:
        """Nearly linear beyond half a level, so a face in doubt gets its likeliest score, not an average."""
        return (4 * error.square() + 1).sqrt() - 1


class Concordance(Objective):
    def compare(self, outputs_NK: Tensor, labels_N: Tensor, weights_N: Tensor) -> Tensor:
        """1 - CCC, pooled over the batch: a pain-free video has no gradient on its own."""
        x, y = outputs_NK[:, 0], labels_N
        error = weights_N @ (x - y).square()
        covariance = weights_N @ (x * (y - weights_N @ y))
        return error / (error + 2 * covariance + 1e-8)
