"""`model.safetensors`: the weights with their card. Opening one runs no code from it, and its card needs no torch."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors

from wince.shards.plumbing import files
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import Frozen
from wince.trainer.config import MODEL
from wince.trainer.models import FAMILIES
from wince.trainer.models.family import Card, Family

if TYPE_CHECKING:
    from wince.trainer.models.network import Network


class Films(Frozen):
    """The films that one run saw; see `people.py`. They are kept beside the card, so that an export leaves them out."""

    salt: str
    fingerprints: tuple[str, ...]


def save_model(network: "Network", path: Path, films: Sequence[Films | None] = (None,)) -> None:
    from safetensors.torch import save

    tensors = {name: tensor.cpu().contiguous() for name, tensor in _scoring(network.card, network.state_dict()).items()}
    # Under one key, since safetensors writes several in a random order.
    header = network.card.model_dump(mode="json") | {"films": [one and one.model_dump() for one in films]}
    files.write(path, save(tensors, {"wince": json.dumps(header)}))


def read_card(run: Path) -> Card:
    with _opening(run) as path:
        card = {key: value for key, value in _header(path).items() if key != "films"}
        return Card.model_validate(_migrated(card) if card["version"] == 1 else card)


def read_films(run: Path) -> list[Films | None]:
    with _opening(run) as path:
        return [one and Films.model_validate(one) for one in _header(path).get("films", [None])]


def model_path(run: Path) -> Path:
    """From a run folder, or the file alone."""
    path = run if run.is_file() else run / MODEL
    if not path.is_file():
        raise InputError(f"{run}: no {MODEL} here. Name the folder of a finished run.")
    return path


def load_model(run: Path) -> "Network":
    from safetensors.torch import load_file

    from wince.trainer.models.network import Network

    card = read_card(run)
    with _opening(run) as path:
        card.model.finish(network := Network(card))
        network.load_state_dict(_scoring(card, load_file(path)))
    return network.eval()


def _header(path: Path) -> dict[str, Any]:
    with safetensors.safe_open(path, "numpy") as stored:
        header = dict(json.loads(stored.metadata()["wince"]))
    if header["version"] > Card.model_fields["version"].default:
        raise InputError("it is from a newer wince. Upgrade wince.")
    return header


def _migrated(card: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held the whole training config, with the keys of every family. These names are its own, for ever."""
    config = card.pop("config")
    family = FAMILIES.load(config["model"]["kind"], Family)
    own = family.model_fields.keys() - family.training_only
    return card | {
        "version": 2,
        "model": {name: value for name, value in config["model"].items() if name in own},
        "objective": config["loss"]["kind"],
        "head": "source" if config["scenario"] in ("source", "uda") else "target",
        "fps": config["fps"],
        "clip_scores": config["clip_scores"],
    }


def _scoring(card: Card, tensors: dict[str, Any]) -> dict[str, Any]:
    """Without the heads that only training uses, which version 1 stored too."""
    return {name: x for name, x in tensors.items() if name.startswith(("front.", "backbone.", f"heads.{card.head}."))}


@contextmanager
def _opening(run: Path) -> Iterator[Path]:
    """Whatever goes wrong names the file."""
    path = model_path(run)
    try:
        yield path
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (safetensors.SafetensorError, AttributeError, KeyError, TypeError, ValueError, RuntimeError):
        raise InputError(f"{path}: damaged, or not a wince model. Copy it again.") from None
