import json
from collections import Counter

import pandas as pd
import pytest

from tests.commands import BIN, WINCE, isolated, needs_namespaces, run, started, two_hosts, wait_for
from tests.conftest import SPLIT, TINY, wince
from tests.makers import takes, write_shards
from wince.shards.plumbing.errors import InputError
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import Labels
from wince.trainer.runs.tracking import Store
from wince.tuning.published import published_for

ANY_BAGS = [setting for setting in TINY if not setting.startswith("bag.")]


def tune(target, source, out):
    data = ["--config", "small", "--target", target, "--source", source, "--out", out]
    return isolated(
        [
            WINCE,
            "tune",
            *data,
            "--folds",
            "a,b",
            "--trials",
            4,
            "--parallel",
            1,
            *TINY,
            "round_steps=2",
            "clip_scores=false",
        ]
    )


def scores_of(out, fold):
    return [trial["scores"] for trial in json.loads((out / f"wsda/{fold}/seed-0/search.json").read_text())]


def family(out, kind):
    """The MLflow runs of a study: itself, its folds, and their trials."""
    client = (store := Store(out)).client
    runs = client.search_runs([store.experiment])
    studies = [one for one in runs if one.info.run_name == f"{kind}: {out.name}"]

    def below(parents):
        return [one for one in runs if one.data.tags.get("mlflow.parentRunId") in {p.info.run_id for p in parents}]

    return studies, below(studies), below(below(studies))


@pytest.fixture(scope="module")
def searched(target, source, tmp_path_factory):
    """A search that was killed midway and run again."""
    out = tmp_path_factory.mktemp("search")
    with started(*tune(target, source, out)) as driver:
        wait_for(lambda: any(out.glob("wsda/b/*/trial-01/checkpoints/0*")))
        driver.kill()
    (finished,) = out.glob("wsda/a/*/*/metrics.json")
    written = finished.stat().st_mtime_ns
    run(*tune(target, source, out))
    assert finished.stat().st_mtime_ns == written
    return out


def test_a_killed_search_ends_with_each_mlflow_run_once_and_closed(searched):
    studies, folds, trials = family(searched, "loso")
    assert [one.info.status for one in [*studies, *folds]] == ["FINISHED"] * 3
    assert Counter(one.info.status for one in trials) == {"FINISHED": 2, "KILLED": 6}
    assert len({frozenset(one.data.params) for one in trials}) == 1
    assert all("validation/ccc" in one.data.metrics for one in trials)


def test_only_each_winner_scores_its_test_subject(searched):
    assert [set(pd.read_csv(path)["subject"]) for path in sorted(searched.rglob("predictions.csv"))] == [{"a"}, {"b"}]


def test_a_subject_reaches_only_the_folds_that_train_on_it(searched, source, tmp_path):
    recordings = takes("abcde")
    recordings["a/0"].seed, recordings["a/1"].truth[:] = 1234, 2
    run(*tune(write_shards(tmp_path / "changed", recordings), source, tmp_path / "again"))
    assert scores_of(tmp_path / "again", "a") == scores_of(searched, "a")
    assert all(
        new != old for new, old in zip(scores_of(tmp_path / "again", "b"), scores_of(searched, "b"), strict=True)
    )


def test_a_study_with_other_settings_is_refused(searched, target, source):
    assert "steps: was 6, now 8" in run(*tune(target, source, searched), "steps=8", status=2).stderr


def test_failed_rows_are_shown_as_missing_and_the_rest_finish(source, tmp_path):
    recordings = takes("abcdef")
    for take in recordings.values():
        take.truth = take.truth * (take.subject != "f")
        if take.subject in "abc":  # No frame labels to train on, which fails the three supervised rows.
            take.truth, take.intervals = None, ((0, None, take.truth.max()),)
    data = ["--target", write_shards(tmp_path / "shards", recordings), "--source", source, "--out", tmp_path / "table"]
    run(
        *isolated(
            [WINCE, "study", "scenarios", "--config", "small", *data, "--test", "e,f", "--validation", "d", *TINY]
        ),
        status=1,
    )
    table = pd.read_csv(tmp_path / "table/scores.csv").query("Level == 'frame' and Averaging == 'pooled'")
    assert len(table) == 8 and set(table["Row"][table["MAE"] == "missing"]) == {"target", "pooled", "supervised-da"}
    page = (tmp_path / "table/report.html").read_text()
    assert (
        "undefined for 1 of 2 subjects" in page
        and "as a rule): f." in page
        and "Published" not in page
        and ">nan" not in page
    )
    assert Counter(one.info.status for one in family(tmp_path / "table", "scenarios")[2]) == {
        "FINISHED": 5,
        "FAILED": 3,
    }


def test_feature_selection_keeps_the_planted_features(sewa_shards, tmp_path):
    data = ["--config", "shallow", "--target", sewa_shards, "--train-groups", "DE", "--out", tmp_path]
    run(*isolated([WINCE, "study", "features", *data, "--sizes", "2", "target.label=valence", "steps=300", "batch=6"]))
    kept = (tmp_path / "top-2/split/seed-0/config.yaml").read_text()
    assert "AU04_mean" in kept and "AU12_mean" in kept and (tmp_path / "features.png").is_file()
    assert pd.read_csv(tmp_path / "groups.csv")["CCC"].min() > 0.9


def test_a_run_on_two_devices(target, tmp_path):
    data = ["--config", "small", "--target", target, "--out", tmp_path, *SPLIT, *ANY_BAGS, "scenario=weak"]
    run(*isolated([WINCE, "study", "bags", *data, "--sizes", "8", "--devices", 2]))
    assert (tmp_path / "bags-of-8/split/seed-0/metrics.json").is_file() and (tmp_path / "bags.png").is_file()


def test_a_dry_run_lists_the_runs_and_writes_nothing(target, source, tmp_path):
    data = ["--config", "small", "--target", target, "--source", source, "--out", tmp_path / "out", *ANY_BAGS]
    said = wince("study", "bags", *data, "--seeds", "0,1", "--folds", "a,b", "--dry-run")
    assert said.count("1 test") == 16 and "Estimate" in said and not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="needs --source"):
        wince("study", "loso", *data[:4], *data[6:])


def test_published_figures_appear_for_unbc_alone(target):
    manifest = ShardSet(target).manifest

    def with_frames(total):
        names = ["042-ll042", "101-mg101", *map(str, range(23))]
        entries = [
            manifest.recordings[0].model_copy(update={"subject": n, "frames": 1 if i else total - 24})
            for i, n in enumerate(names)
        ]
        return published_for("loso", manifest.model_copy(update={"layout": "unbc", "recordings": entries}), Labels())

    assert with_frames(48398) and not with_frames(48400)


@needs_namespaces
def test_a_search_runs_on_a_two_node_ray_cluster(target, tmp_path):
    """Neither namespace has a route out, and the file in HOME keeps Ray from looking for a cloud."""
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    env = [
        f"HOME={tmp_path}",
        "RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9",
        "RAY_AUTH_MODE=token",
        "RAY_AUTH_TOKEN=test",
    ]
    start = [*env, BIN / "ray", "start", "--block", "--disable-usage-stats", "--object-store-memory=100000000"]
    with two_hosts() as ((head, on_head), (other, on_other)):
        first = [*on_head, *start, "--head", f"--node-ip-address={head}", "--num-cpus=0", "--include-dashboard=false"]
        second = [*on_other, *start, f"--address={head}:6379", f"--node-ip-address={other}", "--num-cpus=1"]
        log = tmp_path / "ray.log"
        with log.open("w") as file, started(*first, stdout=file), started(*second, stdout=file):
            wait_for(lambda: log.read_text().count("Ray runtime started") == 2, every_s=0.2)
            data = ["--config", "small", "--target", target, "--out", tmp_path / "search", *TINY, "scenario=weak"]
            run(*on_head, *env, WINCE, "tune", *data, "--folds", "a", "--trials", 2, "--address", f"{head}:6379")
    assert len(list(tmp_path.glob("search/weak/a/seed-0/*/metrics.json"))) == 1
