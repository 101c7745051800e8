"""Whom a model was trained or validated on, through any chain of `--init`. They can never test it.

An id such as P01 can be guessed, so no hash of one is a secret. Ids therefore stay in the run folder, and the model
file holds only fingerprints, which nobody can compute without the film.
"""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from wince.shards.plumbing.errors import InputError, raise_all
from wince.shards.plumbing.files import sha256
from wince.shards.recordings.recording import Frozen
from wince.shards.recordings.subjects import person
from wince.shards.store.films import film_keys
from wince.shards.store.format import Shard
from wince.trainer.config import MODEL, PEOPLE, RECORD
from wince.trainer.runs.folder import RunFolder
from wince.trainer.runs.model_file import Films, read_films

GAPS = {
    (True, False): "without their run folders, the people behind it are known only by their films",
    (False, True): "it is or began as a version 1 model, whose people are known only by the ids of its target",
    (False, False): "it is or began as a version 1 model, and not all of the people behind it are known",
}
"""By whether all films are known, and whether all ids are."""


class People(Frozen):
    films: tuple[Films | None, ...] = ()
    """One for each run of the chain. None for a model that kept no record."""
    subjects: tuple[str, ...] = ()
    all_subjects: bool = True
    """False once a model of the chain has come without its folder."""

    def including(self, shards: Sequence[Shard]) -> "People":
        keys = sorted({key for shard in shards for key in film_keys(shard)})
        # Models that share only some films cannot be linked by it, and a run that is repeated gives the same file.
        salt = sha256("".join(["salt", *keys]))[:32]
        films = Films(salt=salt, fingerprints=sorted(_fingerprint(salt, key) for key in keys))
        subjects = sorted({*self.subjects, *(shard.entry.subject for shard in shards)})
        return People(films=(*self.films, films), subjects=subjects, all_subjects=self.all_subjects)

    def check_unseen(self, tested: Sequence[Shard], run: Path) -> list[str]:
        """Refuse test subjects whom the model in `run` has seen. Returns a notice if it may have seen others."""
        known = [(films.salt, set(films.fingerprints)) for films in self.films if films]
        ids, problems = {person(subject): subject for subject in self.subjects}, {}
        for shard in tested:
            subject, keys = shard.entry.subject, film_keys(shard)
            if any(_fingerprint(salt, key) in fingerprints for salt, fingerprints in known for key in keys):
                problems[subject] = (
                    f"{run}: it was trained or validated on {shard.entry.name}, so '{subject}' cannot be a test "
                    "subject. Test on someone else."
                )
            elif namesake := ids.get(person(subject)):
                problems.setdefault(
                    subject,
                    f"{run}: it was trained or validated on someone called '{namesake}'. If that is test subject "
                    f"'{subject}', test on someone else. If they are two people, give yours another id, such as "
                    f"'siteB-{subject}', and run `wince shard` again.",
                )
        raise_all(problems.values())
        gap = GAPS.get((None not in self.films, self.all_subjects))
        return [f"{run}: {gap}. Make sure that no test subject is one of them."] if gap and tested else []

    def ids_json(self) -> str:
        """The part that stays in the run folder."""
        return self.model_dump_json(exclude={"films"}, indent=1)


def read_people(run: Path) -> People:
    """From a run folder or a model file. The file is taken with its folder as long as it lies there."""
    films, folder = read_films(run), RunFolder(run.parent if run.name == MODEL else run)
    try:
        if (folder.path / PEOPLE).is_file():
            return People.model_validate(folder.read(PEOPLE) | {"films": films})
        if None in films and (folder.path / RECORD).is_file():
            roles = folder.read(RECORD)["subjects"]
            return People(films=films, subjects=sorted([*roles["train"], *roles["validation"]]))
    except (ValidationError, KeyError, TypeError):
        raise InputError(f"{folder.path}: its list of subjects is damaged. Copy the folder again.") from None
    return People(films=films, all_subjects=False)


def _fingerprint(salt: str, key: str) -> str:
    return sha256(salt + key)[:16]
