import json
import sys

import pytest
import safetensors.torch

from tests.commands import ROOT
from tests.conftest import fit, same, weights_of
from wince.shards.plumbing.errors import InputError
from wince.trainer.config.settings import flatten, load_config
from wince.trainer.runs.model_file import load_model, read_card, save_model

V1 = ROOT / "tests/formats/v1"


def stored_card(path):
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["wince"])


def rewritten(path, out, changes):
    """A copy of a model file with dotted keys of its card set."""
    card = stored_card(path)
    for key, value in changes.items():
        *sections, name = key.split(".")
        part = card
        for section in sections:
            part = part[section]
        part[name] = value
    safetensors.torch.save_file(safetensors.torch.load_file(path), out, {"wince": json.dumps(card)})
    return out


@pytest.fixture
def current(tmp_path):
    save_model(load_model(V1 / "faces/run"), path := tmp_path / "model.safetensors")
    return path


def test_it_holds_no_key_and_no_head_that_only_training_reads(make_job):
    weights = fit(job := make_job("steps=1", "model.dropout=0.1"))
    shape = ["kind", "gain", "size", "input", "hop", "width", "blocks", "bands", "time_kernels", "time_strides"]
    shape += ["lasting"]
    card = stored_card(job.out / "model.safetensors")
    assert flatten(card).keys() & job.config.flat().keys() == {"fps", "clip_scores", *(f"model.{key}" for key in shape)}
    assert {key for key, value in card.items() if isinstance(value, dict)} == {"model", "scale", "provenance"}
    assert {name for name in weights if "backbone" not in name} == {"heads.target.weight", "heads.target.bias"}


@pytest.mark.parametrize("kind", ["faces", "units"])
def test_version_1_opens_whatever_became_of_its_training_keys_and_is_saved_as_version_2(kind, tmp_path):
    old = V1 / kind / "run/model.safetensors"
    config = stored_card(old)["config"]
    gone = {"config.renamed": 1, "config.optimizer": None, "config.loss.renamed": 1, "config.model.dropout": "none"}
    save_model(network := load_model(rewritten(old, tmp_path / "old", gone)), tmp_path / "model.safetensors")
    new = stored_card(tmp_path / "model.safetensors")
    assert (stored_card(old)["version"], new["version"]) == (1, 2) and read_card(tmp_path) == network.card
    assert new["model"].pop("lasting", None) is None and new["model"].items() < config["model"].items()
    assert (new["objective"], new["fps"]) == (config["loss"]["kind"], config["fps"])
    before, after = weights_of(old.parent), weights_of(tmp_path)
    assert same(after, {name: before[name] for name in after})


def test_a_newer_file_asks_for_a_newer_wince(current, tmp_path):
    with pytest.raises(InputError, match="Upgrade wince"):
        load_model(rewritten(current, tmp_path / "newer", {"version": 3}))


@pytest.mark.parametrize("name", ["os:system", "canary", "canary:Family", "canary.Family"])
@pytest.mark.parametrize("key", ["model.kind", "loss.kind"])
def test_a_name_in_a_stored_file_is_never_imported(current, key, name, tmp_path, monkeypatch):
    (tmp_path / "canary.py").write_text("from wince import FaceFamily as Family")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "config.yaml").write_text(json.dumps({key: name}))
    old = rewritten(V1 / "faces/run/model.safetensors", tmp_path / "old", {f"config.{key}": name})
    new = rewritten(current, tmp_path / "new", {key.replace("loss.kind", "objective"): name})
    for read, path in ((load_model, old), (load_model, new), (load_config, str(tmp_path / "config.yaml"))):
        with pytest.raises(InputError, match=f"no '{name}' among wince"):
            read(path)
    assert "canary" not in sys.modules
