import json
import shutil

import av
import numpy as np
import pytest
import torch
import webdataset

from tests.conftest import wince
from tests.kills import contents, kill_sharding
from tests.makers import encode, write_sewa
from wince.shards.corpora.drawn import Person
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import Scale
from wince.shards.store.decoders import DECODERS
from wince.shards.store.format import INDEX, LABELS, TAR, ShardSet
from wince.shards.store.inspection import SHEET
from wince.shards.video.frames import read_frames


@pytest.fixture
def clinic(drawn, tmp_path):
    shutil.copy(drawn.unseen, tmp_path / "a.mp4")
    shutil.copy(drawn.unseen.with_name("patient01_visit1.mp4"), tmp_path / "b.mp4")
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


def test_a_mark_of_rest_reaches_the_manifest_and_the_checksum_and_finds_no_face_again(clinic, tmp_path):
    wince(*clinic)
    before = ShardSet(tmp_path / "out")
    (tmp_path / "labels.csv").write_text("video,subject,score,rest\na.mp4,p1,,yes\n")
    assert "(1 unchanged)" in wince(*clinic)
    entry = ShardSet(tmp_path / "out").shards[0].entry
    assert entry.rest and not before.shards[0].entry.rest
    unmarked = before.checksums()
    before.shards[0].entry = before.shards[0].entry.model_copy(update={"rest": True})
    assert before.checksums() != unmarked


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


@pytest.mark.parametrize(
    "name", ["holiday.tar", ".git/HEAD", ".notes.partial", "mine.labels.json", "manifest.json", "code/build.py"]
)
def test_a_folder_with_anything_of_the_users_is_refused(clinic, tmp_path, name):
    (path := tmp_path / "out" / name).parent.mkdir(parents=True)
    path.write_text("mine")
    with pytest.raises(InputError, match=f"other files, such as {name.split('/')[0]}"):
        wince(*clinic)
    assert path.read_text() == "mine" and len(list((tmp_path / "out").iterdir())) == 1


def test_shards_whose_manifest_was_deleted_are_reused(clinic, tmp_path):
    wince(*clinic)
    wince("inspect", tmp_path / "out")
    (tmp_path / "out/manifest.json").write_text("{")
    with pytest.raises(InputError, match="Delete it"):
        wince(*clinic)
    (tmp_path / "out/manifest.json").unlink()
    assert "1 unchanged" in wince(*clinic)


def test_a_rerun_keeps_the_scale_and_the_users_files(clinic, tmp_path):
    wince(*clinic, "--scale", "-1:10")
    (tmp_path / "out/.notes.partial").write_text("mine")
    assert "from -1 to 10" in wince(*clinic) and (tmp_path / "out/.notes.partial").exists()
    (tmp_path / "labels.csv").write_text("video,subject,score\na.mp4,p1,11\n")
    with pytest.raises(InputError, match="line 2: the score 11 is outside the scale -1:10"):
        wince(*clinic)
    wince(*clinic, "--scale", "0:20")
    assert ShardSet(tmp_path / "out").manifest.scales["score"] == Scale(low=0, high=20)


def remux(source, path):
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux(video=0):
            if packet.dts is not None:
                packet.stream = stream
                new.mux(packet)


COPIES = {
    "copy.mp4": shutil.copy,
    "link.mp4": lambda source, path: path.symlink_to(source),
    "remuxed.mkv": remux,
    "encoded.mp4": lambda source, path: encode(path, [image for _, image in read_frames(source)]),
}


@pytest.mark.parametrize("name", COPIES)
def test_one_film_under_two_subjects_is_refused(clinic, tmp_path, name):
    COPIES[name](tmp_path / "a.mp4", tmp_path / name)
    (tmp_path / "labels.csv").write_text(f"video,subject,score\na.mp4,p1,3\n{name},p2,1\n")
    with pytest.raises(InputError, match=f"line 3: {name} of subject 'p2' is the same film as a.mp4 of subject 'p1'"):
        wince(*clinic)
    assert not contents(tmp_path / "out")


def test_one_table_of_units_under_two_subjects_is_refused_in_any_layout(tmp_path):
    root = write_sewa(tmp_path / "sewa", ["Train_DE_01", "Train_DE_02"], 30)
    shutil.copy(root / "visual_features/Train_DE_01.csv", root / "visual_features/Test_DE_01.csv")
    with pytest.raises(InputError, match="same film"):
        wince("shard", "sewa", root, tmp_path / "out")
    (root / "visual_features/Test_DE_01.csv").rename(root / "visual_features/test_DE_1.csv")
    shutil.copy(root / "visual_features/Train_DE_02.csv", root / "visual_features/Test_DE_01.csv")
    with pytest.raises(InputError, match="look like one person"):
        wince("shard", "sewa", root, tmp_path / "out")


def test_other_people_who_move_alike_and_faceless_videos_are_no_copies(clinic, tmp_path):
    pain = np.linspace(0, 1, 20)
    for seed in (3, 11):
        encode(tmp_path / f"{seed}.mp4", Person(seed).film(pain, 0 * pain, seed=1))
        encode(tmp_path / f"black{seed}.mp4", np.zeros((5, 32, 32, 3), np.uint8))
    rows = [f"{name}.mp4,p{name},1" for name in (3, 11, "black3", "black11")]
    (tmp_path / "labels.csv").write_text("\n".join(["video,subject,score", *rows]))
    assert "4 recordings" in wince(*clinic)


def test_an_option_without_an_effect_is_refused(clinic, tmp_path):
    sewa = "shard", "sewa", write_sewa(tmp_path / "sewa", ["Train_DE_01"], 30), tmp_path / "units"
    for command, option, value in (
        (clinic, "--fps", "10"),
        (sewa, "--fps", "10"),
        (sewa, "--size", "224"),
        (sewa, "--scale", "0:10"),
        (sewa, "--column", "score=x"),
    ):
        with pytest.raises(InputError, match=f"{option} .* Leave it out"):
            wince(*command, option, value)


def test_leaving_out_people_who_are_not_there_is_refused(tmp_path):
    for name, text in (("video/071309_w_21.mp4", ""), ("stimulus/071309_w_21.csv", "time\tlabel\n10000000\t4\n")):
        (tmp_path / "PartC" / name).parent.mkdir(parents=True)
        (tmp_path / "PartC" / name).write_text(text)
    with pytest.raises(InputError, match="--expressive-only has no effect"):
        wince("shard", "biovid", tmp_path, tmp_path / "out", "--expressive-only")


def test_fps_times_a_stream_without_a_clock(clinic, tmp_path):
    encode(tmp_path / "a.mjpeg", np.zeros((50, 32, 32, 3), np.uint8), codec="mjpeg", pixels="yuvj420p")
    for fps, seconds in ((["--fps", "5"], 10), (["--fps", "10"], 5), ([], 2)):
        (tmp_path / "labels.csv").write_text(f"video,subject,start,end,score\na.mjpeg,p1,0,{seconds},3\n")
        wince(*clinic, *fps)
        assert ShardSet(tmp_path / "out").shards[0].entry.seconds == seconds


def test_killed_sharding_ends_in_the_same_bytes(drawn, tmp_path):
    assert kill_sharding(["table", drawn.labels], tmp_path, kills=2) == 2


@pytest.mark.parametrize("grey", [False, True])
def test_all_decoders_give_the_same_pixels(face_shards, grey):
    jpegs, cpu = ShardSet(face_shards).shards[0].read(np.arange(300) % 96), torch.device("cpu")
    first, *others = (decoder(cpu, grey)(jpegs).int() for decoder in DECODERS.values())
    assert all((first - other).abs().max() <= 1 for other in others)
