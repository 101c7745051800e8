import numpy as np
import pytest

from wince.shards.corpora.folders import read_numbers
from wince.shards.tables.sheets import read_sheets

DIALECTS = [(",", "."), *((delimiter, mark) for delimiter in ";\t|" for mark in ".,")]


@pytest.mark.parametrize(("delimiter", "mark"), DIALECTS)
@pytest.mark.parametrize("columns", [2, 3, 7])
def test_a_decimal_comma_is_never_taken_for_the_delimiter(tmp_path, delimiter, mark, columns):
    values, path = np.random.default_rng(columns).uniform(-9, 9, (20, columns)).round(2), tmp_path / "table.csv"
    path.write_text("".join(delimiter.join(["dev_1", *map(str, row)]).replace(".", mark) + "\n" for row in values))
    np.testing.assert_array_equal(read_numbers(path, skip=1), values)
    (sheet,) = read_sheets(path, ["score"], {"score": "3"})
    assert [row.number("3") for row in sheet.rows] == values[:, 1].tolist()


def test_the_header_decides_where_another_delimiter_is_more_frequent(tmp_path):
    (tmp_path / "table.csv").write_text("video;score;notes, if any, by ward, bed, nurse\na.mp4;3;a, b, c, d, e\n")
    (sheet,) = read_sheets(tmp_path / "table.csv", ["video", "score"], {})
    assert [row["score"] for row in sheet.rows] == ["3"]
