import csv

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bsmscout.errors import InputError
from bsmscout.tables import numbers, read_table, write_table


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_every_kind_of_float_comes_back_exactly(tmp_path, suffix):
    x = np.random.default_rng(0).integers(0, 2**64, 3000, dtype=np.uint64).view(float)
    frame = pd.DataFrame({"point": np.arange(3000), "x": x, "ok": x > 0, "note": ['a, "b"', "", "é\nz"] * 1000})
    assert write_table([frame[:0], frame[:7], frame[7:]], tmp_path / f"t{suffix}") == 3000
    pd.testing.assert_frame_equal(read_table(tmp_path / f"t{suffix}"), frame, check_exact=True)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(), min_size=1, max_size=5))
def test_one_column_round_trips(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "one.csv"
    write_table([pd.DataFrame({"x": values})], path)
    assert list(map(repr, numbers(read_table(path), "x", path).tolist())) == list(map(repr, values))


def test_formulas_stay_text(tmp_path):
    write_table([pd.DataFrame({"=a": ["=1+1", "@x", "-2+3", "-2.5", "fine"], "x": -1.5})], tmp_path / "t.csv")
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["'=a", "'=1+1", "'@x", "'-2+3", "-2.5", "fine"]
    assert rows[1][1] == "-1.5"


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_later_frames_may_bring_new_text_and_none_may_have_rows(tmp_path, suffix):
    first = pd.DataFrame({"x": [1.5], "why": [None], "status": pd.Categorical(["valid"])})
    second = pd.DataFrame({"x": [2.5], "why": ["crash"], "status": pd.Categorical(["failed"])})
    write_table([first, second], path := tmp_path / f"t{suffix}")
    assert read_table(path).iloc[1].tolist() == [2.5, "crash", "failed"]
    assert write_table([second[:0]], path) == 0
    assert list(read_table(path)) == ["x", "why", "status"]


def test_a_failure_leaves_the_old_file(tmp_path):
    def frames():
        yield pd.DataFrame({"x": [1.0]})
        raise KeyboardInterrupt

    (path := tmp_path / "t.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(frames(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(InputError, match=r"\.csv or \.parquet"):
        write_table(frames(), tmp_path / "t.xlsx")


def test_an_arrow_table_is_written_as_its_frame_would_be(tmp_path):
    columns = {"x": [1.5, np.nan], "why": ["", "crash"]}
    write_table([pd.DataFrame(columns)], tmp_path / "frame.csv")
    write_table([pa.table(columns)], tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == (tmp_path / "frame.csv").read_text() == 'x,why\n1.5,""\n,"crash"\n'


def test_what_csv_cannot_hold_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be written as CSV"):
        write_table([pd.DataFrame({"masses": [[1.0, 2.0]]})], tmp_path / "t.csv")
