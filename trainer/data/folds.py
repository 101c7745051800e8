"""Who is trained on, who chooses, and who is tested."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Self

from pydantic import field_serializer, model_validator

from wince.shards.plumbing.errors import InputError, nearest
from wince.shards.recordings.recording import Frozen
from wince.shards.recordings.subjects import person, plain_letters, respellings
from wince.shards.store.films import same_films
from wince.shards.store.format import Shard, ShardSet
from wince.trainer.config.settings import SCENARIOS, Config
from wince.trainer.data.labels import LabelReader
from wince.trainer.data.series import load_series
from wince.trainer.data.validation import Spread, balanced, last_ids


class Fold(Frozen):
    train: frozenset[str]
    validation: frozenset[str] = frozenset()
    test: frozenset[str] = frozenset()

    @model_validator(mode="after")
    def _disjoint(self) -> Self:
        if twice := self.train & self.validation | self.train & self.test | self.validation & self.test:
            raise InputError(f"{', '.join(sorted(twice))}: named for two of training, validation and test. Keep one.")
        return self

    @field_serializer("*")
    def _in_order(self, subjects: frozenset[str]) -> list[str]:
        return sorted(subjects)

    def pooled(self) -> "Fold":
        """The validation subjects train too."""
        return Fold(train=self.train | self.validation, test=self.test)


def make_fold(
    shards: ShardSet,
    test: Sequence[str] = (),
    validation: Sequence[str] = (),
    train: Sequence[str] = (),
    train_groups: Sequence[str] = (),
    config: Config | None = None,
) -> Fold:
    tested, validating, training = (match_subjects(shards, names) for names in (test, validation, train))
    groups = {shard.entry.group for shard in shards.shards}
    if unknown := set(train_groups) - groups:
        raise InputError(f"{shards.folder}: no group '{min(unknown)}'. It has: {', '.join(sorted(groups)) or 'none'}.")
    if train_groups:
        tested |= {shard.entry.subject for shard in shards.shards if shard.entry.group not in train_groups}
    rest = frozenset(shards.subjects) - tested - validating - training
    if training:
        validating = validating or rest
    elif validating:
        training = rest
    else:
        validating = _validation(shards, rest, tested, config or Config())
        training = rest - validating
    if not training:
        raise InputError(f"{shards.folder}: no subject is left to train on. Name fewer for test and validation.")
    fold = Fold(train=training, validation=validating, test=tested)
    for first, second, reason in _namesakes(shards):
        if sum(bool({first, second} & role) for role in (fold.train, fold.validation, fold.test)) > 1:
            raise InputError(
                f"{shards.folder}: subjects '{first}' and '{second}' {reason}, and this split parts them. "
                "Name them together, or give them one id and run `wince shard` again."
            )
    return fold


def _validation(shards: ShardSet, rest: frozenset[str], tested: frozenset[str], config: Config) -> frozenset[str]:
    if config.split == "sorted":
        return last_ids(rest)
    # The test subject's place among the ids, so that a fold is the same alone as in any study.
    turn = shards.subjects.index(min(tested)) if tested else 0
    return balanced({subject: _spread(shards, subject, config) for subject in rest}, turn)


@lru_cache(maxsize=4096)  # Each fold of a study asks again.
def _spread(shards: ShardSet, subject: str, config: Config) -> Spread | None:
    """Of the labels that the scenario may read."""
    reader, supervision = LabelReader.of(shards, config.target), SCENARIOS[config.scenario].target or "unlabelled"
    own = (Shard(shard.folder, shard.entry) for shard in shards.of(frozenset([subject])))  # Their labels are not kept.
    return Spread.of(load_series(shard, reader, supervision, config) for shard in own)


@lru_cache(maxsize=1)  # A study asks once for each fold.
def _namesakes(shards: ShardSet) -> list[tuple[str, str, str]]:
    """Subjects who may be one person. `wince shard` refuses them, but older shards can hold them."""
    return [(*pair, "look like one person") for pair in respellings(shards.subjects)] + [
        (one.entry.subject, other.entry.subject, f"share a film ({one.entry.name}, {other.entry.name})")
        for one, other in same_films(shards.shards, shards.shards)
    ]


def usable_source(source: ShardSet, target: ShardSet, fold: Fold) -> list[Shard]:
    """The source's recordings, without anyone who shares an id or a film with a test or validation subject."""
    held_out = fold.test | fold.validation
    copied = {shard.entry.subject for shard, _ in same_films(source.shards, target.of(held_out))}
    barred = set(map(person, held_out | copied))
    return [shard for shard in source.shards if person(shard.entry.subject) not in barred]


def match_subjects(shards: ShardSet, names: Sequence[str]) -> frozenset[str]:
    """Subjects by id in any spelling, or by a pattern such as `Devel_DE_*`."""
    subjects, found = shards.subjects, set()
    for name in names:
        if name in subjects:
            matches = [name]
        elif set(name) & set("*?["):
            matches = [one for one in subjects if fnmatchcase(plain_letters(one), plain_letters(name))]
        else:
            matches = [one for one in subjects if person(one) == person(name)]
        if not matches:
            raise InputError(f"{shards.folder}: no subject '{name}'. Did you mean '{nearest(name, subjects)}'?")
        found.update(matches)
    return frozenset(found)
