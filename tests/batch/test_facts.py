import csv
from pathlib import Path

import pytest

from uvea import UveaError
from uvea.batch import analyze_folder
from uvea.batch.facts import Facts, table_hints


def matched(manifest, files=("in/a.jpg", "in/b.jpg")):
    Path("list.csv").write_text(manifest)
    facts = Facts(None, None, None, None, "list.csv")
    warnings = facts.match(files)
    return [facts(file).get("patient") for file in files], warnings


def test_rows_without_an_input_are_counted():
    assert matched("file,patient\nin/a.jpg,1\nin/b.jpg,2\nin/lost.jpg,3\n,4\n")[1] == [
        "list.csv: no file is named in 1 of its rows.",
        f"list.csv: no input matches 1 of its files: {str(Path('in/lost.jpg'))!r}.",
    ]


def test_bare_names_match_and_labels_are_not_read():
    assert matched("file,patient,glaucoma,quality\nA.JPG,1,suspect,poor\nb,2,,\n") == (["1", "2"], [])


def test_a_name_that_could_mean_two_files_is_refused():
    with pytest.raises(UveaError, match="ambiguous"):
        matched("file,patient\na.jpg,1\n", ["in/x/a.jpg", "in/y/a.jpg"])


def test_a_path_to_a_real_file_never_means_its_namesake():
    Path("a.jpg").touch()
    assert matched("file,patient\na.jpg,1\nb.jpg,2\n")[0] == [None, "2"]


@pytest.mark.parametrize(
    ("header", "words"), [("MRN,eye", "'MRN' is not used"), ("who,which", "states nothing")]
)
def test_unknown_headings_are_pointed_out(header, words):
    assert words in matched(f"file,{header}\na.jpg,1,L\nb.jpg,2,R\n")[1][0]


def test_a_table_as_input_gets_a_hint():
    assert "--manifest index.csv" in table_hints(["index.csv"], None)[0]
    assert table_hints(["in"], None) == table_hints(["index.csv"], "index.csv") == []


def test_dates_reach_the_tables(jpeg):
    for name in "ab":
        Path(f"in/{name}.jpg").write_bytes(jpeg)
    Path("list.csv").write_text("file,patient,eye,Visit date\na.jpg,1,L,2025-06-01\nb.jpg,1,L,2024-01-01\n")
    summary = analyze_folder("in", "out", manifest="list.csv", report=False, workers=1)
    (eye,) = csv.DictReader(summary.eyes.read_text().splitlines())
    assert (eye["images"], eye["measured"], eye["date"]) == ("2", "1", "2025-06-01")
