"""The I3D's settings."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, field_validator

from wince.trainer.models.family import FaceFamily


class I3DFamily(FaceFamily):
    width: Annotated[float, Field(gt=0, le=4)] = 1
    weights: str = "imagenet"
    norm: Literal["batch", "frozen"] = "batch"
    blocks: Annotated[int, Field(ge=1, le=9)] = 9
    bands: PositiveInt = 1
    time_kernels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (7, 3, 3, 3, 3)
    time_strides: tuple[PositiveInt, PositiveInt, PositiveInt] = (2, 2, 2)
    training_only: ClassVar = FaceFamily.training_only | {"weights", "norm"}
    start_only: ClassVar = {"weights"}

    @field_validator("time_kernels")
    @classmethod
    def _odd(cls, kernels: tuple[int, ...]) -> tuple[int, ...]:
        if not all(kernel % 2 for kernel in kernels):
            raise ValueError("each must be odd")
        return kernels

    def backbone(self, channels: int) -> Any:
        from wince.trainer.models.i3d.inception import I3D

        frozen = self.norm == "frozen"
        return I3D(channels, self.width, self.time_kernels, self.time_strides, frozen, self.blocks, self.bands)

    def start(self, backbone: Any) -> None:
        from wince.trainer.models.i3d.pretrained import load_pretrained

        if self.weights != "random":
            load_pretrained(backbone, self.weights)

    def anchored(self) -> Self:
        named = self.weights in ("imagenet", "random")
        return self if named else self.model_copy(update={"weights": str(Path(self.weights).absolute())})
