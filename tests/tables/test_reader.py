import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from uvea import UveaError
from uvea.tables import flags, numbers, read_table, reader, text

CLEAN = "file,glaucoma,vcdr\na.jpg,1,0.75\nb.jpg,0,0.3\nc.jpg,,\n"
SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": "file;glaucoma;vcdr\na.jpg;JA;0,75\nb.jpg;nein;0,3\nc.jpg;;\n",
    "separator hint": "sep=;\nfile;glaucoma;vcdr\na.jpg;1;0,75\nb.jpg;0;0,3\nc.jpg;;\n",
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Screening, site A\n\n" + CLEAN,
    "padded title": "Screening,,\nExported,2024-01-01,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "typed by hand": 'File , GLAUCOMA, Vcdr\na.jpg , Yes, "0,75"\nb.jpg, FALSE, .3\nc.jpg, N/A, n/a\n',
    "percentages": "file,glaucoma,vcdr\na.jpg,1.0,75%\nb.jpg,0.0,30 %\nc.jpg\n",
    "row numbers": ",file,glaucoma,vcdr,\n0,a.jpg,1,0.75,\n1,b.jpg,0,0.3,\n2,c.jpg,,,\n",
    "total row": CLEAN + "\nTotal:,1,1.05\n",
    "two files joined": CLEAN.replace("b.jpg", "file,glaucoma,vcdr\nb.jpg"),
}


@pytest.fixture
def table(tmp_path):
    def read(content, **options):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "t.csv", **options)

    return read


def assert_clean(found):
    assert text(found, "file").tolist() == ["a.jpg", "b.jpg", "c.jpg"]
    np.testing.assert_equal(flags(found, "glaucoma").to_numpy(), [1, 0, np.nan])
    np.testing.assert_equal(numbers(found, "vcdr").to_numpy(), [0.75, 0.3, np.nan])


@pytest.mark.parametrize("columns", [None, ["file", "glaucoma", "vcdr", "absent"]])
@pytest.mark.parametrize("saved", SAVED)
def test_as_spreadsheets_save_it(table, saved, columns):
    assert_clean(table(SAVED[saved], columns=columns))


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About", "this study"])
    sheet = book.create_sheet("Data")
    for row in (
        ["Screening"],
        [],
        ["file", "glaucoma", "vcdr"],
        ["a.jpg", True, 0.75],
        [],
        ["b.jpg", 0, 0.3],
        ["c.jpg"],
    ):
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    found = read_table(tmp_path / "t.xlsx", expect=["vcdr"])
    assert_clean(found)
    assert found.index.tolist() == [4, 6, 7]


@pytest.mark.parametrize("seed", range(20))
def test_any_text_survives_any_separator(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows = [["x" + "".join(rng.choice(list('a,;"\n|\té '), 3)) + "y" for _ in range(3)] for _ in range(8)]
    with (tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=",;\t"[seed % 3]).writerows([["a", "b", "c"], *rows])
    assert read_table(tmp_path / "t.csv").to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x;y\n2,845;a\n3,120;b", [2.845, 3.12]),
        ("x;y\n2.845;a\nN/A;b", [2.845, np.nan]),
        ("x;y\n1.234,5;a\n2.000;b", [1234.5, 2000]),
        ('x,y\n"1,234",a\n0.5,b', [1234, 0.5]),
        ('x,y\n"1,234",a\n"0,5",b', [1.234, 0.5]),
        ("x;y\n\N{MINUS SIGN}0,5;a\n0.25;b", [-0.5, 0.25]),
    ],
)
def test_the_column_shows_which_mark_is_the_decimal(table, content, expected):
    np.testing.assert_equal(numbers(table(content), "x").to_numpy(), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,y\n5,a\n"1,234",b', "row 3 has '1,234' in 'x'.*decimals or thousands"),
        ("Title\n\nx,y\n1,a\nhigh,b", "row 5 has 'high' in 'x'"),
        ("x,y\ninf,a", "finite"),
        ("x,y\n1,a\n2,b\n0,5,c", "row 4 has 3 cells"),
        ('x,y\n1,"a\n2,b\n', "unpaired"),
        ("x,x\n1,2", "2 columns are named"),
        ("xs,y\n1,2", "has: xs, y. Did you mean 'xs'"),
        ("\n,,\n", "is empty"),
        ("x,y\n1,é".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_what_cannot_be_read_names_the_file_and_cause(table, content, message):
    with pytest.raises(UveaError, match=f"t.csv.*{message}"):
        numbers(table(content, columns=["x"]), "x")


@pytest.mark.parametrize(
    ("name", "message"), [("t.xlsx", "no workbook"), ("t.xls", "Save"), ("absent.csv", "No such")]
)
def test_files_that_are_no_table(tmp_path, name, message):
    for fake in ("t.xlsx", "t.xls"):
        (tmp_path / fake).write_text(CLEAN)
    with pytest.raises(UveaError, match=message):
        read_table(tmp_path / name)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS"])
def test_limits(table, monkeypatch, limit):
    monkeypatch.setattr(reader, limit, 3)
    with pytest.raises(UveaError, match="more than"):
        table(CLEAN)


def test_typed_dataframes_need_no_file():
    frame = pd.DataFrame({"a": [True, False, None], "b": [1.0, 0.0, np.nan], "c": pd.array([1, 0, None])})
    for name in frame:
        np.testing.assert_equal(flags(frame, name).to_numpy(), [1, 0, np.nan])
    np.testing.assert_equal(numbers(frame, "c").to_numpy(), [1, 0, np.nan])


@pytest.mark.parametrize(
    "footer",
    [
        "Average,1,0.5\nSD,0,0.1\n",
        "\nN,3,3\nMean ± SD,1,0.5\nStd. Dev.,0,0.1\nMin,0,0\nMax,1,1\n",
        "SD,0,0.1\n",
        "Total (n=3):,1,1\nChecked in March\n",
        ",Mittelwert,0.5\n",
    ],
)
def test_every_summary_row_is_left_out(table, footer):
    found = table(CLEAN + footer)
    assert_clean(found)
    assert found.attrs["note"].count("row ") == len(footer.strip().splitlines())


@pytest.mark.parametrize(
    ("names", "kept"),
    [
        ("AB JK SD", 3),
        ("Y N N Total", 3),
        ("good average poor average", 4),
        ("SD01 N12 mean.jpg", 3),
        ("1 Mean 2", 3),
    ],
)
def test_cases_named_like_summaries_stay(table, names, kept):
    assert len(table("id,x\n" + "".join(f"{name},1\n" for name in names.split()))) == kept


def test_spreadsheet_errors_are_missing(table):
    found = table("id,x\n1,#VALUE!\n2,#REF!\n3,#NAME?\n4,#NUM!\n5,#NULL!\n6,#SPILL!\n")
    assert numbers(found, "x").isna().tolist() == [True] * 6
