import os

import pytest
import safetensors.torch
import torch
from hypothesis import settings
from typer.testing import CliRunner

from tests.makers import SIZE, takes, write_sewa, write_shards
from wince.launch.cli import app
from wince.shards.build import build
from wince.shards.corpora.drawn import draw_corpus
from wince.shards.recordings.recording import ShardOptions
from wince.shards.store.format import ShardSet
from wince.trainer.config import turn_off_telemetry
from wince.trainer.config.settings import load_config
from wince.trainer.data.folds import make_fold
from wince.trainer.data.job import Job
from wince.trainer.parallel.ranks import join
from wince.trainer.training.run import train, train_stage

turn_off_telemetry()
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
os.environ.setdefault("OMP_NUM_THREADS", "1")
torch.set_num_threads(1)

TINY = [
    *(
        "steps=6",
        "round_steps=3",
        "batch=4",
        "span=32",
        "bag.frames=32",
        "precision=fp32",
        "augment.hold=0.5",
        "balance=0.5",
    ),
    *(f"model.size={SIZE}", "model.width=0.06", "model.blocks=3", "model.hop=4"),
]
SPLIT = ["--test", "e", "--validation", "d"]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session", autouse=True)
def store(tmp_path_factory):
    """One MLflow store for all tests, since making one takes seconds."""
    os.environ["MLFLOW_TRACKING_URI"] = uri = f"sqlite:///{tmp_path_factory.mktemp('mlflow') / 'mlflow.db'}"
    return uri


@pytest.fixture(scope="session")
def target(tmp_path_factory):
    return write_shards(tmp_path_factory.mktemp("target"), takes("abcde"))


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return write_shards(tmp_path_factory.mktemp("source"), takes("xyz"))


@pytest.fixture(scope="session")
def make_job(target, source, tmp_path_factory):
    def make(*changes, target=target, preset="small", test="e", validation="d"):
        return Job(
            config=load_config(preset, [*TINY, *changes]),
            target=target,
            source=source,
            fold=make_fold(ShardSet(target), [test], [validation]),
            out=tmp_path_factory.mktemp("run"),
        )

    return make


def fit(job):
    """Everything but MLflow. Returns the trained weights."""
    train_stage(job, join(launched=False), None)
    return weights_of(job.out)


def weights_of(run):
    return safetensors.torch.load_file(run / "model.safetensors")


def same(a, b):
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def wince(*arguments, **options):
    """A command in this process. A user's mistake comes out as InputError."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    return draw_corpus(tmp_path_factory.mktemp("drawn"), patients=5, sources=0, frames=96)


@pytest.fixture(scope="session")
def face_shards(drawn, tmp_path_factory):
    out = tmp_path_factory.mktemp("faces")
    build("table", drawn.labels, out, 32, ShardOptions(frame_labels=drawn.truth, synthetic=True))
    return out


@pytest.fixture(scope="session")
def face_run(face_shards, tmp_path_factory):
    """A model that has learned the drawn faces."""
    config = load_config("small", ["scenario=target", "steps=120", "round_steps=60", "span=32", "model.size=32"])
    fold = make_fold(ShardSet(face_shards), ["patient05"], ["patient04"])
    job = Job(config=config, target=face_shards, source=None, fold=fold, out=tmp_path_factory.mktemp("face-run"))
    train(job, join(launched=False), lambda _: None)
    return job.out


@pytest.fixture(scope="session")
def sewa_shards(tmp_path_factory):
    names = [*(f"Train_DE_0{i}" for i in range(1, 7)), "Devel_DE_01", "Devel_DE_02", "Devel_HU_01", "Devel_CN_01"]
    out = tmp_path_factory.mktemp("sewa-shards")
    wince("shard", "sewa", write_sewa(tmp_path_factory.mktemp("sewa"), names, 400), out)
    return out


@pytest.fixture(scope="session")
def unit_run(sewa_shards, tmp_path_factory):
    out = tmp_path_factory.mktemp("unit-run")
    split = ["--train-groups", "DE", "--validation", "Devel_DE_01", "--test", "Devel_DE_02"]
    wince(
        "train",
        "--config",
        "shallow",
        "--target",
        sewa_shards,
        *split,
        "--out",
        out,
        "target.label=valence",
        "steps=400",
        "batch=6",
    )
    return out
