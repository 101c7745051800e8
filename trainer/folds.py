"""Who is trained on, who chooses, and who is tested."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import Self

from pydantic import field_serializer, model_validator

from shards.errors import InputError, nearest
from shards.format import ShardSet
from shards.recording import Frozen

TRAIN_SHARE = 15 / 24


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


def split(subjects: Collection[str]) -> Fold:
    """15 to 9 in sorted order, as the paper's authors do."""
    ordered = sorted(subjects)
    cut = round(len(ordered) * TRAIN_SHARE)
    return Fold(train=frozenset(ordered[:cut]), validation=frozenset(ordered[cut:]))


def make_fold(
    shards: ShardSet,
    test: Sequence[str] = (),
    validation: Sequence[str] = (),
    train: Sequence[str] = (),
    train_groups: Sequence[str] = (),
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
        halves = split(rest)
        training, validating = halves.train, halves.validation
    if not training:
        raise InputError(f"{shards.folder}: no subject is left to train on. Name fewer for test and validation.")
    return Fold(train=training, validation=validating, test=tested)


def match_subjects(shards: ShardSet, names: Sequence[str]) -> frozenset[str]:
    """Subjects by id, or by a pattern such as `Devel_DE_*`."""
    subjects, found = shards.subjects, set()
    for name in names:
        matches = [name] if name in subjects else [one for one in subjects if fnmatchcase(one, name)]
        if not matches:
            raise InputError(f"{shards.folder}: no subject '{name}'. Did you mean '{nearest(name, subjects)}'?")
        found.update(matches)
    return frozenset(found)
