import csv
import io

import pytest

from gridwright.output.spreadsheet import write_csv


def written(*cells):
    file = io.StringIO()
    write_csv(file, ["heading"], [cells])
    return list(csv.reader(io.StringIO(file.getvalue())))[1]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1"])
def test_text_never_starts_a_formula(text):
    assert written(text) == ["'" + text]


def test_all_else_comes_back_as_it_was():
    assert written(-3, 0.5, None, 'f<a, "b">\nc') == ["-3", "0.5", "", 'f<a, "b">\nc']
