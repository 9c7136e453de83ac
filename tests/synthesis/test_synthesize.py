import json
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import uvea
from uvea.angle.measure import measure_anterior
from uvea.images import read_mask
from uvea.models import Model
from uvea.models.folder import sha256
from uvea.simulation.scan_set import write_scans
from uvea.synthesis.fingerprints import detail_map, fingerprints, likeness
from uvea.synthesis.sampler import Sampler
from uvea.tables.manifest import read_manifest


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return read_manifest(uvea.synthesize("angles", tmp_path_factory.mktemp("made"), count=20, seed=3).index)


def test_an_image_depends_on_its_seed_and_number_alone_and_says_what_it_is(made, tmp_path, command):
    for seed in (3, 4):
        assert command("synthesize", "angles", "-n", 2, "--seed", seed, "-o", tmp_path / str(seed))[0] == 0
        again = read_manifest(tmp_path / str(seed) / "index.csv")
        assert np.array_equal(Image.open(again["file"][1]), Image.open(made["file"][1])) == (seed == 3)
    assert made["iris_curvature_mm"].min() < 0 < made["iris_curvature_mm"].max()
    assert made["closed"].tolist() == [0, 1] * 10
    assert "Synthetic" in Image.open(made["file"][0]).info["Description"]
    assert "Synthetic" in uvea.analyze(made["file"][0]).note


def test_each_angle_comes_with_a_mask_spur_and_biometry_that_fit_it(made):
    spur_errors_mm, right = [], []
    for row in made.itertuples():
        spacing_mm, spur_px = (row.spacing_x_mm,) * 2, (row.spur_left_x, row.spur_left_y)
        facts = {"modality": "asoct", "spacing_mm": spacing_mm, "refraction": "corrected"}
        (drawn,) = measure_anterior(read_mask(row.mask), {"left": spur_px}, **facts).angles
        assert drawn.aod750_mm == pytest.approx(row.aod750_mm, abs=0.04)
        (seen,) = uvea.analyze(row.file, **facts).angles
        spur_errors_mm.append(
            np.hypot(*np.array([seen.spur_x_px, seen.spur_y_px], float) - spur_px) * spacing_mm[0]
        )
        right.append(seen.closed == row.closed)
    assert np.mean(np.less(spur_errors_mm, 0.25)) >= 0.8
    assert np.mean(right) >= 0.7


def trained_on(pictures, folder):
    """A copy of the bundled generator, whose fingerprints are those of `pictures`."""
    shutil.copytree(Model("angles").folder, folder)
    np.save(
        folder / "fingerprints.npy",
        fingerprints(np.array([*map(detail_map, pictures)]), np.load(folder / "typical.npy")),
    )
    card = json.loads((folder / "card.json").read_text())
    card["arrays"]["fingerprints"] = sha256(folder / "fingerprints.npy")
    (folder / "card.json").write_text(json.dumps(card))
    return folder


def test_a_near_copy_of_a_training_image_is_withheld_by_default(tmp_path):
    first = Sampler("angles")(0, 0, "0", keep_copies=True).pixels
    patient = cv2.resize(cv2.convertScaleAbs(first[:, ::-1], alpha=0.8, beta=9), (200, 200))[..., None]
    model = trained_on([patient], tmp_path / "model")
    for keep_copies in (True, False):
        written = uvea.synthesize(model, tmp_path / "out", count=1, keep_copies=keep_copies)
        picture = Image.open(read_manifest(written.index)["file"][0])
        assert np.array_equal(picture, first[..., 0]) == keep_copies == (written.withheld == 0)


def test_fingerprints_estimate_the_correlation_of_detail(retina):
    ours, nothing = retina[200:500, 50:350], np.zeros(1024, np.float32)
    for theirs in (retina[202:502, 53:353], retina[300:600, 300:600]):
        true = max(detail_map(ours) @ detail_map(theirs[::y, ::x]) for x in (1, -1) for y in (1, -1))
        assert likeness(ours, nothing, fingerprints(detail_map(theirs)[None], nothing)) == pytest.approx(
            true, abs=0.13
        )


def test_damaged_fingerprints_and_wrong_calls_are_refused(tmp_path, command):
    model = shutil.copytree(Model("angles").folder, tmp_path / "model")
    (model / "fingerprints.npy").write_bytes(b"")
    calls = {
        (model,): "fingerprints.npy",
        ("disc",): "makes no images",
        ("angles", "--label", "x"): "0, 1",
        ("angles", "-n", 0): "Choose 1",
    }
    for arguments, cause in calls.items():
        status, _, said = command("synthesize", *arguments, "-o", tmp_path / "out")
        assert status == 2 and cause in said


def planted(pixels, rng):
    yield pixels[:, ::-1]
    yield cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    yield pixels[len(pixels) // 6 :, len(pixels) // 9 : -len(pixels) // 12]
    yield (pixels + rng.normal(0, 8, pixels.shape)).clip(0, 255).astype(np.uint8)


def audited(real, others, folder, command):
    """Four copies of each of the first three real pictures, and then the others."""
    rng = np.random.default_rng(0)
    sets = {"real": real, "made": [*(copy for each in real[:3] for copy in planted(each, rng)), *others]}
    for name, pictures in sets.items():
        (folder / name).mkdir()
        for number, pixels in enumerate(pictures):
            Image.fromarray(pixels).save(folder / name / f"{number:02d}.png")
    (folder / "made/zz.jpg").write_bytes(b"\xff\xd8\xff\xe0")
    status, printed, _ = command("audit", folder / "real", folder / "made", "-o", folder / "out", "--json")
    rows = pd.read_csv(folder / "out/nearest.csv")
    assert rows["nearest"][:12].tolist() == [str(folder / f"real/{n // 4:02d}.png") for n in range(12)]
    assert rows["copy"][:-1].tolist() == [1] * 12 + [0] * len(others)
    assert status == 1 and pd.isna(rows["copy"].iloc[-1])
    assert json.loads(printed) == json.loads((folder / "out/audit.json").read_text())
    assert (folder / "out/report.html").read_text().count("<figcaption>A copy") == 12
    return json.loads(printed)


def test_the_audit_finds_planted_copies_of_patches_and_accuses_no_other(retina, tmp_path, command):
    patches = [retina[y : y + 128, x : x + 128] for y in range(128, 640, 128) for x in range(128, 640, 128)]
    assert audited(patches[:11], patches[11:], tmp_path, command)["copies"] == 12


def test_a_whole_scan_left_among_synthetic_angles_is_found(made, tmp_path):
    options = {"size_px": 600, "view": "chamber", "styles": ["oct_averaged"], "artefacts": False}
    real = write_scans("asoct", tmp_path / "real", count=3, **options)
    leaked = read_manifest(real)["file"][1]
    pd.DataFrame({"file": [*made["file"][:4], leaked]}).to_csv(tmp_path / "share.csv", index=False)
    assert uvea.audit(real, tmp_path / "share.csv", tmp_path / "out").facts["real"] == 6
    last = pd.read_csv(tmp_path / "out/nearest.csv").iloc[-1]
    assert (last["nearest"], last["copy"]) == (leaked, 1)


def test_the_audit_tells_copies_from_other_real_eyes_on_one_camera(data, tmp_path, command):
    crops = [np.asarray(Image.open(path)) for path in sorted(data.glob("refuge_crop/images/*"))[-36:]]
    found = audited(crops[:20], crops[20:], tmp_path, command)
    assert abs(found["biometry_real"]["vcdr"]["value"] - found["biometry_synthetic"]["vcdr"]["value"]) < 0.1
