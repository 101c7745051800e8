"""`--init`, and the people whom a model remembers."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.commands import ROOT
from tests.conftest import TINY, fit, same, weights_of, wince
from tests.makers import takes, write_shards
from wince.shards.build import build
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import ShardOptions
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import load_config
from wince.trainer.data.folds import Fold
from wince.trainer.data.job import Job, load_data
from wince.trainer.data.timeline import Footage
from wince.trainer.inference.scoring import Scorer
from wince.trainer.models.i3d.family import I3DFamily
from wince.trainer.parallel.ranks import join
from wince.trainer.runs.model_file import load_model
from wince.trainer.runs.people import People, read_people
from wince.trainer.training.loop import Trainer
from wince.trainer.training.run import train_stage
from wince.trainer.training.start import Start


@pytest.fixture(scope="module")
def first(make_job):
    """It has seen a to d as the target, and x to z as the source."""
    fit(job := make_job())
    return job.out


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    recordings = takes(["ward-k", "ward-l", "ward-m"])
    for take in recordings.values():
        take.truth = take.truth * 20
    return write_shards(tmp_path_factory.mktemp("ward"), recordings)


@pytest.fixture(scope="module")
def ward_job(make_job, ward):
    def make(init, *changes):
        job = make_job("scenario=weak", *changes, target=ward, test="ward-m", validation="ward-l")
        return job.model_copy(update={"init": init})

    return make


@pytest.fixture(scope="module")
def second(first, ward, tmp_path_factory):
    out, split = tmp_path_factory.mktemp("second"), ["--test", "ward-m", "--validation", "ward-l"]
    said = wince(
        "train", "--config", "small", "--target", ward, *split, "--init", first, "--out", out, *TINY, "scenario=weak"
    )
    assert f"Starting from {first}" in said and "Make sure" not in said
    return out


def alone(run, folder):
    return shutil.copy(run / "model.safetensors", folder / "model.safetensors")


def levels_at_the_start(job):
    """Of the model, and of a run that starts from it."""
    trainer = Trainer(data := load_data(job), join(launched=False), start=Start.of(job.init, job))
    series, scorers = data.target[0], (Scorer(load_model(job.init)), trainer.scorer)
    return [scorer.levels(Footage.of(series.shard), series.timeline) for scorer in scorers]


def test_a_run_starts_with_the_models_levels_on_its_own_scale_and_downloads_nothing(
    first, second, ward_job, monkeypatch
):
    monkeypatch.setattr(I3DFamily, "start", lambda *_: pytest.fail("it looked for other weights"))
    for scenario in ("weak", "uda"):
        job = ward_job(first, "decoder=opencv", "model.weights=imagenet", f"scenario={scenario}")
        np.testing.assert_allclose(*levels_at_the_start(job), atol=1e-5)
    assert load_model(second).card.top > 10 * load_model(first).card.top


@pytest.mark.parametrize("variant", "CD")
def test_a_model_of_units_keeps_its_statistics_also_when_resumed(sewa_shards, tmp_path, variant):
    settings = ["steps=4", "round_steps=2", "batch=2", "span=100", "target.label=valence", f"model.variant={variant}"]
    config = load_config("shallow", settings)

    def job(name, subject, init=None):
        fold = Fold(train={subject})
        return Job(config=config, target=sewa_shards, source=None, fold=fold, out=tmp_path / name, init=init)

    before = fit(job("first", "Train_DE_01"))
    whole, stopped = (job(name, "Train_DE_02", tmp_path / "first") for name in ("whole", "stopped"))
    np.testing.assert_allclose(*levels_at_the_start(whole), atol=1e-5)
    train_stage(stopped, join(launched=False), 2)
    assert same(after := fit(whole), fit(stopped)) and not same(before, after)
    assert torch.equal(before["front.centre"], after["front.centre"])


def test_a_misfit_names_the_pairs_that_mend_it(first, ward_job):
    changes = ["model.hop=2", "model.time_strides=[2,1,1]", "fps=10", "loss.kind=ordinal"]
    with pytest.raises(InputError, match="do not fit") as refusal:
        fit(job := ward_job(first, *changes))
    pairs = str(refusal.value).partition("add: ")[2].split()
    assert [pair.partition("=")[0] for pair in pairs] == [pair.partition("=")[0] for pair in changes]
    assert Start.of(first, ward_job(first, *changes, *pairs)) and not any(job.out.iterdir())


def test_other_starting_weights_are_refused_beside_it(first, ward, tmp_path):
    with pytest.raises(InputError, match=r"model\.weights has no effect with --init"):
        wince(
            "train", "--config", "small", "--target", ward, "--init", first, "--out", tmp_path, "model.weights=random"
        )


def test_resuming_needs_the_same_model_wherever_it_lies(first, second, ward_job, tmp_path):
    train_stage(job := ward_job(first), join(launched=False), 3)
    for other in (None, second, alone(first, tmp_path)):
        with pytest.raises(InputError, match=r"init\.\w+: was"):
            fit(job.model_copy(update={"init": other}))
    moved = shutil.copytree(first, tmp_path / "moved")
    assert same(fit(job.model_copy(update={"init": moved})), weights_of(second))


@pytest.mark.parametrize("seen", ["a", "d", "x", "ward-k", "ward-l"])
def test_a_model_file_knows_the_films_of_its_whole_chain_under_any_id(second, make_job, tmp_path, seen):
    recordings = takes("pqr") | {"new/0": replace(takes([seen])[f"{seen}/1"], subject="r")}
    job = make_job(target=write_shards(tmp_path / "shards", recordings), test="r", validation="q")
    with pytest.raises(InputError, match="on new/0, so 'r' cannot be a test subject"):
        fit(job.model_copy(update={"init": alone(second, tmp_path)}))


def test_an_id_alone_is_a_question_and_only_the_folder_knows_it(second, target, ward, tmp_path):
    tested = ShardSet(write_shards(tmp_path / "shards", {"v": replace(takes("r")["r/0"], subject="A")})).shards
    for run in (second, second / "model.safetensors"):
        with pytest.raises(InputError, match=r"someone called 'a'.*give yours another id"):
            read_people(run).check_unseen(tested, run)
    assert "only by their films" in read_people(alone(second, tmp_path)).check_unseen(tested, tmp_path)[0]
    never_seen = [*ShardSet(target).of({"e"}), *ShardSet(ward).of({"ward-m"})]
    assert read_people(second).check_unseen(never_seen, second) == []


def test_films_are_known_at_another_size_and_other_people_are_not(drawn, face_shards, tmp_path):
    videos = [drawn.unseen.with_name(f"patient0{number}_visit1.mp4") for number in (1, 2)]
    (tmp_path / "labels.csv").write_text(f"video,subject,score\n{videos[0]},u,1\n{videos[1]},v,2\n")
    build("table", tmp_path / "labels.csv", tmp_path / "out", 48, ShardOptions())
    known, again = ShardSet(face_shards), ShardSet(tmp_path / "out")
    people = People().including(known.of(set(known.subjects) - {"patient02"}))
    assert people.check_unseen(again.of({"v"}), tmp_path) == []
    with pytest.raises(InputError, match="'u' cannot be a test subject"):
        people.check_unseen(again.of({"u"}), tmp_path)


def test_a_version_1_model_is_checked_by_its_folder_or_else_says_so(tmp_path):
    run, shards = ROOT / "tests/formats/v1/faces/run", ShardSet(ROOT / "tests/formats/v1/faces/shards")
    with pytest.raises(InputError, match="someone called 'p0'"):
        read_people(run).check_unseen(shards.shards, run)
    assert "only by the ids" in read_people(run).check_unseen(shards.of({"p1"}), run)[0]
    later = read_people(alone(run, tmp_path)).including([])
    assert "not all of the people" in later.check_unseen(shards.shards, run)[0]


def test_shared_files_hold_no_id_and_no_path(second, ward, tmp_path):
    wince("export", second, tmp_path / "model.onnx")
    assert "ward-k" in json.loads((second / "people.json").read_text())["subjects"]
    for path in (second / "model.safetensors", tmp_path / "model.onnx"):
        for secret in ("ward-", "ward_", ward.parent.name, str(ROOT), "site-packages"):
            assert secret.encode() not in path.read_bytes(), (path.name, secret)
    assert b"fingerprints" not in (tmp_path / "model.onnx").read_bytes()


def test_the_fingerprints_do_not_depend_on_ids_or_names(tmp_path):
    named = takes("ab")
    renamed = {f"{9 - at}": replace(take, subject=f"{at}") for at, take in enumerate(named.values())}
    one, other = (ShardSet(write_shards(tmp_path / name, own)) for name, own in {"a": named, "b": renamed}.items())
    assert People().including(one.shards).films == People().including(other.shards).films


def test_a_start_is_tuned_gently(first, ward_job):
    job = ward_job(first)
    trainer = Trainer(load_data(job), join(launched=False), start=Start.of(job.init, job))
    groups = trainer.engine.optimizer.param_groups
    assert {(group["lr"], group["weight_decay"]) for group in groups} == {(job.config.optimizer.lr * 0.1, 0)}
