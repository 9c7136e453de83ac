import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from uvea import Analyzer, UveaError
from uvea.models import Model, bundled_names
from uvea.models.folder import BUNDLED


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BUNDLED / "quality", tmp_path / "mine")


def edit_card(folder, **changes):
    card = folder / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "card.json").unlink(), "not a model folder"),
        (lambda folder: (folder / "card.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "card.json").write_text("[]"), "damaged"),
        (lambda folder: (folder / "quality.onnx").unlink(), "damaged"),
        (lambda folder: (folder / "quality.onnx").write_bytes(b"cut"), "does not match"),
        (lambda folder: edit_card(folder, format=2), "newer uvea"),
        (lambda folder: edit_card(folder, task="weather"), "no use here"),
        (lambda folder: edit_card(folder, settings={}), "damaged"),
    ],
)
def test_a_bad_model_folder_is_refused_by_name(folder, damage, cause):
    damage(folder)
    with pytest.raises(UveaError, match=f"mine.*{cause}"):
        Analyzer([folder])


def test_two_models_for_one_task_are_refused(folder):
    with pytest.raises(UveaError, match="both 'quality'"):
        Analyzer([folder, "quality"])


def test_a_changed_setting_changes_the_digest(folder):
    edit_card(folder, settings=Model(folder).settings | {"temperature": 9})
    assert Analyzer([folder]).versions()["quality"] != Analyzer().versions()["quality"]


def test_bundled_models_fit_their_budget_and_hold_no_paths():
    files = [path for path in BUNDLED.rglob("*") if path.is_file()]
    assert 0 < sum(path.stat().st_size for path in files) < 40e6
    assert not [path for path in files if b"site-packages" in path.read_bytes()]


def test_the_models_command_shows_each_card():
    shown = subprocess.check_output([sys.executable, "-m", "uvea", "models"], text=True)
    assert {"modality", "quality", "disc", "glaucoma"} <= set(bundled_names())
    for name in bundled_names():
        assert f"{name}  {Model(name).card.version}" in shown
    assert shown.count("research use only") == len(bundled_names())


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_gpu_is_asked_for_first_and_one_that_will_not_start_leaves_the_processor(monkeypatch):
    view = np.random.default_rng(0).integers(0, 256, (1, 128, 128, 3), np.uint8)
    expected = Model("modality").run("modality", view)[0]
    runtime, asked = sys.modules["onnxruntime"], []
    session, offered = runtime.InferenceSession, ["AzureExecutionProvider", "CUDAExecutionProvider"]

    def spy(*arguments, providers):
        asked.append([each if isinstance(each, str) else each[0] for each in providers])
        return session(*arguments, providers=providers)

    monkeypatch.setattr(runtime, "get_available_providers", lambda: offered)
    monkeypatch.setattr(runtime, "InferenceSession", spy)
    assert Model("modality").run("modality", view)[0] == pytest.approx(expected)
    assert asked[0] == ["CUDAExecutionProvider", "CPUExecutionProvider"]
