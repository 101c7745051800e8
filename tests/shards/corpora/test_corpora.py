import cv2
import numpy as np
import pytest

from tests.conftest import wince
from tests.makers import encode
from wince.shards.corpora import READERS
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import ShardOptions
from wince.shards.store.format import ShardSet
from wince.trainer.config.settings import Labels
from wince.trainer.data.labels import LabelReader

BLACK = np.zeros((5, 32, 32, 3), np.uint8)


def put(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture
def unbc(tmp_path):
    root, video = tmp_path / "unbc", "042-ll042/ll042t1aaaff"
    for frame, score in enumerate([0, 3, 5, 6, 15], start=1):
        stem = f"{video}/ll042t1aaaff{frame:03d}"
        put(root / f"Images/Images/{stem}.png", cv2.imencode(".png", BLACK[0])[1].tobytes())
        put(root / f"Frame_Labels/Frame_Labels/PSPI/{stem}_facs.txt", f"   {score:.7e}\r\n")
        put(
            root / f"Frame_Labels/Frame_Labels/FACS/{stem}_facs.txt",
            " 4.0e+00 3.0e+00 0 0\n 4.3e+01 0 0 0\n" * bool(score),
        )
    put(root / f"Sequence_Labels/VAS/{video}.txt", "7.0e+00")
    for litter in (".DS_Store", "._ll042t1aaaff001.png", "Thumbs.db"):
        put(root / f"Images/Images/{video}/{litter}")
    return root


def test_unbc_reads_through_doubled_folders_and_litter(unbc, tmp_path):
    wince("shard", "unbc", unbc, tmp_path / "out", "--size", "16")
    shards = ShardSet(tmp_path / "out")
    assert shards.subjects == ["042-ll042"]
    assert LabelReader.of(shards, Labels()).frames(shards.shards[0]).tolist() == [0, 3, 4, 5, 5]
    assert LabelReader.of(shards, Labels(label="vas")).intervals(shards.shards[0]).tolist() == [[0, 0.2, 7]]
    assert "(1 unchanged)" in wince("shard", "unbc", unbc, tmp_path / "out", "--size", "16", "--fps", "50")
    assert ShardSet(tmp_path / "out").shards[0].index.time_s[-1] == 0.08


def test_unbc_coded_units_give_pspi(unbc, tmp_path):
    wince("shard", "unbc", unbc, tmp_path / "out", "--units")
    shards = ShardSet(tmp_path / "out")
    assert shards.shards[0].labels["unit-pspi"].values == (0, 4, 4, 4, 4)
    assert shards.manifest.scales["pspi"].circular


@pytest.mark.parametrize("lost", ["003_facs.txt", "003.png"])
def test_unbc_names_a_missing_file_instead_of_shifting_the_labels(unbc, lost):
    for path in unbc.rglob(f"*{lost}"):
        path.unlink()
    with pytest.raises(InputError, match=r"003_facs\.txt.*missing"):
        READERS["unbc"](unbc, ShardOptions())


def test_recola_averages_its_six_raters(tmp_path):
    put(tmp_path / "RECOLA-Video-recordings/P16.mp4")
    table = "time;FM1 ;FM2 ;FM3 ;FF1 ;FF2 ;FF3\n0.00;0;0;0;0;0;0.6\n0.04;-1;-1;-1;0;0;0\n"
    put(tmp_path / "RECOLA-Annotation/emotional_behaviour/valence/P16.csv", table)
    label = READERS["recola"](tmp_path, ShardOptions()).recordings[0].labels["valence"]
    assert (label.times_s, label.values) == ((0, 0.04), (0.1, -0.5))


def test_avec_recola_joins_labels_by_time_not_by_row(tmp_path):
    root = tmp_path / "avec"
    for name in ("dev_1", "test_1"):
        encode(root / f"recordings_video/{name}.mp4", BLACK)
    put(root / "recordings_video_frame_time/dev_1.csv", "frame;time\n1;0\n2;0.04\n3;0.2\n4;0.24\n5;0.8\n")
    rows = "".join(f"dev_1,{i * 0.04:.2f},{i / 100}\n" for i in range(60))
    put(
        root / "ratings_gold_standard/valence/dev_1.arff", f"@relation x\n@attribute frameTime numeric\n\n@data\n{rows}"
    )
    wince("shard", "recola", root, tmp_path / "out", "--size", "16")
    shards = ShardSet(tmp_path / "out")
    labelled, unlabelled = (LabelReader.of(shards, Labels()).frames(shard) for shard in shards.shards)
    np.testing.assert_allclose(labelled, [0.5, 0.51, 0.55, 0.56, np.nan])
    assert np.isnan(unlabelled).all()


@pytest.mark.parametrize(("gold", "expected"), [("gs_1", 0.25), ("gs_created", 0.25), (None, 0.5)])
def test_avec_2018_recola_takes_the_gold_standard_before_the_raters(tmp_path, gold, expected):
    put(tmp_path / "recordings/video/dev_1.mp4")
    put(tmp_path / "features/video/AU/dev_1.arff")
    put(tmp_path / "labels/individual/valence/dev_1.csv", "time;FM1;FM2\n0;0;1\n")
    if gold:
        put(tmp_path / f"labels/{gold}/valence/dev_1.arff", "@relation GOLDSTANDARD\n\n@data\n\ndev_1,0,0.25\n")
    (recording,) = READERS["recola"](tmp_path, ShardOptions()).recordings
    assert recording.labels["valence"].values == (expected,)


def test_biovid_parts_share_their_people(tmp_path):
    header = "subject_id\tsubject_name\tclass_id\tclass_name\tsample_id\tsample_name\n"
    for part, videos in (("PartA", "video/video"), ("PartB", "video")):
        put(tmp_path / f"{part}/{videos}/082315_w_60/082315_w_60-PA3-001.mp4")
        put(
            tmp_path / f"{part}/starting_point/samples.csv", f"{header}1\t082315_w_60\t3\tPA3\t1\t082315_w_60-PA3-001\n"
        )
    put(tmp_path / "PartC/video/082315_w_60.mp4")
    put(tmp_path / "PartC/stimulus/082315_w_60.csv", "time\tlabel\n10000000\t4\n20000000\t1\n")
    a, b, c = READERS["biovid"](tmp_path, ShardOptions()).recordings
    assert a.subject == b.subject == c.subject and a.name != b.name
    assert a.labels["heat"].intervals == ((0, None, 3),)
    assert c.labels["heat"].intervals == ((4.5, 10, 0), (11, 16.5, 4), (21, 26.5, 1))
    assert not READERS["biovid"](tmp_path, ShardOptions(expressive_only=True)).recordings


@pytest.mark.parametrize("header", ["", "name;timestamp;arousal;valence;liking\n"])
def test_sewa_reads_both_years(tmp_path, header):
    put(tmp_path / "visual_features/Devel_HU_01.csv")
    put(tmp_path / "labels/Devel_HU_01.csv", f"{header}'Devel_HU_01';0.0;0.1;0.2;0.3\n'Devel_HU_01';0.1;0.4;0.5;0.6\n")
    (recording,) = READERS["sewa"](tmp_path, ShardOptions()).recordings
    assert (recording.group, recording.labels["valence"].values) == ("HU", (0.2, 0.5))
