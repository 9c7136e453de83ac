import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import uvea
from uvea.models import Model
from uvea.training import train


def test_fine_tuning_learns_a_graders_larger_cups(clinic, tmp_path, steps):
    photo = clinic.parent / "0.jpg"
    card = train("disc", clinic, tmp_path / "m", start_from="disc", minutes=steps(24), size_px=128)
    before, after = uvea.analyze(photo), uvea.analyze(photo, models=[tmp_path / "m"])
    assert abs(after.vcdr - 0.7) < abs(before.vcdr - 0.7) / 2
    assert after.eye == "L"
    assert card.figures[clinic.parent.name]["disc_dice"] > 0.9
    assert sorted(path.name for path in (tmp_path / "m").iterdir()) == [
        "card.json",
        "locate.onnx",
        "outline.onnx",
    ]
    assert str(tmp_path.parent) not in (tmp_path / "m/card.json").read_text()


def test_an_interrupted_run_ends_with_the_weights_of_an_unbroken_one(clinic, tmp_path, steps):
    def run(name, **options):
        return train(
            "quality", clinic, tmp_path / name, start_from="quality", minutes=steps(9), size_px=96, **options
        )

    def interrupt(message):
        if "step 6" in message:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("broken", say=interrupt)
    with pytest.raises(uvea.UveaError, match="not a model folder"):
        Model(tmp_path / "broken")
    with pytest.raises(uvea.UveaError, match="unfinished run with other data or options"):
        run("broken", seed=1)
    said = []
    assert run("broken", say=said.append).networks == run("whole").networks != Model("quality").card.networks
    assert any("Resuming at step 6" in message for message in said)


@pytest.mark.parametrize(
    ("task", "method", "field"),
    [
        ("quality", "saliency-forest", "p_gradable"),
        ("glaucoma", "inception-v3", "p_glaucoma"),
        ("glaucoma", None, "p_glaucoma"),
    ],
)
def test_a_new_model_is_the_one_that_analyze_uses(clinic, tmp_path, steps, task, method, field):
    card = train(task, clinic, tmp_path, method=method, minutes=steps(2), size_px=96)
    bundled, own = (
        getattr(uvea.analyze(clinic.parent / "1.jpg", models=models), field) for models in ([], [tmp_path])
    )
    assert 0 <= own <= 1
    assert own != bundled
    assert card.training["data"] == [{"name": clinic.parent.name, "train": 20, "validation": 4}]


def test_modality_needs_only_photographs(clinic, tmp_path, steps):
    card = train("modality", clinic, tmp_path, start_from="modality", minutes=steps(2))
    assert card.figures == {"fundus": {"images": 4, "accuracy": 1.0}}
    assert uvea.analyze(np.full((99, 99), 255, np.uint8), models=[tmp_path]).status == "skipped"


@pytest.mark.parametrize("start", [None, "disc"])
def test_recalibration_moves_the_probability_and_keeps_the_network(clinic, tmp_path, start):
    card = train("glaucoma", clinic, tmp_path, method="recalibrate", start_from=start)
    assert card.networks == Model("glaucoma").card.networks
    results = [uvea.analyze(clinic.parent / f"{number}.jpg", models=[tmp_path]) for number in range(24)]
    assert np.mean([result.p_glaucoma for result in results]) == pytest.approx(0.5, abs=0.05)
    assert "low" not in {result.risk for result in results[1::2]}
    assert "high" not in {result.risk for result in results[::2]}


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("weather", {}, "no task 'weather'"),
        ("disc", {"method": "inception-v3"}, "no method 'inception-v3'"),
        ("disc", {"start_from": "quality"}, "Try --from disc"),
        ("disc", {"minutes": 0}, "--minutes"),
        ("disc", {"size_px": 100}, "multiple of 32"),
    ],
)
def test_a_wrong_call_says_what_to_change(clinic, tmp_path, task, options, message):
    with pytest.raises(uvea.UveaError, match=message):
        train(task, clinic, tmp_path / "m", **options)
    assert not (tmp_path / "m").exists()


def test_a_folder_with_other_files_is_not_written_to(clinic):
    with pytest.raises(uvea.UveaError, match="already holds"):
        train("disc", clinic, clinic.parent)


@pytest.mark.parametrize(
    ("task", "change", "message"),
    [
        (
            "glaucoma",
            lambda rows, _: rows.drop(columns="glaucoma"),
            "needs a 'glaucoma' column. It has: file",
        ),
        ("glaucoma", lambda rows, _: rows.assign(glaucoma=0).head(4), "both with and without"),
        ("quality", lambda rows, _: rows.assign(patient="A"), "two patients or more"),
        ("quality", lambda rows, _: rows.assign(file=rows["file"] + "x"), ".jpgx"),
        ("disc", lambda rows, at: rows.assign(mask=at / "small.png"), "small.png: the mask is 9 x 9"),
        ("disc", lambda rows, at: rows.assign(mask=at / "empty.png"), "empty.png: not a disc mask"),
    ],
)
def test_bad_labels_are_named(clinic, tmp_path, task, change, message):
    Image.new("L", (9, 9)).save(tmp_path / "small.png")
    Image.new("L", (600, 600)).save(tmp_path / "empty.png")
    rows = pd.read_csv(clinic)
    rows[["file", "mask"]] = f"{clinic.parent}/" + rows[["file", "mask"]]
    change(rows, tmp_path).to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(uvea.UveaError, match=re.escape(message)):
        train(task, tmp_path / "bad.csv", tmp_path / "m")
