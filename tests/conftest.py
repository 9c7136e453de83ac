import shutil
import sys
from pathlib import Path

import cv2
import pytest
import skimage.data

from uvea.cli import main


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture(scope="session")
def retina():
    """A real left eye, 768 px square. Do not write to it."""
    pixels = cv2.resize(skimage.data.retina(), (768, 768), interpolation=cv2.INTER_AREA)
    pixels.flags.writeable = False
    return pixels


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `uvea` in this process, and gives its exit status, its output and its messages."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["uvea", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
