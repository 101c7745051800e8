import json
import shutil

import numpy as np
import pytest
import torch
import webdataset

from shards.decoders import DECODERS
from shards.errors import InputError
from shards.format import INDEX, LABELS, TAR, ShardSet
from shards.inspection import SHEET
from tests.conftest import wince
from tests.kills import contents, kill_sharding


@pytest.fixture
def clinic(drawn, tmp_path):
    for name in ("a", "b"):
        shutil.copy(drawn.unseen, tmp_path / f"{name}.mp4")
    (tmp_path / "labels.csv").write_text("video,subject,score\na.mp4,p1,3\n")
    return "shard", "table", tmp_path / "labels.csv", tmp_path / "out", "--size", "16"


def test_webdataset_reads_the_tars_unchanged(face_shards, sewa_shards):
    shard = ShardSet(face_shards).shards[0]
    samples = list(webdataset.WebDataset(str(shard.path(TAR)), shardshuffle=False))
    assert [sample["jpg"] for sample in samples] == shard.read(np.arange(96))
    rows = webdataset.WebDataset(str(ShardSet(sewa_shards).shards[0].path(TAR)), shardshuffle=False).decode()
    assert np.stack([row["npy"] for row in rows]).shape == (400, 19)


def test_inspect_counts_and_draws(face_shards, tmp_path):
    summary = json.loads(wince("inspect", face_shards, "--json"))
    assert [summary[key] for key in ("subjects", "recordings", "frames", "frames_without_face")] == [5, 10, 960, 0]
    assert sum(summary["labels"]["score"]["frames"].values()) == 960
    assert "patient03" in wince("inspect", face_shards) and (face_shards / SHEET).read_bytes().startswith(b"\x89PNG")


def test_only_what_changed_is_processed_again(clinic, tmp_path):
    wince(*clinic)
    (tar,) = (tmp_path / "out").glob("*.tar")
    written = tar.stat().st_mtime_ns
    (tmp_path / "labels.csv").write_text("video,subject,score\na.mp4,p1,4\nb.mp4,p2,1\n")
    assert "2 recordings (1 unchanged)" in wince(*clinic) and tar.stat().st_mtime_ns == written
    assert ShardSet(tmp_path / "out").shards[0].labels["score"].intervals == ((0, None, 4),)


def test_one_bad_video_is_reported_and_the_rest_finish(clinic, tmp_path):
    (tmp_path / "b.mp4").write_text("not a video")
    (tmp_path / "labels.csv").write_text("video,subject,score\nb.mp4,p2,1\na.mp4,p1,3\n")
    with pytest.raises(InputError, match=r"b\.mp4: cannot be decoded"):
        wince(*clinic)
    assert ShardSet(tmp_path / "out").subjects == ["p1"]


@pytest.mark.parametrize("suffix", [TAR, INDEX, LABELS])
def test_damage_is_named_and_sharding_again_mends_it(clinic, tmp_path, suffix):
    wince(*clinic)
    whole, path = contents(tmp_path / "out"), ShardSet(tmp_path / "out").shards[0].path(suffix)
    damaged = bytearray(path.read_bytes())
    damaged[-20] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(InputError, match=f"{path.name}: damaged"):
        wince("inspect", tmp_path / "out")
    wince(*clinic)
    assert contents(tmp_path / "out") == whole


def test_other_shards_and_other_files_are_never_replaced(clinic, tmp_path):
    wince(*clinic)
    with pytest.raises(InputError, match="16 px"):
        wince(*clinic[:-1], "32")
    with pytest.raises(InputError, match="other files"):
        wince(*clinic[:3], tmp_path)


def test_killed_sharding_ends_in_the_same_bytes(drawn, tmp_path):
    assert kill_sharding(["table", drawn.labels], tmp_path, kills=2) == 2


@pytest.mark.parametrize("grey", [False, True])
def test_all_decoders_give_the_same_pixels(face_shards, grey):
    jpegs, cpu = ShardSet(face_shards).shards[0].read(np.arange(300) % 96), torch.device("cpu")
    first, *others = (decoder(cpu, grey)(jpegs).int() for decoder in DECODERS.values())
    assert all((first - other).abs().max() <= 1 for other in others)
