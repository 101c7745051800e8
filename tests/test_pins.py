"""`make pins` writes the installed versions to constraints.txt, and only if this passes."""

import tomllib
from importlib.metadata import distributions

from packaging.specifiers import SpecifierSet

from tests.commands import ROOT


def test_every_installed_version_runs_on_the_oldest_python_that_wince_supports():
    oldest = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"].removeprefix(">=")
    needs = {f"{one.name}=={one.version}": one.metadata.get("Requires-Python", "") for one in distributions()}
    assert any(needs.values())
    assert not {pin: need for pin, need in needs.items() if oldest not in SpecifierSet(need)}
