import csv
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import skimage.data
from PIL import Image

# Every Python process started with this on its path, workers too, is without torch and offline.
BARE = """
import sys
sys.modules.update(dict.fromkeys(["torch", "timm", "onnx"]))
def offline(event, args):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("no network")
sys.addaudithook(offline)
"""


def test_the_wheel_analyses_outside_the_checkout_without_torch_or_network(tmp_path):
    root, site = Path(__file__).parents[1], tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, root], check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    (site / "sitecustomize.py").write_text(BARE)
    Image.fromarray(skimage.data.retina()).save(tmp_path / "eye.jpg")

    def python(*args):
        env = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run([sys.executable, *args], cwd=tmp_path, env=env, capture_output=True, text=True)

    assert python("-c", "import uvea; print(uvea.__file__)").stdout.startswith(str(site))
    assert python("-m", "uvea", "analyze", "eye.jpg", "-o", "out").returncode == 0
    (row,) = csv.DictReader((tmp_path / "out/results.csv").read_text().splitlines())
    assert (row["status"], row["eye"]) == ("ok", "L")
    assert (tmp_path / "out/report.html").is_file()

    training = python("-m", "uvea", "train", "disc", "out/results.csv", "-o", "model")
    assert training.returncode == 2
    assert "pip install '.[train]'" in training.stderr
