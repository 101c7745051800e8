import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shards.errors import InputError
from shards.units import UnitParser, describe, read_units
from tests.commands import SHARED, needs_shared


def parse(text, **options):
    parser = UnitParser("table", **options)
    return [*parser.feed(text.splitlines()), *parser.close()]


@needs_shared
@pytest.mark.parametrize("name", ["openface1_spaces_crlf", "openface2_trimmed_60fps", "pyfeat2"])
def test_real_tables_read_as_pandas_reads_them(name):
    path = SHARED / f"data/action-units/{name}.csv"
    track, table = read_units(path), pd.read_csv(path, skipinitialspace=True)
    suffix, quality = ("", "FaceScore") if name == "pyfeat2" else ("_r", "confidence")
    columns = [quality if column == "confidence" else column + suffix for column in track.units.columns]
    assert len(columns) == (21 if name == "pyfeat2" else 18) and track.face.any()
    np.testing.assert_allclose(track.values[track.face], table[columns][track.face], rtol=1e-6)
    np.testing.assert_allclose(track.times_s, table["frame"] / 25 if name == "pyfeat2" else table["timestamp"])


def test_failed_frames_are_masked_and_gaps_keep_their_time():
    text = "frame,timestamp,success,AU04_r\n1,0,1,2\n2,0.1,0,3\n3,0.2,1,-nan(ind)\n9,0.8,1,1\n"
    assert parse(text) == [(1, 0, [2]), (2, 0.1, None), (3, 0.2, None), (9, 0.8, [1])]


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, unique=True), min_size=1, max_size=12))
def test_one_face_is_followed_whoever_else_comes_and_goes(frames):
    rows = [f"{i},{face},{i / 10},1,{face}" for i, faces in enumerate(frames) for face in faces]
    text, first = "\n".join(["frame,face_id,timestamp,success,AU04_r", *rows]), frames[0][0]
    for choice, followed in (("", first), ("1", 1)):
        assert [row[2] for row in parse(text, face=choice)] == [
            [followed] if followed in faces else None for faces in frames
        ]


def test_pyfeat_faces_are_followed_by_their_place():
    rows = ["0,0,50,.1,0", "200,0,50,.9,0", "200,0,50,.9,1", "3,0,50,.2,1", "200,0,50,.9,2", ",,,,3"]
    text = "\n".join(["FaceRectX,FaceRectY,FaceRectWidth,AU04,frame", *rows])
    assert [row[2] for row in parse(text, fps=25)] == [[0.1], [0.2], None, None]


def test_a_rate_that_cannot_be_known_is_asked_for(tmp_path):
    (tmp_path / "feat.csv").write_text("AU04,frame,approx_time\n.1,0,00:00\n.1,5,00:00\n")
    with pytest.raises(InputError, match="--fps"):
        read_units(tmp_path / "feat.csv")
    assert read_units(tmp_path / "feat.csv", fps=10).times_s.tolist() == [0, 0.5]


@pytest.mark.parametrize("row", ["2,0.1", "2,0.1,high", "2,-1,1", "2,0.01,1"])
def test_a_broken_row_is_named(row):
    with pytest.raises(InputError, match="table, line 3"):
        parse(f"frame,timestamp,AU04_r\n1,0.05,1\n{row}")


def test_units_have_their_names():
    assert describe("AU04") == "AU4 brow lowerer"
