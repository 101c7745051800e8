"""Copy a run folder to MLflow.

Training only appends to its journal. This module sends MLflow whatever it lacks, so a server that is down
costs no time, and a resumed run repeats no step.
"""

import json
import logging
import os
import re
import shlex
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from wince.shards.plumbing import files
from wince.trainer.config import BAGS, CONFIG, METRICS_FILE, MODEL, PREDICTIONS, RECORD, REPORT, turn_off_telemetry
from wince.trainer.config.settings import flatten
from wince.trainer.runs.folder import RunFolder

ARTIFACTS = (CONFIG, METRICS_FILE, PREDICTIONS, BAGS, REPORT, MODEL)
UNTRACKED = re.compile(r"\.subjects\.|^attribution\.|\.(zero|mean|median)\.(pooled|subject_mean)\.(?!mae$)")
"""Keys of metrics.json: one subject's, one unit's, and a trivial guess's other than its MAE."""
EVERY_S, SERVER_PATIENCE_S = 5, 15


class Store:
    """The server that MLFLOW_TRACKING_URI names, or else a SQLite file beside the runs."""

    def __init__(self, beside: Path) -> None:
        self.folder = beside.absolute().parent
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{self.folder / 'mlflow.db'}"
        self.embedded = self.uri.startswith("sqlite:///")
        self._client: Any = None

    @property
    def how_to_open(self) -> str:
        if self.uri.startswith("http"):
            return re.sub(r"//[^/]*@", "//", self.uri)
        uri = self.uri if self.embedded else "$MLFLOW_TRACKING_URI"
        return (
            f"MLFLOW_DISABLE_TELEMETRY=true mlflow ui --backend-store-uri {shlex.quote(uri) if self.embedded else uri}"
        )

    @property
    def client(self) -> Any:
        if self._client is None:
            os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
            os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
            turn_off_telemetry()
            from mlflow import MlflowClient

            for name in ("mlflow", "alembic"):
                logging.getLogger(name).setLevel(logging.ERROR)
            if self.embedded:
                _create_once(Path(self.uri.removeprefix("sqlite:///")))
            client, name = MlflowClient(self.uri), os.environ.get("MLFLOW_EXPERIMENT_NAME", "wince")
            location = (self.folder / "mlflow-artifacts").as_uri() if self.embedded else None
            kind = {"mlflow.experimentKind": "custom_model_development"}  # Or the UI opens on its chatbot pages.
            found = client.get_experiment_by_name(name)
            self.experiment = found.experiment_id if found else client.create_experiment(name, location, kind)
            self._client = client
        return self._client


def _create_once(database: Path) -> None:
    """Two processes that make a store at once corrupt it, and so does a kill midway."""
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import create_engine

    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(database.with_name(f".{database.name}.lock")):
        if not database.exists():
            for left_over in database.parent.glob(f".{database.name}{files.PARTIAL}*"):
                left_over.unlink()
            with files.replacing(database) as partial:
                engine = create_engine(f"sqlite:///{partial}")
                _initialize_tables(engine)
                engine.dispose()


class Mirror:
    """One MLflow run, found again by its `wince.id` tag. Every method may be repeated without harm."""

    def __init__(self, store: Store, key: str, name: str, params: Mapping[str, Any], tags: Mapping[str, str]) -> None:
        self.client = client = store.client
        from mlflow.entities import Param  # Only now, since `store.client` has to import MLflow first.

        found = client.search_runs([store.experiment], f"tags.`wince.id` = '{files.sha256(key)[:32]}'")
        tags = {"wince.id": files.sha256(key)[:32], "wince.version": code_version(), **tags}
        run = found[0] if found else client.create_run(store.experiment, tags=tags, run_name=name)
        self.id, self.status = run.info.run_id, run.info.status
        new = [Param(key, str(value)[:6000]) for key, value in params.items() if key not in run.data.params]
        if new:
            client.log_batch(self.id, params=new)
        self.last_step = {key: max(m.step for m in client.get_metric_history(self.id, key)) for key in run.data.metrics}

    def log(self, rows: list[dict[str, Any]]) -> None:
        from mlflow.entities import Metric

        now = round(time.time() * 1000)
        fresh = [
            Metric(key, value, now, row["step"])
            for row in rows
            for key, value in row.items()
            if key != "step" and value is not None and row["step"] > self.last_step.get(key, -1)
        ]
        if fresh:
            self.client.log_batch(self.id, metrics=fresh)
            self.last_step |= {metric.key: metric.step for metric in fresh}

    def set_status(self, status: str, artifacts: list[Path] | None = None) -> None:
        if status != self.status:
            for path in artifacts or ():
                self.client.log_artifact(self.id, str(path))
            if status == "RUNNING":
                self.client.update_run(self.id, status)
            else:
                self.client.set_terminated(self.id, status)
            self.status = status


class RunMirror:
    def __init__(self, store: Store, folder: RunFolder, name: str, parent: str | None = None) -> None:
        record, self.folder, self.offset = folder.read(RECORD), folder, 0
        subjects = {f"subjects.{role}": ",".join(names) for role, names in record["subjects"].items()}
        data = {f"data.{role}": files.sha256(json.dumps(checksums))[:16] for role, checksums in record["data"].items()}
        params = folder.config.flat() | subjects | data
        tags = {"mlflow.parentRunId": parent} if parent else {}
        self.run = Mirror(store, record["id"], name, params, tags)

    def sync(self, status: str) -> None:
        rows, end = self.folder.journal(self.offset)
        artifacts = []
        if status == "FINISHED" and self.folder.finished:
            rows.append({"step": 0} | headline_metrics(self.folder.read(METRICS_FILE)))
            artifacts = [path for name in ARTIFACTS if (path := self.folder.path / name).is_file()]
        self.run.log(rows)
        self.offset = end
        self.run.set_status(status, artifacts)


def headline_metrics(scores: dict[str, Any]) -> dict[str, float]:
    """Every figure of metrics.json that does not belong to one subject, under names that MLflow accepts."""
    role = "test" if scores.get("scored", "test") == "test" else "final"
    return {
        re.sub(r"[^\w/-]", "_", f"{role}/{key.replace('.', '/')}")[:250]: value
        for key, value in flatten(scores).items()
        if type(value) in (int, float) and not UNTRACKED.search(key)
    }


class Uploader:
    """Calls `send` in the background, over and over, and once more at the end."""

    def __init__(self, store: Store, send: Callable[[], None], reset: Callable[[], None]) -> None:
        self.store, self.send, self.reset = store, send, reset
        self.closing, self.trouble = threading.Event(), "it did not answer"
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def _run(self) -> None:
        tries_left = 2
        while tries_left:
            last = self.closing.is_set()
            try:
                self.send()
                if last:
                    self.trouble = ""
                    return
            except Exception as error:  # MLflow passes on those of requests, SQLAlchemy and each artifact store.
                self.trouble = str(error).partition("\n")[0][:200]
                self.reset()  # A request that failed may still have arrived, so ask again what is there.
            tries_left -= last
            self.closing.wait(EVERY_S)

    def close(self) -> str:
        """A sentence for the user: how to open MLflow, or why it is behind."""
        self.closing.set()
        self.thread.join(None if self.store.embedded else SERVER_PATIENCE_S)
        if self.trouble:
            return f"MLflow is behind ({self.trouble}). Nothing is lost: run the same command again to send the rest."
        return f"MLflow: {self.store.how_to_open}"


class Tracker:
    """Keeps one run in MLflow while it trains."""

    def __init__(self, folder: RunFolder) -> None:
        store, self.status = Store(folder.path), "FINISHED" if folder.finished else "RUNNING"
        mirror = cache(lambda: RunMirror(store, folder, folder.path.absolute().name))
        self.uploader = Uploader(store, lambda: mirror().sync(self.status), mirror.cache_clear)

    def close(self, status: str) -> str:
        self.status = status
        return self.uploader.close()


@cache
def code_version() -> str:
    """The release, a digest of the source as it is on disk, and the commit if this is a checkout."""
    root = Path(__file__).resolve().parents[2]
    sources = sorted(path for package in ("shards", "trainer", "tuning") for path in (root / package).rglob("*.py"))
    described = f"{version('wince')}+{files.sha256(''.join(map(files.sha256, sources)))[:10]}"
    if (root / ".git").exists() and shutil.which("git"):
        commit = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=root, capture_output=True, text=True)
        described += f" {commit.stdout}"
    return described.strip()
