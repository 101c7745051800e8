import datetime as dt
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from shards.corpora.table import read
from shards.errors import InputError
from shards.recording import Reading
from shards.tables import Row, as_text, from_text
from tests.makers import encode

CLEAN = "video,subject,start,end,score\nvidéos/a 1.mp4,007,0,2.5,1.5\nvidéos/a 1.mp4,007,65,70,3\nb.mp4,Zoë,,,\n"
FORMS = {
    "semicolons": CLEAN.replace(",", ";").replace("2.5", "2,5").replace("1.5", "1,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "mark": "\ufeff" + CLEAN,
    "case": CLEAN.replace("video,subject", "Video,SUBJECT").replace("b.mp4", "B.MP4"),
    "order": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\r\n"),
    "title": "Ward 3; pain scores\n\n" + CLEAN,
    "clock": CLEAN.replace("65,70", "1:05,0:01:10"),
    "windows": CLEAN.replace("/", "\\").replace("\n", "\r\n"),
    "decomposed": CLEAN.replace("é", "e\u0301").replace("ë", "e\u0308"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    shutil.copy(encode(folder / "vidéos/a 1.mp4", np.zeros((75, 16, 16, 3), np.uint8), rate=1), folder / "b.mp4")
    return folder


def read_form(folder, content, **options):
    (folder / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(folder / "labels.csv", Reading(**options))


def test_the_clean_table_reads_as_written(folder):
    first, second = read_form(folder, CLEAN).recordings
    assert (first.name, first.subject, second.subject) == ("vidéos/a 1.mp4", "007", "Zoë")
    assert first.labels["score"].intervals == ((0, 2.5, 1.5), (65, 70, 3))
    assert not second.labels["score"].intervals


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_reads_as_the_clean_table(folder, form):
    assert read_form(folder, FORMS[form]) == read_form(folder, CLEAN)


def test_excel_cells_read_as_excel_shows_them(folder):
    book = Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (
        ["Ward 3"],
        ["Video", "Subject", "Start", "End", "Score"],
        ["vidéos/a 1.mp4", 7, 0, 2.5, 1.5],
        ["vidéos/a 1.mp4", "007", dt.time(1, 5), dt.time(0, 1, 10), 3],
        ["b.mp4", "Zoë"],
    ):
        sheet.append(row)
    sheet["B3"].number_format, sheet["C4"].number_format = "000", "h:mm"
    book.save(folder / "labels.xlsx")
    assert read(folder / "labels.xlsx", Reading()) == read_form(folder, CLEAN)


def test_all_problems_are_listed_at_once_with_their_lines(folder):
    rows = {
        "gone.mp4,p,0,1,1": "no file 'gone.mp4'",
        "b.mp4,p,4.5,2,1": "not after 'start'",
        "b.mp4,p,0,1,high": "not a number",
        "b.mp4,p,80,90,1": "lasts 75.00 s",
        "b.mp4,P,1,2,1": "look like one person",
        "b.mp4,q,2,3,1": "'p' above",
        "b.mp4,p,2,3,2": "an earlier row",
        "b.mp4,p,3,4,1,5": "more cells",
        'b.mp4,p,4,"5,250",1': "may be 5.25 or 5250",
    }
    with pytest.raises(InputError) as raised:
        read_form(folder, "\n".join(["video,subject,start,end,score", *rows]))
    for line, (message, cause) in enumerate(zip(str(raised.value).splitlines(), rows.values(), strict=True), start=2):
        assert f"labels.csv, line {line}: " in message and cause in message


def test_misnamed_time_columns_do_not_become_whole_video_scores(folder):
    with pytest.raises(InputError, match="looks like a time"):
        read_form(folder, "video,subject,start (s),end (s),score\nb.mp4,p,0,1,1")


def test_frame_labels_join_their_video(folder):
    (folder / "frames.csv").write_text("video,time,score\nb.mp4,1,2\nb.mp4,0,4\n")
    label = read_form(folder, CLEAN, frame_labels=folder / "frames.csv").recordings[1].labels["score"]
    assert (label.times_s, label.values) == ((0, 1), (4, 2))


@given(st.integers(0, 23), st.integers(0, 59), st.integers(0, 5999), st.sampled_from(".,"))
def test_every_spelling_of_a_time_is_the_same_time(hours, minutes, hundredths, mark):
    seconds, total = hundredths / 100, 3600 * hours + 60 * minutes + hundredths / 100
    for text in (f"{hours}:{minutes:02d}:{seconds:05.2f}", f"{60 * hours + minutes}:{seconds:05.2f}", f"{total:.2f}"):
        assert Row(1, {"t": text.replace(".", mark)}, False, False).seconds("t") == round(total, 2)


@given(st.text("='+-@a1\t"))
def test_text_survives_being_guarded_against_spreadsheets(text):
    assert from_text(as_text(text)) == text and not as_text(text).startswith(tuple("=+-@\t"))
