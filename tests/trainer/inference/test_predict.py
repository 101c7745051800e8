import shutil
from fractions import Fraction

import cv2
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from playwright.sync_api import sync_playwright

import wince as api
from tests.commands import WINCE, run
from tests.conftest import fit, wince
from tests.makers import encode, takes, write_shards
from tests.scenes import room
from wince.shards.corpora.drawn import Person
from wince.shards.plumbing.errors import InputError
from wince.shards.store.crops import Cropper
from wince.shards.store.format import ShardSet
from wince.shards.video.frames import read_frames
from wince.trainer.data.timeline import Footage
from wince.trainer.inference.export import Standalone
from wince.trainer.inference.scoring import Scorer
from wince.trainer.runs.model_file import load_model

FRAMES = 75
PAIN = np.interp(np.arange(FRAMES), [15, 30, 42, 55], [0, 1, 1, 0])
needs_browser = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


@pytest.fixture(scope="module")
def images():
    return list(Person(4).film(PAIN, np.zeros(FRAMES), 1, 0.9))


@pytest.fixture(scope="module")
def original(images, tmp_path_factory):
    return encode(tmp_path_factory.mktemp("original") / "visit.mp4", images)


def reencoded(form, images, folder):
    """The same scene as another camera would store it."""

    def at(times_s):
        return [images[min(round(25 * t), len(images) - 1)] for t in times_s]

    path, seconds, (height, width) = folder / f"{form}.mp4", len(images) / 25, images[0].shape[:2]
    if form == "rotated":
        return encode(path, [np.rot90(image, -1) for image in images], rotation=90)
    if form == "variable":
        times_s = np.cumsum(np.random.default_rng(0).choice([0.02, 0.04, 0.1], 2 * len(images)))
        times_s = [0, *times_s[times_s < seconds]]
        return encode(path, at(times_s), times_s)
    if form in ("12fps", "60fps"):
        return encode(path, at(np.arange(0, seconds, 1 / int(form[:2]))), rate=int(form[:2]))
    if form == "hevc10":
        return encode(
            path, images, codec="libx265", pixels="yuv420p10le", options={"crf": "20", "x265-params": "log-level=0"}
        )
    if form == "interlaced":
        odd = np.arange(height)[:, None, None] % 2
        woven = [np.where(odd, b, a) for a, b in zip(images, [*images[1:], images[-1]], strict=True)]
        return encode(path, woven, options={"x264-params": "tff=1"})
    if form == "anamorphic":
        return encode(path, [cv2.resize(image, (width // 2, height)) for image in images], aspect=Fraction(2))
    if form == "4k":
        large = (cv2.resize(image, (3840, 3840 * height // width // 2 * 2)) for image in images)
        return encode(path, large, options={"preset": "ultrafast"})
    if form in ("avi", "wmv"):
        return encode(path.with_suffix(f".{form}"), images, codec={"avi": "msmpeg4", "wmv": "wmv2"}[form])
    if form == "grey":
        return encode(
            path, [np.repeat(image.mean(axis=2, keepdims=True) / 2, 3, 2).astype(np.uint8) for image in images]
        )
    (folder / form).mkdir()
    for number, image in enumerate(images):
        cv2.imwrite(str(folder / form / f"{number}.jpg"), image[..., ::-1])
    return folder / form


FORMS = [
    "rotated",
    "variable",
    "12fps",
    "60fps",
    "hevc10",
    "interlaced",
    "anamorphic",
    "4k",
    "avi",
    "wmv",
    "grey",
    "images",
]


@pytest.mark.parametrize("form", FORMS)
def test_the_curve_does_not_depend_on_the_camera(face_run, images, original, form, tmp_path):
    model = api.load(face_run)
    expected, found = model.predict(original), model.predict(reencoded(form, images, tmp_path))
    assert (
        found.face.all() and np.corrcoef(found.score, np.interp(found.time, expected.time, expected.score))[0, 1] > 0.95
    )


def test_predict_gives_the_scores_that_evaluation_gave(face_run, drawn):
    table, prediction = pd.read_csv(face_run / "predictions.csv"), api.load(face_run).predict(drawn.unseen)
    np.testing.assert_allclose(prediction.score, table["prediction"][table["video"] == drawn.unseen.name], atol=1e-4)


def test_predict_writes_every_frame_keeps_namesakes_apart_and_survives_a_bad_file(face_run, images, original, tmp_path):
    covered = encode(tmp_path / "ward/visit.mp4", [*images[:2], 0 * images[0]])
    (tmp_path / "bad.mp4").write_text("no")
    with pytest.raises(InputError, match=r"bad\.mp4"):
        wince("predict", face_run, tmp_path / "bad.mp4", original, "--out", tmp_path / "out")
    wince("predict", face_run, covered, "--out", tmp_path / "out")
    whole, short = (pd.read_csv(tmp_path / f"out/{stem}.csv") for stem in ("visit", "visit-2"))
    assert list(whole.columns) == ["frame", "time", "prediction", "face"] and len(whole) == FRAMES
    assert short["face"].tolist() == [1, 1, 0] and short["prediction"].isna().tolist() == [False, False, True]
    (episode,) = pd.read_csv(tmp_path / "out/episodes/visit.csv").itertuples()
    assert 0.4 < episode.start < 1.2 and 1.7 < episode.end < 2.4 and episode.peak > 3


@pytest.mark.parametrize("preset", ["small", "paper"])
def test_chunks_and_onnx_give_the_whole_videos_scores(make_job, preset, tmp_path):
    shape = ["model.hop=1", "model.blocks=9", "augment.hold=0"] * (preset == "paper")
    fit(job := make_job("model.weights=random", "steps=2", "clip_scores=false", *shape, preset=preset))
    network, footage = load_model(job.out), Footage.of(ShardSet(write_shards(tmp_path, takes("a", 301))).shards[0])
    faces = Scorer(network).faces([*footage.read(np.arange(301)), footage.index.reference.tobytes()])
    for _ in range(30):  # Let BatchNorm's statistics settle, or an untrained model's scores barely vary.
        network.train().backbone(network.inputs(faces[:64], faces[-1], alone=False).repeat(2, 1, 1, 1, 1))
    scorer, whole = Scorer(network.eval()), Standalone(network)
    for scorer.chunk, scorer.piece in ((3 * network.stride, 256), (40 * network.stride, 7)):
        np.testing.assert_allclose(scorer.frames(footage), whole(faces[None, :-1], faces[-1:])[0].detach(), atol=1e-4)

    wince("export", job.out, tmp_path / "model.onnx")
    session, whole = onnxruntime.InferenceSession(tmp_path / "model.onnx"), Standalone(load_model(job.out))
    for steps in (1, 37, 200):
        inputs = (faces[None, :steps], faces[-1:])
        (scores,) = session.run(
            None, {one.name: x.numpy() for one, x in zip(session.get_inputs(), inputs, strict=False)}
        )
        np.testing.assert_allclose(scores, whole(*inputs).detach(), atol=1e-4)


def test_a_stream_is_scored_like_the_file_given_the_same_reference(face_run, images, tmp_path):
    video = encode(tmp_path / "a.mkv", [0 * images[0]] * 3 + images)
    with video.open("rb") as pipe:
        done = run(WINCE, "predict", face_run, "-", "--reference", video, stdin=pipe)
    scores = np.genfromtxt(done.stdout.splitlines(), delimiter=",", names=True)["prediction"]
    np.testing.assert_allclose(scores, api.load(face_run).predict(video).score, atol=1e-4)
    assert "Lag: " in done.stderr


def test_a_stream_corrects_its_choice_and_then_scores_like_the_file(face_run, original, tmp_path):
    video = encode(tmp_path / "a.mkv", room(150, (4, range(20), 110), (1, range(10, 150), 360)))
    with video.open("rb") as pipe:
        done = run(WINCE, "predict", face_run, "-", "--reference", original, stdin=pipe)
    scores = np.genfromtxt(done.stdout.splitlines(), delimiter=",", names=True)["prediction"]
    whole = api.load(face_run).predict(video, reference=original)
    assert "now following the person at 7" in done.stderr and "2 people were seen" in whole.remarks[0]
    np.testing.assert_allclose(scores[110:], whole.score[110:], atol=1e-4)


def test_the_resting_clip_is_tracked_once_for_all_inputs(face_run, images, tmp_path, monkeypatch):
    store, (rest, *visits) = Cropper.store, [encode(tmp_path / f"{name}.mp4", images[:5]) for name in "rabc"]

    def noted(cropper, media, *others):
        with (tmp_path / "tracked").open("a") as log:  # Workers are processes of their own.
            log.write(media.stem)
        return store(cropper, media, *others)

    monkeypatch.setattr(Cropper, "store", noted)
    wince("predict", face_run, *visits, "--reference", rest, "--out", tmp_path / "out")
    assert sorted((tmp_path / "tracked").read_text()) == [*"abcr"]


def test_times_are_the_players_and_spoiled_frames_are_said(face_run, images, tmp_path):
    late = encode(tmp_path / "late.mkv", images, 1.2 + np.arange(FRAMES) / 25, sound_s=4)
    prediction = api.load(face_run).predict(late)
    assert prediction.time[0] == pytest.approx(1.2, abs=0.04) and 1.6 < prediction.episodes()[0].start < 2.4
    (tmp_path / "frames").mkdir()
    for number, image in enumerate(images[:20]):
        cv2.imwrite(str(tmp_path / f"frames/{number}.png"), image[..., ::-1])
    (tmp_path / "frames/7.png").write_bytes(b"\x89PNG")
    assert "1 of 20 frames are spoiled" in wince("predict", face_run, tmp_path / "frames", "--out", tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/frames.csv")["prediction"].isna().tolist() == [n == 7 for n in range(20)]


def test_a_folder_of_videos_stands_for_them_and_not_for_its_thumbnail(face_run, images, tmp_path):
    for name in ("a.mp4", "monday/b.MKV"):
        encode(tmp_path / "ward" / name, images[:10])
    cv2.imwrite(str(tmp_path / "ward/folder.jpg"), images[0])
    for _ in range(2):
        wince("predict", face_run, tmp_path / "ward", "--out", tmp_path / "ward/scores", "--video")
    assert sorted(path.name for path in tmp_path.glob("ward/scores/*.csv")) == ["a.csv", "b.csv"]
    with pytest.raises(InputError, match="it holds videos"):
        api.load(face_run).predict(tmp_path / "ward")


def test_a_model_file_runs_no_code(tmp_path):
    torch.save({"weights": print}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="not a wince model"):
        api.load(tmp_path)


@needs_browser
def test_clicking_the_curve_seeks_the_video_and_names_stay_text(face_run, original, make_job, tmp_path):
    name = "<b>=1+1"
    wince("predict", face_run, shutil.copy(original, tmp_path / f"{name}.mp4"), "--out", tmp_path / "out", "--page")
    assert sum(1 for _ in read_frames(tmp_path / f"out/{name}.scored.mp4")) == FRAMES
    fit(job := make_job(target=write_shards(tmp_path / "shards", takes([*"abcd", name, "=1+1"])), test="*=1+1"))
    assert set(pd.read_csv(job.out / "predictions.csv")["subject"]) == {name, "'=1+1"}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for path in (job.out / "report.html", tmp_path / f"out/{name}.html"):
            page.goto(path.as_uri())
            assert name in page.inner_text("body") and not page.locator("b", has_text="1+1").count()
        page.wait_for_function("document.querySelector('video').readyState > 1")
        curve = page.locator("svg.curve")
        curve.click(position={"x": curve.bounding_box()["width"] * 0.75, "y": 20})
        assert page.evaluate("document.querySelector('video').currentTime") == pytest.approx(0.75 * 3, abs=0.05)
