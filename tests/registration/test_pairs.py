import numpy as np
import pandas as pd
import pytest
from PIL import Image

from uvea.registration.result import Transform
from uvea.tables.pairs import read_pairs


@pytest.fixture
def photos(retina, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, pixels in {
        "a.png": retina,
        "<b>.png": np.roll(retina, 9, 1),
        "other.png": retina[:, ::-1],
    }.items():
        Image.fromarray(pixels).save(name, compress_level=1)
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8\xff\xe0")
    return tmp_path


def test_every_pair_gets_a_row_and_training_takes_the_aligned_ones(photos, command, browser):
    lines = [
        "Pairs of 2026",
        "Fixed;MOVING;Patient ID",
        "a.png;<b>.png;=1",
        "",
        "a.png;other.png;=1",
        "cut.jpg;a.png;2",
        "a.png;;3",
    ]
    (photos / "pairs.csv").write_text("\n".join(lines))
    status, _, said = command("register", "--pairs", "pairs.csv", "-o", "out")
    rows = pd.read_csv("out/index.csv")
    assert (status, rows["status"].tolist()) == (1, ["ok", "rejected", "failed", "failed"])
    assert "1 aligned, 1 rejected, 2 failed" in said
    assert rows["reason"].notna().tolist() == rows["warped"].isna().tolist() == [False, True, True, True]
    assert rows["patient"][0] == "'=1"
    (kept,) = read_pairs(["out/index.csv"], print).itertuples()
    assert Transform.load(kept.transform).to_fixed(np.array([[300.0, 300]]))[0] == pytest.approx(
        (291, 300), abs=0.1
    )
    assert Image.open(photos / "out" / rows["flicker"][0]).n_frames == 2

    page = browser.new_page()
    page.goto((photos / "out/report.html").as_uri())
    page.wait_for_function("[...document.images].every(image => image.naturalWidth)")
    assert page.locator("img").count() == 2
    assert all(
        words in page.inner_text("main") for words in ("<b>.png onto a.png", "do not match", "Change in VCDR")
    )


def test_a_rejected_pair_leaves_no_picture_of_an_earlier_one_and_no_input_is_overwritten(photos, command):
    assert command("register", "a.png", "<b>.png", "-o", "out")[0] == 0
    status, _, said = command("register", "a.png", "out/warped.png", "-o", "out")
    assert status == 2 and "warped.png is in the way" in said
    status, _, said = command("register", "a.png", "other.png", "-o", "out")
    assert status == 1 and "Not aligned" in said
    assert sorted(path.name for path in (photos / "out").glob("[!.]*")) == ["index.csv", "report.html"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.png", "Give two pictures"),
        ("a.png no.png", "no.png: no such file"),
        ("a.png a.png --method sift", "curved, akaze"),
    ],
)
def test_a_wrong_call_names_its_cause(photos, command, arguments, cause):
    status, _, said = command("register", *arguments.split(), "-o", "out")
    assert status == 2 and cause in said


def test_pairs_split_eight_one_one_and_a_shared_picture_joins_its_rows(tmp_path):
    rows = [(f"{n}/m{visit}.png", f"{n}/fixed.png") for n in range(50) for visit in range(2)]
    pd.DataFrame(rows, columns=["moving", "fixed"]).to_csv(tmp_path / "pairs.csv", index=False)
    pairs = read_pairs([tmp_path / "pairs.csv"], print)
    assert pairs["split"].value_counts().to_dict() == {"train": 80, "val": 10, "test": 10}
    assert (pairs.groupby("fixed")["split"].nunique() == 1).all()
