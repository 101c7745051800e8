"""A model family: its `model.*` settings as typed fields, what wince asks of it as methods, and its card.

Torch is imported only to build a network, so that settings are checked, and faces found, without waiting for it.
"""

from abc import abstractmethod
from inspect import get_annotations
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, SerializeAsAny, field_serializer

from wince.shards.recordings.recording import Frozen, Scale
from wince.shards.tables.units import Units
from wince.trainer.models import FAMILIES
from wince.trainer.models.provenance import Provenance
from wince.trainer.objectives.levels import Levels


class Family(Frozen, allow_inf_nan=False):
    """Subclass `FaceFamily` or `UnitFamily`. Give each setting a default, and make it a scalar or a tuple."""

    kind: str
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0
    gain: PositiveFloat = 1
    training_only: ClassVar[set[str]] = {"dropout"}
    """Settings that a model file leaves out."""
    start_only: ClassVar[set[str]] = set()
    """Those of them that only `start` reads, which `--init` makes idle."""

    @abstractmethod
    def front(self, fps: float, columns: tuple[str, ...]) -> Any:
        """The module that turns what the family reads into the backbone's input, of `.channels` channels."""

    @abstractmethod
    def backbone(self, channels: int) -> Any:
        """An untrained `Backbone`. It downloads nothing, since opening a model file calls this too."""

    def start(self, backbone: Any) -> None:
        """Load the weights that a new run starts from."""

    def start_front(self, front: Any) -> None:
        """The same for a front that has weights."""

    def stored(self) -> Self:
        """The same as a model file gives it, without any path."""
        return self

    def finish(self, network: Any) -> None:
        """Change a trained network into the form that is scored and stored."""

    def anchored(self) -> Self:
        """The same with absolute paths, for workers that run in another folder."""
        return self

    def unread(self) -> dict[str, str]:
        """Each of its own keys that has no effect, and the setting that is the cause."""
        return {}

    @property
    def reads_reference(self) -> bool:
        """It compares faces with the person's resting face."""
        return False

    @property
    def lasting_level(self) -> float | None:
        """From this level of the reference itself, faces are also read without it."""
        return None

    @property
    def encodes(self) -> bool:
        """Its front turns each face into features. Their median over the person's recordings is the reference."""
        return False

    @property
    def stored_views(self) -> int | None:
        """How many augmentations of each recording are encoded once and kept. None encodes every batch anew."""
        return None

    @property
    def linear(self) -> bool:
        """It is affine in its features of action units, so their shares of a score are exact."""
        return False


class FaceFamily(Family):
    """It reads face crops, which reach its backbone as (B C T H W)."""

    size: Annotated[int, Field(ge=16, le=1024)] = 224
    input: Literal["rgb", "contrast"] = "rgb"
    hop: PositiveInt = 1
    lasting: PositiveFloat | None = None

    def front(self, fps: float, columns: tuple[str, ...]) -> Any:
        from wince.trainer.models.faces import ContrastInput, RgbInput

        return ContrastInput(self.size) if self.input == "contrast" else RgbInput()

    @property
    def reads_reference(self) -> bool:
        return self.input == "contrast"

    @property
    def lasting_level(self) -> float | None:
        return self.lasting if self.reads_reference else None


class UnitFamily(Family):
    """It reads action units. Their features (B T F) reach its backbone padded by its reach, and its stride is 1."""

    causal: bool = False
    window_s: PositiveFloat = 1
    features: tuple[str, ...] = ()

    def front(self, fps: float, columns: tuple[str, ...]) -> Any:
        from wince.trainer.models.units import UnitInput

        return UnitInput(columns, max(1, round(self.window_s * fps)), self.causal, self.features)


def _as_its_kind(model: Any) -> Any:
    return FAMILIES.load(str(model.get("kind")), Family).model_validate(model) if isinstance(model, dict) else model


AnyFamily = Annotated[SerializeAsAny[Family], BeforeValidator(_as_its_kind)]
"""A field that holds the settings of whichever family they name."""


def switched(model: Family, kind: object) -> dict[str, Any]:
    """The settings of family `kind`: its defaults, but `model`'s values where both inherit the same field."""
    old, new = type(model), FAMILIES.load(str(kind), Family)

    def owner(family: type, name: str) -> type | None:
        return next((base for base in family.__mro__ if name in get_annotations(base)), None)

    defaults = {name: field.get_default(call_default_factory=True) for name, field in new.model_fields.items()}
    return defaults | {name: value for name, value in model if owner(old, name) is owner(new, name)} | {"kind": kind}


def built_in_keys() -> set[str]:
    """A file may hold these for any family, as every config.yaml of version 1 does."""
    return {f"model.{name}" for kind in FAMILIES.own for name in FAMILIES.load(kind, Family).model_fields}


class Card(Frozen):
    """What is stored with the weights, so that a model sees new video as it saw its training data.

    It holds only what inference needs, so that no change to training's settings can break a stored model.
    """

    version: int = 2
    model: AnyFamily
    objective: str
    """It says how a head's outputs are read."""
    head: str
    """The name of the head that scores."""
    fps: PositiveFloat
    clip_scores: bool
    label: str
    scale: Scale
    top: float
    """The score, on the user's scale, that the model's level 5 stands for."""
    zero: float = 0
    """And its level 0."""
    crop_size: int | None
    units: Units | None
    face_pipeline: int = 1
    provenance: Provenance | None = None
    """None until training ends, and in version 1."""

    @field_serializer("model")
    def _for_inference(self, model: Family) -> dict[str, Any]:
        return model.stored().model_dump(mode="json", exclude=model.training_only)

    @property
    def levels(self) -> Levels:
        return Levels(zero=self.zero, top=self.top, low=self.scale.low)
