"""Pretrained encoders. Most tests use timm's tiny test networks, saved in a folder as a user's own would be."""

import shutil
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import safetensors.torch
import timm
import torch

import wince as api
from tests.commands import WINCE, run
from tests.conftest import fit, same, weights_of, wince
from tests.makers import encode, takes, write_shards
from tests.scenes import film
from wince.shards.plumbing.errors import InputError
from wince.shards.store.format import FEATURES, ShardSet
from wince.trainer.config.settings import load_config
from wince.trainer.data.folds import make_fold
from wince.trainer.data.job import Job
from wince.trainer.data.reference import References
from wince.trainer.models.timm.encoder import Encoder
from wince.trainer.parallel.ranks import join
from wince.trainer.training.run import train_stage

QUICK = ["steps=6", "round_steps=3", "batch=6", "span=32", "bag.frames=32", "scenario=weak", "model.size=48"]
QUICK += ["model.depth=3", "model.bf16=false", "clip_scores=false", "refit=false", "optimizer.lr=0.03"]
I3D = ["model.kind=dual", "model.views=null", "model.weights=random", "model.width=0.06", "model.blocks=3"]
I3D += ["model.i3d_size=32", "model.time_kernels=[1,1,3,3,1]", "model.time_strides=[1,1,2]", "model.lasting=null"]


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("private-encoders")
    for name in ("test_vit", "test_resnet"):
        timm.models.save_for_hf(timm.create_model(name), str(folder / name), safe_serialization=True)
    return folder


@pytest.fixture
def shards(tmp_path):
    return write_shards(tmp_path / "shards", takes("abcde"))


@pytest.fixture
def job_of(encoders, shards, tmp_path_factory):
    def make(*changes, encoder="test_vit", target=shards):
        config = load_config("clinic", [*QUICK, f"model.encoder={encoders / encoder}", *changes])
        fold, out = make_fold(ShardSet(target), ["e"], ["d"]), tmp_path_factory.mktemp("run")
        return Job(config=config, target=target, source=None, fold=fold, out=out)

    return make


@pytest.mark.parametrize(
    ("encoder", "changes"),
    [("test_vit", ["model.lasting=0.6"]), ("test_resnet", ["model.tune_from=3"]), ("test_vit", I3D)],
    ids=["stored", "tuned", "dual"],
)
def test_the_model_file_and_onnx_give_the_scores_of_the_runs_own_test(job_of, shards, encoder, changes, tmp_path):
    fit(job := job_of(*changes, encoder=encoder))
    assert b"private-encoders" not in (job.out / "model.safetensors").read_bytes()
    model, tested = api.load(job.out), ShardSet(shards).of({"e"})
    footage = References(tested, model.card).footage(tested[0])
    expected = pd.read_csv(job.out / "predictions.csv")["prediction"][:64]
    model.scorer.chunk, model.scorer.piece = 2 * model.network.stride, 3
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(model.scorer.frames(footage), expected, atol=2e-3)  # Stored features are 16 bits.

    assert "reference ['faces', 1, 48, 48]" in wince("export", job.out, tmp_path / "model.onnx")
    faces, resting = (model.scorer.faces(jpegs).numpy() for jpegs in (footage.read(np.arange(64)), footage.rest()))
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (exported,) = session.run(None, {"faces": faces[None], "reference": resting})
    np.testing.assert_allclose(exported[0], expected, atol=2e-3)


def test_features_are_computed_once_and_a_stopped_run_resumes_to_the_same_weights(job_of, shards, monkeypatch):
    whole = fit(job_of())
    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "encode", None)
        train_stage(stopped := job_of(), join(launched=False), 3)
        assert same(fit(stopped), whole)
    for damaged in list((shards / FEATURES).iterdir())[::2]:
        damaged.write_bytes(damaged.read_bytes()[:200])
    assert same(fit(job_of()), whole)

    shutil.rmtree(shards / FEATURES)
    (shards / FEATURES).touch()  # Nothing can be stored now, as in a folder that is read-only.
    assert same(fit(job_of()), whole)


def test_other_weights_or_augmentation_never_get_stale_features(job_of, shards, encoders, tmp_path):
    timm.models.save_for_hf(timm.create_model("test_vit"), str(tmp_path / "other"), safe_serialization=True)
    counts = []
    for changes in ([], ["seed=1"], ["augment.pose=2"], [f"model.encoder={tmp_path / 'other'}"]):
        fit(job_of("steps=1", "model.views=1", *changes))
        counts.append(len(list((shards / FEATURES).iterdir())))
    assert counts == [16, 16, 22, 38]  # Ten recordings as they are, and the six of training in one more view.


def test_only_the_later_stages_are_tuned_at_their_own_rate(job_of, encoders):
    start = safetensors.torch.load_file(encoders / "test_vit/model.safetensors")

    def moved(rate, block):
        name, changes = f"blocks.{block}.mlp.fc1.weight", ["steps=3", "model.tune_from=3", "model.lasting=null"]
        return (fit(job_of(*changes, f"model.tune_rate={rate}"))[f"front.network.{name}"] - start[name]).norm()

    assert moved(0.1, 1) == 0 and moved(0.1, 2) / moved(0.01, 2) == pytest.approx(10, rel=0.2)


def test_a_tested_persons_labels_change_no_score(job_of, tmp_path):
    recordings = takes("abcde")
    recordings["e/1"] = replace(recordings["e/1"], truth=np.full(64, 3.0))
    jobs = job_of(), job_of(target=write_shards(tmp_path / "relabelled", recordings))
    assert same(*map(fit, jobs))
    first, second = (pd.read_csv(job.out / "predictions.csv")["prediction"] for job in jobs)
    assert first.equals(second)


def test_inputs_of_one_person_share_a_reference_and_a_stream_scores_alike(job_of, tmp_path):
    fit(job := job_of("steps=30", "round_steps=30"))
    a, b = (encode(tmp_path / f"{name}.mkv", film(person, 16)) for name, person in (("a", 1), ("b", 2)))
    model = api.load(job.out)
    wince("predict", job.out, a, b, "--same-person", "--out", tmp_path / "out")
    shared = pd.read_csv(tmp_path / "out/a.csv")["prediction"]
    np.testing.assert_allclose(shared, model.predict(a, reference=[a, b]).score, atol=1e-4)
    assert np.abs(shared - model.predict(a).score).max() > 1e-3
    with a.open("rb") as pipe:
        done = run(WINCE, "predict", job.out, "-", "--reference", b, stdin=pipe)
    live = np.genfromtxt(done.stdout.splitlines(), delimiter=",", names=True)["prediction"]
    np.testing.assert_allclose(live, model.predict(a, reference=b).score, atol=1e-4)
    with pytest.raises(InputError, match="--same-person has no effect"):
        wince("predict", job.out, a, "--same-person", "--out", tmp_path / "out")


def test_a_model_opens_and_starts_another_run_without_its_encoders_folder(job_of, encoders, tmp_path):
    own = shutil.copytree(encoders / "test_vit", tmp_path / "own")
    first = fit(job := job_of(f"model.encoder={own}"))
    shutil.rmtree(own)
    fit(second := job_of("model.encoder=test_vit").model_copy(update={"init": job.out}))
    assert all(torch.equal(first[name], x) for name, x in weights_of(second.out).items() if name.startswith("front."))


@pytest.mark.parametrize(
    ("change", "message"),
    [("model.encoder=hf-hub:some/one", "no such model"), ("model.depth=9", "has 6 stages")],
)
def test_an_encoder_that_does_not_fit_is_named(job_of, change, message):
    with pytest.raises(InputError, match=message):
        fit(job_of(change))
