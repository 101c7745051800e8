"""What a model file says about its training and its test."""

from wince.shards.recordings.recording import Frozen


class Tested(Frozen):
    """Pooled scores on people whom the model never saw."""

    people: int
    level: str
    mae: float
    guess_mae: float
    """Of the best constant answer."""
    threshold: float
    sensitivity: float | None
    specificity: float | None


class Provenance(Frozen):
    """For whoever reads a model's scores. A model file travels, so this names no subject, video or folder."""

    people: int
    source_people: int
    recordings: int
    synthetic: bool
    continued: bool = False
    """It began as another model, whose training is not counted here."""
    guesses: dict[str, float]
    """The mean and the median of the training labels."""
    tested: Tested | None = None
