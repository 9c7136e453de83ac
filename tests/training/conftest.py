import itertools
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest
import skimage.data
import timm
from PIL import Image

import uvea
from uvea.fundus.geometry import draw_mask, middle
from uvea.simulation.anatomy import Traits
from uvea.simulation.scans import simulate_scan
from uvea.training import loop


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    create = timm.create_model
    monkeypatch.setattr(
        timm, "create_model", lambda name, **options: create(name, **options | {"pretrained": False})
    )


@pytest.fixture
def steps(monkeypatch):
    """Makes a run a number of steps long, however busy the machine."""

    def minutes(count):
        clock = itertools.count()
        monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: next(clock)))
        monkeypatch.setattr("uvea.training.run._FINISH_S", 1e9)  # which leaves the loop half of the budget
        return count / 30

    return minutes


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    """A manifest of 24 altered copies of one photograph. Its grader draws every cup at 0.7 of the disc.

    The odd ones have a pale middle painted in, and count as glaucoma.
    """
    folder, rng = tmp_path_factory.mktemp("clinic"), np.random.default_rng(0)
    retina = cv2.resize(skimage.data.retina(), (600, 600), interpolation=cv2.INTER_AREA)
    disc = uvea.analyze(retina).disc_outline_px
    mask = draw_mask(disc, middle(disc) + 0.7 * (disc - middle(disc)), (600, 600))
    Image.fromarray(mask).save(folder / "mask.png")
    pale = cv2.GaussianBlur((mask == 255) * 0.75, (0, 0), 2)[..., None]
    rows = []
    for number in range(24):
        pixels = retina * (1 - pale) + pale * (255, 235, 190) if number % 2 else retina
        Image.fromarray((pixels * rng.uniform(0.7, 1, 3)).astype(np.uint8)).save(
            folder / f"{number}.jpg", quality=92
        )
        quality = ("good", "usable", "reject")[number % 3]
        rows.append(
            {
                "file": f"{number}.jpg",
                "patient": number // 2,
                "mask": "mask.png",
                "glaucoma": number % 2,
                "quality": quality,
            }
        )
    pd.DataFrame(rows).to_csv(folder / "index.csv", index=False)
    return folder / "index.csv"


@pytest.fixture(scope="session")
def ubm(tmp_path_factory):
    """40 left angles with exact labels, the first 30 closed. Its grader calls a thin iris `tpi`."""
    folder, rows = tmp_path_factory.mktemp("ubm"), []
    for n in range(40):
        traits = Traits(closed=n < 30, pb=n % 2 == 0, tpi=n % 4 < 2)
        options = {"view": "left", "size_px": 384, "style": "ubm_soft", "artefacts": False}
        scan = simulate_scan("ubm", np.random.default_rng(n), traits=traits, **options)
        Image.fromarray(scan.pixels).save(folder / f"{n}.png")
        Image.fromarray(scan.mask).save(folder / f"{n}-mask.png")
        names = "spacing_x_mm", "spacing_y_mm", "spur_left_x", "spur_left_y"
        rows.append(
            {"file": folder / f"{n}.png", "mask": folder / f"{n}-mask.png", "patient": n, "modality": "ubm"}
            | dict(zip(names, (*scan.spacing_mm, *scan.spurs_px["left"]), strict=True))
            | {"closed": int(traits.closed), "pb": int(traits.pb), "tpi": int(not traits.tpi)}
            | {"split": "train" if n % 5 else "val"}
        )
    return pd.DataFrame(rows)
