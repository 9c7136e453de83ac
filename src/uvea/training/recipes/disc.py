"""Disc and cup: one network finds the disc and the eye's side, a second outlines a close view."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from torch import nn
from torch.nn import functional

from uvea.errors import UveaError
from uvea.fundus.disc import find_disc
from uvea.fundus.geometry import draw_mask, split_mask, vertical_ratio
from uvea.images import EyeImage
from uvea.images.margins import find_content
from uvea.models import Model
from uvea.stats import dice
from uvea.training.disc_samples import LOCATE_PX, VIEW_DD, close_sample, field_sample
from uvea.training.disc_set import load_discs, read_disc_mask
from uvea.training.job import Job, chances, read_each
from uvea.training.networks import Segmenter, backbone
from uvea.training.recipe import Batch, Recipe, Tensors, masked_bce, stack

_CLOSES, _FIELDS = 28, 12  # in a batch
_MODEL_LABELLED_SHARE = 0.4
_OFFSET_GAIN = 20  # offsets must learn a source's habit before the network learns to recognise its camera


class Outliner(Segmenter):
    def __init__(self, encoder: Any, size_px: int, sources: int) -> None:
        doublings = sum(stride > 4 for stride in encoder.feature_info.reduction())
        super().__init__(encoder, size_px, maps=2, classes=2, widths=(96, 64, 32)[-doublings:])
        # As logits, for each source: how much larger it draws disc and cup, and how common glaucoma is.
        # They are not exported, so no result depends on where a photograph came from.
        self.offsets = nn.Parameter(torch.zeros(sources * 3))


def outline_errors(maps: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    """For each view, the loss of its disc and of its cup, against masks of twice the maps' size.

    Cross-entropy alone leaves an edge as soft as it is uncertain, which VCDR's uncertainty rests on.
    """
    logits = functional.interpolate(maps.float().contiguous(), scale_factor=2.0, mode="bilinear")
    return functional.binary_cross_entropy_with_logits(logits, masks / 255, reduction="none").mean((2, 3))


class Disc(Recipe):
    description = "Finds the optic disc and the eye's side, and outlines disc and cup."
    limits: ClassVar = [
        "Draws the cup as the first training source does. Other graders may draw it larger or smaller.",
        "Reads the cup from one photograph, without depth.",
        "Not validated on ultra-widefield, scanning-laser or infrared images, or on swollen discs.",
    ]
    default_size_px = 160

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        size_px = self.size_px
        rows = job.rows(None if job.start else "mask")
        if rows["mask"].isna().all():
            raise UveaError(f"{job.names}: no row has a mask. Add a 'mask' column that names each PNG mask.")
        self.discs = load_discs(rows, size_px / VIEW_DD, job.start)
        self.rows = self.discs.rows.drop(columns="found")
        if unmasked := rows["mask"].isna().sum():
            labelled_now = self.rows["mask"].isna().sum()
            job.say(f"{unmasked} rows have no mask. The starting model labelled {labelled_now} of them.")
        train = self.discs.rows[~self.rows["validation"]]
        self.train = list(train.itertuples())
        labelled = train["mask"].notna().to_numpy()
        self.reference = self.rows.loc[self.rows["mask"].notna(), "source"].min()
        self.field_chances = chances(train["source"])
        weights = chances(train["source"], train["glaucoma"]) * np.where(
            train["source"] == self.reference, 2, 1
        )
        if labelled.any() and not labelled.all():
            most = weights[labelled].sum() * _MODEL_LABELLED_SHARE / (1 - _MODEL_LABELLED_SHARE)
            weights[~labelled] *= min(most / weights[~labelled].sum(), 1)
        self.close_chances = weights / weights.sum()
        pretrained = job.start is None
        self.networks = nn.ModuleDict(
            {
                "locate": Segmenter(
                    backbone("mobilenet-v4", pretrained), LOCATE_PX, maps=4, classes=1, widths=(64, 32)
                ),
                "outline": Outliner(backbone(job.method, pretrained), size_px, len(job.manifests)),
            }
        )
        self.settings = {
            "size_px": size_px,
            "view_dd": VIEW_DD,
            "locate_px": LOCATE_PX,
            "vcdr_sd_scale": 1.0,
        }
        if job.start:
            self.settings["vcdr_sd_scale"] = job.start.settings["vcdr_sd_scale"]
            if not self.only_adjusts(0):  # a long run at the full rate would overwrite what ImageNet taught
                self.learning_rate /= 2
            for name, weight in self.networks["outline"].named_parameters():
                if name.startswith("encoder.layer1."):  # settled by now, and a quarter of a step's time
                    weight.requires_grad_(False)

    def sample(self, rng: Generator) -> Batch:
        closes = [self.train[i] for i in rng.choice(len(self.train), _CLOSES, p=self.close_chances)]
        fields = [self.train[i] for i in rng.choice(len(self.train), _FIELDS, p=self.field_chances)]
        return (
            stack([close_sample(self.discs, row, rng, self.size_px) for row in closes])
            | stack([field_sample(self.discs, row, rng) for row in fields])
            | stack([{"source": row.source, "drawn": row.found is None} for row in closes])
        )

    def loss(self, batch: Tensors) -> torch.Tensor:
        return self._outline_loss(batch) + 0.25 * self._locate_loss(batch)

    def _outline_loss(self, batch: Tensors) -> torch.Tensor:
        outliner: Any = self.networks["outline"]
        maps, verdicts = outliner(batch["close"])
        offsets = _OFFSET_GAIN * outliner.offsets.view(-1, 3)[batch["source"]]
        habits = offsets[:, :2] * (batch["drawn"] & (batch["source"] != self.reference))[:, None]
        errors = outline_errors(maps.float() + habits[..., None, None], batch["mask"])
        return (
            10 * (errors * batch["known"]).mean()
            + 0.3 * masked_bce(verdicts[:, 0], batch["readable"])
            # Diagnoses, which far more photographs have than masks, teach the encoder about the rim.
            + 0.7 * masked_bce(verdicts[:, 1] + offsets[:, 2], batch["glaucoma"])
        )

    def _locate_loss(self, batch: Tensors) -> torch.Tensor:
        maps, side = self.networks["locate"](batch["field"])
        heat, dx, dy, log_size = maps.float().unbind(1)
        x, y, size = batch["disc"][..., None, None].unbind(1)
        cells = torch.arange(heat.shape[-1], device=heat.device)
        to_x, to_y = x - cells, y - cells[:, None]
        wanted = (-(to_x**2 + to_y**2) / (2 * (0.15 * size).clamp(min=0.6) ** 2)).flatten(1).softmax(1)
        misses = (dx - to_x / size).abs() + (dy - to_y / size).abs() + (log_size - size.log()).abs()
        found = functional.kl_div(heat.flatten(1).log_softmax(1), wanted, reduction="batchmean")
        return found + 2 * (misses.flatten(1) * wanted).sum(1).mean() + masked_bce(side[:, 0], batch["right"])

    def finish(self, model: Model) -> dict[str, Any]:
        rows = self.rows[self.rows["validation"] & self.rows["mask"].notna()]
        scores = pd.DataFrame(read_each(rows, lambda row, image: _score(model, row, image)))
        scores = scores.reindex(columns=["source", "disc_dice", "cup_dice", "vcdr_error", "spread"])
        reference = scores[scores["source"] == self.reference].dropna()
        if len(reference) >= 30:
            deviations = reference["vcdr_error"].abs() / reference["spread"]
            model.settings["vcdr_sd_scale"] = round(float(deviations.quantile(0.95)) / 1.96, 3)
        return {
            name: {
                "images": len(group),
                "found": group["disc_dice"].notna().mean(),
                "disc_dice": group["disc_dice"].mean(),
                "cup_dice": group["cup_dice"].mean(),
                "vcdr_error": group["vcdr_error"].abs().mean(),
                "vcdr_bias": group["vcdr_error"].mean(),
            }
            for name, group in self.by_source(scores)
        }


def _score(model: Model, row: Any, image: EyeImage) -> dict[str, float]:
    content = find_content(image.pixels)
    found = find_disc(model, content)[0]
    if found is None:
        return {"source": row.source}
    disc, cup = (image.to_input_px(line + content.origin_px) for line in (found.outline, found.cup_outline))
    drawn_disc, drawn_cup = split_mask(draw_mask(disc, cup, image.size_px))
    true_disc, true_cup = split_mask(read_disc_mask(row.mask, image))
    scores = {"source": row.source, "disc_dice": dice(true_disc, drawn_disc), "spread": found.vcdr_spread}
    if true_cup.any():
        true_vcdr = true_cup.any(axis=1).sum() / true_disc.any(axis=1).sum()
        scores |= {"cup_dice": dice(true_cup, drawn_cup), "vcdr_error": vertical_ratio(disc, cup) - true_vcdr}
    return scores
