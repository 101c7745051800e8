"""tests/formats/ holds files as each released version stored them. They must open for ever, so never rewrite them."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.commands import ROOT, WINCE, run
from tests.conftest import fit, wince
from tests.makers import encode
from tests.scenes import film
from wince.shards.store.format import ShardSet
from wince.trainer.data.folds import make_fold
from wince.trainer.data.job import Job
from wince.trainer.data.timeline import Footage
from wince.trainer.inference.scoring import Scorer
from wince.trainer.runs.folder import RunFolder
from wince.trainer.runs.model_file import load_model


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests/formats").glob("v*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_stored_shards_models_and_checkpoints_give_their_scores(stored, tmp_path):
    shards, expected = ShardSet(stored / "shards"), pd.read_csv(stored / "run/predictions.csv")["prediction"]
    for shard in shards.shards:
        shard.verify()
    scores = Scorer(load_model(stored / "run")).frames(Footage.of(shards.shards[-1]))
    np.testing.assert_allclose(scores, expected, atol=1e-3)

    out = shutil.copytree(stored / "run", tmp_path / "run", ignore=shutil.ignore_patterns("predictions.csv", "model.*"))
    fold, config = make_fold(shards, shards.subjects[-1:]), RunFolder(out).config
    fit(Job(config=config, target=shards.folder, source=None, fold=fold, out=out))
    np.testing.assert_allclose(pd.read_csv(out / "predictions.csv")["prediction"], expected, atol=1e-3)


def test_an_older_face_pipeline_is_named_and_still_works(tmp_path):
    stored, said = ROOT / "tests/formats/v1/faces", "made by face pipeline 1"
    assert said in json.loads(wince("inspect", stored / "shards", "--json"))["remarks"][0]
    done = run(WINCE, "predict", stored / "run", encode(tmp_path / "a.mp4", film(1, 8)), "--out", tmp_path / "out")
    assert said in done.stderr and pd.read_csv(tmp_path / "out/a.csv")["prediction"].notna().all()
