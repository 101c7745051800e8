import cv2
import numpy as np

from wince.shards.video.frames import read_frames
from wince.trainer.inference.predict import Prediction
from wince.trainer.reports.overlay import write_overlay
from wince.trainer.scores.scale import ScoreScale


def test_the_scored_video_keeps_the_clock_through_a_late_start_and_damage(tmp_path):
    (tmp_path / "frames").mkdir()
    for number in range(5):
        content = cv2.imencode(".png", np.full((48, 64, 3), 200, np.uint8))[1].tobytes()
        (tmp_path / f"frames/{number}.png").write_bytes(b"" if number in (0, 3) else content)
    time_s, face = 2 + np.arange(5) / 25, np.array([False, True, True, False, True])
    prediction = Prediction(
        frame=np.arange(5),
        time=time_s,
        score=np.where(face, 1, np.nan),
        face=face,
        box=np.tile([1.0, 1, 9, 9], (5, 1)),
        seconds=2.2,
        threshold=1,
        remarks=[],
    )
    write_overlay(
        tmp_path / "frames",
        tmp_path / "scored.mp4",
        prediction,
        ScoreScale(label="pain", low=0, high=5, threshold=1),
        None,
    )
    times_s, images = zip(*read_frames(tmp_path / "scored.mp4"), strict=True)
    np.testing.assert_allclose(times_s, [0, *time_s])
    assert [image[200, 200, 0] > 100 for image in images] == [False, *face]
