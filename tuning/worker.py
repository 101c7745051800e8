"""One stage of a run on a Ray worker. Run as a module, it is one rank of a stage with several devices."""

import json
import os
import subprocess
import sys
import time
import uuid
from typing import Any

from wince.shards.plumbing.errors import InputError
from wince.trainer.data.job import Job
from wince.trainer.parallel.ranks import join, leave
from wince.trainer.runs.checkpoints import Checkpoint, load_checkpoint
from wince.trainer.runs.folder import RunFolder
from wince.trainer.training.run import train_stage


def run_stage(order: dict[str, Any]) -> dict[str, Any]:
    """The validation score of the weights kept so far and the steps taken, or the error."""
    job = Job.model_validate_json(order["job"])
    try:
        if order["devices"] == 1:
            train_stage(job, join(launched=False), order["until"])
        else:
            _launch(order)
    except (InputError, OSError) as error:
        return {"error": str(error)}
    folder = RunFolder(job.out)
    progress = (load_checkpoint(folder.checkpoints)[0] or Checkpoint()).progress
    return {"score": folder.ccc_at(progress.best_step) or 0.0, "steps": progress.step}


def _launch(order: dict[str, Any]) -> None:
    """Not through `deepspeed --num_gpus`, which would discard the devices that Ray assigned."""
    count = order["devices"]
    threads, size = str(max(1, int(os.environ.get("OMP_NUM_THREADS", count)) // count)), str(count)
    shared = {"WORLD_SIZE": size, "LOCAL_SIZE": size, "OMP_NUM_THREADS": threads, "MASTER_PORT": uuid.uuid4().hex}
    command, env = [sys.executable, "-m", __name__, json.dumps(order)], os.environ | shared
    ranks = [subprocess.Popen(command, env=env | {"RANK": rank, "LOCAL_RANK": rank}) for rank in map(str, range(count))]
    try:
        while None in (codes := [rank.poll() for rank in ranks]) and not any(codes):
            time.sleep(0.1)
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()
    if any(codes):
        raise ChildProcessError(f"a rank ended with status {next(filter(None, codes))}; its message is in Ray's log")


if __name__ == "__main__":
    given, own = json.loads(sys.argv[1]), join(launched=True)
    train_stage(Job.model_validate_json(given["job"]), own, given["until"])
    leave(own)
