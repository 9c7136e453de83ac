import cv2
import pytest
from skimage.data import retina

# Python runs a `sitecustomize` on its path at start-up, which puts these faults inside the real workers.
FAULTY_DECODER = """
import os, pathlib, signal, time, simplejpeg
decode = simplejpeg.decode_jpeg
def faulty(content, **options):
    if content.endswith(b"crash"):
        os.kill(os.getpid(), signal.SIGTERM)
    if content.endswith(b"hang"):
        pathlib.Path(__file__).with_name("hanging").touch()
        time.sleep(60)
    if content.endswith(b"noise"):
        os.write(1, b"a library's chatter")
    return decode(content, **options)
simplejpeg.decode_jpeg = faulty
"""


@pytest.fixture(scope="session")
def photo():
    return cv2.resize(retina(), (706, 706), interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="session")
def jpeg(photo):
    return cv2.imencode(".jpg", photo[..., ::-1])[1].tobytes()


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """An empty current folder with `in` in it, and no sight of the user's own pseudonym key."""
    (tmp_path / "in").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("UVEA_PSEUDONYM_KEY", raising=False)


@pytest.fixture
def faults(tmp_path):
    """Put this folder on the path, and a JPEG that ends in `crash`, `hang` or `noise` does just that."""
    (tmp_path / "faults").mkdir()
    (tmp_path / "faults/sitecustomize.py").write_text(FAULTY_DECODER)
    return tmp_path / "faults"
