import re
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bsmscout.errors import InputError
from bsmscout.tables import (
    bulk,
    find_columns,
    frames,
    layout,
    numbers,
    parse_block,
    parse_blocks,
    parse_table,
    read_table,
)
from bsmscout.tables.cells import typed

SAME = {
    "plain": "m,s\n1.5,2e-3\n-20,4\n",
    "no final newline": "m,s\n1.5,2e-3\n-20,4",
    "windows": "\ufeffm,s\r\n1.5,2e-3\r\n-20,4\r\n",
    "old mac": "m,s\r1.5,2e-3\r-20,4\r",
    "semicolons": "m;s\n1.5;2e-3\n-20;4\n",
    "decimal commas": "m;s\n1,5;0,002\n-20;4\n",
    "quoted decimal commas": 'm,s\n"1,5","2,0E-03"\n-20,4\n',
    "blanks and decimal commas": "m s\n1,5 0,002\n-20 4\n",
    "tabs": "m\ts\n1.5\t2e-3\n-20\t4\n",
    "padding tabs": "m\ts\n1.5\t\t2e-3\n-20\t\t4\n",
    "tabs and blanks": "m\ts\n1.5\t2e-3\n-20 4\n",
    "blanks and tabs": "# m s\n1.5  2e-3\n-20\t4\n",
    "blanks in a header over tabs": "m s\n1.5\t2e-3\n-20\t4\n",
    "title apart": "My limit\n\nm s\n1.5 2e-3\n-20 4\n",
    "title with a comma": "Limit, from Monday\nm,s\n1.5,2e-3\n-20,4\n",
    "aligned": "    m      s\n  1.5   2e-3  # first\n  -20      4\n",
    "spaces after commas": 'm, "s" \n1.5, 2e-3\n-20 , 4\n',
    "empty rows": "\n,\nm,s\n\n1.5,2e-3\n,\n-20,4\n\n,\n",
    "ruled": "m   s\n--- ---\n1.5 2e-3\n-20 4\n-------\n",
    "trailing separators": "m,s,\n1.5,2e-3,\n-20,4,\n",
    "titles": "Scan 3, of 2024\nby me,\n\nm,s\n1.5,2e-3\n-20,4\n",
    "title among blanks": "Run 3\nm s\n1.5 2e-3\n-20 4\n",
    "comments": "# a, b\nm,s\n1.5,2e-3\n#7,8\n-20,4\n% end\n",
    "commented header": "# made by a program\n# m s\n# --- ---\n1.5 2e-3\n-20 4\n",
    "units": "m,s\n[GeV],pb\n1.5,2e-3\n-20,4\n",
    "dashes for units": "m,s\n,-\n1.5,2e-3\n-20,4\n",
    "excel hint": "sep=;\nm;s\n1.5;2e-3\n-20;4\n",
    "fortran": "m s\n0.15D+01 2.0d-3\n-0.2+002 4.\n",
    "mathematica": "m,s\n1.5,2.*^-3\n\N{MINUS SIGN}20,+4\n",
    "joined with units": "m,s\nGeV,GeV\n1.5,2e-3\nm,s\n-20,4\n",
    "joined under comments": "# m s\n1.5 2e-3\n# part two\n# M s\n-20 4\n",
    "commented units": "# m s\n# GeV/c^2 GeV\n1.5 2e-3\n-20 4\n",
    "banners": "### 2024\n# m s\n########\n1.5 2e-3\n### next\n### 7 8\n-20 4\n",
    "joined files": "m,s\n1.5,2e-3\n\ufeffm,s\n-20,4\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_untidy_files_give_the_clean_result(text):
    frame, block = parse_table(text.encode(), "t"), parse_block(text.encode(), "t")
    assert frame.to_dict("list") == {"m": [1.5, -20], "s": [0.002, 4]}
    assert [block.numbers("M").tolist(), block.numbers(1).tolist()] == [[1.5, -20], [0.002, 4]]


@pytest.mark.parametrize(
    "text", ["1.5, 2\n3, 4\n", "1,5; 2\n3; 4\n", "My own limit\n1.5 2\n3 4\n", "1.5,2,\n3,4,\n", "1.5 2\n3\t4\n"]
)
def test_columns_without_a_header_are_numbered(text):
    assert parse_table(text.encode(), "t").to_dict("list") == {"1": [1.5, 3], "2": [2, 4]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("m [GeV] s (pb)\n1 2\n", {"m [GeV]": [1], "s (pb)": [2]}),
        ("x\n1,5\n2\n", {"x": [1.5, 2]}),
        ("x,y\n1,5\n", {"x": [1], "y": [5]}),
        ("x,y\n", {"x": [], "y": []}),
        ("4.5\n", {"1": [4.5]}),
        (",x\n0,1.5\n", {"1": [0], "x": [1.5]}),
        ("id,x\n#1,2\n# note, this\nb,3\n", {"id": ["#1", "b"], "x": [2, 3]}),
        ("id,x\n#1,2\n#id,x\nb,3\n", {"id": ["#1", "b"], "x": [2, 3]}),
        (",x,y\nGeV,GeV,GeV\n0,1,2\n", {"1": [0], "x": [1], "y": [2]}),
        ("Scan, of Monday\n,x\n0,1.5\n", {"1": [0], "x": [1.5]}),
        ("id,x\na 1 2 3,5\n", {"id": ["a 1 2 3"], "x": [5]}),
        ("a,,b,\nX,Y,X,Y\n1,2,3,4\n", {"a X": [1], "a Y": [2], "b X": [3], "b Y": [4]}),
        (
            'id,n,note,ok\n007,NA,"a, ""b""\n\n# c",True\n12,NA,5" wide,false\n',
            {"id": ["007", "12"], "n": ["NA", "NA"], "note": ['a, "b"\n\n# c', '5" wide'], "ok": [True, False]},
        ),
    ],
)
def test_names_and_text(text, expected):
    assert parse_table(text.encode(), "t").to_dict("list") == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"# c\n\nx,y\n1,2\n\n3,abc\n5,6\n", "t, line 6, column 'y': 'abc' is not a number"),
        (b"x,y\n1,abc\n3,4\n5,6\n", "line 2, column 'y': 'abc'"),
        (b"x,y\n1,1_0\n", "'1_0' is not a number"),
        (b"y,x\n1,2\n#DIV/0!,3\n", "line 3, column 'y': '#DIV/0!'"),
        (b"y,x\n1,2\n########,3\n4,5\n", "line 3, column 'y': '########' .* too narrow"),
        (b"y,x,\n1,2,\n###,###,\n", "line 3, column 'y': '###'"),
        (b"# y x\n######## 3\n4 5\n", "line 2, column 'y': '########'"),
        (b"y\n1\n########\n4\n", "line 3, column 'y': '########'"),
        pytest.param(b"y\tx\n" + b"1.5\t2\n" * 2000 + b"####\t3\n", "line 2002, column 'y': '####'", id="late ####"),
        (b"x,y\nfail,fail\n1,2\n", "line 2, column 'y': 'fail'"),
        (b"x,y\n1 GeV,0.9 pb\n2,3\n4,5\n", "line 2, column 'y': '0.9 pb'"),
        (b"x,y\n1GeV,<0.9\n2,3\n4,5\n", "line 2, column 'y': '<0.9'"),
        (b"# x y\n1GeV 0.9pb\n2 3\n4 5\n", "line 2, column 'y': '0.9pb'"),
        (b"x,y\nlow,high\n2,3\n", "line 2, column 'y': 'high'"),
        (b"name,y\nBP1,tbd\nBP2,3\nBP3,4\n", "line 2, column 'y': 'tbd'"),
        (b"name y\n\nBP1 tbd\nBP2 3\n", "line 3, column 'y': 'tbd'"),
        (b"y,x\nerror,\n1,2\n", "line 2, column 'y': 'error'"),
        (b"x,y\n#N/A,#REF!\n1,2\n", "line 2, column 'y': '#REF!'"),
        (b"# x y\n1 2\n# y x\n3 4\n", "line 3: '# y x' seems to name other columns than line 1"),
        (b"y,mh,mH\n1,2,3\n#y,mH,mh\n3,4,5\n", "line 3: .* another order"),
        (b"# x y\n# made today\n1 2\n# Y X\n3 4\n", "line 4: .* than line 1"),
        pytest.param(b"x y\n" + b"1 2\n" * 2000 + b"# y x\n3 4\n", "line 2002: .* another order", id="late header"),
        (b"x y\n1 2\ny x\n3 4\n", "line 3, column 'y': 'x' .* the same header"),
        (b"x;y\n1;1,234\n2;5,678\n", "line 2, column 'y': '1,234' may have a decimal mark or a thousands"),
        (b"x;y\n0,5;1.234\n", "'1.234' may have a decimal mark or a thousands"),
        (b"x;y\n0.5;1,5\n", "'1,5' has another decimal mark"),
        (b"x,y\n1,5,2,5\n3,5,4,5\n", "line 2: expected 2 cells, found 4"),
        (b"x,y\n1,2\n3,4\n5", "line 4: expected 2 cells, found 1"),
        (b"x,y\n1\n3,4\n5,6\n", "line 2: expected 2 cells, found 1"),
        (b'x,y\n1,"2\n3,4\n', "line 2: a quotation mark is never closed"),
        (b"y,y\n1,2\n", "columns"),
        (b"1,2\n3,4\n", "No line above the numbers names all 2 columns"),
        (b"\n# nothing\n", "no table"),
        ("x,y\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_tables_are_refused_with_place_and_cause(data, message):
    with pytest.raises(InputError, match=message):
        numbers(parse_table(data, "t"), "y", "t")
    with pytest.raises(InputError, match=message):
        parse_block(data, "t").numbers("y")


@pytest.mark.parametrize("text", ["a 1\nb 2 3\nc 4 5\n", "1.5:2\n3.5,4\n5.5,6\n", "a,1\nb,2\nc,3\nd,4\ne,5 6\n"])
def test_a_damaged_row_is_no_title_and_makes_none_of_the_others(text):
    with pytest.raises(InputError, match=r"line [15]"):
        parse_block(text.encode(), "t").numbers(1)


@pytest.mark.parametrize("header", ["name,x,y", "# name,x,y", "Points,,\nname,x,y\n,GeV,GeV"])
@pytest.mark.parametrize("empty", ["BP1,,", "BP1,NA,-"])
def test_first_rows_without_numbers_are_rows(header, empty):
    frame = parse_table(f"{header}\nBP0,,\n{empty}\nBP2,0.5,0.3\n".encode(), "t")
    expected = {"name": ["BP0", "BP1", "BP2"], "x": [np.nan, np.nan, 0.5], "y": [np.nan, np.nan, 0.3]}
    np.testing.assert_equal(frame.to_dict("list"), expected)


@pytest.mark.parametrize(
    ("title", "table"),
    [
        ("My limit\n", "name   s [pb]\nBP0   0.1\nBP1   2"),
        ("Scan of 2024, by me", "name, x1\nBP0, 0.1"),
        ("My own limit", "n   x1   x2\nBP0   300   300"),
        ("Author: me\n", "#m\ts\n1.5\t1.5"),
        ("Scan of 2024, by me", "mass [GeV]\n0,1\n25"),
        ("Report,,\n,,", "BP0,25,1\nBP1,0.1,1"),
    ],
)
def test_a_title_as_wide_as_the_table_changes_nothing(title, table):
    pd.testing.assert_frame_equal(parse_table(f"{title}\n{table}".encode(), "t"), parse_table(table.encode(), "t"))


def test_missing_values_in_the_last_rows_hide_neither_the_header_nor_the_separator():
    assert parse_block(b"name,x1,2HDM\nBP0,NA,300\n", "t").names == ["name", "x1", "2HDM"]
    block = parse_block(b"a;3\nb;-2,5\nc;-2,5\nd;-2,5\ne;NA\nf;1\ng;NA\nh;1\n", "t")
    np.testing.assert_equal(block.numbers(1), [3, -2.5, -2.5, -2.5, np.nan, 1, np.nan, 1])


def test_a_header_that_reads_as_prose_stays_above_a_row_without_numbers():
    assert parse_table(b"Name mass\nBP1 tbd\nBP2 1\n", "t").to_dict("list") == {
        "Name": ["BP1", "BP2"],
        "mass": ["tbd", "1"],
    }


def test_expected_names_tell_the_header_from_like_lines():
    for comments in ("# x y\n# generated today\n", "# generated today\n# x y\n", "My points\n# x y\n"):
        assert parse_table(f"{comments}1 2\n".encode(), "t", ["y", "x"]).to_dict("list") == {"x": [1], "y": [2]}
    assert parse_table(b"id,x\na,open\nb,1\n", "t", ["x"]).to_dict("list") == {"id": ["a", "b"], "x": ["open", "1"]}
    with pytest.raises(InputError, match="line 3: '# x z' seems to name other columns"):
        parse_table(b"# x y\n1 2\n# x z\n3 4\n", "t", ["x", "y"])
    assert len(parse_block(b"# first ring\n1 2\n# second ring\n3 4\n", "t")) == 2


def test_lines_survive_a_selection_of_rows():
    frame = parse_table(b"x,y\n1,bad\n\n2,\n3,worse\n", "t")
    assert np.isnan(numbers(frame[frame.x == 2], "y", "t")).all()
    with pytest.raises(InputError, match=r"line 5.*worse"):
        numbers(frame[frame.x > 1], "y", "t")


@pytest.mark.parametrize("first", ["1 GeV,0.9 pb", "1GeV,0.9pb", "1 GeV,tbd", "--,--", "BP1,", "~1,tbd"])
def test_a_damaged_first_row_of_a_table_without_header_is_kept(first):
    label = "BP" * first.startswith("BP")
    assert len(parse_block(f"{first}\n{label}2,3\n{label}4,5\n".encode(), "t")) == 3


@pytest.mark.parametrize("word", ["--", "none", "None", "null", "N/A", "<NA>", "\N{EM DASH}"])
def test_words_for_a_missing_value(word):
    for rows in (1, 1500):
        frame = parse_table(("# m g\n" + "1 5.5\n" * rows + f"2 {word}\n{word} {word}\n").encode(), "t")
        np.testing.assert_equal(frame[-2:].to_numpy(), [[2, np.nan], [np.nan, np.nan]])


@pytest.mark.parametrize("text", ["order,tag\nNO,none\nIO,NA\n", "# order tag\nNO none\nIO NA\n"])
def test_choices_stay_text(text):
    assert parse_table(text.encode(), "t", ["order"]).to_dict("list") == {"order": ["NO", "IO"], "tag": ["none", "NA"]}


YAML = """
independent_variables:
- header: {name: m, units: GeV}
  values: [{value: 10}, {low: 10, high: 30}, {value: 1e2}]
dependent_variables:
- header: {name: s}
  qualifiers: [{name: Limit, value: Observed}]
  values:
  - {value: 1e-45, errors: [{symerror: 1%}]}
  - value: '-'
  - value: .inf
- header: {name: s}
  values: [{value: 1}, {value: 2}, {value: much}]
"""


def test_hepdata_yaml():
    observed, other = parse_blocks(YAML.encode(), "t.yaml")
    assert (observed.names, observed.title) == (["m [GeV]", "s"], "Limit = Observed")
    np.testing.assert_equal([observed.numbers(0), observed.numbers(1)], [[10, 20, 100], [1e-45, np.nan, np.inf]])
    with pytest.raises(InputError, match="line 13, column 's': 'much'"):
        other.numbers("s")
    assert parse_table(YAML.rpartition("- header")[0].encode(), "t.yml").shape == (3, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (YAML.replace("{value: 10}, ", ""), "line 6: the variables have 2 and 3 values"),
        ("name: Table 1\ndata_file: a.yaml", "no table"),
        ("a: [1,\nb: }", "not YAML"),
        ("[" * 500 + "]" * 500, "nested"),
    ],
    ids=range(4),
)
def test_other_yaml_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_blocks(text.encode(), "t.yaml")


def test_hepdata_blocks():
    data = (
        b"#: table_doi: 10.0/x\n#: name: Figure 5\n#: description: Limits, at\n90 percent\n\n#: data_file: f.yaml\n"
        b"#: keyword cmenergies: 13000\n#: Limit,Observed\nm [GeV],$\\sigma$ [pb]\n10,1.5\n20,-\n\n"
        b"#: Limit,Expected\nm [GeV],$\\sigma$ [pb]\n10,2.5\n20,3.5\n\n"
    )
    observed, expected = parse_blocks(data, "t")
    assert (observed.title, expected.title) == ("Limit = Observed", "Limit = Expected")
    np.testing.assert_equal([observed.numbers(1), expected.numbers(r"$\sigma$ [pb]")], [[1.5, np.nan], [2.5, 3.5]])
    with pytest.raises(InputError, match="2 tables"):
        parse_table(data, "t")


def test_case_and_spaces_matter_only_where_they_tell_columns_apart():
    assert find_columns(["Tan Beta", "mh"], ["tanbeta", "mh"], "t") == {"tanbeta": "Tan Beta", "mh": "mh"}
    assert find_columns(["mh"], ["mh", "mH"], "t", required=False) == {"mh": "mh"}
    for present, wanted in [(["MH"], ["mh", "mH"]), (["MH", "Mh"], ["mh"]), (["mh"], ["mh", "mH"])]:
        with pytest.raises(InputError):
            find_columns(present, wanted, "t")


def line_by_line(data):
    """The slow twin of `parse_table`: each cell through Python."""
    block = parse_block(data, "t")
    kinds = [typed(cells, block.decimal_mark) for cells in block.columns]
    columns = [cells if kind is None else kind for cells, kind in zip(block.columns, kinds, strict=True)]
    return pd.DataFrame(dict(zip(block.names, columns, strict=True))), block.lines


ODD_CELLS = ["1", "NA", "1D2", "oops", "0x10", "nan", "-", "+4", "007", '"a b"', '"a\n\n# b"', "#7", "9" * 19, "é"]
ODD_LINES = ["", "  ", "# c", "#a S b S c S d", "---", "S S S", "- S - S - S -", "HEADER", "\ufeffHEADER", "1 S 2"]


@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    st.sampled_from([(",", "."), (";", ","), ("  ", "."), (", ", "."), ("\t", ".")]),
    st.permutations(range(4)),
    st.lists(st.tuples(st.integers(1, 59), st.integers(0, 3), st.sampled_from(ODD_CELLS)), max_size=3),
    st.lists(st.tuples(st.integers(2, 61), st.sampled_from(ODD_LINES)), max_size=3),
    st.sampled_from(["\n", "\r\n", " \n"]),
    st.integers(1, 900),
)
def test_chunks_give_what_single_lines_do(form, order, odd_cells, odd_lines, end, chunk):
    (separator, mark), values = form, np.random.default_rng(1).normal(size=60).tolist()
    rows = [[str(n), repr(x).replace(".", mark), f"{n:04}", "ab"[n % 2]] for n, x in enumerate(values)]
    for row, column, cell in odd_cells:
        rows[row][column] = cell
    lines = [separator.join(row[place] for place in order) for row in [["n", "x", "id", "tag"], *rows]]
    for place, line in odd_lines:
        lines.insert(place, line.replace("HEADER", lines[0]).replace(" S ", "S").replace("S", separator))
    data = end.join([*lines, ""]).encode()
    with (
        patch.object(frames, "SAMPLE", 20),
        patch.object(layout, "SAMPLE", 20),
        patch.object(bulk, "CHUNK", chunk),
    ):
        try:
            expected, starts = line_by_line(data)
        except InputError as error:
            with pytest.raises(InputError, match=re.escape(str(error))):
                parse_table(data, "t")
            return
        frame = parse_table(data, "t")
    pd.testing.assert_frame_equal(frame, expected, check_exact=True)
    with pytest.raises(InputError, match=f"line {starts[-1]},"):
        numbers(frame[-1:].assign(tag="text"), "tag", "t")


@pytest.mark.parametrize("row", [b"1;2\n", b"1;2E-45\n"])
def test_a_decimal_comma_may_first_come_late(row):
    data = b"x;y\n" + row * 1501 + b"1,5;2\n" + row * 500
    assert parse_table(data, "t").x.sum() == parse_block(data, "t").numbers("x").sum() == 2002.5
    with pytest.raises(InputError, match=r"line 1503.*another decimal mark"):
        numbers(parse_table(data + b"1;0.5\n", "t"), "x", "t")


def test_a_row_of_totals_is_not_taken_for_a_point():
    with pytest.raises(InputError, match="'Total', seems to sum up"):
        parse_table(b"name,x\na,1\nb,2\nTotal,3\n", "t")


def test_a_parquet_index_becomes_a_column_once(tmp_path):
    frame = pd.DataFrame({"point": [4, 2], "x": [0.5, 1.5]})
    for drop in (True, False):
        frame.set_index("point", drop=drop).to_parquet(tmp_path / "t.parquet")
        pd.testing.assert_frame_equal(read_table(tmp_path / "t.parquet"), frame)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.text('01.,;e-x# \t\n"', max_size=30))
def test_any_text_gives_a_table_or_a_message(text):
    try:
        block = parse_block(text.encode(), "t")
        assert all(len(column) == len(block) for column in block.columns)
    except InputError as error:
        assert str(error).startswith("t")


def test_unreadable_files(tmp_path):
    (tmp_path / "bad.parquet").write_text("x\n1\n")
    for name, message in [
        ("none.csv", "No such file"),
        ("none.parquet", "No such file"),
        ("bad.parquet", "as Parquet"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / name)


def test_the_light_form_needs_no_pandas():
    code = "import sys, bsmscout.tables as t; t.parse_block(b'x\\n1', 't').numbers('x'); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
