"""Open or closed, as Zheng et al. did it: a classifier on each angle's picture, compared with TISA750."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from torch import nn

from uvea.angle.result import ScanModality
from uvea.angle.scan import measure_scan
from uvea.angle.segment import segment_scan
from uvea.angle.views import Picture, View, angle_view, whole_view
from uvea.errors import UveaError
from uvea.images import EyeImage
from uvea.models import Model
from uvea.models.folder import BUNDLED
from uvea.training.angle_labels import label, labelled_rows, with_facts
from uvea.training.job import Job, chances, picture_store, read_each
from uvea.training.networks import Classifier, backbone
from uvea.training.recipe import Batch, Recipe, Tensors, auc, masked_bce, stack
from uvea.training.recipes.anterior import Tones
from uvea.training.scan_samples import jitter_view, other_scanner

_MARGIN = 1.25  # stored round each view, to shift it in
_PUBLISHED_TISA_MM2 = 0.019


class GreyClassifier(Classifier):
    channels = 1


class Closure(Recipe):
    description = "Calls an angle open or closed from its picture, as the training labels do."
    limits: ClassVar = [
        "It learns what its labels mean by closed, and the look of its training scanners. Test it on others.",
        "Open and closed angles are drawn equally often, so p_closed takes closure to be as likely as not.",
    ]
    default_size_px = 160
    learning_rate = 1e-3
    batch_size = 32

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.anterior = Model(BUNDLED / "anterior")
        self.rows = labelled_rows(job, ["closed"])
        train = self.rows[~self.rows["validation"]]
        self.views = picture_store(2 * len(train) + 1, round(self.size_px * _MARGIN), channels=1)
        closed: list[float] = []
        for angles in read_each(train, self._angles):
            for view, is_closed in angles:
                self.views[len(closed), ..., 0] = view
                closed.append(is_closed)
        self.closed = pd.Series(closed)
        if self.closed.nunique() < 2:
            raise UveaError(
                f"{job.names}: the training patients must show both open and closed angles. Label more."
            )
        self.chances = chances(self.closed, power=0)
        encoder = backbone(job.method, job.start is None)
        self.networks = nn.ModuleDict({"closure": GreyClassifier(encoder, self.size_px, 1, Tones())})
        self.settings = {"size_px": self.size_px}

    def _angles(self, row: Any, image: EyeImage) -> list[tuple[np.ndarray, float]]:
        picture = Picture.of(image.pixels)
        found = segment_scan(self.anterior, picture)
        views = {side: angle_view(side, spur.xy_px, found.spacing_mm) for side, spur in found.spurs.items()}
        return [
            (View(view.centre_px, view.axes_px * _MARGIN).cut(picture, len(self.views[0])), closed)
            for side, view in views.items()
            # A picture of one angle shows what was labelled, however unclear its spur.
            if not np.isnan(closed := label(row, "closed", side))
            and (found.spurs[side].trusted or len(views) == 1)
        ]

    def sample(self, rng: Generator) -> Batch:
        samples = []
        for index in rng.choice(len(self.closed), self.batch_size, p=self.chances):
            picture = Picture(self.views[index, ..., 0])
            whole = whole_view(picture.size_px)
            view = jitter_view(View(whole.centre_px, whole.axes_px / _MARGIN), rng, 0.06, 0.08, 5)
            pixels = other_scanner(view.cut(picture, self.size_px), rng)
            samples.append({"view": pixels[..., None], "closed": self.closed[index]})
        return stack(samples)

    def loss(self, batch: Tensors) -> torch.Tensor:
        return masked_bce(self.networks["closure"](batch["view"])[:, 0], batch["closed"])

    def finish(self, model: Model) -> dict[str, Any]:
        def score(row: Any, image: EyeImage) -> list[tuple]:
            modality: ScanModality = "ubm" if "ubm" in (row.modality, image.modality) else "asoct"
            result = measure_scan(
                with_facts(row, image), modality, {"anterior": self.anterior, "closure": model}
            )
            return [
                (row.source, label(row, "closed", a.side), a.p_closed, a.tisa750_mm2) for a in result.angles
            ]

        scored = [
            angle for angles in read_each(self.rows[self.rows["validation"]], score) for angle in angles
        ]
        angles = pd.DataFrame(scored, columns=["source", "closed", "p", "tisa"], dtype=float).dropna(
            subset="closed"
        )
        figures = {}
        for name, group in self.by_source(angles):
            called, both = group.dropna(subset="p"), group.dropna()
            figures[name] = {
                "angles": len(group),
                "called": len(called),
                "auc": auc(called["closed"], called["p"]),
                "accuracy": ((called["p"] >= 0.5) == called["closed"]).mean(),
                "with_tisa750": len(both),
                "auc_on_those": auc(both["closed"], both["p"]),
                "tisa750_auc": auc(both["closed"], -both["tisa"]),
                "tisa750_accuracy": ((both["tisa"] <= _PUBLISHED_TISA_MM2) == both["closed"]).mean(),
            }
        return figures


class PublishedClosure(Closure):
    default_size_px = 299
    learning_rate = 3e-4
    batch_size = 12
