import json
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

import uvea
from uvea.angle.measure import measure_anterior
from uvea.angle.result import Label
from uvea.angle.views import HIDDEN, SPUR_MAP, Picture
from uvea.images import as_image
from uvea.simulation.anatomy import Traits
from uvea.simulation.scans import simulate_scan
from uvea.stats import dice
from uvea.training import train
from uvea.training.job import Job
from uvea.training.recipes.anterior import Anterior
from uvea.training.recipes.mechanisms import as_onnx, candidates
from uvea.training.scan_labels import LabelledScan, load_scans, read_scan
from uvea.training.scan_samples import scan_sample
from uvea.training.shut_angles import dark_slit, shut_angles


@pytest.fixture
def save(tmp_path):
    def save(rows):
        rows.to_csv(tmp_path / "site.csv", index=False)
        return tmp_path / "site.csv"

    return save


def angles(rows, *models):
    return [
        uvea.analyze(
            row.file, modality="ubm", spacing_mm=(row.spacing_x_mm, row.spacing_y_mm), models=models
        ).angles[0]
        for row in rows.itertuples()
    ]


def test_fine_tuning_moves_the_spur_to_where_a_grader_puts_it(ubm, save, steps, tmp_path, monkeypatch):
    monkeypatch.setattr("uvea.training.recipes.anterior._EVEN_SHARE_AT", 1)  # as if there were many scans
    monkeypatch.setattr("uvea.training.recipes.anterior._BATCH", 8)
    forward = ubm[:15].assign(spur_left_x=ubm["spur_left_x"] + 0.2 / ubm["spacing_x_mm"]).drop(columns="mask")
    card = train("anterior", save(forward), tmp_path / "m", start_from="anterior", minutes=steps(20))
    unseen = forward.query("split == 'val'")
    before, after = (np.array([a.spur_x_px for a in angles(unseen, *m)]) for m in ((), (tmp_path / "m",)))
    assert np.median((after - before) * unseen["spacing_x_mm"]) > 0.03
    assert card.figures["site"]["spurs_found"] == 1


def test_an_open_angle_is_pressed_shut_without_moving_the_wall():
    traits, rng = Traits(pb=True), np.random.default_rng(0)
    scan = simulate_scan("asoct", rng, view="chamber", refraction="corrected", traits=traits, artefacts=False)
    shut = shut_angles(LabelledScan.simulated(scan), scan.mask, rng)
    facts = {"modality": "asoct", "spacing_mm": scan.spacing_mm, "refraction": "corrected"}
    before, after = (measure_anterior(m, scan.spurs_px, **facts) for m in (scan.mask, shut.mask % HIDDEN))
    assert [angle.closed for angle in (*before.angles, *after.angles)] == [False, False, True, True]
    assert (after.acd_mm, after.acw_mm) == pytest.approx((before.acd_mm, before.acw_mm), abs=0.02)


def test_a_slit_that_the_mask_fills_in_is_pressed_out_of_the_picture():
    rows, columns = np.indices((300, 400))
    roof = 200 - 0.6 * (columns - 100)
    slit = (rows > roof) & (rows < roof + 8) & (columns > 100)  # 0.08 mm wide, from the spur on
    filled = np.where(rows <= roof + 4, Label.WALL, Label.IRIS).astype(np.uint8)
    grey, spur_px, spacing_mm = (
        np.where(slit, 30, 180).astype(np.uint8),
        np.array([100, 200]),
        np.full(2, 0.01),
    )
    near = columns < 200
    assert dice(slit & near, dark_slit(grey, spur_px, 1, spacing_mm) & near) > 0.85
    scan = LabelledScan(Picture(grey), np.full_like(grey, 255), {"left": spur_px}, spacing_mm)
    shut = shut_angles(scan, filled, np.random.default_rng(0))
    assert np.mean(shut.picture.grey[:, 104:124] < 100) < 0.15 * np.mean(grey[:, 104:124] < 100)


def test_the_published_unet_learns_through_every_output(ubm, save):
    recipe = Anterior(Job("anterior", "unet++", [save(ubm[:6])], 96, None, 0, print))
    network = recipe.networks["anterior"]
    recipe.loss({key: torch.from_numpy(x[:4]) for key, x in recipe.batch(0).items()}).backward()
    assert (network.maps.weight.grad.flatten(1).abs().sum(1) > 0).tolist() == [True] * (SPUR_MAP + 1)
    assert network.head[3].weight.grad.abs().sum(1).min() > 0


def test_a_closure_model_replaces_the_criterion_and_is_compared_with_tisa(ubm, save, steps, tmp_path):
    rows = ubm[22:38]
    card = train("closure", save(rows), tmp_path / "m", method="mobilenet-v4", size_px=96, minutes=steps(2))
    assert card.figures["site"]["tisa750_auc"] == 1
    assert card.figures["site"]["called"] == 3
    (geometric,), (learnt,) = angles(rows[:1]), angles(rows[:1], tmp_path / "m")
    assert learnt.basis.startswith("trained models for closed")
    assert learnt.closed == (learnt.p_closed >= 0.5)
    assert (learnt.p_closed != geometric.p_closed, learnt.itc_mm) == (True, geometric.itc_mm)


def test_mechanisms_follow_the_labels_where_there_are_any(ubm, save, tmp_path):
    card = train("mechanisms", save(ubm), tmp_path / "m")
    assert set(card.networks) == {"pb", "tpi"}
    assert {f"{kind}_auc" for kind in candidates(0)} < set(card.figures["tpi, cross-validated in training"])
    assert card.figures["tpi"]["accuracy"] > 0.8
    unseen = ubm.query("split == 'val' and closed")
    pairs = list(zip(angles(unseen), angles(unseen, tmp_path / "m"), strict=True))
    assert np.mean([(old.p_tpi > 0.5) != (new.p_tpi > 0.5) for old, new in pairs if old.closed]) > 0.7
    assert [old.p_alcb for old, _ in pairs] == [new.p_alcb for _, new in pairs]


@pytest.mark.parametrize("kind", candidates(0))
def test_every_classifier_gives_the_same_answers_as_onnx(kind):
    x = np.random.default_rng(0).normal(size=(80, 3)).astype(np.float32)
    classifier = candidates(0)[kind].fit(x[:60], (x[:60, 0] + x[:60, 1] ** 2 > 1.2).astype(int))
    session = onnxruntime.InferenceSession(as_onnx(classifier, 3).SerializeToString())
    p = session.run(None, {session.get_inputs()[0].name: x[60:]})[1]
    assert p == pytest.approx(classifier.predict_proba(x[60:]), abs=1e-3)


@pytest.mark.parametrize(
    ("task", "change", "message"),
    [
        ("anterior", lambda t: t[["file", "patient"]], "no training row has a label"),
        ("anterior", lambda t: t.assign(mask=t["file"]), "not an anterior-segment mask"),
        ("anterior", lambda t: t.assign(spur_left_x=5000), "spur lies outside"),
        ("anterior", lambda t: t.assign(spur_right_x=1, spur_right_y=1), "swap them"),
        ("closure", lambda t: t, "both open and closed"),
        ("closure", lambda t: t.drop(columns="closed"), "column named closed"),
        ("mechanisms", lambda t: t.drop(columns=["spacing_x_mm", "spacing_y_mm"]), "spacing_x_mm"),
        ("mechanisms", lambda t: t.assign(modality="asoct"), "OCT cannot show"),
    ],
)
def test_labels_that_cannot_be_used_are_explained(ubm, save, tmp_path, task, change, message):
    with pytest.raises(uvea.UveaError, match=message):
        train(task, save(change(ubm[:3])), tmp_path / "m")


def labelme(tmp_path, *shapes):
    shapes = [
        {"label": label, "points": points, "shape_type": "point" if len(points) == 1 else "polygon"}
        for label, points in shapes
    ]
    (tmp_path / "a.json").write_text(json.dumps({"imageWidth": 100, "imageHeight": 60, "shapes": shapes}))
    return read_scan(
        SimpleNamespace(file="a.png", mask=str(tmp_path / "a.json")), as_image(np.zeros((60, 100), np.uint8))
    )


def test_labelme_gives_masks_and_spurs(tmp_path):
    box = np.array([(0.5, 0.5), (19.5, 0.5), (19.5, 9.5), (0.5, 9.5)])
    scan = labelme(
        tmp_path,
        ("Iris", (box + 30).tolist()),
        ("ciliary body", (box + 50).tolist()),
        ("scleral spur", [[60.5, 25.5]]),
    )
    assert np.argwhere(scan.mask == Label.IRIS)[[0, -1]].tolist() == [[30, 30], [39, 49]]
    assert (scan.mask == Label.CILIARY_BODY).sum() == 200
    assert {side: spur.tolist() for side, spur in scan.spurs_px.items()} == {"right": [60, 25]}
    with pytest.raises(uvea.UveaError, match="cannot use the polygon 'irs'"):
        labelme(tmp_path, ("irs", box.tolist()))


def test_a_tissue_that_no_mask_has_may_be_anywhere_in_the_background(ubm, tmp_path):
    mask = np.array(Image.open(ubm["mask"][0]))
    Image.fromarray(mask * (mask < Label.CILIARY_BODY)).save(tmp_path / "partial.png")
    rows = ubm.iloc[[0, 0]].assign(mask=[ubm["mask"][0], tmp_path / "partial.png"], source=[0, 1])
    full, partial = (scan_sample(scan, np.random.default_rng(0), 96)["allowed"] for scan in load_scans(rows))
    for allowed, expected in ((full, False), (partial, True)):
        background = allowed[allowed[:, 0] & ~allowed[:, Label.WALL]]
        assert set(background[:, Label.CILIARY_BODY]) == {expected}
        assert not background[:, Label.IRIS].any()


def test_augmented_labels_and_spurs_stay_on_their_pixels():
    """The picture is its own mask, with the wall brighter than the iris. The spur is on the wall's edge."""
    rng = np.random.default_rng(0)
    scan = simulate_scan("asoct", rng, view="chamber", traits=Traits(), artefacts=False)
    grey = np.array([0, 240, 110, 0, 0], np.uint8)[scan.mask]
    labelled = LabelledScan.simulated(SimpleNamespace(**vars(scan) | {"pixels": np.dstack([grey] * 3)}))
    contrasts, spurs_mm = [], []
    for _ in range(40):
        sample = scan_sample(labelled, rng, 192)
        x, y = ((sample["points"] + 1) * 96).astype(int).T
        sure = sample["allowed"].sum(axis=1) == 1
        label = np.where(sure, sample["allowed"].argmax(axis=1), HIDDEN)
        if (label == 1).any():
            contrasts.append(
                np.median(sample["view"][y, x][label == 1]) - np.median(sample["view"][y, x][label == 0])
            )
        if sample["seen"]:
            off_mm = np.hypot(*((sample["points"] - sample["spur"]) * np.exp(sample["log_extent_mm"]) / 2).T)
            spurs_mm.append(max(off_mm[label == 1].min(), off_mm[label == 0].min()))
    assert np.percentile(contrasts, 10) > 100
    assert len(spurs_mm) > 20
    assert np.percentile(spurs_mm, 75) < 0.1
