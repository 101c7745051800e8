import json
import resource
import shutil
import socket
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tests.commands import BIN, WINCE, run, started, wait_for
from tests.conftest import SPLIT, TINY, fit, same, weights_of, wince
from tests.kills import contents, kill_training
from tests.makers import takes, write_shards
from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError
from wince.shards.store.format import TAR, ShardSet
from wince.trainer.config.settings import SCENARIOS
from wince.trainer.parallel.ranks import join
from wince.trainer.runs.folder import RunFolder
from wince.trainer.runs.tracking import Store
from wince.trainer.training.run import train, train_stage
from wince.tuning.worker import run_stage


def trained(job):
    said = []
    said.append(train(job, join(launched=False), said.append).tracking)
    return "\n".join(said)


def mlflow_run(folder):
    client = (store := Store(folder)).client
    (found,) = client.search_runs([store.experiment], f"attributes.run_name = '{folder.name}'")
    return client, found


@pytest.mark.parametrize(
    "setting", [*(f"scenario={name}" for name in SCENARIOS), "loss.kind=ordinal", "precision=bf16"]
)
def test_each_scenario_scores_every_test_frame_once(make_job, setting):
    fit(job := make_job(setting))
    table = pd.read_csv(job.out / "predictions.csv")
    assert list(table.columns) == ["subject", "video", "frame", "time", "truth", "prediction"]
    assert table["frame"].tolist() == [*range(64)] * 2 and set(table["subject"]) == {"e"}
    assert table.index[table["prediction"].isna()].tolist() == [69, 70, 71]
    recomputed = json.loads(wince("score", job.out / "predictions.csv", "--json"))
    assert recomputed.items() <= json.loads((job.out / "metrics.json").read_text()).items()


def test_it_learns_to_localise_from_bags_on_the_users_scale(make_job, tmp_path):
    recordings = takes("abcde")
    for take in recordings.values():
        take.truth *= 20
    fit(
        job := make_job(
            "steps=120", "round_steps=40", "batch=8", "model.hop=2", target=write_shards(tmp_path, recordings)
        )
    )
    frame = json.loads((job.out / "metrics.json").read_text())["frame"]
    assert frame["pooled"]["ccc"] > 0.7 and frame["pooled"]["mae"] < frame["zero"]["pooled"]["mae"]


def test_the_loss_curve_is_unchanged(make_job):
    """Speed-ups must leave these numbers alone. Only a change to the recipe may rewrite them."""
    fit(job := make_job("round_steps=1"))
    curve = [row["loss/total"] for row in RunFolder(job.out).journal()[0] if "loss/total" in row]
    np.testing.assert_allclose(curve, [4.5940, 6.1187, 10.7825, 3.8325, 4.9220, 16.2563], rtol=2e-3)


def test_training_stops_when_validation_stops_improving(make_job):
    fit(job := make_job("steps=200", "round_steps=1", "patience=2", "tolerance=0"))
    last = RunFolder(job.out).journal()[0][-1]["step"]
    assert last < 200 and json.loads((job.out / "metrics.json").read_text())["best_step"] == last - 2


def test_the_reported_validation_ccc_is_that_of_the_kept_weights(make_job):
    job = make_job("round_steps=1", "tolerance=2")
    stage = run_stage({"job": job.model_dump_json(), "devices": 1, "until": None})
    rounds = [row["validation/ccc"] for row in RunFolder(job.out).journal()[0] if "validation/ccc" in row]
    scores = json.loads((job.out / "metrics.json").read_text())
    assert scores["best_step"] == 6 and scores["validation_ccc"] == stage["score"] == rounds[-1] < max(rounds)


def test_mlflow_holds_the_run(face_run):
    client, found = mlflow_run(face_run)
    assert found.info.status == "FINISHED" and found.data.tags["wince.version"]
    assert found.data.params["steps"] == "120" and found.data.params["data.target"]
    assert {"loss/target", "lambda", "lr", "frames_per_s", "data_wait", "test/frame/pooled/pcc"} <= set(
        found.data.metrics
    )
    assert {"report.html", "model.safetensors"} <= {file.path for file in client.list_artifacts(found.info.run_id)}
    assert "data:image" not in (face_run / "report.html").read_text()


def test_killed_runs_resume_to_the_same_weights_and_one_mlflow_history(target, source, tmp_path):
    arguments = [
        "--config",
        "small",
        "--target",
        target,
        "--source",
        source,
        *SPLIT,
        *TINY,
        "steps=30",
        "model.dropout=0.2",
    ]
    kill_training(arguments, tmp_path, kills=2)
    client, found = mlflow_run(tmp_path / "killed-1")
    steps = Counter(metric.step for metric in client.get_metric_history(found.info.run_id, "discriminator_accuracy"))
    assert found.info.status == "FINISHED" and steps[30] and set(steps.values()) == {1}


def test_a_damaged_checkpoint_falls_back_to_the_one_before(make_job):
    job = make_job("steps=12")
    train_stage(job, join(launched=False), 9)
    _, newest = sorted(RunFolder(job.out).checkpoints.iterdir())
    newest.write_bytes(newest.read_bytes()[:-1] + b"x")
    assert "Falling back to the checkpoint of step 6" in trained(job)
    assert same(weights_of(job.out), fit(make_job("steps=12")))


def test_a_full_disk_leaves_the_last_checkpoint_whole(make_job):
    job = make_job()
    train_stage(job, join(launched=False), 3)
    before, limits = contents(RunFolder(job.out).checkpoints), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(OSError, match="checkpoints"):
            fit(job)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(RunFolder(job.out).checkpoints) == before and same(fit(job), fit(make_job()))


def test_a_run_folder_is_never_taken_over(make_job, tmp_path):
    fit(job := make_job())
    before = contents(job.out)
    assert "already finished" in trained(job) and contents(job.out) == before
    with pytest.raises(InputError, match="seed: was 0, now 1"):
        trained(make_job("seed=1").model_copy(update={"out": job.out}))
    recordings = takes("abcde")
    recordings["b/0"].truth[0] = 1
    with pytest.raises(InputError, match=r"data\.target\.b/0: was"):
        trained(job.model_copy(update={"target": write_shards(tmp_path, recordings)}))
    with pytest.raises(InputError, match="other files"):
        trained(job.model_copy(update={"out": tmp_path}))
    with files.owning(job.out), pytest.raises(InputError, match="another job"):
        trained(job)


def test_damaged_shards_are_never_trained_on(make_job, target, tmp_path):
    job = make_job(target=shutil.copytree(target, tmp_path / "copy"))
    shard = ShardSet(job.target).shards[0]
    shard.path(TAR).write_bytes(shard.path(TAR).read_bytes()[:5000])
    with pytest.raises(InputError, match=shard.path(TAR).name):
        trained(job)
    assert not any(job.out.iterdir())
    with pytest.raises(InputError, match="damaged"):  # Damage that happens while a run is under way.
        shard.read(np.arange(64))


def test_metrics_reach_a_server_that_was_down(make_job, store, monkeypatch):
    job = make_job()
    assert Store(job.out).client
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    assert "MLflow is behind" in trained(job) and RunFolder(job.out).finished
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    server = [BIN / "mlflow", "server", "--backend-store-uri", store, "--port", port, "--workers", 1]
    with started(*server, cwd=job.out.parent), socket.socket() as probe:
        wait_for(lambda: not probe.connect_ex(("127.0.0.1", port)), every_s=0.3)
        assert "behind" not in trained(job)
        found = mlflow_run(job.out)[1]
    assert found.info.status == "FINISHED" and "loss/domain" in found.data.metrics


def test_a_mistake_ends_in_one_message_and_status_2(target, tmp_path):
    done = run(WINCE, "train", "--config", "small", "--target", target, "--out", tmp_path, "--test", "q", status=2)
    assert done.stderr.count("\n") == 1 and "no subject 'q'" in done.stderr
