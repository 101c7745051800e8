import re
import shlex
import shutil
import sys

import yaml

from tests.commands import ROOT, run
from tests.conftest import wince
from wince.trainer.config.settings import PRESETS, load_config

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_walk_through_ends_in_episodes(drawn, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(drawn.labels.parent, tmp_path / "clinic"))
    for line in "".join(blocks("walkthrough.md", "sh")).splitlines():
        wince(
            *shlex.split(line)[1:],
            *["steps=80", "round_steps=40", "batch=10", "model.depth=2", "model.views=0"]
            * line.startswith("wince train"),
        )
    exec(*blocks("walkthrough.md", "python"))
    assert "Episode(start=" in capsys.readouterr().out
    assert len((tmp_path / "clinic/scored/episodes/patient05_visit1.csv").read_text().splitlines()) > 1


def test_the_examples_put_no_shards_among_the_source_code():
    pages = (ROOT / "README.md").read_text() + "".join(blocks("walkthrough.md", "sh") + blocks("tables.md", "sh"))
    outs = re.findall(r"^wince shard table \S+ (\S+)", pages, re.MULTILINE)
    assert outs and not [out for out in outs if any((ROOT / out.split("/")[0]).glob("*.py"))]


def documented_values():
    """Preset -> key -> value, from the tables of keys. An empty cell repeats its row's first value."""
    values = {}
    for table in re.findall(r"^\| Key \|.*?(?=\n\n|\Z)", (ROOT / "docs/configuration.md").read_text(), re.M | re.S):
        head, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table.splitlines())
        for key, *cells, meaning in rows:
            assert meaning, key
            for preset, cell in zip(head[1:-1], cells, strict=True):
                assert key not in values.setdefault(preset, {}), key
                values[preset][key] = yaml.safe_load(cell or cells[0])
    return values


def test_the_documented_keys_and_values_are_those_of_each_preset():
    documented, actual = documented_values(), {preset: load_config(preset).flat() for preset in PRESETS}
    assert documented.keys() == actual.keys()
    assert set().union(*documented.values()) == set().union(*actual.values())
    for preset, values in documented.items():
        assert values == {key: actual[preset][key] for key in values}, preset


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_page_and_a_heading_and_every_page_is_linked():
    links = [(page, *link) for page in PAGES for link in re.findall(r"]\(([^):#]*)#?([^):]*)\)", page.read_text())]
    targets = [(page, (page.parent / name).resolve() if name else page, anchor) for page, name, anchor in links]
    assert not [link for link in targets if not link[1].exists() or (link[2] and link[2] not in anchors(link[1]))]
    assert {target for _, target, _ in targets} >= {*(ROOT / "docs").rglob("*.*")}


def test_help_face_finding_and_the_step_benchmark_import_nothing_heavy():
    heavy = {
        "wince.launch.cli": "torch numpy pandas pydantic",
        "wince.shards.store.crops, wince.trainer.reports.outputs": "torch pandas",
        "tests.benchmarks.step": "nvidia.dali ray mlflow av cv2 pydantic",
    }
    for module, names in heavy.items():
        loaded = run(sys.executable, "-c", f"import sys, {module}; print(*sys.modules)", cwd=ROOT).stdout.split()
        assert not set(names.split()) & set(loaded)
