import sys
from pathlib import Path

import pytest

from uvea import UveaError
from uvea.images import find_files


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("in/a.jpg", "in/deep/er/a.jpg", "in/notes.txt", "in/DICOMDIR", "beside/b.png", "text/c.txt"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def found(path):
    return sorted(file.replace("\\", "/") for file in find_files(path))


INSIDE = ["DICOMDIR", "a.jpg", "deep/er/a.jpg", "notes.txt"]


@pytest.mark.parametrize(("given", "prefix"), [("in", "in/"), ("./in/", "./in/"), ("in/DICOMDIR", "in/")])
def test_files_are_joined_to_the_folder_as_given(given, prefix):
    assert found(given) == [prefix + name for name in INSIDE]


def test_a_dicomdir_in_the_current_folder(monkeypatch):
    monkeypatch.chdir("in")
    assert found("DICOMDIR") == INSIDE


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_links_are_followed_but_never_round_a_loop():
    for link, target in {"deep/up": "..", "out": "..", "0twin": "deep", "more": "../beside"}.items():
        Path("in", link).symlink_to(target)
    Path("beside/back").symlink_to("../in")
    assert found("in") == sorted(f"in/{name}" for name in [*INSIDE, "more/b.png"])


@pytest.mark.parametrize("path", ["text", "absent"])
def test_a_path_without_images_is_an_error_that_names_it(path):
    with pytest.raises(UveaError, match=f"^{path}: "):
        find_files(path)
