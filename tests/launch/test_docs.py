import re
import shlex
import shutil
import sys

from tests.commands import ROOT, run
from tests.conftest import wince
from wince.trainer.config.settings import Config


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_walk_through_ends_in_episodes(drawn, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(drawn.labels.parent, tmp_path / "clinic"))
    for line in "".join(blocks("walkthrough.md", "sh")).splitlines():
        wince(
            *shlex.split(line)[1:],
            *["steps=80", "round_steps=40", "batch=10", "span=32"] * line.startswith("wince train"),
        )
    exec(*blocks("walkthrough.md", "python"))
    assert "Episode(start=" in capsys.readouterr().out
    assert len((tmp_path / "clinic/scored/episodes/patient05_visit1.csv").read_text().splitlines()) > 1


def test_the_examples_put_no_shards_among_the_source_code():
    pages = (ROOT / "README.md").read_text() + "".join(blocks("walkthrough.md", "sh") + blocks("tables.md", "sh"))
    outs = re.findall(r"^wince shard table \S+ (\S+)", pages, re.MULTILINE)
    assert outs and not [out for out in outs if any((ROOT / out.split("/")[0]).glob("*.py"))]


def test_every_key_is_documented():
    page = (ROOT / "docs/configuration.md").read_text()
    assert not [key for key in Config().flat() if f"`{key}`" not in page]


def test_help_face_finding_and_the_step_benchmark_import_nothing_heavy():
    heavy = {
        "wince.launch.cli": "torch numpy pandas pydantic",
        "wince.shards.store.crops, wince.trainer.reports.outputs": "torch pandas",
        "tests.benchmarks.step": "nvidia.dali ray mlflow av cv2 pydantic",
    }
    for module, names in heavy.items():
        loaded = run(sys.executable, "-c", f"import sys, {module}; print(*sys.modules)", cwd=ROOT).stdout.split()
        assert not set(names.split()) & set(loaded)
