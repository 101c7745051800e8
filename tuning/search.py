"""The runs behind one result: a search within a fold, or, with one trial, a plain run.

It is successive halving. Every trial trains to the first rung and waits there in its checkpoint; the best go on.
Only the winner's last stage opens the test subject. What to do next follows from search.json alone.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel, TypeAdapter, ValidationError

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError
from wince.trainer.config.settings import Config
from wince.trainer.data.job import Job
from wince.trainer.runs.folder import RunFolder
from wince.tuning.space import Params, Space, first_trials, searches_lambda, suggest

RUNGS = (0.2, 0.4, 1.0)
KEEP = 0.25
STATE = "search.json"


class Trial(BaseModel):
    number: int
    params: Params
    scores: list[float] = []
    """The validation CCC of the weights kept at each rung reached."""
    steps: int = 0
    error: str = ""


TRIALS = TypeAdapter(list[Trial])


@dataclass(frozen=True)
class Stage:
    """A trial's training up to its next rung."""

    search: "Search"
    trial: Trial
    job: Job
    until: int | None
    """None runs to the end and scores the test subjects."""


@dataclass(kw_only=True, eq=False)
class Search:
    row: str
    fold_name: str
    job: Job
    space: Space
    count: int = 1
    """Trials. With one there is no search, and `job.out` is the run's folder."""
    halving: bool = True

    def __post_init__(self) -> None:
        out, self.busy = self.job.out, set[int]()
        path = self._state = out / STATE if self.count > 1 else out.with_name(f"{out.name}.{STATE}")
        try:
            self.trials = TRIALS.validate_json(path.read_bytes()) if path.is_file() else []
        except ValidationError:
            raise InputError(f"{path}: damaged. Delete the folder {out} and this file, and run again.") from None
        if not self.result:  # What failed may have been the machine, so a rerun tries once more.
            for trial in self.trials:
                trial.error = ""

    def job_of(self, trial: Trial) -> Job:
        out = self.job.out / f"trial-{trial.number:02d}" if self.count > 1 else self.job.out
        return self.job.model_copy(update={"config": self.job.config.changed(trial.params), "out": out})

    @property
    def winner(self) -> Trial | None:
        return next((trial for trial in self.trials if RunFolder(self.job_of(trial).out).finished), None)

    @property
    def result(self) -> RunFolder | None:
        return RunFolder(self.job_of(winner).out) if (winner := self.winner) else None

    def next_stage(self) -> Stage | None:
        """None if the search is over, or is waiting for the stages that are running."""
        for trial, rung in self._due():
            if trial.number not in self.busy:
                self.busy.add(trial.number)
                job = self.job_of(trial)
                return Stage(self, trial, job, None if rung is None else rung_step(job.config, rung))
        return None

    def record(self, stage: Stage, score: float, steps: int, error: str) -> None:
        trial = stage.trial
        trial.error, trial.steps = error, max(trial.steps, steps)
        if not error and stage.until is not None:
            trial.scores.append(score)
        self._save()
        self.busy.remove(trial.number)

    def status(self, trial: Trial) -> str:
        """In MLflow's words. KILLED is a trial that was stopped early."""
        if trial.error:
            return "FAILED"
        if trial.number in self.busy or not (winner := self.winner):
            return "RUNNING"
        return "FINISHED" if trial is winner or len(trial.scores) == len(RUNGS) else "KILLED"

    def _due(self) -> Iterator[tuple[Trial, int | None]]:
        if self.result:
            return
        first_rung = 0 if self.count > 1 else None
        yield from ((trial, first_rung) for trial in self.trials if not trial.scores and not trial.error)
        if len(self.trials) < self.count:
            yield self._new_trial(), first_rung
        alive = [trial for trial in self.trials if not trial.error]
        for rung in range(len(RUNGS)):
            if behind := [trial for trial in alive if len(trial.scores) <= rung]:
                yield from ((trial, rung) for trial in behind if rung)
                return
            alive.sort(key=lambda trial: -trial.scores[rung])
            best = math.ceil(self.count * KEEP ** (rung + 1)) if self.halving else len(alive)
            alive = alive[:best] + [t for t in alive[best:] if not ramp_has_acted(self.job_of(t).config, rung)]
        yield from ((trial, None) for trial in alive[:1])

    def _new_trial(self) -> Trial:
        number, config = len(self.trials), self.job.config
        given = first_trials(config, self.space) if self.count > 1 else [{}]
        history = [(self.job_of(trial).config, trial.scores[0]) for trial in self.trials if trial.scores]
        seed = (1000 * config.seed + number) % 2**32
        params = given[number] if number < len(given) else suggest(self.space, history, seed)
        self.trials.append(Trial(number=number, params=params))
        self._save()
        return self.trials[-1]

    def _save(self) -> None:
        self._state.parent.mkdir(parents=True, exist_ok=True)
        files.write(self._state, TRIALS.dump_json(self.trials, indent=1))


def rung_step(config: Config, rung: int) -> int:
    """Scores exist only where a round ends."""
    return min(config.steps, math.ceil(RUNGS[rung] * config.steps / config.round_length - 1e-9) * config.round_length)


def ramp_has_acted(config: Config, rung: int) -> bool:
    """No trial is stopped before lambda has reached half its maximum."""
    reached = config.reversal.at(rung_step(config, rung) / config.steps)
    return not searches_lambda(config) or reached >= config.reversal.maximum / 2
