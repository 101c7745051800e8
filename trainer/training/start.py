"""`--init`: a finished model as the start of another run."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import Config
from wince.trainer.data.job import Job
from wince.trainer.models.family import Card
from wince.trainer.models.network import Network
from wince.trainer.objectives import OBJECTIVES
from wince.trainer.objectives.base import Objective
from wince.trainer.runs.model_file import load_model, model_path
from wince.trainer.runs.people import People, read_people

RATE_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Start:
    front: dict[str, Tensor]
    backbone: dict[str, Tensor]
    head: dict[str, Tensor]
    """Empty where the family has folded it into the backbone."""
    people: People
    notices: list[str]
    identity: dict[str, object]
    """What resuming must find unchanged. The path may change."""

    @classmethod
    def of(cls, run: Path, job: Job) -> "Start":
        model, people, target = load_model(run), read_people(run), ShardSet(job.target)
        _check_fit(run, model, job)
        if model.card.units != target.manifest.units:
            raise InputError(f"{run}: it does not read what {job.target} holds. Shard the same kind of data.")
        return cls(
            front=model.front.state_dict(),
            backbone=model.backbone.state_dict(),
            head=model.heads[model.card.head].state_dict(),
            people=people,
            notices=[f"Starting from {run}.", *people.check_unseen(target.of(job.fold.test), run)],
            identity={"model": files.sha256(model_path(run))[:16], "known_subjects": len(people.subjects)},
        )

    def gentle(self, config: Config) -> Config:
        """The rate and decay that suit random weights would wipe out what these know."""
        return config.changed({"optimizer.lr": config.optimizer.lr * RATE_SHARE, "optimizer.weight_decay": 0})

    def load_into(self, network: Network) -> None:
        """Every head starts as the one that scored. Heads work in levels, so they suit any scale."""
        network.front.load_state_dict(self.front)
        network.backbone.load_state_dict(self.backbone)
        outputs = network.objective.outputs
        for head in network.heads.values():
            head.load_state_dict(self.head or {"weight": torch.eye(outputs), "bias": torch.zeros(outputs)})


def _check_fit(run: Path, model: Network, job: Job) -> None:
    card, config = model.card, job.config

    def settings(card: Card) -> dict[str, object]:
        return {f"model.{key}": value for key, value in card.model_dump()["model"].items()} | {"fps": card.fps}

    theirs, ours = settings(card), settings(card.model_copy(update={"model": config.model, "fps": config.fps}))
    misfits = {key: value for key, value in theirs.items() if ours.get(key) != value and key != "model.lasting"}
    if OBJECTIVES.load(config.loss.kind, Objective)().outputs != model.objective.outputs:
        misfits["loss.kind"] = card.objective
    if misfits:
        pairs = (f"{key}={json.dumps(value, separators=(',', ':'))}" for key, value in misfits.items())
        raise InputError(f"{run}: its weights do not fit this config. Use its preset, or add: {' '.join(pairs)}")
