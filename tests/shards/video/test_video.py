import contextlib
import os
import socket
import threading

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.commands import SHARED, needs_shared
from tests.makers import encode
from wince.shards.plumbing.errors import InputError
from wince.shards.video import streams
from wince.shards.video.frames import lacks_clock, measure_duration, read_frames

NOISE = np.random.default_rng(0).integers(0, 255, (60, 48, 64, 3), np.uint8)
DRIFT = [np.roll(cv2.GaussianBlur(NOISE[0], (0, 0), 1), step, axis=1) // 2 + NOISE[step] // 4 for step in range(40)]
"""Each frame is predicted from its neighbours, and still needs many bytes."""
EVERY_TEN = {"g": "10", "sc_threshold": "0", "x265-params": "log-level=none:open-gop=0:scenecut=0"}


def times_of(media, **options):
    return [time_s for time_s, _ in read_frames(media, **options)]


def packets_of(path):
    with av.open(str(path)) as film:
        return [(packet.pos, packet.size) for packet in film.demux(video=0) if packet.size]


def overwrite(path, start, stop):
    content = bytearray(path.read_bytes())
    content[start:stop] = bytes(stop - start)
    path.write_bytes(content)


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


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(("across", "down"), [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_every_display_matrix_moves_pixels_as_it_says(tmp_path, swapped, across, down):
    (a, b), (c, d) = turn = np.array([[0, down], [across, 0]] if swapped else [[across, 0], [0, down]])
    matrix = [int(value) << 16 for value in (a, b, 0, c, d, 0, 0, 0, 1 << 14)]
    ((_, shown),) = read_frames(encode(tmp_path / "a.mov", NOISE[:1], codec="png", pixels="rgb24", matrix=matrix))
    y, x = np.indices(NOISE[0].shape[:2])
    moved = np.stack([x, y], axis=-1) @ turn
    moved -= moved.min(axis=(0, 1))
    np.testing.assert_array_equal(shown[moved[..., 1], moved[..., 0]], NOISE[0])


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_images_follow_their_exif_orientation(tmp_path, suffix):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        Image.fromarray(NOISE[0]).save(tmp_path / f"{orientation}{suffix}", exif=exif, lossless=True)
    for orientation, (_, image) in enumerate(read_frames(tmp_path), start=1):
        with Image.open(tmp_path / f"{orientation}{suffix}") as stored:
            np.testing.assert_allclose(image, ImageOps.exif_transpose(stored), atol=2)


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".ts"])
def test_a_picture_that_starts_after_the_sound_is_timed_as_a_player_shows_it(tmp_path, suffix):
    times_s = 1.2 + np.arange(20) / 25
    path = encode(tmp_path / f"a{suffix}", DRIFT[:20], times_s, sound_s=6)
    priming_s = 0.025
    np.testing.assert_allclose(times_of(path), times_s, atol=priming_s)
    assert measure_duration(path) == pytest.approx(2, abs=priming_s)


@pytest.mark.parametrize(
    ("suffix", "codec", "pixels"),
    [(".mjpeg", "mjpeg", "yuvj420p"), (".h264", "libx264", "yuv420p"), (".m2v", "mpeg2video", "yuv420p")],
)
def test_a_stream_without_timestamps_takes_the_given_rate(tmp_path, suffix, codec, pixels):
    path = encode(tmp_path / f"a{suffix}", DRIFT[:20], codec=codec, pixels=pixels)
    np.testing.assert_allclose(times_of(path, fps=10), np.arange(20) / 10)
    assert lacks_clock(path) and measure_duration(path, 10) == 2


def test_a_file_with_a_clock_keeps_it(tmp_path):
    path = encode(tmp_path / "a.mp4", DRIFT[:3])
    assert times_of(path, fps=10) == [0, 0.04, 0.08] and not lacks_clock(path)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("name", "codec", "kept"),
    [
        ("a.mp4", "libx264", 0),
        ("a.mp4", "libx264", 0.5),  # The decoder conceals this one.
        ("a.mp4", "libx265", 0),
        ("a.avi", "libx264", 0),
        ("a.avi", "mpeg4", 0.5),
    ],
)
def test_a_bad_packet_spoils_only_the_frames_up_to_the_next_key_frame(tmp_path, name, codec, kept, threads):
    no_cuts = {"sc_threshold": "1000000000"} if codec == "mpeg4" else {}
    path = encode(tmp_path / name, DRIFT, codec=codec, options=EVERY_TEN | no_cuts)
    whole, (start, size) = list(read_frames(path)), packets_of(path)[15]
    overwrite(path, start + int(kept * size), start + size)
    frames = list(read_frames(path, threads=threads))
    spoiled = [number for number, (_, image) in enumerate(frames) if image is None]
    assert [time_s for time_s, _ in frames] == [time_s for time_s, _ in whole]
    assert spoiled == list(range(spoiled[0], 20)) and spoiled[0] > 10
    assert all(np.array_equal(frames[n][1], whole[n][1]) for n in range(40) if n not in spoiled)


def test_frames_lost_from_a_transport_stream_keep_their_numbers(tmp_path):
    path = encode(tmp_path / "a.ts", DRIFT, options=EVERY_TEN)
    whole, packets, content = list(read_frames(path)), packets_of(path), path.read_bytes()
    path.write_bytes(content[: packets[14][0] + 188] + content[packets[17][0] :])
    frames = list(read_frames(path))
    assert [time_s for time_s, _ in frames] == [time_s for time_s, _ in whole] and frames[19][1] is None
    assert all(np.array_equal(frames[n][1], whole[n][1]) for n in (*range(10), *range(20, 40)))


def test_a_damaged_image_keeps_its_place(tmp_path):
    for number in range(3):
        cv2.imwrite(str(tmp_path / f"{number}.png"), NOISE[0])
    (tmp_path / "1.png").write_bytes(b"")
    assert [image is None for _, image in read_frames(tmp_path)] == [False, True, False]


def test_a_file_that_is_nearly_all_damaged_is_an_error(tmp_path):
    path = encode(tmp_path / "a.mp4", DRIFT, options={"bf": "0", "sc_threshold": "0"})
    start, size = packets_of(path)[2]
    overwrite(path, start, start + size)
    with pytest.raises(InputError, match="38 of its 40 frames are damaged"):
        times_of(path)


@pytest.mark.parametrize(
    ("name", "codec", "muxing"),
    [
        ("a.mp4", "libx264", {}),
        ("a.mp4", "libx264", {"movflags": "faststart"}),
        ("a.mkv", "libx264", {}),
        ("piped.mkv", "libx264", {"live": "1"}),
        ("a.webm", "libvpx", {}),
        ("a.avi", "libx264", {}),
        ("a.ts", "libx264", {}),
        ("a.m2ts", "libx264", {}),
        ("a.wmv", "wmv2", {}),
        ("a.flv", "libx264", {}),
    ],
)
def test_a_cut_off_file_is_an_error_not_a_shorter_video(tmp_path, name, codec, muxing):
    path = encode(tmp_path / name, NOISE, codec=codec, muxing=muxing)
    content = path.read_bytes()
    assert len(times_of(path)) == len(NOISE)
    for size in (0, len(content) // 2 + 1, int(0.97 * len(content)), packets_of(path)[-5][0] + 2 * 188):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match=path.name):
            times_of(path)


@pytest.mark.parametrize("kind", ["pipe", "fifo", "tcp"])
@pytest.mark.parametrize("sends", [False, True])
def test_a_stream_that_falls_silent_ends_with_a_message(tmp_path, monkeypatch, kind, sends):
    monkeypatch.setattr(streams, "SILENCE_S", 0.3)
    content = encode(tmp_path / "a.mkv", DRIFT[:10], muxing={"live": "1"}).read_bytes() * sends
    with contextlib.ExitStack() as stack:
        if kind == "tcp":
            server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
            threading.Thread(target=lambda: stack.enter_context(server.accept()[0]).sendall(content)).start()
        else:
            os.mkfifo(tmp_path / "fifo")
            pipe = stack.enter_context((tmp_path / "fifo").open("r+b", buffering=0))
            pipe.write(content)
            address = f"pipe:{pipe.fileno()}" if kind == "pipe" else tmp_path / "fifo"
        frames = []
        with pytest.raises(InputError, match=r"nothing arrived for 0\.3 s"):
            frames.extend(read_frames(address))
    assert len(frames) == 10 * sends


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_skin_in_hdr_looks_as_it_does_in_standard_video(tmp_path, transfer):
    skin = np.array([[224, 172, 140], [141, 85, 56], [70, 45, 35], [128, 128, 128]])
    to_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * (skin / 255) ** 2.4 @ to_2020.T
    if transfer == "smpte2084":
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * (nits @ [0.2627, 0.6780, 0.0593] / 1000)[:, None] ** (-1 / 6)
        bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(0.1)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    luma = signal @ [0.2627, 0.6780, 0.0593]
    planes = [64 + 876 * luma, *(512 + 896 * (signal[:, i] - luma) / span for i, span in ((2, 1.8814), (0, 1.4746)))]
    with av.open(str(tmp_path / "a.mp4"), "w") as film:
        tags = f"transfer={transfer}:colorprim=bt2020:colormatrix=bt2020nc"
        stream = film.add_stream("libx265", 25, {"x265-params": f"lossless=1:bframes=0:log-level=none:{tags}"})
        stream.width, stream.height, stream.pix_fmt = 64, 64, "yuv444p10le"
        frame = av.VideoFrame(64, 64, "yuv444p10le")
        for plane, values in zip(frame.planes, planes, strict=True):
            plane.update(np.repeat(values.round().astype("<u2"), plane.buffer_size // 8))
        film.mux([*stream.encode(frame), *stream.encode()])
    ((_, image),) = read_frames(tmp_path / "a.mp4")
    np.testing.assert_allclose(image[8::16, 32], skin, atol=3)


def test_limits_are_enforced_before_decoding(tmp_path):
    with pytest.raises(InputError, match="8192"):
        next(read_frames(encode(tmp_path / "wide.mp4", np.zeros((1, 16, 8200, 3), np.uint8))))
    with pytest.raises(InputError, match="24 hours"):
        next(read_frames(encode(tmp_path / "long.mkv", NOISE[:2], [0, 90_000])))


@needs_shared
@pytest.mark.parametrize(
    ("name", "frames"),
    {
        "intel_again.mkv": 77,
        "clm_cap12_edit.webm": 1316,
        "pyfeat_no_face.mp4": 95,
        "torchcodec_nasa_13013.mp4": 325,
        "pyfeat_noface_face.mov": 169,
    }.items(),
)
def test_real_clips_give_the_frames_that_decode(name, frames):
    assert sum(image is not None for _, image in read_frames(SHARED / "data/clips" / name)) == frames
