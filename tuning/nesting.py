"""A study in MLflow: study, fold, trial. Only the driver writes, so a cluster needs no tracking server."""

from pathlib import Path

from wince.trainer.config import METRICS_FILE, RECORD
from wince.trainer.runs.folder import RunFolder
from wince.trainer.runs.tracking import Mirror, RunMirror, Store, Uploader, headline_metrics
from wince.tuning.plan import Study
from wince.tuning.search import Search


class StudyTracker:
    def __init__(self, study: Study, key: str, searches: list[Search]) -> None:
        self.study, self.key, self.searches, self.store = study, key, searches, Store(study.out)
        self.status = "RUNNING"
        self.parents: dict[str, Mirror] = {}
        self.trials: dict[Path, RunMirror] = {}
        self.settled: set[Search] = set()
        self.uploader = Uploader(self.store, self._send, self._reset)

    def close(self, status: str) -> str:
        self.status = status
        return self.uploader.close()

    def _reset(self) -> None:
        self.parents, self.trials = {}, {}

    def _parent(self, fold_name: str = "") -> Mirror:
        if fold_name not in self.parents:
            study = self.study
            tags = {"mlflow.parentRunId": self._parent().id} if fold_name else {}
            name = f"fold {fold_name}" if fold_name else f"{study.kind}: {study.out.name}"
            params = {"study": study.kind, "trials": study.trials}
            self.parents[fold_name] = Mirror(self.store, f"{self.key}/{fold_name}", name, params, tags)
        return self.parents[fold_name]

    def _send(self) -> None:
        ending, searches = self.status, list(self.searches)
        for search in searches:
            if search not in self.settled:
                self._send_search(search, ending)
        for fold_name in {search.fold_name for search in searches if search.trials}:
            own = [search for search in searches if search.fold_name == fold_name]
            status = "FAILED" if ending == "FINISHED" else ending
            if self.settled.issuperset(own):
                status = "FINISHED"
                if len(own) == 1 and self._parent(fold_name).status != status and (result := own[0].result):
                    self._parent(fold_name).log([{"step": 0} | headline_metrics(result.read(METRICS_FILE))])
            self._parent(fold_name).set_status(status)
        written = [one for one in self.study.out.glob("*.*") if one.suffix in (".html", ".csv", ".md", ".tex", ".pdf")]
        self._parent().set_status(ending, written if ending == "FINISHED" else None)

    def _send_search(self, search: Search, ending: str) -> None:
        over = search.result and not search.busy
        for trial in list(search.trials):
            folder, status = RunFolder(search.job_of(trial).out), search.status(trial)
            if folder.path not in self.trials and (folder.path / RECORD).is_file():
                name = f"{search.row} seed {search.job.config.seed}" + f" trial {trial.number}" * (search.count > 1)
                self.trials[folder.path] = RunMirror(self.store, folder, name, self._parent(search.fold_name).id)
            if folder.path in self.trials:
                self.trials[folder.path].sync("KILLED" if status == "RUNNING" != ending else status)
        if over:
            self.settled.add(search)
