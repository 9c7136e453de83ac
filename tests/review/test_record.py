import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from uvea.errors import ConflictError, UveaError
from uvea.review.record import History, Record, file_sha256


@pytest.fixture
def record(tmp_path):
    with closing(Record(tmp_path)) as record:
        yield record


@pytest.fixture
def file(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"pixels")
    return str(tmp_path / "a.jpg")


def add(record, file, history, action):
    return record.add(history, (file, 0, file_sha256(file)), action, "ana", {"modality": "fundus"}, {})


def test_undo_steps_back_through_every_edit_and_erases_none(record, file):
    history, shown = History(), []
    for action in ["corrected", "rejected", "reset", "undo", "undo", "undo", "undo", "accepted"]:
        history = add(record, file, history, action)
        shown.append(history.current and history.current.action)
    assert shown == ["corrected", "rejected", None, "rejected", "corrected", None, None, "accepted"]
    assert len(record.histories(file, bool)[0].edits) == 8


def test_of_two_windows_the_later_is_refused(record, file):
    add(record, file, History(), "accepted")
    with pytest.raises(ConflictError):
        add(record, file, History(), "rejected")
    assert [edit.action for edit in record.histories(file, bool)[0].edits] == ["accepted"]


def test_a_review_follows_a_moved_file_but_neither_a_copy_nor_new_content(record, file, tmp_path):
    add(record, file, History(), "accepted")
    (copy := tmp_path / "elsewhere/a.jpg").parent.mkdir()
    copy.write_bytes(b"pixels")
    assert list(record.histories(str(copy), is_input=lambda path: False)) == [0]
    assert record.histories(str(copy), is_input=lambda path: True) == {}
    Path(file).write_bytes(b"another eye")
    assert record.histories(file, bool) == {}


def test_someone_elses_review_folder_is_left_alone(tmp_path):
    (tmp_path / "review").mkdir()
    (tmp_path / "review/notes.txt").touch()
    with pytest.raises(UveaError, match="in the way"):
        Record(tmp_path)


def test_a_record_of_the_first_format_opens_and_a_newer_one_is_refused(tmp_path):
    (tmp_path / "review").mkdir()
    with closing(sqlite3.connect(tmp_path / "review/reviews.sqlite")) as database:
        database.executescript(Path(__file__).with_name("record_format_1.sql").read_text())
        with closing(Record(tmp_path)) as record:
            edit = record.histories("/in/a.jpg", bool, lambda _: "abc")[0].current
        assert (edit.action, edit.reviewer, edit.marks["cup"][1]) == ("corrected", "ana", [30, 15])
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UveaError, match="newer uvea"):
        Record(tmp_path)
