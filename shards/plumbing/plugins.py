"""Find a class by name: wince's own, or an installed package's. A name is looked up, and is never an import path."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from wince.shards.plumbing.errors import InputError


@dataclass(frozen=True)
class Plugins:
    group: str
    own: Mapping[str, str]
    """`module:Class` by name. No package can replace these."""

    def find(self, name: str) -> EntryPoint:
        """It imports nothing."""
        if name in self.own:
            return EntryPoint(name, self.own[name], self.group)
        installed = entry_points(group=self.group)
        found = {point.value: point for point in installed if point.name == name}
        if len(found) > 1:
            raise InputError(f"'{name}' of {self.group} could be {' or '.join(found)}. Uninstall one of them.")
        if not found:
            known = ", ".join([*self.own, *sorted(installed.names)])
            raise InputError(f"no '{name}' among {self.group} ({known}). Install its package, or choose one of these.")
        return found.popitem()[1]

    def load(self, name: str, base: type) -> Any:
        point = self.find(name)
        try:
            found = point.load()
        except (ImportError, AttributeError) as error:
            raise InputError(f"'{name}' of {self.group} does not load ({error}). Reinstall its package.") from None
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(f"'{name}' of {self.group} is no {base.__name__}. Correct its entry point, {point.value}.")
        return found
