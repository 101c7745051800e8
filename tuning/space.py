"""What a search may vary."""

from collections.abc import Collection, Iterable
from typing import Any

import optuna
import yaml
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from wince.shards.plumbing.errors import InputError
from wince.trainer.config.settings import Config
from wince.trainer.training.unread import unread_keys

Space = dict[str, BaseDistribution]
Params = dict[str, Any]
LAMBDA_SPACE: Space = {
    "lambda.shape": CategoricalDistribution(["ganin", "linear", "constant"]),
    "lambda.ceiling": FloatDistribution(0.01, 1, log=True),
    "lambda.steepness": FloatDistribution(5, 30, log=True),
    "lambda.delay": FloatDistribution(0, 0.1),
}
PAPER: Params = {
    "optimizer.lr": 1e-3,
    "lambda.shape": "ganin",
    "lambda.ceiling": 1.0,
    "lambda.steepness": 10.0,
    "lambda.delay": 0.0,
}
RANDOM_TRIALS = 6


def searches_lambda(config: Config) -> bool:
    """`uda` is validated on source people, and they would always vote for lambda = 0."""
    return config.scenario in ("wsda", "supervised-da")


def default_space(config: Config) -> Space:
    rate = config.optimizer.lr
    space: Space = {"optimizer.lr": FloatDistribution(rate / 5, rate * 5, log=True)}
    return space | (LAMBDA_SPACE if searches_lambda(config) else {})


def make_space(config: Config, extra: Iterable[str] = (), fixed: Collection[str] = ()) -> Space:
    """The rate and lambda, less the keys that the user fixed, plus KEY=LOW:HIGH, KEY=log:LOW:HIGH or KEY=A,B,C."""
    space, taken = {key: one for key, one in default_space(config).items() if key not in fixed}, set(fixed)
    for text in extra:
        (key, _, values), option = text.partition("="), f"--search {text}"
        if key in taken:
            raise InputError(f"{option}: '{key}' is already fixed or searched. Keep one of the two.")
        taken.add(key)
        if key in ("scenario", "seed") or (key.startswith("lambda.") and not searches_lambda(config)):
            raise InputError(f"{option}: validation scores cannot choose '{key}' in this scenario. Leave it out.")
        try:
            space[key] = _parse(values, type(config.flat().get(key)) is int)
        except (ValueError, yaml.YAMLError):
            raise InputError(f"{option}: write KEY=LOW:HIGH, KEY=log:LOW:HIGH or KEY=A,B,C.") from None
        for sample in _ends(space[key]):
            config.changed({key: sample}, option)
    unread = [unread_keys(one) for one in corners(config, space)]
    space = {key: one for key, one in space.items() if key in taken or not all(key in idle for idle in unread)}
    if not space:
        raise InputError("Every key of the search is fixed. Add --search KEY=RANGE, or run `wince study loso`.")
    return space


def corners(config: Config, space: Space) -> list[Config]:
    """The config, and the same with each choice or end of a range in turn."""
    return [config] + [config.changed({key: value}) for key, one in space.items() for value in _ends(one)]


def _ends(one: Any) -> Iterable[Any]:
    return one.choices if isinstance(one, CategoricalDistribution) else (one.low, one.high)


def _parse(text: str, whole: bool) -> BaseDistribution:
    if ":" not in text:
        return CategoricalDistribution(yaml.safe_load(f"[{text}]"))
    log, (low, high) = text.startswith("log:"), text.removeprefix("log:").split(":")
    return IntDistribution(int(low), int(high), log) if whole else FloatDistribution(float(low), float(high), log)


def first_trials(config: Config, space: Space) -> list[Params]:
    """The paper's own setting, no adaptation at all, and the config as it stands.

    None changes a key that the user fixed, and none lies outside a range that the user gave.
    """
    asked = {key: one for key, one in space.items() if one != default_space(config).get(key)}
    trials: dict[Config, Params] = {}
    for wanted in [PAPER, {"lambda.ceiling": 0.0}, {}] if searches_lambda(config) else [{}]:
        params = {key: value for key, value in wanted.items() if key in space}
        changed = config.changed(params)
        if all(_holds(one, changed.flat()[key]) for key, one in asked.items()):
            trials.setdefault(changed, params)
    return list(trials.values())


def suggest(space: Space, history: Iterable[tuple[Config, float]], seed: int) -> Params:
    """Optuna's next point. Its study is rebuilt from the scores each time, so there is nothing to pickle."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for config, score in history:
        flat = config.flat()
        inside = {key: one for key, one in space.items() if _holds(one, flat[key])}
        params = {key: flat[key] for key in inside}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=inside, value=score))
    return study.ask(space).params


def _holds(distribution: BaseDistribution, value: Any) -> bool:
    if isinstance(distribution, FloatDistribution | IntDistribution):
        return value is not None and distribution.low <= value <= distribution.high
    return isinstance(distribution, CategoricalDistribution) and value in distribution.choices
