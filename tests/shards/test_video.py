import cv2
import numpy as np
import pytest

from shards.errors import InputError
from shards.video import measure_duration, read_frames
from tests.commands import SHARED, needs_shared
from tests.makers import encode

NOISE = np.random.default_rng(0).integers(0, 255, (60, 48, 64, 3), np.uint8)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [(".mp4", "libx264"), (".avi", "libx264"), (".avi", "mpeg4"), (".wmv", "wmv2"), (".ts", "libx264")],
)
def test_frames_are_timed_from_the_first(tmp_path, suffix, codec):
    path = encode(tmp_path / f"a{suffix}", np.repeat(NOISE[:1], 30, axis=0), codec=codec)
    np.testing.assert_allclose([time_s for time_s, _ in read_frames(path)], np.arange(30) / 25, atol=1e-3)


def test_dropped_frames_keep_their_gap(tmp_path):
    times_s = [0, 0.04, 0.5, 0.52, 3]
    path = encode(tmp_path / "a.mkv", NOISE[:5], times_s)
    assert [time_s for time_s, _ in read_frames(path)] == times_s and measure_duration(path) >= 3


def test_image_folders_are_rgb_and_in_number_order(tmp_path):
    for number in (10, 2, 1):
        cv2.imwrite(str(tmp_path / f"frame{number}.PNG"), np.full((4, 4, 3), (0, 0, number), np.uint8))
    assert [(t, image[0, 0, 0]) for t, image in read_frames(tmp_path, fps=10)] == [(0, 1), (0.1, 2), (0.2, 10)]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_cut_off_file_is_an_error_not_a_shorter_video(tmp_path, suffix, kept):
    path = encode(tmp_path / f"a{suffix}", NOISE)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=path.name):
        list(read_frames(path))


def test_limits_are_enforced_before_decoding(tmp_path):
    with pytest.raises(InputError, match="8192"):
        next(read_frames(encode(tmp_path / "wide.mp4", np.zeros((1, 16, 8200, 3), np.uint8))))
    with pytest.raises(InputError, match="24 hours"):
        next(read_frames(encode(tmp_path / "long.mkv", NOISE[:2], [0, 90_000])))


@needs_shared
@pytest.mark.parametrize(
    ("name", "frames"),
    {"pyfeat_no_face.mp4": 95, "torchcodec_nasa_13013.mp4": 325, "pyfeat_noface_face.mov": 169}.items(),
)
def test_real_clips_give_the_frames_that_decode(name, frames):
    assert sum(1 for _ in read_frames(SHARED / "data/clips" / name)) == frames
