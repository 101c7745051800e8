import cv2
import numpy as np
import pytest
import torch
from facenet_pytorch import MTCNN

from shards import mtcnn
from shards.crops import read_crops
from shards.detector import detect
from shards.drawn import Person
from shards.faces import FaceTracker
from shards.geometry import overlap
from shards.video import read_frames
from tests.commands import SHARED, needs_shared


def film(seed, frames):
    return list(Person(seed).film(np.zeros(frames), np.zeros(frames), seed))


def centres(images, face=""):
    track = FaceTracker(face)
    return np.array([found.box[::2].mean() if (found := track(image)) else np.nan for image in images])


@pytest.mark.parametrize(
    "name, shape", [("pnet", (37, 52)), ("pnet", (12, 13)), ("rnet", (24, 24)), ("onet", (48, 48))]
)
def test_the_networks_match_facenet_pytorch(name, shape):
    images = np.stack([cv2.resize(film(seed, 1)[0][20:140, 40:160], shape) for seed in range(3)])
    *boxes, chances = getattr(MTCNN(), name)((torch.tensor(images).permute(0, 3, 1, 2) - 127.5) / 128)
    theirs = torch.cat([chances[:, 1:], *boxes], dim=1).movedim(1, -1).detach().numpy()
    chance, shifts = mtcnn.run(name, images)
    assert np.allclose(np.concatenate([chance[..., None], shifts], axis=-1).ravel(), theirs.ravel(), atol=1e-5)


def test_every_face_of_a_crowd_is_found_once():
    crowd = np.vstack([np.hstack([film(3 * row + column, 1)[0] for column in range(3)]) for row in range(2)])
    ours, theirs = detect(crowd, 30), MTCNN().detect(crowd)[0]
    assert len(ours) == len(theirs) == 6
    assert all(max(overlap(one.box, box) for one in ours) > 0.75 for box in theirs)


def test_tracked_boxes_agree_with_mtcnn_on_every_frame():
    images, track, detector = film(1, 40), FaceTracker(), MTCNN()
    overlaps = [overlap(track(image).box, detector.detect(image)[0][0]) for image in images]
    assert np.median(overlaps) > 0.85


def test_the_track_waits_out_an_occlusion_and_never_takes_the_nurse():
    images = [
        np.hstack([cv2.resize(b, None, fx=1.3, fy=1.3)[24:184], a])
        for a, b in zip(film(1, 80), film(4, 80), strict=True)
    ]
    for image in images[20:50]:
        image[:, 250:] = 90
    x = centres(images, "right")
    assert np.isnan(x[20:50]).all() and (x[:20] > 250).all() and (x[55:] > 250).all()
    assert (centres(images[:5]) < 250).all() and (centres(images[:5], "78x50") > 250).all()


@needs_shared
def test_a_nurse_who_passes_in_front_is_not_followed():
    patient, nurse = (cv2.imread(str(SHARED / f"data/faces/{name}-neutral.jpg"))[..., ::-1] for name in ("002", "004"))
    images, places = [], np.interp(np.arange(150), [0, 40, 80, 100, 149], [440, 440, 112, 112, 440]).astype(int)
    for left in places:
        images.append(np.pad(patient, ((0, 0), (0, 256), (0, 0)), mode="edge"))
        images[-1][60:330, left : left + 160] = nurse[60:330, 112:272]
    x = centres(images, "left")
    assert np.isnan(x[80:100]).all() and np.isfinite(x[-15:]).all() and np.nanmax(np.abs(x - 192)) < 45


@needs_shared
def test_the_two_face_clip_never_switches_person():
    images = [
        image for _, image in read_frames(SHARED / "data/clips/intel_head-pose-face-detection-female-and-male.gif")
    ]
    left, right = centres(images, "left"), centres(images, "right")
    assert left.max() < right.min()


@needs_shared
def test_rotation_metadata_gives_the_same_crops():
    upright, turned = (
        np.stack([crop.pixels for crop in read_crops(SHARED / f"data/clips/{name}.mp4", 32, "", None)])
        for name in ("pyfeat_single_face", "single_face_rotated")
    )
    assert np.corrcoef(upright.ravel(), turned.ravel())[0, 1] > 0.98


@pytest.mark.parametrize("side", [1, 16, 120])
def test_blank_frames_have_no_face(side):
    assert np.isnan(centres(np.zeros((3, side, side, 3), np.uint8))).all()
