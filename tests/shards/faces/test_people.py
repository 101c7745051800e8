import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.commands import SHARED, WINCE, needs_shared, run
from tests.conftest import wince
from tests.makers import encode
from tests.scenes import film, patient_boxes, room
from wince.shards.faces import people, tracks
from wince.shards.faces.likeness import GALLERY, thinned, unlikeness
from wince.shards.faces.patient import Search
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.choice import parse_face
from wince.shards.store.format import ShardSet
from wince.shards.video.frames import read_frames

PATIENT, OTHER = 1, 4
AWAY = [*range(30), *range(70, 100)]
SCENES = {
    "a passer-by comes first": ("", (PATIENT, range(8, 100), 360), (OTHER, range(25), 110)),
    "a visitor is nearer": ("", (PATIENT, range(100), 380, 0.8), (OTHER, range(40), 130, 1.3)),
    "both stay, and one is larger": ("", (PATIENT, range(5, 100), 130, 1.3), (OTHER, range(100), 380, 0.8)),
    "a stranger takes the bed": ("", (PATIENT, AWAY, 240), (OTHER, range(38, 62), 240)),
    "a stranger is spliced in": ("", (PATIENT, AWAY, 240), (OTHER, range(30, 70), 240)),
    "a stranger takes the left bed": ("left", (PATIENT, AWAY, 130), (OTHER, range(38, 62), 110)),
    "the left one is hidden at first": ("left", (PATIENT, range(5, 100), 110), (OTHER, range(100), 360)),
    "the patient is hidden beside a nurse": ("right", (PATIENT, AWAY, 370), (OTHER, range(100), 130, 1.3)),
    "a point": ("77x50", (PATIENT, AWAY, 370), (OTHER, range(100), 130, 1.3)),
    "the largest stays less long": ("largest", (PATIENT, AWAY, 130, 1.3), (OTHER, range(100), 370)),
    "look-alikes": ("left", (PATIENT, AWAY, 110), (PATIENT, range(100), 360)),
}


def centres(images, face=""):
    return patient_boxes(images, face)[:, ::2].mean(axis=1)


@pytest.mark.parametrize("scene", SCENES)
def test_the_patient_is_followed_in_all_their_frames_and_nobody_else_in_any(scene):
    face, patient, other = SCENES[scene]
    x = centres(room(100, patient, other), face)
    assert np.flatnonzero(np.isfinite(x)).tolist() == list(patient[1]) and np.nanmax(abs(x - patient[2])) < 25


def test_a_patient_who_is_hidden_and_comes_back_in_agony_is_still_the_patient():
    x = centres(room(100, (PATIENT, AWAY, 240), (PATIENT, range(40, 60), 240, 1, 1)))
    assert np.isfinite(x).sum() == 80


def test_a_patient_who_moves_across_the_room_out_of_view_is_found_again():
    x = centres(room(100, (PATIENT, range(40), 110), (PATIENT, range(60, 100), 370)))
    assert np.isfinite(x).sum() == 80


def test_a_face_that_fits_two_look_alikes_equally_is_neithers():
    images = room(100, (PATIENT, range(50), 100), (PATIENT, range(50), 380), (PATIENT, range(70, 100), 240))
    assert np.isfinite(centres(images, "left")).tolist() == [True] * 50 + [False] * 50


def test_a_long_video_is_held_in_bounded_memory_and_keeps_its_patient(monkeypatch):
    monkeypatch.setattr(people, "SETTLED_FRAMES", 60)
    monkeypatch.setattr(tracks, "PAST_FRAMES", 8)
    search, seen = Search("", "scene"), 0
    for number in range(720):
        seed = OTHER if number % 18 >= 12 else PATIENT
        seen += seed == PATIENT
        search.push(number, film(seed, 18)[number % 18])
    patient, others = search.choose()
    assert patient.frames == seen and len(others) == 1 and len(patient.tracks) == 40
    assert len(search.cast.open) < 20 and len(search.cast.settled) == 2 and len(patient.looks) <= GALLERY


@given(st.integers(1, 60), st.integers(1, 30), st.integers(0, 99))
def test_unlikeness_is_symmetric_and_a_gallery_stays_small(count, others, seed):
    a, b = (np.random.default_rng([seed, n]).normal(0, 0.1, (n, 80)) for n in (count, 61 + others))
    assert unlikeness(a, b) == pytest.approx(unlikeness(b, a)) and unlikeness(a, b) >= 0 == unlikeness(a, a)
    assert len(thinned(a)) == min(count, GALLERY) and (thinned(a)[0] == a[0]).all()


def test_shard_and_inspect_say_who_was_followed_and_show_the_others(tmp_path):
    encode(tmp_path / "a.mp4", room(60, (PATIENT, range(60), 360), (OTHER, range(20), 120)))
    (table := tmp_path / "labels.csv").write_text("video,subject,score\na.mp4,a,1\n")
    sharded = run(WINCE, "shard", "table", table, tmp_path / "out", "--size", 32)
    (remark,) = json.loads(wince("inspect", tmp_path / "out", "--json", "--sheet", tmp_path / "sheet.png"))["remarks"]
    assert remark.startswith("a.mp4: 2 people were seen. Followed the one at 7") and "(20 frames)" in remark
    assert remark in sharded.stderr and remark in run(WINCE, "inspect", tmp_path / "out").stderr
    sheet = cv2.imread(str(tmp_path / "sheet.png"))
    assert len(sheet) == 2 * (18 + 96) and sheet[-96:, 96:192].std() > 15 and (sheet[-96:, 192:] == 255).all()


def test_a_photo_beside_the_table_chooses_the_patient_and_a_new_photo_chooses_again(tmp_path):
    encode(tmp_path / "a.mp4", room(40, (PATIENT, range(20), 360), (OTHER, range(40), 120)))
    (table := tmp_path / "labels.csv").write_text("video,subject,score,face\na.mp4,a,1,Patient 1.png\n")
    for seed, frames in ((PATIENT, 20), (OTHER, 40)):
        cv2.imwrite(str(tmp_path / "Patient 1.png"), film(seed, 90)[-1][..., ::-1])
        wince("shard", "table", table, tmp_path / "out", "--size", 32)
        assert ShardSet(tmp_path / "out").shards[0].index.face.sum() == frames


@pytest.mark.parametrize(("stays", "count"), [([], "no"), ([(1, [0], 110), (4, [0], 360)], "2")])
def test_a_photo_must_show_one_face(stays, count, tmp_path):
    cv2.imwrite(str(photo := tmp_path / "photo.jpg"), room(1, *stays)[0][..., ::-1])
    with pytest.raises(InputError, match=f"photo.jpg: it shows {count} faces"):
        Search(parse_face(str(photo)), "scene")


def portrait(name):
    return cv2.imread(str(SHARED / f"data/faces/{name}.jpg"))[..., ::-1].copy()


@needs_shared
def test_a_photo_of_someone_absent_follows_nobody():
    images = [np.hstack([portrait("002-neutral"), portrait("004-neutral")])] * 15
    left, right, absent = (centres(images, str(SHARED / f"data/faces/{n}-smile.jpg")) for n in ("002", "004", "036"))
    assert left.max() < 384 < right.min() and np.isnan(absent).all()


@needs_shared
def test_a_nurse_who_passes_in_front_is_not_followed():
    patient, nurse = portrait("002-neutral"), portrait("004-neutral")
    images, places = [], np.interp(np.arange(150), [0, 40, 80, 100, 149], [440, 440, 112, 112, 440]).astype(int)
    for left in places:
        images.append(np.pad(patient, ((0, 0), (0, 256), (0, 0)), mode="edge"))
        images[-1][60:330, left : left + 160] = nurse[60:330, 112:272]
    x = centres(images, "left")
    assert np.isnan(x[80:100]).all() and np.isfinite(x[-15:]).all() and np.nanmax(np.abs(x - 192)) < 45


def frames_of(name):
    return [cv2.resize(image, (360, 270)) for _, image in read_frames(SHARED / "data" / name)]


@needs_shared
def test_a_filmed_stranger_between_two_takes_of_one_actor_is_refused():
    takes = [frames_of(f"outside/{name}.mp4") for name in ("cremad-neu", "grid-bbaf2n", "cremad-ang")]
    followed = np.isfinite(centres([image for take in takes for image in take]))
    assert followed.tolist() == np.repeat([True, False, True], list(map(len, takes))).tolist()


@needs_shared
def test_the_two_face_clip_never_switches_person():
    images = [i for _, i in read_frames(SHARED / "data/clips/intel_head-pose-face-detection-female-and-male.gif")]
    assert centres(images, "left").max() < centres(images, "right").min()
