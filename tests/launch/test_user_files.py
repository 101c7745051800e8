"""No command replaces a user's file, and one that fails or is stopped leaves nothing misleading."""

import os
import resource
import shutil
import signal
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from tests.commands import ROOT, started, wait_for
from tests.conftest import fit, wince
from tests.makers import encode, write_sewa
from wince.shards.corpora.drawn import Person
from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.receipts import RECEIPTS, Receipts
from wince.trainer.inference.stems import OWNERS, Names, claim_stems
from wince.trainer.parallel.ranks import join
from wince.trainer.reports import overlay
from wince.trainer.reports.tables import Table, write_table
from wince.trainer.training.run import train_stage

MINE = b"months of work"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("clip") / "visit.mp4", Person(4).film(np.zeros(8), np.zeros(8), 1, 0.9))


@contextmanager
def spared(path):
    """The block meets the user's file at `path`, and must stop and leave it."""
    path.write_bytes(MINE)
    with pytest.raises(InputError, match=f"{path.name}: wince did not write"):
        yield
    assert path.read_bytes() == MINE
    path.unlink()


def test_export_and_the_contact_sheet_replace_only_their_own_files(unit_run, target, tmp_path):
    for *command, path in (
        ["export", unit_run, tmp_path / "model.onnx"],
        ["inspect", target, "--sheet", tmp_path / "sheet.png"],
    ):
        with spared(path):
            wince(*command, path)
        wince(*command, path)
        with Receipts(tmp_path).writing(path.name):
            path.write_bytes(b"an older result")
        wince(*command, path)
        assert path.stat().st_size > 1000
        with spared(path):
            wince(*command, path)


def test_predict_and_explain_leave_every_result_that_was_edited(face_run, unit_run, clip, tmp_path):
    names, table = Names.of("visit"), tmp_path / "visit.csv"
    shutil.copy(write_sewa(tmp_path / "sewa", ["Train_DE_01"], 40) / "visual_features/Train_DE_01.csv", table)
    for out, command, results in (
        ("faces", ["predict", face_run, clip, "--page"], [names.scores, names.episodes, names.video, names.page]),
        ("faces", ["explain", face_run, clip], [names.maps, names.explanation]),
        ("units", ["explain", unit_run, table], [names.contributions, names.ranking, names.explanation]),
    ):
        wince(*command, "--out", tmp_path / out)
        for name in results:
            with spared(tmp_path / out / name):
                wince(*command, "--out", tmp_path / out)


@pytest.mark.parametrize("name", Names.of("Visit"))
def test_a_new_input_takes_no_name_that_a_users_file_has(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(MINE)
    assert claim_stems(tmp_path, [tmp_path / "ward/visit.mp4"]) == ["visit-2"]


def test_runs_and_studies_leave_a_file_that_was_put_in_their_folder(make_job, tmp_path):
    train_stage(job := make_job(), join(launched=False), 6)
    for name in ("model.safetensors", "predictions.csv", "report.html"):
        with spared(job.out / name):
            fit(job)
    for suffix in ("csv", "md", "tex"):
        with spared(tmp_path / f"scores.{suffix}"):
            write_table(tmp_path / "scores", Table(["a"], [[1]]))


def test_a_users_file_among_the_checkpoints_is_neither_pruned_nor_set_aside(make_job):
    train_stage(job := make_job("round_steps=1"), join(launched=False), 1)
    mine = [job.out / "checkpoints" / name for name in ("0 copy.safetensors", "keep.safetensors")]
    for path in mine:
        path.write_bytes(MINE)
    fit(job)
    assert [path.read_bytes() for path in mine] == [MINE, MINE]


def test_a_rerun_removes_its_old_page_and_video_even_in_a_version_1_folder(face_run, clip, tmp_path):
    wince("predict", face_run, clip, "--out", tmp_path, "--page")
    shutil.rmtree(tmp_path / RECEIPTS)
    wince("predict", face_run, clip, "--out", tmp_path)
    assert [path.name for path in tmp_path.glob("visit*")] == ["visit.csv"]
    (tmp_path / "visit.html").write_bytes(MINE)
    wince("predict", face_run, clip, "--out", tmp_path)
    assert (tmp_path / "visit.html").read_bytes() == MINE


@pytest.mark.parametrize("content", [b"", b'{"visit": "ab', b"[]", b'{"visit": [1]}', b"null", b"\xff\xfe\xfd"])
def test_a_damaged_list_of_inputs_is_named(tmp_path, content):
    (tmp_path / OWNERS).write_bytes(content)
    with pytest.raises(InputError, match=r"inputs\.json: damaged"):
        claim_stems(tmp_path, [tmp_path / "visit.mp4"])


def test_a_disk_that_fills_under_the_video_is_named_and_leaves_no_part(face_run, clip, tmp_path, monkeypatch):
    def cramped(*arguments, write=overlay.write_overlay):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
        try:
            write(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(overlay, "write_overlay", cramped)
    with pytest.raises(OSError) as caught:
        wince("predict", face_run, clip, "--out", tmp_path, "--page")
    assert caught.value.filename == str(tmp_path / "visit.scored.mp4")
    assert [path.name for path in tmp_path.glob("*visit*")] == ["visit.csv"]


ENDLESS = """
import sys, time
from pathlib import Path
from wince.shards.plumbing import files, workers

def work(name):
    with files.replacing(Path(sys.argv[1], name)) as partial:
        partial.touch()
        while True:
            time.sleep(0.01)

list(workers.each(work, list("abcdefgh")))
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_ctrl_c_ends_the_work_in_hand_starts_no_more_and_leaves_no_part(tmp_path, send):
    with started(sys.executable, "-c", ENDLESS, tmp_path, cwd=ROOT) as process:
        wait_for(lambda: any(tmp_path.iterdir()))
        send(process.pid, signal.SIGINT)
        wait_for(lambda: process.poll() is not None)
    assert not any(tmp_path.iterdir())
