import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx
from scipy.spatial import distance

from uvea import UveaError
from uvea.evaluation import evaluate_landmarks, evaluate_segmentation
from uvea.tables import read_table


def save(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path)


def square_disc(cup_px):
    mask = np.zeros((60, 60))
    mask[10:50, 10:50] = 128
    mask[20 : 20 + cup_px, 20:40] = 255
    return mask


def test_masks_of_a_results_folder_against_a_manifest(command):
    for name, cup_px in {"a": 10, "b": 0}.items():
        save(f"out/masks/{name}.png", square_disc(cup_px))
    save("set/true.png", square_disc(20))
    Path("out/results.csv").write_text(
        "file,mask\nset/a.jpg,masks/a.png\nset/b.jpg,masks/b.png\nset/c.jpg,\n"
    )
    Path("set/index.csv").write_text("file,mask\na.jpg,true.png\nb.jpg,true.png\nc.jpg,true.png\n")
    found = json.loads(command("segmentation out/results.csv --labels set/index.csv --json -o report")[1])
    assert found["structures"]["disc"]["dice"]["value"] == 1
    assert found["structures"]["cup"]["dice"]["value"] == approx((2 / 3 + 0) / 2)
    assert found["structures"]["cup"]["hausdorff95_px"]["value"] == 10
    assert found["coverage"]["value"] == approx(2 / 3)
    assert "undefined for 1 of 2 cases" in found["notes"][0]
    np.testing.assert_allclose(pd.read_csv("report/cases.csv")["cup_iou"], [0.5, 0, np.nan])


def test_anterior_masks_in_millimetres(tmp_path):
    for name, row in {"a.png": 5, "b.png": 8}.items():
        save(tmp_path / name, np.where(np.arange(20)[:, None] == row, np.full(30, 2), 0))
    (tmp_path / "t.csv").write_text("reference,measured,spacing_x_mm,spacing_y_mm\na.png,b.png,0.5,0.01\n")
    parts = evaluate_segmentation(tmp_path / "t.csv").overall.parts
    assert list(parts) == ["iris"]
    assert parts["iris"]["boundary_distance_mm"].value == approx(0.03)


@pytest.mark.parametrize(
    ("pixels", "message"),
    [(np.zeros((9, 7)), "7 x 9 px"), (np.full((60, 60), 127), "value 127"), (None, "opened")],
)
def test_a_bad_mask_is_named(tmp_path, pixels, message):
    save(tmp_path / "a.png", square_disc(20))
    if pixels is not None:
        save(tmp_path / "b.png", pixels)
    (tmp_path / "t.csv").write_text("reference,measured\na.png,b.png\n")
    with pytest.raises(UveaError, match=f"b.png.*{message}"):
        evaluate_segmentation(tmp_path / "t.csv")


def test_spurs_of_each_side_against_a_manifest():
    angles = pd.DataFrame(
        {"file": "a", "side": ["left", "right"], "spur_x_px": [13, 100], "spur_y_px": [22, 20]}
    )
    truth = {"spur_left_x": 10, "spur_left_y": 20, "spur_right_x": 101, "spur_right_y": 20}
    manifest = pd.DataFrame({"file": ["a"], **truth, "spacing_x_mm": 0.01, "spacing_y_mm": 0.02})
    assert evaluate_landmarks(angles, "spur", labels=manifest)["error_mm"].value == approx((0.05 + 0.01) / 2)
    with pytest.raises(UveaError, match="no column 'spur_x'"):
        evaluate_landmarks(angles, "spur", labels=manifest[["file"]])


def test_two_points_in_one_table(command):
    Path("t.csv").write_text("disc_x_px,disc_y_px,true_x,true_y\n3,4,0,0\n,,1,1\n")
    found = json.loads(command("segmentation t.csv --landmark disc --reference true --json")[1])
    assert (found["error_px"]["value"], found["unanswered"]) == (5, 1)


def test_images(command):
    save("a.png", np.full((40, 40), 100))
    save("b.png", np.pad(np.full((40, 20), 151), [(0, 0), (0, 20)]))
    Path("t.csv").write_text("fixed,moving\na.png,b.png\na.png,a.png\n")
    found = json.loads(command("images t.csv --json")[1])
    assert found["mae"]["value"] == approx(0.2 / 2)
    assert found["psnr_db"]["value"] == approx(-20 * np.log10(0.2))
    assert found["notes"] == ["PSNR (dB) is undefined for 1 of 2 cases, which its mean leaves out."]
    assert json.loads(command("images t.csv --json --whole")[1])["mae"]["value"] == approx(151 / 255 / 4)


def test_two_observers_of_real_vessels(data):
    table = read_table(data / "chase_db1/index.csv").head(2)
    found = evaluate_segmentation(table, "vessels", "vessels2", structures="vessels")
    pairs = [
        [np.ravel(Image.open(data / "chase_db1" / path)) > 0 for path in row]
        for row in table[["vessels", "vessels2"]].to_numpy()
    ]
    expected = np.mean([1 - distance.dice(*pair) for pair in pairs])
    assert found.overall.parts["vessels"]["dice"].value == approx(expected)
