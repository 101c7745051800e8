import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.commands import SHARED, needs_shared
from wince.shards.plumbing.errors import InputError
from wince.shards.tables.unit_people import MOST_TRACKS
from wince.shards.tables.units import UnitParser, describe, lacks_clock, read_units


def parse(text, **options):
    parser = UnitParser("table", **options)
    return list(parser.close(text.splitlines()))


@needs_shared
@pytest.mark.parametrize("name", ["openface1_spaces_crlf", "openface2_trimmed_60fps", "pyfeat2"])
def test_real_tables_read_as_pandas_reads_them(name):
    path = SHARED / f"data/action-units/{name}.csv"
    track, table = read_units(path), pd.read_csv(path, skipinitialspace=True)
    suffix, quality = ("", "FaceScore") if name == "pyfeat2" else ("_r", "confidence")
    columns = [quality if column == "confidence" else column + suffix for column in track.units.columns]
    assert len(columns) == (21 if name == "pyfeat2" else 18) and track.face.any() and track.people == 1
    np.testing.assert_allclose(track.values[track.face], table[columns][track.face], rtol=1e-6)
    np.testing.assert_allclose(track.times_s, table["frame"] / 25 if name == "pyfeat2" else table["timestamp"])


def test_failed_frames_are_masked_and_gaps_keep_their_time():
    text = "frame,timestamp,success,AU04_r\n1,0,1,2\n2,0.1,0,3\n3,0.2,1,-nan(ind)\n9,0.8,1,1\n"
    assert parse(text) == [(1, 0, [2]), (2, 0.1, None), (3, 0.2, None), (9, 0.8, [1])]


def ids_table(frames):
    """Each frame lists its face_ids. AU4 is the id."""
    rows = [f"{i},{face},{i / 10},1,{face}" for i, faces in enumerate(frames) for face in faces]
    return "\n".join(["frame,face_id,timestamp,success,AU04_r", *rows])


def placed_table(tool, frames):
    """Each frame lists its faces as (x, size, AU4). Ids go by the order of the rows, as they may in OpenFace."""
    outline = [f"{axis}_{point}" for point in (0, 8, 16, 19, 24) for axis in "xy"]
    header, cells = {
        "py-feat": ("FaceRectX,FaceRectY,FaceRectWidth,FaceRectHeight,AU04", lambda x, s: [x, 50, s, s]),
        "landmarks": (",".join([*outline, "AU04_r"]), lambda x, s: [x, 50, x, 50 + s, x + s, 50, x, 50, x, 50]),
        "pose": ("pose_Tx,pose_Ty,pose_Tz,AU04_r", lambda x, s: [150 * (x + s / 2) / s, 75 + 7500 / s, 75_000 / s]),
    }[tool]
    rows = [
        [i, *[rank] * (tool != "py-feat"), *cells(x, size), unit]
        for i, faces in enumerate(frames)
        for rank, (x, size, unit) in enumerate(faces)
    ]
    return "\n".join([f"frame,{'face_id,' * (tool != 'py-feat')}{header}", *(",".join(map(str, row)) for row in rows)])


def read(tmp_path, text, **options):
    (tmp_path / "units.csv").write_text(text)
    return read_units(tmp_path / "units.csv", **options)


def brow(track):
    values = track.values[:, track.units.columns.index("AU04")].tolist()
    return [value if face else None for value, face in zip(values, track.face, strict=True)]


PLACED = pytest.mark.parametrize("tool", ["py-feat", "landmarks", "pose"])
PATIENT, VISITOR = (400, 100, 1), (50, 160, 5)


@pytest.mark.parametrize(
    ("frames", "followed", "people"),
    [
        ([[0]] * 5 + [[1]] * 7 + [[0]] * 2, [0] * 5 + [1] * 7 + [0] * 2, 1),
        ([[0]] + [[0, 1]] * 3 + [[1]] * 6, [None] + [1] * 9, 2),
        ([[0]] * 2 + [[0, 1]] * 3 + [[1, 2]] * 3 + [[2]] * 4, [0] * 5 + [2] * 7, 2),
        ([[0, 1]] * 3 + [[1]] * 3 + [[2]] * 9, [1] * 6 + [2] * 9, 2),
    ],
)
def test_ids_that_never_meet_are_one_person(tmp_path, frames, followed, people):
    track = read(tmp_path, ids_table(frames))
    assert (brow(track), track.people) == (followed, people)


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, unique=True), max_size=12))
def test_a_face_id_is_followed_whoever_else_comes_and_goes(frames):
    frames = [[1], *frames]
    assert [row[2] for row in parse(ids_table(frames), face="1")] == [[1] if 1 in ids else None for ids in frames]


@pytest.mark.parametrize(
    ("face", "cause"),
    [("", "2 people.*0 or 1"), ("left", "neither their places"), ("7", "face_id 7"), ("30x50", "frame's size")],
)
def test_a_choice_that_the_table_cannot_settle_is_an_error(tmp_path, face, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, ids_table([[0, 1]] * 4), face=face)


def test_faces_that_nothing_tells_apart_are_an_error():
    with pytest.raises(InputError, match="frame 1 has several faces"):
        parse("frame,AU04\n0,.1\n1,.9\n1,.1", fps=25)


@PLACED
@given(st.lists(st.tuples(st.integers(-30, 30), st.booleans()), min_size=20, max_size=40), st.randoms())
def test_the_patient_is_followed_among_visitors_and_false_detections(tool, steps, random):
    frames, expected, x = [[VISITOR]] * 2, [None] * 2, 1500
    for i, (step, hidden) in enumerate(steps):
        hidden &= i % 5 == 1
        x += step * (not hidden)
        faces = [(x, 100, 1)] * (not hidden) + [VISITOR] * (i < 8) + [(3000 + 900 * i, 300, 4)] * (hidden or i == 9)
        frames.append(random.sample(faces, len(faces)))
        expected.append(None if hidden else [1])
    assert [row[2] for row in parse(placed_table(tool, frames), fps=25)] == expected


@PLACED
@pytest.mark.parametrize(("face", "unit"), [("", 5), ("largest", 5), ("left", 5), ("right", 1)])
def test_people_who_stay_equally_long_are_chosen_by_size_or_as_asked(tmp_path, tool, face, unit):
    track = read(tmp_path, placed_table(tool, [[PATIENT, VISITOR], [VISITOR, PATIENT]] * 3), face=face, fps=25)
    assert (brow(track), track.people) == ([unit] * 6, 2)


def test_a_face_id_names_a_person_where_there_are_places(tmp_path):
    frames = [[PATIENT, VISITOR]] * 4 + [[VISITOR, PATIENT]] * 2
    assert brow(read(tmp_path, placed_table("landmarks", frames), face="0", fps=25)) == [1] * 6


def test_a_point_chooses_where_the_frames_size_is_known(tmp_path):
    header, *rows = placed_table("py-feat", [[VISITOR, PATIENT]] * 3).splitlines()
    text = "\n".join([f"{header},FrameWidth,FrameHeight", *(f"{row},1000,200" for row in rows)])
    assert brow(read(tmp_path, text, face="45x50", fps=25)) == [1] * 3


def test_a_visitor_who_walks_past_the_hidden_patient_is_not_scored(tmp_path):
    frames = [[PATIENT] * (abs(x - 400) > 60) + [(x, 100, 5)] for x in range(100, 700, 20)] + [[PATIENT]] * 30
    track = read(tmp_path, placed_table("py-feat", frames), fps=25)
    assert brow(track) == [1 if PATIENT in faces else None for faces in frames]


def test_a_row_without_its_box_costs_only_that_frame(tmp_path):
    frames = [[("", 100, 1), VISITOR], *[[PATIENT, VISITOR]] * 3, *[[PATIENT]] * 4]
    assert brow(read(tmp_path, placed_table("py-feat", frames), fps=25)) == [None] + [1] * 7


def test_a_face_found_twice_is_one_person(tmp_path):
    track = read(tmp_path, placed_table("py-feat", [[PATIENT, (405, 104, 1)]] * 4 + [[(405, 104, 1)]] * 4), fps=25)
    assert track.face.all() and track.people == 1


def test_a_stream_corrects_its_choice_and_forgets_false_detections():
    frames = [[VISITOR]] * 2 + [[(3000 + 900 * i, 300, 4), PATIENT] for i in range(200)]
    parser = UnitParser("table", fps=25)
    rows = [row for line in placed_table("py-feat", frames).splitlines() for row in parser.feed([line])]
    rows += parser.close()
    assert [row[0] for row in rows] == list(range(202)) and [row[2] for row in rows[5:]] == [[1]] * 197
    assert len(parser.seen.tracks) <= MOST_TRACKS


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(("stamp", "frames"), [("0.000", 2), ("0", 5), ("", 5)])
def test_a_clock_that_stands_still_gives_way_to_the_rate(tmp_path, first, stamp, frames):
    text = "frame,timestamp,AU04_r\n" + "".join(f"{first + i},{stamp},1\n" for i in range(frames))
    np.testing.assert_allclose(read(tmp_path, text, fps=10).times_s, np.arange(frames) / 10)
    assert lacks_clock(tmp_path / "units.csv")
    for without_a_rate in (lambda: read(tmp_path, text), lambda: parse(text)):
        with pytest.raises(InputError, match="--fps"):
            without_a_rate()


def test_a_table_with_a_clock_keeps_it(tmp_path):
    assert read(tmp_path, ids_table([[0]] * 3), fps=1).times_s.tolist() == [0, 0.1, 0.2]
    assert not lacks_clock(tmp_path / "units.csv")


@pytest.mark.parametrize("fps", [50, 30])
def test_sewas_times_are_restored_from_four_digits(tmp_path, fps):
    """Its script prints each row with NumPy, which turns to exponents when the row's values lie far apart."""
    times_s = np.arange(110 * fps) / fps
    rows = np.column_stack(
        [times_s, np.full(len(times_s), 0.98), np.random.default_rng(0).choice([0.01, 1], 110 * fps)]
    )
    lines = [np.array2string(row, precision=3, separator=";")[1:-1].replace(" ", "") for row in rows]
    text = "name;frameTime;confidence;AU04_r\n" + "".join(f"'Train_DE_01';{line}\n" for line in lines)
    assert "1.001e+02" in text
    np.testing.assert_allclose(read(tmp_path, text).times_s, times_s, atol=0.005)


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize("numbered", [True, False])
def test_openface_3_gives_units_only_to_the_face_that_it_measured(tmp_path, delimiter, numbered):
    patient, visitor = [400.0, 50, 520, 170, 0.99, *[0] * 10], [10.0, 10, 70, 70, 0.9, *[0] * 10]
    rows = []
    for frame, faces in enumerate([[patient], [patient, visitor], [], [visitor, patient], [patient, visitor]]):
        units = [[0.0, 0.0, frame / 8, 0.0, 0.0, 0.0, 0.0, 0.5]]
        rows += [(frame, rank, box, units) for rank, box in enumerate(faces)] or [(frame, None, None, None)]
    table = pd.DataFrame(rows, columns=["frame_index", "face_id", "face_detection", "action_units"])
    table.insert(0, "timestamp", "2025-06-10 08:50:06")
    table = table if numbered else table.drop(columns="frame_index")
    track = read(tmp_path, table.to_csv(index=False, sep=delimiter), fps=10)
    assert track.units.tool == "openface3" and track.units.columns[-2:] == ("AU26", "confidence")
    assert brow(track) == [0, 0.125, None, None, 0.5] and track.people == 2
    assert track.times_s.tolist() == [0, 0.1, 0.2, 0.3, 0.4]


@pytest.mark.parametrize("per_second", [1, 1000])
def test_libreface_is_timed_alike_in_seconds_and_milliseconds(tmp_path, per_second):
    rows = "".join(f"{frame},{frame / 25 * per_second},1,0.5,{frame},Neutral\n" for frame in (0, 1, 4))
    track = read(tmp_path, f"frame_idx,frame_time_in_ms,au_4,au_12_intensity,au_4_intensity,facial_expression\n{rows}")
    assert (track.units.tool, track.units.columns) == ("libreface", ("AU04", "AU12"))
    assert brow(track) == [0, 1, 4] and track.times_s.tolist() == [0, 0.04, 0.16]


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
