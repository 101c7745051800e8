import datetime as dt
import shutil
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from tests.makers import encode
from wince.shards.corpora.table.reader import parse_columns, read
from wince.shards.corpora.table.scores import above_their_surroundings, parse_scale
from wince.shards.plumbing.csv_out import as_text, from_text
from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import ShardOptions
from wince.shards.tables import sheets as tables
from wince.shards.tables.sheets import Row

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
    for name, seconds in (("c", 3), ("d", 3), ("long", 900), ("longer", 1000)):
        encode(folder / f"{name}.mp4", np.zeros((seconds, 16, 16, 3), np.uint8), rate=1)
    return folder


def read_form(folder, content, **options):
    (folder / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(folder / "labels.csv", ShardOptions(**options))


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
    assert read(folder / "labels.xlsx", ShardOptions()) == read_form(folder, CLEAN)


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


def intervals(corpus):
    return [recording.labels["score"].intervals for recording in corpus.recordings]


def scored(scores):
    return "video,subject,start,end,score\n" + "".join(
        f"b.mp4,p,{i},{i + 1},{y}\n" for i, y in enumerate(scores.split())
    )


@pytest.mark.parametrize(
    "scores",
    [
        "999 0 2 6",
        "88 0 2 6",
        "99 99 0 1",
        "88 99 0 4 10",
        "55 0 2 6",
        "999 0 40 100",
        "777 888 999 0 5",
        "9 -1 -.4 .2 1",
        "-1 0 2 6",
        "-1 -1 0 3",
        "-9 -1 0 1 2 3 4 5",
        "-99 0 50",
        "-999 -.5 -.1 .3",
        "995 996 997 0 3 6",
        "-7 -8 -9 0 3 6",
        "-1 -2 0 2 6",
        "-99 -2 -1 0 1 2",
        "99 -5 -3 -1 0 2 5",
        "9 0 .2 .8 1",
    ],
)
def test_a_code_for_missing_is_no_score(folder, scores):
    with pytest.raises(InputError, match=f"line 2: the score {scores.split()[0]} .*--scale"):
        read_form(folder, scored(scores))
    assert read_form(folder, scored(scores), scale=parse_scale("-999:999")).scales["score"].high == 999


@pytest.mark.parametrize(
    "scores",
    [
        "0 0 0 0 7",
        "0 0 1 10",
        "0 1 2 16",
        "0 0 0 70",
        "0 5 10 80",
        "0 3 8 65 72 100",
        "0 12 35 88",
        "-.5 0 .8",
        "-1 -.2 .1 1",
        "-2 -1 0 1 2 3",
        "0 .01 .02 1",
        "0 250 480 900",
        "40",
    ],
)
def test_ordinary_scores_are_not_questioned(folder, scores):
    assert [span[2] for span in intervals(read_form(folder, scored(scores)))[0]] == [*map(float, scores.split())]


@pytest.mark.parametrize("text", ["10", "5:5", "10:0", "a:b", "0:1e999", "0:5:10", ""])
def test_a_scale_has_two_ends_in_order(text):
    with pytest.raises(InputError, match="--scale 0:10"):
        parse_scale(text)


@pytest.mark.parametrize(
    "later", ["ok", '"ouch', 'a 5" cut', '"', '"closed"', "x" * 200_000], ids=lambda note: note[:9]
)
@pytest.mark.parametrize("separator", ",;")
def test_a_stray_quote_swallows_no_row(folder, later, separator):
    text = f'video,subject,score,notes\nc.mp4,p,1,ok\nb.mp4,p,2,"it hurts\nd.mp4,q,3,{later}\n'
    with pytest.raises(InputError, match="line 3: a quote opens"):
        read_form(folder, text.replace(",", separator))


@pytest.mark.parametrize(
    ("line", "text"),
    [
        (1, 'video,subject,score,"notes\nb.mp4,p,1,x\nc.mp4,q,2,y'),
        (1, 'video,subject,score,"notes\nb.mp4,p,1,x"\nc.mp4,q,2,y'),
        (2, 'video,subject,score,notes\nb.mp4,p,1,"x\nc.mp4,q,,y"'),
        (2, 'notes,video,subject,score\n"x,b.mp4,p,1\ny",c.mp4,q,2'),
    ],
)
def test_a_stray_quote_is_found_wherever_it_opens(folder, line, text):
    with pytest.raises(InputError, match=f"line {line}: a quote opens"):
        read_form(folder, text)


def test_a_quoted_note_may_have_lines_and_commas(folder):
    text = 'notes,video,subject,score\n"first,\nthen, ""ouch"", and, so, on" ,b.mp4,p,2\n,c.mp4,q,"3"'
    assert intervals(read_form(folder, text)) == [((0, None, 2),), ((0, None, 3),)]


def with_columns(header, first, second, videos="c d"):
    one, other = videos.split()
    return f"video,subject,score,{header}\n{one}.mp4,p,1,{first}\n{other}.mp4,q,2,{second}\n"


@pytest.mark.parametrize(
    "columns",
    [
        ("pain_start,pain_end", "1,2", "1,2"),
        ("von,bis", "1,3", "0,3"),
        ("fin,début", "2,1", "2,0"),
        ("开始,备注,结束", "0.5,x,1.5", "1.2,y,2.5"),
        ("inicio,fin", "30,400", ",", "long longer"),
        ("Beginn (ms),Ende (ms)", "500,1500", "0,2000"),
        ("bild_von,bild_bis", "25,50", "10,70"),
        ("Zeitpunkt", "0:01", "0:02"),
        ("Abschnitt", "0:01-0:02", "0:00-0:01"),
        ("pain_onset,duration", "2,1", "1,1"),
        ("frame", "12", "40"),
        ("inizio,note,fine", "1,x,2", "0,y,2"),
        ("Anfang,Dauer", "2,0.5", "0.5,1"),
        ("Anfang,Länge", "20,60", "400,30", "long longer"),
        ("trial_von,trial_bis", "1,2", "0,2"),
        ("tijd", "0.5", "2.4"),
        ("in,out", "00:00:01:05,00:00:02:10", "00:00:00:05,00:00:02:10"),
        ("de,à", "0m1s,0m2s", "PT0S,PT2S"),
        ("alku,loppu", "500,1500", "700,2000"),
        ("od,do", "25,50", "0,70"),
        ("开始,结束", "1秒,2秒", "0秒,2秒"),
        ("interval", "1 to 2", "0 to 2"),
        (",", "1,2", "0,2"),
        ("Zeit,Zeit", "1,2", "0,2"),
    ],
    ids=lambda columns: columns[0],
)
def test_times_under_any_name_do_not_become_whole_video_scores(folder, columns):
    with pytest.raises(InputError, match=r"line 2: .*looks like a time.*--column"):
        read_form(folder, with_columns(*columns))
    whole = read_form(folder, with_columns(*columns), columns=parse_columns(["start="]))
    assert intervals(whole) == [((0, None, 1),), ((0, None, 2),)]


@pytest.mark.parametrize("videos", ["c d", "long longer"])
@pytest.mark.parametrize(
    "columns",
    [
        ("age,weight,height", "34,70.5,180", "61,82,165"),
        ("Alter,Gewicht", "34,70", "61,82"),
        ("visit,dose", "1,2", "1,2.5"),
        ("date,time of day", "2024-01-05,09:30", "05.01.2024,14:15"),
        ("start_date,end_date", "2024-01-05,2024-01-09", "2024-02-01,2024-03-01"),
        ("start_time,end_time", "09:30:00,09:45:00", "14:15:00,14:30:00"),
        ("redcap_repeat_instance,sex,pain_complete", "1,0,2", "1,1,2"),
        ("age_group,notes", "18-30,slept 2 h", "31-50,"),
        ("fps,frames", "25,75", "25,75"),
        ("width,height", "720,1280", "720,1280"),
        ("hr,spo2,temp", "70,97,36.6", "65,98,37.2"),
        ("days_since_surgery,ward_code", "1,2", "0.5,3"),
        ("confidence", "0.9", "0.2"),
    ],
    ids=lambda columns: columns[0],
)
def test_other_columns_are_not_questioned(folder, columns, videos):
    assert intervals(read_form(folder, with_columns(*columns, videos))) == [((0, None, 1),), ((0, None, 2),)]


def test_among_several_time_columns_none_is_suggested(folder):
    text = with_columns("Time offset (s),Coding duration,Start (s),Stop (s)", "0,2.5,0.5,2", "0,1.5,1,2")
    with pytest.raises(InputError, match=r"'start \(s\)'.*'stop \(s\)'.*start=NAME"):
        read_form(folder, text)


def test_other_ratings_of_long_videos_are_not_questioned(folder):
    assert read_form(folder, with_columns("pain_rest,pain_moving", "1,6", "0,8", "long longer")).recordings


def test_a_time_among_intervals_is_one_moment(folder):
    text = "video,subject,start,end,time,score\nb.mp4,p,0,1,14:30,2\nb.mp4,p,,,1,6\n"
    label = read_form(folder, text).recordings[0].labels["score"]
    assert (label.intervals, label.times_s, label.values) == (((0, 1, 2),), (1,), (6,))


def test_an_unread_end_does_not_shrink_intervals_to_moments(folder):
    with pytest.raises(InputError, match="one moment"):
        read_form(folder, "video,subject,time,bis,score\nb.mp4,p,0,20,2\nb.mp4,p,20,40,3\n")


EXPORTS = {
    "REDCap": (
        "record_id,redcap_repeat_instrument,age,file,Pain onset,Pain end,nrs\n"
        "p,,54,,,,\np,pain,,b.mp4,00:01,00:03,4\np,pain,,b.mp4,00:03,00:05,2\n",
        "subject=record_id|video=file|start=Pain onset|end=pain  END|score=nrs",
    ),
    "ELAN": (
        '"Begin Time - ss.msec"\t"End Time - ss.msec"\t"Who"\t"Pain"\t"File"\n'
        "1.0\t3.0\tp\t4\tb.eaf\n3.0\t5.0\tp\t2\tb.eaf",
        "start=Begin Time - ss.msec|end=End Time - ss.msec|subject=Who|score=Pain|video=File",
    ),
    "ELAN without a header": (
        "pain\tp\t00:00:01.000\t00:00:03.000\t4\tb.eaf\npain\tp\t00:00:03.000\t00:00:05.000\t2\tb.eaf\n",
        "subject=2|start=3|end=4|score=5|video=6",
    ),
    "BORIS": (
        "Observation id,Media file,Subject,Modifiers,Behavior type,Start (s),Stop (s),Duration (s)\n"
        "p,T:/Coding/b.mp4,No focal subject,4,STATE,1.000,3.000,2.000\n"
        "p,T:/Coding/b.mp4,No focal subject,,POINT,2.000,2.000,NA\n"
        "p,T:/Coding/b.mp4,No focal subject,2,STATE,3.000,5.000,2.000\n",
        "subject=Observation id|video=Media file|score=Modifiers|start=Start (s)|end=Stop (s)",
    ),
    "BORIS, tabular": (
        "Observation id\tp\n\nPlayer #1\tb.mp4\n\nTime\tMedia file path\tTotal length\tSubject\tModifier 1\tStatus\n"
        "1.000\tb.mp4\t75.0\tp\t4\tSTART\n2.000\tb.mp4\t75.0\tnurse\t\tPOINT\n3.000\tb.mp4\t75.0\tp\t2\tSTART\n"
        "3.000\tb.mp4\t75.0\tp\t4\tSTOP\n5.000\tb.mp4\t75.0\tp\t2\tSTOP\n",
        "video=Media file path|score=Modifier 1",
    ),
    "Observer, without durations": (
        "Time_Relative_hmsf;Observation;Subject;Modifier_1;Event_Type\n00:00:01.000;b;p;4;State start\n"
        "00:00:03.000;b;p;4;State stop\n00:00:03.000;b;p;2;State start\n00:00:05.000;b;p;2;State stop\n",
        "time=Time_Relative_hmsf|video=Observation|score=Modifier_1",
    ),
    "Observer": (
        "Time_Relative_sf;Duration_sf;Observation;Subject;Modifier_1;Event_Type\n"
        "1;2;b;p;4;State start\n3,001;0;b;p;4;State stop\n3;2;b;p;2;State start\n5;0;b;p;2;State stop\n",
        "start=Time_Relative_sf|duration=Duration_sf|video=Observation|score=Modifier_1",
    ),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_other_tools_exports_read_without_editing(folder, tool):
    text, pairs = EXPORTS[tool]
    expected = read_form(folder, "video,subject,start,end,score\nb.mp4,p,1,3,4\nb.mp4,p,3,5,2")
    assert read_form(folder, text, columns=parse_columns(pairs.split("|"))) == expected


def test_a_point_event_labels_one_moment(folder):
    text = "video,subject,score,Behavior type,start,end\nb.mp4,p,4,STATE,1.0,3.0\nb.mp4,p,3,POINT,2.5,2.5"
    label = read_form(folder, text).recordings[0].labels["score"]
    assert (label.intervals, label.times_s, label.values) == (((1, 3, 4),), (2.5,), (3,))


@pytest.mark.parametrize("events", ["START", "STOP", "START START STOP", "STOP START"])
def test_a_state_needs_both_of_its_rows(folder, events):
    text = "video,subject,score,time,status\n" + "".join(f"b.mp4,p,4,{i},{e}\n" for i, e in enumerate(events.split()))
    with pytest.raises(InputError, match=r"line 2: the score 4 (starts|stops)"):
        read_form(folder, text)


def test_two_files_of_another_machine_do_not_become_one(folder):
    with pytest.raises(InputError, match="would both be"):
        read_form(folder, "video,subject,start,end,score\nC:/day1/b.mp4,p,0,1,1\nC:/day2/b.mp4,p,1,2,2")


def test_a_column_option_that_names_nothing_is_refused(folder):
    for pairs, cause in ((["group=wrad"], "no column 'wrad'"), (["pain=x"], "OURS is"), (["end=a", "end=b"], "twice")):
        with pytest.raises(InputError, match=cause):
            read_form(folder, CLEAN, columns=parse_columns(pairs))


@pytest.mark.parametrize("inner", ["1,2,", "0,2,", ",,1.5"])
@pytest.mark.parametrize("outer", ["0,3,", ",,"])
def test_no_score_is_above_that_of_an_interval_around_it(folder, inner, outer):
    text = f"video,subject,start,end,time,score\nb.mp4,p,{inner},4\nb.mp4,p,{outer},"
    with pytest.raises(InputError, match=r"line 2: the score 4 is above the 1 of .*line 3"):
        read_form(folder, text + "1")
    assert read_form(folder, text + "4").recordings


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(1, 5), st.integers(0, 3)), min_size=1, max_size=12))
def test_nesting_is_found_as_by_comparing_every_pair(rows):
    spans = [(start, start + length, score) for start, length, score in rows]
    pairs = {
        (i, j)
        for i, a in enumerate(spans)
        for j, b in enumerate(spans)
        if b[0] <= a[0] and a[1] <= b[1] and a[2] > b[2]
    }
    found = dict(above_their_surroundings(np.array(spans, float)))
    assert set(found.items()) <= pairs and found.keys() == dict(pairs).keys()


HEADER = ["video", "subject", "start", "end", "score"]


def workbook(folder, change=lambda book: None, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(folder / "labels.xlsx")
    return folder / "labels.xlsx"


def rewritten(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new))
    return path


def test_a_workbook_reads_as_its_visible_sheets_with_their_merged_cells(folder):
    def change(book):
        book["draft"].sheet_state = "hidden"
        book["east"].merge_cells("A2:A3")
        book["east"].merge_cells("B2:B3")

    path = workbook(
        folder,
        change,
        draft=[HEADER, ["b.mp4", "p", 0, 1, 9]],
        east=[HEADER, ["b.mp4", "p", 0, 1, 1], [None, None, 1, 2, 2]],
        films=[["video", "subject", "fps"], ["b.mp4", "p", 25]],
        ages=[["subject", "age"], ["p", 54], ["d", 61]],
        west=[["score", "subject", "video", "check"], [3, "q", "c.mp4", "=1+1"]],
    )
    assert intervals(read(path, ShardOptions())) == [((0, 1, 1), (1, 2, 2)), ((0, None, 3),)]


@pytest.mark.parametrize(
    "rows",
    [
        [["b.mp4", "p", 1, 2, 3]],
        [["film", "who", "pain"], ["c.mp4", "q", 3]],
        [["video", "start", "end", "score"], ["b.mp4", 1, 2, 3]],
        [["video", "subject", "start", "end", "pain"], ["b.mp4", "p", 1, 2, 3]],
    ],
)
def test_a_sheet_of_scores_without_the_header_is_not_dropped(folder, rows):
    path = workbook(folder, east=[HEADER, ["b.mp4", "p", 0, 1, 1]], west=rows)
    with pytest.raises(InputError, match=rf"sheet 'west', line {len(rows)}: it names [bc]\.mp4"):
        read(path, ShardOptions())


def test_a_formula_counts_only_with_its_saved_value(folder):
    def saved(value):
        path = workbook(folder, east=[HEADER, ["b.mp4", "p", 0, 1, "=1+2"]])
        return rewritten(rewritten(path, b"<v />", b"<v></v>"), b"<v></v>", b"<v>%s</v>" % value)

    assert intervals(read(saved(b"3"), ShardOptions())) == [((0, 1, 3),)]
    assert intervals(read(rewritten(saved(b"0"), b'fullCalcOnLoad="1"', b""), ShardOptions())) == [((0, 1, 0),)]
    for placeholder in (b"", b"0"):
        with pytest.raises(InputError, match="line 2: 'score' is a formula without a saved value"):
            read(saved(placeholder), ShardOptions())


@pytest.mark.parametrize(
    "damage", [(b"</sheetData>", b""), (b"<v>1", b"<v>x"), (b"<sheets>", b"<"), (b"Override", b"O")]
)
def test_a_damaged_workbook_is_named(folder, damage):
    with pytest.raises(InputError, match=r"labels\.xlsx: not a readable workbook"):
        read(rewritten(workbook(folder, east=[HEADER, ["b.mp4", "p", 0, 1, 1]]), *damage), ShardOptions())


def test_the_size_limit_counts_a_workbook_unpacked(folder, monkeypatch):
    path = workbook(folder, east=[HEADER, *[["b.mp4", "p", 0, 1, 1]] * 500])
    monkeypatch.setattr(tables, "MOST_BYTES", 2 * path.stat().st_size)
    with pytest.raises(InputError, match="Split it"):
        read(path, ShardOptions())


def test_a_row_costs_little_memory(folder):
    rows = 20_000
    read_form(folder, CLEAN)
    videos = ["b.mp4", "vidéos/a 1.mp4", "long.mp4", "longer.mp4"]
    text = "video,subject,time,score\n" + "".join(f"{videos[i % 4]},p,{i // 4 / 100},{i % 7}\n" for i in range(rows))
    tracemalloc.start()
    read_form(folder, text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * rows


@pytest.mark.parametrize(("media", "fps"), [("c.mp4", None), ("units.csv", None), ("frames", 10), ("bare.mjpeg", 10)])
def test_frame_numbers_do_not_pass_for_seconds(folder, media, fps):
    units = "".join(f"{i + 1},{i / 10},0.9,1,{i % 5}\n" for i in range(30))
    (folder / "units.csv").write_text(f"frame,timestamp,confidence,success,AU04_r\n{units}")
    encode(folder / "bare.mjpeg", np.zeros((30, 16, 16, 3), np.uint8), codec="mjpeg", pixels="yuvj420p")
    (folder / "frames").mkdir(exist_ok=True)
    for i in range(30):
        (folder / f"frames/{i}.png").touch()
    text = f"video,subject,time,score\n{media},p,1,0\n{media},p,"
    assert read_form(folder, text + "2.9,1", fps=fps).recordings
    with pytest.raises(InputError, match=r"line 3: .* lasts 3\.00 s.*not frames"):
        read_form(folder, text + "29,1", fps=fps)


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


def resting(folder, rows, header="rest", **options):
    corpus = read_form(folder, f"video,subject,start,end,score,{header}\n{rows}", **options)
    return [recording.rest for recording in corpus.recordings]


def test_rest_is_read_in_its_usual_spellings_and_needs_no_score(folder):
    for yes, no in zip(
        ["Yes", "y", "TRUE", "1", "1.0", "X", "Checked"], ["", "N", "False", "0", "0.0", "no", "Unchecked"], strict=True
    ):
        assert resting(folder, f"c.mp4,a,,,,{yes}\nd.mp4,a,,,4,{no}") == [True, False]
    assert resting(folder, "c.mp4,a,0,1,0,\nc.mp4,a,1,2,0,x", "Calm", columns=parse_columns(["rest=calm"])) == [True]
    assert resting(folder, "c.mp4,a,,,4,3", columns=parse_columns(["rest="])) == [False]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("c.mp4,a,,,,maybe", r"line 2: 'rest' \(maybe\) is neither"),
        ("c.mp4,a,,,,10", "is neither"),
        ("c.mp4,a,0,1,0,yes\nc.mp4,a,1,2,0,no", "line 3: 'rest' is 'no', but 'yes' above"),
        ("c.mp4,a,0,1,0,yes\nc.mp4,a,1,2,3,", "line 3: the score is 3, but 'rest' marks all of c.mp4"),
    ],
)
def test_a_doubtful_mark_of_rest_is_refused(folder, rows, cause):
    with pytest.raises(InputError, match=cause):
        resting(folder, rows)


@pytest.mark.parametrize(("scale", "calm"), [(None, 1), ("0:10", 0), ("1:10", 1), ("-5:5", 0)])
def test_a_resting_video_may_have_only_the_score_of_a_face_at_rest(folder, scale, calm):
    rows, scale = "c.mp4,a,,,{},yes\nd.mp4,a,,,4,", scale and parse_scale(scale)
    assert resting(folder, rows.format(calm), scale=scale) == [True, False]
    with pytest.raises(InputError, match="as at rest"):
        resting(folder, rows.format(calm + 1), scale=scale)
