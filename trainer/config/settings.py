"""Every setting of a run. docs/configuration.md explains them; presets/ holds the values that go together."""

import math
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt, ValidationError, model_validator

from wince.shards.plumbing.errors import InputError, nearest
from wince.shards.recordings.recording import Frozen
from wince.shards.tables.sheets import read_text
from wince.trainer.models import DEFAULT_FAMILY
from wince.trainer.models.family import AnyFamily, UnitFamily, built_in_keys, switched
from wince.trainer.objectives import OBJECTIVES

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}
WARM_UP = 0.05
Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A choice of loss terms: Table I of the WSDA paper, plus weak labels alone."""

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


class Section(Frozen):
    model_config = ConfigDict(allow_inf_nan=False, serialize_by_alias=True)


class Bag(Section):
    frames: PositiveInt = 64
    stride: PositiveInt = 8


class Labels(Section):
    label: str | None = None
    delay_s: float | None = None
    quantise: bool = True
    transform: Literal["none", "absolute", "negative"] = "none"


class Loss(Section):
    kind: str = "mse"
    temperature: NonNegativeFloat = 0
    ceiling: NonNegativeFloat = 0
    calm: NonNegativeFloat = 0
    l1: NonNegativeFloat = 0


class Lambda(Section):
    shape: Literal["ganin", "linear", "constant"] = "ganin"
    maximum: NonNegativeFloat = Field(1, alias="ceiling")
    steepness: PositiveFloat = 10
    delay: Annotated[float, Field(ge=0, lt=1)] = 0

    def at(self, progress: float) -> float:
        """Ganin's ramp is 2 / (1 + exp(-steepness p)) - 1 at a share p of the run. The line has its first slope."""
        rise = self.steepness / 2 * (progress - self.delay) / (1 - self.delay)
        ramps = {"ganin": math.tanh(rise), "linear": min(rise, 1), "constant": 1}
        return 0.0 if progress < self.delay else self.maximum * ramps[self.shape]


class Optimizer(Section):
    name: Literal["sgd", "adamw", "muon", "rmsprop"] = "sgd"
    lr: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0
    schedule: Literal["constant", "stairs", "cosine"] = "constant"
    clip: PositiveFloat | None = None

    def rate_at(self, step: int, steps: int) -> float:
        if self.schedule == "stairs":  # Of 50 epochs: x0.9 at the 20th and at every 5th after it.
            return self.lr * 0.9 ** max(0, 10 * step // steps - 3)
        if self.schedule == "cosine":
            return self.lr * min(1, (step + 1) / (WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
        return self.lr


class Augment(Section):
    flip: bool = False
    pose: NonNegativeFloat = 0
    light: NonNegativeFloat = 0
    blend: Share = 0
    hold: Share = 0


class Config(Section):
    scenario: Literal[*SCENARIOS] = "wsda"  # type: ignore[valid-type]
    seed: Annotated[int, Field(ge=0)] = 0
    steps: PositiveInt = 1000
    round_steps: PositiveInt | None = None
    tolerance: NonNegativeFloat = 0
    patience: PositiveInt | None = None
    split: Literal["balanced", "sorted"] = "sorted"
    refit: bool = False
    batch: PositiveInt = 8
    source_share: Annotated[float, Field(gt=0, lt=1)] = 0.5
    span: PositiveInt = 64
    fps: Annotated[float, Field(gt=0, le=240)] = 25
    balance: Share = 1
    clip_scores: bool = False
    decoder: Literal["dali", "torchvision", "opencv"] = "dali"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    bag: Bag = Bag()
    target: Labels = Labels()
    source: Labels = Labels()
    model: AnyFamily = Field({"kind": DEFAULT_FAMILY}, validate_default=True)
    loss: Loss = Loss()
    reversal: Lambda = Field(Lambda(), alias="lambda")
    optimizer: Optimizer = Optimizer()
    augment: Augment = Augment()

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        scenario = SCENARIOS[self.scenario]
        if scenario.source and scenario.target and self.batch < 2:
            raise ValueError(f"scenario '{self.scenario}' needs a batch of at least 2, one span of each domain")
        if isinstance(self.model, UnitFamily) and self.augment != Augment():
            raise ValueError("a model of action units takes no augmentation")
        OBJECTIVES.find(self.loss.kind)
        return self

    @property
    def round_length(self) -> int:
        return self.round_steps or max(10, -(-self.steps // 10))

    @property
    def alone_share(self) -> float:
        """Of spans that are shown without a reference, which teaches the reading of lasting pain."""
        return self.augment.hold / 3 if self.model.lasting_level is not None else 0

    def flat(self) -> dict[str, Any]:
        return flatten(self.model_dump(mode="json"))

    def changed(self, settings: Mapping[str, Any], origin: str = "settings") -> "Config":
        """A copy with dotted keys replaced. Those of another built-in family are passed over."""
        given = flatten(settings)
        try:
            model = switched(self.model, given.get("model.kind", self.model.kind))
            nested = self.model_dump(mode="json") | {"model": model}
            flat = flatten(nested)
            for key, value in given.items():
                if key in flat:
                    section, _, name = key.rpartition(".")
                    (nested[section] if section else nested)[name] = value
                elif key not in built_in_keys():
                    close = next((known for known in flat if known.endswith(f".{key}")), nearest(key, flat))
                    raise InputError(f"unknown key '{key}'. Did you mean '{close}'?")
            return Config.model_validate(nested)
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, e['loc']))}={e['input']}: {e['msg']}" if e["loc"] else e["msg"]
                for e in error.errors()
            )
            raise InputError(f"{origin}: {'; '.join(faults)}.") from None

    def as_begun(self, stored: Container[str]) -> "Config":
        """For a folder that was begun with only these keys. A newer key's default is what wince did without it."""
        defaults = Config().changed({"model.kind": self.model.kind}).flat()
        return self.changed({key: value for key, value in defaults.items() if key not in stored})

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False)


def flatten(nested: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def load_config(name: str, overrides: Iterable[str] = ()) -> Config:
    """A preset or a YAML file, then KEY=VALUE pairs. A file builds on the preset that its `preset` key names."""
    path = PRESETS.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"{name}: neither a file nor a preset ({', '.join(PRESETS)}).")
    settings = read_settings(path)
    base = settings.pop("preset", None if name in PRESETS else "default")
    if base is not None and base not in list(PRESETS):
        raise InputError(f"{name}: unknown preset '{base}'. Choose from {', '.join(PRESETS)}.")
    config = (load_config(base) if base else Config()).changed(settings, name)
    # The command line may choose the family that they belong to.
    passed_over = {key: value for key, value in flatten(settings).items() if key not in config.flat()}
    return config.changed(passed_over | parse_pairs(overrides), "command line")


def read_settings(path: Path) -> dict[str, Any]:
    settings = _parse(read_text(path), str(path))
    if not isinstance(settings, dict):
        raise InputError(f"{path}: expected lines of `key: value`.")
    return settings


def parse_pairs(pairs: Iterable[str]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"command line: '{pair}' is not of the form KEY=VALUE.")
        settings |= flatten({key: _parse(value, pair)})
    return settings


def _parse(text: str, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{origin}: not valid YAML ({' '.join(str(error).split())}).") from None
