import csv
import os

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from uvea.csv_text import write_csv
from uvea.export.table import rounded


@settings(max_examples=100, deadline=None, derandomize=True)
@given(name=st.text('=+-@ \t\r\n,";a1眼', min_size=1))
@example(name="=1+1.jpg")
def test_text_stays_text_and_a_path_stays_that_path(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    write_csv(path, ["file", "patient", "x"], [{"file": name, "patient": name, "x": -1.5}])
    with path.open(encoding="utf-8", newline="") as stream:
        (row,) = csv.DictReader(stream)
    assert row["file"][0] not in "=+-@\t\r"
    assert row["patient"][0] not in "=+-@\t\r"
    assert os.path.normpath(row["file"]) == os.path.normpath(name)
    assert row["patient"].removeprefix("'") == name
    assert row["x"] == "-1.5"
    if name[0].isalnum():
        assert row["file"] == row["patient"] == name


def test_unknown_is_absent_and_zero_is_kept():
    values = {"a": None, "b": np.nan, "c": "", "frame": 0, "isnt": np.False_, "x_px": np.float32(1.234)}
    assert rounded(values) == {"frame": 0, "isnt": 0, "x_px": 1.23}
    assert type(rounded(values)["isnt"]) is int
