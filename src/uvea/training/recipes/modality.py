"""Modality: a user's real images, with simulated scans and other pictures for what they lack."""

from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import nn
from torch.nn import functional

from uvea.errors import UveaError
from uvea.images import EyeImage, as_image
from uvea.images.margins import find_content
from uvea.images.window import Window
from uvea.modality import KINDS, classify
from uvea.models import Model
from uvea.simulation import photograph
from uvea.simulation.other_pictures import other_picture, retinal_oct
from uvea.simulation.scans import simulate_scan
from uvea.training.job import Job, chances, load_views, read_each
from uvea.training.networks import Classifier, Scale, backbone
from uvea.training.recipe import Batch, Recipe, Tensors, stack
from uvea.training.views import Pose, aperture, frame, jitter

_SHARES = {"fundus": 0.33, "angiogram": 0.07, "asoct": 0.14, "ubm": 0.14, "retinal_oct": 0.07, "other": 0.25}
_BATCH = 48
_SIMULATED_SCANS = 600  # of each modality


class Describer(Classifier):
    """Also pools its middle layers, by which `uvea audit` compares sets: textures, and what lies where."""

    outputs = ("logits", "features")  # type: ignore[assignment]

    def forward(self, pictures: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:  # type: ignore[override]
        _, *middle, deepest = self.encoder(self.prepare(pictures))
        textures = [pool(x, (2, 3)) for x in middle for pool in (torch.mean, torch.std)]
        quarters = functional.avg_pool2d(middle[-1], self.size_px // 32).flatten(1)
        return self.head(deepest), torch.cat([*textures, quarters], 1)


class Modality(Recipe):
    description = "Tells fundus photographs, angiograms, AS-OCT, UBM, retinal OCT and other pictures apart."
    limits: ClassVar = [
        "Retinal OCT and other pictures are learnt from generated images and scikit-image's samples alone.",
        "Slit-lamp, external, ultra-widefield and autofluorescence images were not in training.",
    ]
    default_size_px = 128

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        rows = job.rows(None)
        kind = (
            rows["label"].where(rows["label"].isin(KINDS), rows["modality"]).astype(object).fillna("fundus")
        )
        self.rows = rows.assign(kind=kind)
        self.views = load_views(self.rows, self.size_px * 3 // 2)
        train = self.rows[~self.rows["validation"]]
        self.real = {
            kind: (g.index.to_numpy(), chances(g["source"], power=0.4)) for kind, g in train.groupby("kind")
        }
        if "fundus" not in self.real:
            raise UveaError(f"{job.names}: no fundus photograph to train on. Add a manifest of some.")
        self.scans: dict[tuple[str, int], np.ndarray] = {}
        encoder = backbone(job.method, job.start is None)
        self.networks = nn.ModuleDict({"modality": Describer(encoder, self.size_px, len(KINDS), Scale())})
        self.settings = {"size_px": self.size_px}

    def sample(self, rng: Generator) -> Batch:
        kinds = rng.choice(len(KINDS), _BATCH, p=[_SHARES[kind] for kind in KINDS])
        return stack([{"view": self._view(KINDS[kind], rng), "kind": kind} for kind in kinds])

    def _view(self, kind: str, rng: Generator) -> np.ndarray:
        picture = self._picture(kind, rng)
        window = jitter(rng, Window.around(picture), 0.02, 0.05)
        if rng.random() < 0.35:
            window = jitter(rng, window.scaled(rng.uniform(0.4 if kind == "fundus" else 0.6, 1)), 0.1, 0)
        round_field = kind in ("fundus", "angiogram")
        pose = Pose.random(
            rng,
            window,
            self.size_px,
            turn_deg=25 if round_field else 7,
            stretch=0.05 if round_field else 0.12,
        )
        view = pose.cut(picture)
        if rng.random() < {"fundus": 0.15, "angiogram": 0.15, "other": 0.15}.get(kind, 0):
            view = aperture(view, self.size_px / 2, self.size_px / 2, self.size_px / 2)
        if kind in ("fundus", "other"):
            view = photograph.other_camera(view, rng, self.size_px / 3)
        else:
            view = photograph.expose(view, rng.uniform(0.6, 1.4), photograph.log_uniform(rng, 0.6, 1.6))
            view = photograph.coarsen(view, rng, rng.uniform(0.6, 1)) if rng.random() < 0.3 else view
        if rng.random() < 0.15:
            corner = rng.integers(0, self.size_px, 2) // (4, 1)
            cv2.putText(
                view,
                str(rng.integers(10**7)),
                corner.tolist(),
                cv2.FONT_HERSHEY_SIMPLEX,
                0.22,
                (255, 255, 255),
            )
        return frame(view, rng, rng.uniform(0.8, 1)) if rng.random() < 0.15 else view

    def _picture(self, kind: str, rng: Generator) -> np.ndarray:
        size_px = len(self.views[0])
        if kind in self.real and (kind == "fundus" or rng.random() < 0.55):
            indices, p = self.real[kind]
            picture = self.views[rng.choice(indices, p=p)]
            if kind == "fundus" and rng.random() < 0.1:
                return photograph.red_free(picture, rng)
            return picture if kind != "asoct" or rng.random() < 0.6 else photograph.red_free(picture, rng)
        if kind == "angiogram":
            return _like_an_angiogram(self._picture("fundus", rng), rng)
        if kind in ("asoct", "ubm"):
            key = (kind, int(rng.integers(_SIMULATED_SCANS)))
            if key not in self.scans:
                view = "patch" if key[1] % 8 == 0 else None
                scan = simulate_scan(kind, np.random.default_rng(key[1]), size_px=256, view=view)  # type: ignore[arg-type]
                self.scans[key] = find_content(as_image(scan.pixels).pixels).view(size_px)
            return self.scans[key]
        return find_content((retinal_oct if kind == "retinal_oct" else other_picture)(rng, size_px)).view(
            size_px
        )

    def loss(self, batch: Tensors) -> torch.Tensor:
        logits = self.networks["modality"](batch["view"])[0].float()
        return functional.cross_entropy(logits, batch["kind"], label_smoothing=0.02)

    def finish(self, model: Model) -> dict[str, Any]:
        rows = self.rows[self.rows["validation"]]

        def is_right(row: Any, image: EyeImage) -> bool:
            p = classify(model, find_content(image.pixels))
            return bool(max(p, key=p.__getitem__) == row.kind)

        rows = rows.assign(right=list(read_each(rows, is_right)))
        return {
            str(kind): {"images": len(g), "accuracy": g["right"].mean()} for kind, g in rows.groupby("kind")
        }


def _like_an_angiogram(photo: np.ndarray, rng: Generator) -> np.ndarray:
    """Dye makes the vessels, dark in a photograph, bright."""
    green = photo[..., 1].astype(np.float32)
    closed = cv2.morphologyEx(green, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)) * (green > 3)
    vessels = np.maximum(closed - green, 0) / (np.percentile(closed - green, 99) + 1)
    levels = closed / (closed.mean() + 1) * rng.uniform(20, 90) + vessels * rng.uniform(60, 150)
    return cv2.cvtColor(np.clip(levels, 0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)
