import os

import numpy as np
import pandas as pd
import pytest
from torch.testing import assert_close

from tests.commands import (
    DEEPSPEED,
    ROOT,
    TRAIN,
    alive,
    descendants,
    needs_namespaces,
    run,
    started,
    two_hosts,
    wait_for,
)
from tests.conftest import SPLIT, TINY, fit, same, weights_of
from tests.makers import takes, write_shards
from wince.shards.plumbing.errors import InputError
from wince.trainer.data.job import load_data
from wince.trainer.parallel.ranks import Ranks, join
from wince.trainer.training.loop import Trainer
from wince.trainer.training.run import train_stage


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    recordings = takes("abcde")
    recordings["a/0"].faceless, recordings["c/1"].faceless = list(range(0, 64, 3)), list(range(20, 34))
    del recordings["e/1"]
    return write_shards(tmp_path_factory.mktemp("uneven"), recordings)


@pytest.fixture(scope="module")
def script(uneven, source):
    return [TRAIN, "--config", "small", "--target", uneven, "--source", source, *SPLIT, *TINY, "batch=5"]


@pytest.fixture(scope="module")
def two_ranks(script, tmp_path_factory):
    out = tmp_path_factory.mktemp("two-ranks")
    assert run(DEEPSPEED, "--num_accelerators", 2, *script, "--out", out).stdout.count("Report:") == 1
    return out


def test_one_rank_and_two_agree_to_rounding(two_ranks, make_job, uneven):
    job = make_job("batch=5", target=uneven)
    assert_close(weights_of(two_ranks), fit(job), atol=1e-4, rtol=1e-3)
    one, two = (pd.read_csv(out / "predictions.csv") for out in (job.out, two_ranks))  # One video for two ranks.
    assert two["frame"].tolist() == list(range(64))
    np.testing.assert_allclose(one["prediction"], two["prediction"], atol=1e-3)


def test_resuming_with_more_ranks_continues_with_the_same_samples(script, two_ranks, make_job, uneven):
    job = make_job("batch=5", target=uneven)
    train_stage(job, join(launched=False), 3)
    assert "Resuming from step 3" in run(DEEPSPEED, "--num_accelerators", 2, *script, "--out", job.out).stdout
    assert_close(weights_of(job.out), weights_of(two_ranks), atol=1e-4, rtol=1e-3)


@needs_namespaces
def test_two_nodes_train_to_the_same_weights_as_two_local_ranks(script, two_ranks, tmp_path):
    (tmp_path / "hosts").write_text("a slots=1\nb slots=1\n")
    with two_hosts() as ((master, on_first), (_, on_second)):
        launch = [DEEPSPEED, "--hostfile", tmp_path / "hosts", "--no_ssh", "--master_addr", master, "--node_rank"]
        with started(*on_second, *launch, 1, *script, "--out", tmp_path / "unused") as second:
            run(*on_first, *launch, 0, *script, "--out", tmp_path / "run")
            assert second.wait(60) == 0
    assert same(weights_of(tmp_path / "run"), weights_of(two_ranks)) and not (tmp_path / "unused").exists()


def test_a_dead_rank_ends_the_job_and_leaves_no_process(script, tmp_path):
    with started(DEEPSPEED, "--num_accelerators", 2, *script, "steps=100000", "--out", tmp_path) as job:
        wait_for(lambda: any(tmp_path.glob("checkpoints/0*")))
        family = descendants(job)
        next(process for process in family if "--local_rank=1" in process.cmdline()).kill()
        assert job.wait(60) != 0
        wait_for(lambda: not any(map(alive, family)), 30)


def test_a_frozen_rank_is_noticed(script, tmp_path):
    launch = [DEEPSPEED, "--num_accelerators", 2, *script, "steps=100000", "--out", tmp_path / "run"]
    with (tmp_path / "log").open("w") as log, started(*launch, stderr=log) as job:
        wait_for(lambda: any(tmp_path.glob("run/checkpoints/0*")))
        first, second = (next(p for p in descendants(job) if f"--local_rank={n}" in p.cmdline()) for n in (0, 1))
        second.suspend()
        wait_for(lambda: not alive(first), every_s=0.5)
    assert "Rank 1 has been silent" in (tmp_path / "log").read_text()


def test_more_ranks_than_spans_is_refused(make_job):
    with pytest.raises(InputError, match="5 ranks for a batch of 4"):
        Trainer(load_data(make_job()), Ranks(0, 5, join(launched=False).device))


def test_the_slurm_script_starts_deepspeed_with_its_arguments_intact(tmp_path):
    """SLURM itself is not at hand, so three one-line scripts stand in for the programs that the script calls."""
    stand_ins = {
        "scontrol": "echo n1; echo n2",
        "srun": 'shift; SLURM_NODEID=1 "$@"',
        "deepspeed": 'cat "$2"; printf "%s|" "$@"',
    }
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    env = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "SLURM_JOB_NODELIST": "n[1-2]",
        "SLURM_JOB_ID": "7",
        "SLURM_GPUS_ON_NODE": "4",
    }
    said = run("bash", ROOT / "launch/train.sbatch", "--out", "my run", env=env, cwd=tmp_path).stdout
    assert said.startswith("n1 slots=4\nn2 slots=4\n")
    assert said.endswith("--node_rank|1|--master_addr|n1|--master_port|20007|launch/train.py|--out|my run|")
