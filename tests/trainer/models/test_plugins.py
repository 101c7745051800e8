"""A family and an objective from an installed package, with no line of wince changed."""

import ast
import json
import re
import sys
import tomllib

import cv2
import numpy as np
import onnxruntime
import pandas as pd
import pytest

import wince as api
from tests.commands import ROOT
from tests.conftest import SPLIT, fit, same, weights_of, wince
from tests.makers import encode
from tests.scenes import film
from wince.shards.plumbing.errors import InputError
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import load_config
from wince.trainer.models import FAMILIES
from wince.trainer.parallel.ranks import join
from wince.trainer.training.run import train_stage

TOY = ["model.kind=toy", "model.filters=3", "model.first_bias=2", "loss.kind=laplace", "clip_scores=false"]
POINTS = {"wince.families": {"toy": "toy:Toy"}, "wince.objectives": {"laplace": "toy:Laplace"}}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Leave on the path what pip would: a module, and a dist-info folder that lists its entry points."""
    modules = []

    def write(module, source, points):
        (info := tmp_path / f"site/{module}-1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        groups = ([f"[{group}]", *map(" = ".join, own.items())] for group, own in points.items())
        (info / "entry_points.txt").write_text("\n".join(line for lines in groups for line in lines))
        (info.parent / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)
        modules.append(module)

    yield write
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def toy(install):
    install("toy", (ROOT / "tests/toy.py").read_text(), POINTS)


def test_it_trains_predicts_explains_and_exports(toy, target, source, tmp_path, monkeypatch):
    run, video = tmp_path / "run", encode(tmp_path / "visit.mp4", film(1, 9))
    short = ["steps=6", "batch=4", "span=32", "model.size=16", "model.hop=2"]
    wince("train", "--config", "small", "--target", target, "--source", source, *SPLIT, "--out", run, *TOY, *short)
    weights = weights_of(run)
    assert weights["heads.target.weight"].shape == (2, 3)
    assert 0 < (weights["backbone.convolution.bias"] - 2).abs().max() < 0.2

    wince("predict", run, video, "--out", tmp_path / "out")
    scores = pd.read_csv(tmp_path / "out/visit.csv")["prediction"]
    assert len(scores) == 9 and scores.notna().all()
    wince("explain", run, video, "--out", tmp_path / "out")
    assert cv2.imread(str(tmp_path / "out/visit.explained.png")).std() > 20

    wince("export", run, tmp_path / "toy.onnx")
    shard, table = ShardSet(target).of({"e"})[0], pd.read_csv(run / "predictions.csv")
    faces = api.load(run).scorer.faces([*shard.read(np.arange(64)), shard.index.reference.tobytes()]).numpy()
    session = onnxruntime.InferenceSession(tmp_path / "toy.onnx")
    (exported,) = session.run(None, {"faces": faces[None, :-1], "reference": faces[-1:]})
    np.testing.assert_allclose(exported[0], table["prediction"][:64], atol=1e-4)  # Those were scored in four chunks.
    assert np.ptp(exported) > 1e-3

    monkeypatch.undo()
    with pytest.raises(InputError, match=r"model\.safetensors: no 'toy' .* Install its package"):
        api.load(run)


def test_it_resumes_to_the_same_weights(toy, make_job):
    train_stage(halted := make_job(*TOY), join(launched=False), 3)
    assert len(list(halted.out.glob("checkpoints/00000003-*"))) == 1 and not (halted.out / "metrics.json").exists()
    assert same(fit(halted), fit(make_job(*TOY)))


def test_its_settings_are_checked_like_any_others(toy):
    with pytest.raises(InputError, match=r"model\.filters=many"):
        load_config("small", ["model.kind=toy", "model.filters=many"])
    with pytest.raises(InputError, match=r"Did you mean 'model\.filters'"):
        load_config("small", ["model.kind=toy", "model.filter=3"])


@pytest.mark.parametrize(
    ("value", "said"), [("other:Missing", "does not load"), ("other:Plain", "is no Family"), ("gone:X", "Reinstall")]
)
def test_a_broken_entry_point_is_named(install, value, said):
    install("other", "class Plain: ...", {"wince.families": {"broken": value}})
    with pytest.raises(InputError, match=f"'broken' .*{said}"):
        load_config("small", ["model.kind=broken"])


def test_a_package_replaces_neither_wince_nor_another_package(toy, install):
    install("other", "", {"wince.families": {"toy": "other:Toy", "i3d": "other:Toy"}})
    assert load_config("small").model.kind == "i3d" and "other" not in sys.modules
    with pytest.raises(InputError, match="Uninstall one"):
        load_config("small", ["model.kind=toy"])


def test_the_manuals_example_trains(install, make_job):
    blocks = dict(re.findall(r"```(python|toml)\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S))
    install("mine", blocks["python"], tomllib.loads(blocks["toml"])["project"]["entry-points"])
    fit(job := make_job("model.kind=patches", "model.filters=5", "loss.kind=mae"))
    assert api.load(job.out).network.backbone.channels == 5
    assert json.loads((job.out / "metrics.json").read_text())["frame"]["pooled"]["mae"] < 5


def test_no_code_outside_the_models_names_a_family():
    """Messages may advise the preset `shallow`, and docstrings may cite its paper."""
    named = re.compile(rf"(?<![a-z])({'|'.join(FAMILIES.own)})", re.I)
    found = []
    for path in (path for top in ("launch", "shards", "trainer", "tuning") for path in (ROOT / top).rglob("*.py")):
        nodes = [] if path.is_relative_to(ROOT / "trainer/models") else ast.walk(ast.parse(path.read_text()))
        words = (value for node in nodes for _, value in ast.iter_fields(node) if isinstance(value, str))
        found += [(path.name, word) for word in words if " " not in word and named.search(word)]
    assert not found
