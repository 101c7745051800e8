"""An objective says what a head outputs, and how that is compared with frame labels and with bag labels."""

from wince.trainer.objectives.base import Objective
from wince.trainer.objectives.ordinal import Ordinal
from wince.trainer.objectives.regression import Concordance, Huber, MeanSquare

OBJECTIVES: dict[str, Objective] = {"mse": MeanSquare(), "huber": Huber(), "ccc": Concordance(), "ordinal": Ordinal()}
