"""Settings and options that would have no effect. Whoever typed one expects another result, so it is an error."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from wince.shards.plumbing.errors import InputError, raise_all
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import SCENARIOS, Config
from wince.trainer.data.labels import LabelReader
from wince.trainer.models.family import Card, UnitFamily


def unread_keys(config: Config, validated: bool = True) -> dict[str, str]:
    """Each key that this config does not read, and the setting that is the cause."""
    scenario, model, name = SCENARIOS[config.scenario], config.model, f"scenario={config.scenario}"
    rules = [
        (isinstance(model, UnitFamily), "decoder", f"model.kind={model.kind}"),
        (not model.reads_reference, "model.lasting augment.hold", "model.input=rgb"),
        (model.lasting_level is None, "augment.hold", "model.lasting=null"),
        (not config.augment.hold, "model.lasting", "augment.hold=0"),
        (not scenario.source, "source.*", name),
        (not (scenario.source and scenario.target), "source_share", name),
        (not (scenario.source and scenario.target_labelled), "loss.calm", name),
        (not scenario.target_labelled, "balance", name),
        (scenario.target != "bags", "bag.* loss.temperature loss.ceiling", name),
        (config.loss.kind == "ordinal", "loss.temperature", "loss.kind=ordinal"),
        (not scenario.adversarial, "lambda.*", name),
        (not config.reversal.maximum, "lambda.shape lambda.steepness lambda.delay", "lambda.ceiling=0"),
        (config.reversal.shape == "constant", "lambda.steepness", "lambda.shape=constant"),
        (scenario.target_labelled and not validated, "tolerance patience refit", "no validation subject"),
    ]
    return model.unread() | {
        key: cause
        for applies, patterns, cause in reversed(rules)
        for key in (config.flat() if applies else ())
        if any(fnmatchcase(key, pattern) for pattern in patterns.split())
    }


def _other_cause(key: str, config: Config, folders: Mapping[str, Path | None]) -> str | None:
    """Some keys are read only by another family, or only for some labels."""
    if key not in config.flat():
        return f"model.kind={config.model.kind}"
    section, _, name = key.partition(".")
    if name == "quantise" and (folder := folders[section]):
        shards = ShardSet(folder)
        if not shards.manifest.scales[LabelReader.of(shards, getattr(config, section)).name].levels:
            return f"{folder}, whose scores are never quantised"
    if section == "bag" and (folder := folders["target"]):
        shards = ShardSet(folder)
        name = LabelReader.of(shards, config.target).name
        labels = [shard.labels[name] for shard in shards.shards if name in shard.labels]
        if all(label.intervals or not label.times_s for label in labels):
            return f"{folder}, whose bags are its labelled intervals"
    return None


def check_training(
    configs: Sequence[Config],
    keys: Iterable[str],
    target: Path,
    source: Path | None,
    validated: bool,
    given: Collection[str] = (),
) -> None:
    """Each key that was typed, and the source, must matter to one of the runs of a command with the `given` options."""
    unread, folders = [unread_keys(config, validated) for config in configs], {"target": target, "source": source}
    for config, own in zip(configs, unread, strict=True):
        if "--init" in given:
            own.update({f"model.{name}": "--init" for name in config.model.start_only})
            own["optimizer.weight_decay"] = "--init"
        named = {"--train", "--validation"}.intersection(given)
        if named and SCENARIOS[config.scenario].target_labelled:  # Otherwise the source is split too.
            own["split"] = min(named)
    idle = {}
    for key in keys:
        causes = (
            own.get(key) or _other_cause(key, config, folders) for config, own in zip(configs, unread, strict=True)
        )
        if (first := next(causes)) and all(causes):
            idle[key] = first
    if source and not any(SCENARIOS[config.scenario].source for config in configs):
        idle["--source"] = f"scenario={configs[0].scenario}"
    raise_all([f"{name} has no effect with {cause}. Leave it out." for name, cause in idle.items()])


def check_scoring(card: Card, inputs: Sequence[Path], reference: Path | None, fps: float | None) -> None:
    if reference and not card.model.reads_reference:
        raise InputError("--reference has no effect: this model reads none. Leave it out.")
    if fps and inputs and all(map(_has_clock, [*inputs, *filter(None, [reference])])):
        raise InputError("--fps has no effect: every input carries its own times. Leave it out.")


def _has_clock(media: Path) -> bool:
    from wince.shards.tables import units
    from wince.shards.video import frames as video

    try:
        return not (units if units.holds_units(media) else video).lacks_clock(media)
    except (InputError, OSError):
        return False  # Reading it will say what is wrong, without stopping the other inputs.
