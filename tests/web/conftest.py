import threading
from contextlib import ExitStack, contextmanager

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage.data import retina

from uvea.simulation.anatomy import Traits
from uvea.simulation.scans import simulate_scan
from uvea.study import create_study
from uvea.web import open_server


@contextmanager
def running(folder, **options):
    with open_server(folder, **{"port": 0} | options) as server:
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield server
        finally:
            server.stop()
            thread.join()


@pytest.fixture
def serving():
    return running


@pytest.fixture
def serve():
    """Start a real server on loopback, which stops with the test."""
    with ExitStack() as stack:
        yield lambda folder, **options: stack.enter_context(running(folder, **options))


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture
def listing(tmp_path):
    """Eight flat pictures, known by their shade of 20 n + 20. All else about them gives their label away."""
    rows = []
    for n in range(8):
        closed = n >= 4
        name = f"{'shut' if closed else 'wide'}_Smith{n}.{'png' if closed else 'jpg'}"
        exif = Image.Exif()
        exif[0x010E] = "Smith"
        picture = Image.fromarray(np.full((64, 64) if closed else (100, 200), 20 * n + 20, np.uint8))
        picture.convert("L" if closed else "RGB").save(tmp_path / name, exif=exif)
        source = "synthetic" if closed else "real"
        rows.append((name, f"Smith{n}", source, int(closed), 0.9 if n >= 3 else 0.1, n / 20))
    table = pd.DataFrame(rows, columns=["file", "patient", "source", "closed", "model_closed", "itc_mm"])
    table.to_csv(tmp_path / "index.csv", index=False)
    return table


@pytest.fixture
def create(listing, tmp_path):
    def create(template="versus", questions=None, out="study", **options):
        if questions:
            (tmp_path / "q.toml").write_text(questions)
        options = {"readers": ["ana", "ben"], "questions": questions and "q.toml"} | options
        return create_study("index.csv", out, template=template, **options)

    return create


@pytest.fixture
def page(browser):
    context, faults = browser.new_context(viewport={"width": 1280, "height": 800}), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request))
    yield page
    context.close()
    assert faults == []


@pytest.fixture(scope="session")
def photo():
    return cv2.resize(retina(), (706, 706), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="session")
def scan():
    rng = np.random.default_rng(0)
    return simulate_scan("ubm", rng, view="left", size_px=512, artefacts=False, traits=Traits())
