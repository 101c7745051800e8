"""The settings of a pretrained encoder, and of one beside the I3D."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from wince.trainer.models.family import FaceFamily
from wince.trainer.models.i3d.family import I3DFamily


class TimmFamily(FaceFamily):
    encoder: str = "vit_small_patch14_dinov2.lvd142m"
    depth: PositiveInt | None = None
    tune_from: PositiveInt | None = None
    tune_rate: PositiveFloat = 0.03
    bf16: bool = True
    views: Annotated[NonNegativeInt, Field(le=64)] | None = 3
    hidden: Annotated[int, Field(ge=2, le=4096)] = 32
    context: Annotated[int, Field(ge=0, le=64)] = 4
    training_only: ClassVar = FaceFamily.training_only | {"tune_from", "tune_rate", "views"}

    @model_validator(mode="after")
    def _tuned_within_depth(self) -> Self:
        if self.tune_from and self.depth and self.tune_from > self.depth:
            raise ValueError(f"tune_from is past the last stage that is used, depth={self.depth}")
        return self

    def front(self, fps: float, columns: tuple[str, ...]) -> Any:
        from wince.trainer.models.timm.encoder import Encoder

        return Encoder(self.encoder, self.size, self.depth, self.tune_from, self.tune_rate, self.bf16)

    def backbone(self, channels: int) -> Any:
        from wince.trainer.models.timm.temporal import Temporal

        return Temporal(channels, self.hidden, self.context)

    def start_front(self, front: Any) -> None:
        front.load_pretrained(self.encoder)

    def anchored(self) -> Self:
        folder = Path(self.encoder)
        return self.model_copy(update={"encoder": str(folder.absolute())}) if folder.is_dir() else self

    def stored(self) -> Self:
        from wince.trainer.models.timm.weights import architecture_of

        return self.model_copy(update={"encoder": architecture_of(self.encoder)})

    def unread(self) -> dict[str, str]:
        if self.tune_from:
            return {"model.input": "a pretrained encoder", "model.views": f"model.tune_from={self.tune_from}"}
        return {"model.input": "a pretrained encoder", "model.tune_rate": "model.tune_from=null"}

    @property
    def reads_reference(self) -> bool:
        return True

    @property
    def encodes(self) -> bool:
        return True

    @property
    def stored_views(self) -> int | None:
        return None if self.tune_from else self.views


class DualFamily(TimmFamily, I3DFamily):
    i3d_size: Annotated[int, Field(ge=16, le=1024)] = 160
    start_only: ClassVar = I3DFamily.start_only
    training_only: ClassVar = TimmFamily.training_only | I3DFamily.training_only

    def front(self, fps: float, columns: tuple[str, ...]) -> Any:
        from wince.trainer.models.timm.dual import DualFront

        return DualFront(super().front(fps, columns), self.i3d_size)

    def backbone(self, channels: int) -> Any:
        from wince.trainer.models.faces import ContrastInput
        from wince.trainer.models.timm.dual import Dual

        return Dual(super().backbone(channels), I3DFamily.backbone(self, ContrastInput.channels))

    def start(self, backbone: Any) -> None:
        super().start(backbone.i3d)

    def start_front(self, front: Any) -> None:
        super().start_front(front.encoder)

    def anchored(self) -> Self:
        return I3DFamily.anchored(super().anchored())
