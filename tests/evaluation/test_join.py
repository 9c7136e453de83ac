import numpy as np
import pandas as pd
import pytest

from uvea import UveaError
from uvea.evaluation import as_text, evaluate_agreement

FILES = ["photos/a.jpg", "photos/b.1.jpg", "photos/é.jpg", "photos/sub/a.jpg"]


def joined(files, names, truth=None, **more):
    """Each result's value is its position, so the pairs show which label went to which file."""
    results = pd.DataFrame({"file": files, "vcdr": range(len(files)), **more})
    labels = pd.DataFrame({"Filename": names, "vcdr": truth or range(len(names))})
    return evaluate_agreement(results, "vcdr", "vcdr", labels=labels)


@pytest.mark.parametrize(
    "names",
    [
        FILES,
        ["a.jpg", "b.1.jpg", "é.jpg", "sub/a.jpg"],
        ["A.JPG", "B.1.jpg", "e\N{COMBINING ACUTE ACCENT}.jpg", ".\\Sub\\a.jpg"],
        ["a", "b.1", "é", "sub/a"],
        ["/home/me/" + name for name in FILES],
        ["C:\\Study\\" + name.replace("/", "\\") for name in FILES],
        ["../photos/a.jpg", "b.1", "D:\\elsewhere\\é.jpg", "photos//sub/a.jpg"],
    ],
)
def test_files_are_found_however_they_are_named(names):
    order = [2, 0, 3, 1]
    found = joined(FILES, [names[at] for at in order], truth=order)
    np.testing.assert_equal(found.overall.pairs, [range(4), range(4)])
    assert found.unmatched_labels == found.unmatched_results == []


def test_a_moved_folder_is_matched_and_said_to_be():
    found = joined(
        ["new/1/od.jpg", "new/2/od.jpg", "new/4/od.jpg"], ["old/1/od.jpg", "old/2/od.jpg", "old/3/od.jpg"]
    )
    assert (found.unmatched_results, found.unmatched_labels) == (["new/4/od.jpg"], ["old/3/od.jpg"])
    assert "folders differ for 2 files" in as_text(found)


def test_a_namesake_in_another_folder_is_no_match():
    found = joined(["x/1.jpg", "y/2.jpg"], ["x/1.jpg", "z/2.jpg", None])
    assert (found.overall.n, found.unmatched_results) == (1, ["y/2.jpg"])
    assert "Labels that matched nothing (2): z/2.jpg, (row 2: no file)" in as_text(found)


@pytest.mark.parametrize(
    ("files", "names", "message"),
    [
        (["x/a.jpg", "y/a.jpg"], ["a.jpg"], "ambiguous: 'a.jpg' could mean 'x/a.jpg' or 'y/a.jpg'"),
        (["a.jpg", "a.png"], ["a"], "ambiguous"),
        (["a.jpg"], ["x/a.jpg", "y/a.jpg"], "ambiguous"),
        (["a.jpg"], ["a.jpg", "a.jpg"], "rows 0 and 1 both name 'a.jpg', but differ in 'vcdr'"),
        (["a.jpg"], ["b.jpg"], "no row matches.*'b.jpg'.*'a.jpg'"),
    ],
)
def test_doubt_is_an_error(files, names, message):
    with pytest.raises(UveaError, match=message):
        joined(files, names)


def test_a_repeated_label_counts_once():
    found = joined(["a.jpg", "b.jpg"], ["a.jpg", "b.jpg", "a.jpg"], truth=[5, 6, 5])
    assert (found.overall.n, found.unmatched_labels) == (2, [])
    assert "counted once: 1" in as_text(found)


def test_frames_share_their_files_label_and_are_not_independent():
    found = joined(["a.dcm", "a.dcm", "b.dcm"], ["b.dcm", "a.dcm"], frame=[0, 1, 0])
    assert found.overall.pairs[0].tolist() == [1, 1, 0]
    assert found.settings["bootstrap_over"] == "file"


def test_frames_and_sides_join_when_both_tables_have_them():
    results = pd.DataFrame(
        {"file": "a", "frame": [0, 0, 1], "side": ["left", "right", "left"], "x": [1, 2, 3]}
    )
    labels = pd.DataFrame(
        {"file": "a", "frame": [1, None, 2], "side": ["Left", "RIGHT", "left"], "x": [3, 2, 9]}
    )
    found = evaluate_agreement(results, "x", "x", labels=labels)
    np.testing.assert_equal(found.overall.pairs, [[2, 3], [2, 3]])
    assert (found.unmatched_results, found.unmatched_labels) == (
        ["a, frame 0, side left"],
        ["a, frame 2, side left"],
    )


def test_a_column_is_never_its_own_reference():
    results, labels = (
        pd.DataFrame({"file": ["a"], "vcdr": [0.5]}),
        pd.DataFrame({"file": ["a"], "cdr": [0.4]}),
    )
    with pytest.raises(UveaError, match=r"no column 'vcdr'.*file, cdr"):
        evaluate_agreement(results, "vcdr", "vcdr", labels=labels)


@pytest.mark.parametrize("key", [None, "patient", "Patient ID"])
def test_eyes_are_joined_by_patient_and_eye(key):
    eyes = pd.DataFrame({"patient": ["ab", "ab", "'-7", "c"], "eye": list("LRLL"), "vcdr": [1, 2, 3, 4]})
    labels = pd.DataFrame(
        {"Patient ID": ["AB", "-7", "ab", "c"], "Laterality": ["OD", "OS", "OS", "OD"], "vcdr": [2, 3, 1, 9]}
    )
    found = evaluate_agreement(eyes, "vcdr", "vcdr", labels=labels, key=key)
    assert [pair.tolist() for pair in found.overall.pairs] == [[1, 2, 3]] * 2
    assert (found.unmatched_results, found.unmatched_labels) == (["c, eye L"], ["c, eye R"])


def test_a_patient_s_label_holds_for_both_eyes():
    eyes = pd.DataFrame({"patient": ["a", "A", "b"], "eye": list("LRL"), "x": [1, 2, 3]})
    found = evaluate_agreement(eyes, "y", "x", labels=pd.DataFrame({"patient": ["b", "a"], "y": [3, 1]}))
    assert found.overall.pairs[0].tolist() == [1, 1, 3]


def test_a_column_is_not_compared_with_itself(study):
    with pytest.raises(UveaError, match="with itself"):
        evaluate_agreement(study, "vcdr", "VCDR")
