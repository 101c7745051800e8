"""Objectives with one number per tick."""

from torch import Tensor

from wince.trainer.objectives.base import Objective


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
