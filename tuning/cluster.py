"""Ray: a private local instance or the user's cluster, and one Tune experiment that keeps it busy with all folds."""

import logging
import os
import secrets
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.workers import cores
from wince.trainer.config import turn_off_telemetry
from wince.tuning.search import Search, Stage

TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # Tune's own snapshots are pickles, and are never read.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "RAY_AIR_NEW_OUTPUT": "0",  # The new one prints a table even when told to be quiet.
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S_AUTOSCALER": "1000000",
}


@dataclass(frozen=True, kw_only=True)
class Resources:
    address: str | None = None
    devices: int = 1
    """Ranks per trial: GPUs where the cluster has them, otherwise cores."""
    parallel: int | None = None


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    turn_off_telemetry()
    os.environ.update(TUNE_SETTINGS)
    if not address:
        # Without the first, Ray finds its address through a public DNS server and listens there.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    import ray
    from ray._private.node import Node

    # The API server asks three clouds' metadata addresses where it is, whatever the settings say.
    if not hasattr(Node, "start_api_server"):
        raise InputError(f"Ray {ray.__version__} cannot be kept off the network. Install the one in constraints.txt.")
    Node.start_api_server = lambda *_, **__: None
    own = {"include_dashboard": False, "num_cpus": cores(), "object_store_memory": 200 << 20}
    try:
        with warnings.catch_warnings(action="ignore"):
            ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **({} if address else own))
    except ConnectionError:
        raise InputError(f"--address {address}: no Ray cluster answers there. Start one, or leave it out.") from None
    try:
        yield
    finally:
        ray.shutdown()


def run_searches(
    searches: list[Search], resources: Resources, scratch: Path, on_stage: Callable[[Stage], None]
) -> None:
    """Each Tune trial is one stage. Workers are reused, so torch and DeepSpeed are imported once on each."""
    import ray
    from ray import tune

    running: dict[str, Stage] = {}
    unfinished = list(searches)

    class Dispatcher(tune.search.Searcher):
        def suggest(self, trial_id: str) -> Any:
            for search in list(unfinished):
                if stage := search.next_stage():
                    running[trial_id] = stage
                    return {"job": stage.job.model_dump_json(), "until": stage.until, "devices": resources.devices}
                if not search.busy:
                    unfinished.remove(search)
            return None if running else self.FINISHED

        def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
            stage, result = running.pop(trial_id), {"error": "its worker crashed; see Ray's log"} if error else result
            stage.search.record(stage, result.get("score", 0.0), result.get("steps", 0), result.get("error", ""))
            on_stage(stage)

        def save(self, checkpoint_path: str) -> None:
            """The searches keep their own state."""

        def __reduce__(self) -> tuple[Any, ...]:
            return tuple, ()  # Tune pickles its searcher for a restore that is not used here.

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    kind = "GPU" if any(node.get("GPU") for node in nodes) else "CPU"
    slots = sum(int(node.get(kind, 0)) // resources.devices for node in nodes)
    if not slots:
        raise InputError(f"--devices {resources.devices}: no node has that many {kind}s. Ask for fewer.")
    cpus = min(node.get("CPU", 0) // node[kind] for node in nodes if node.get(kind)) * resources.devices
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(slots)
    shutil.rmtree(scratch, ignore_errors=True)
    tune.Tuner(
        tune.with_resources(_trial, {"CPU": cpus} | {kind: resources.devices}),
        tune_config=tune.TuneConfig(
            search_alg=Dispatcher(metric="score", mode="max"),
            num_samples=-1,
            max_concurrent_trials=min(slots, resources.parallel or slots),
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(name="stages", storage_path=str(scratch), verbose=0),
    ).fit()
    shutil.rmtree(scratch, ignore_errors=True)


def _trial(order: dict[str, Any]) -> dict[str, Any]:
    from wince.tuning.worker import run_stage

    return {"score": 0.0} | run_stage(order)
