"""Disc and cup: one network finds the disc and the eye's side, a second outlines a close view."""

from functools import cache
from typing import Any, ClassVar

import cv2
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
from uvea.images.window import Window
from uvea.models import Model
from uvea.simulation import photograph
from uvea.simulation.photograph import log_uniform
from uvea.stats import dice
from uvea.training.disc_set import CLOSE_DD, FIELD_PX, load_discs, read_disc_mask
from uvea.training.job import Job, chances, read_each
from uvea.training.networks import Segmenter, backbone
from uvea.training.recipe import Batch, Recipe, Tensors, masked_bce, stack
from uvea.training.views import Pose, aperture, frame, jitter, reframe_disc

_VIEW_DD = 1.75
_LOCATE_PX, _CELL_PX = 160, 8
_CLOSES, _FIELDS = 28, 12  # in a batch
_MODEL_LABELLED_SHARE = 0.25
_OFFSET_GAIN = 20  # offsets must learn a source's habit before the network learns to recognise its camera


class Outliner(Segmenter):
    def __init__(self, encoder: Any, size_px: int, sources: int) -> None:
        super().__init__(encoder, size_px, maps=2, classes=1, widths=(96, 64, 32))
        # How much larger each source draws disc and cup, as logits. Never used at inference.
        self.offsets = nn.Parameter(torch.zeros(sources * 2))


class Disc(Recipe):
    description = "Finds the optic disc and the eye's side, and outlines disc and cup."
    limits: ClassVar = [
        "Draws the cup as the first training source does. Other graders may draw it larger or smaller.",
        "Reads the cup from one photograph, without depth.",
        "Not validated on ultra-widefield, scanning-laser or infrared images, or on swollen discs.",
    ]

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        size_px = self.size_px
        rows = job.rows(None if job.start else "mask")
        if rows["mask"].isna().all():
            raise UveaError(f"{job.names}: no row has a mask. Add a 'mask' column that names each PNG mask.")
        self.discs = load_discs(rows, size_px / _VIEW_DD, job.start)
        self.rows = self.discs.rows.drop(columns="found")
        if unmasked := rows["mask"].isna().sum():
            labelled_now = self.rows["mask"].isna().sum()
            job.say(f"{unmasked} rows have no mask. The starting model labelled {labelled_now} of them.")
        train = self.rows[~self.rows["validation"]]
        self.train = list(train.itertuples())
        labelled = train["mask"].notna().to_numpy()
        self.reference = self.rows.loc[self.rows["mask"].notna(), "source"].min()
        self.field_chances = chances(train["source"])
        weights = self.field_chances * np.where(train["source"] == self.reference, 2, 1)
        if labelled.any() and not labelled.all():
            most = weights[labelled].sum() * _MODEL_LABELLED_SHARE / (1 - _MODEL_LABELLED_SHARE)
            weights[~labelled] *= min(most / weights[~labelled].sum(), 1)
        self.close_chances = weights / weights.sum()
        pretrained = job.start is None
        self.networks = nn.ModuleDict(
            {
                "locate": Segmenter(
                    backbone("mobilenet-v4", pretrained), _LOCATE_PX, maps=4, classes=1, widths=(64, 32)
                ),
                "outline": Outliner(backbone(job.method, pretrained), size_px, len(job.manifests)),
            }
        )
        self.settings = {
            "size_px": size_px,
            "view_dd": _VIEW_DD,
            "locate_px": _LOCATE_PX,
            "vcdr_sd_scale": 1.0,
        }
        if job.start:
            self.settings["vcdr_sd_scale"] = job.start.settings["vcdr_sd_scale"]

    def sample(self, rng: Generator) -> Batch:
        closes = rng.choice(len(self.train), _CLOSES, p=self.close_chances)
        fields = rng.choice(len(self.train), _FIELDS, p=self.field_chances)
        return stack([self._close(self.train[i], rng) for i in closes]) | stack(
            [self._field(self.train[i], rng) for i in fields]
        )

    def _close(self, row: Any, rng: Generator) -> dict[str, Any]:
        size_px = self.settings["size_px"]
        disc_px = size_px / _VIEW_DD
        loose = rng.random() < 0.35  # as the first pass sees it, before the view is centred
        window = jitter(rng, self.discs.close_window(_VIEW_DD), *((0.06, 0.18) if loose else (0.02, 0.07)))
        pose = Pose.random(rng, window, size_px, stretch=0.05)
        close, mask = self.discs.closes[row.place], self.discs.masks[row.place]
        if row.has_cup and rng.random() < 0.35:
            warp = _cup_warp(len(close), int(rng.integers(-2, 5)))
            close, mask = (cv2.remap(x, *warp, cv2.INTER_LINEAR) for x in (close, mask))
        view, mask = (
            pose.cut(close),
            cv2.resize(pose.cut(mask), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
        )
        known, readable, chance = [1.0, float(row.has_cup)], 1.0, rng.random()
        if chance < 0.07 and row.field_disc.side_px < FIELD_PX / 4:
            view, known, readable = self._elsewhere(row, rng), [0.0, 0.0], 0.0
        view = photograph.other_camera(view, rng, disc_px)
        if chance > 0.95:
            view, known, readable = _ruin(view, rng, disc_px), [0.2, 0.0], 0.0
        return {
            "close": reframe_disc(view, rng, _VIEW_DD),
            "mask": mask.transpose(2, 0, 1),
            "known": np.array(known),
            "readable": readable,
            "source": row.source if pd.notna(row.mask) else self.reference,
        }

    def _elsewhere(self, row: Any, rng: Generator) -> np.ndarray:
        """The brightest of a few places that are not the disc, often with dust that looks like one."""
        disc, field, size_px = row.field_disc, self.discs.fields[row.place], self.settings["size_px"]
        places = rng.uniform(0.1, 0.9, (24, 2)) * FIELD_PX
        places = places[np.hypot(*(places - (disc.x_px, disc.y_px)).T) > disc.side_px][: rng.integers(1, 12)]
        x, y = max(places, key=lambda place: field[int(place[1]), int(place[0]), 1])
        view = Pose.random(rng, Window(x, y, disc.side_px * log_uniform(rng, 1.2, 3)), size_px).cut(field)
        return photograph.dust(view, rng, size_px * rng.uniform(0.15, 0.4)) if rng.random() < 0.4 else view

    def _field(self, row: Any, rng: Generator) -> dict[str, Any]:
        disc, chance = row.field_disc, rng.random()
        picture = self.discs.fields[row.place]
        window = jitter(rng, Window.around(picture), 0.015, 0.05)
        if chance < 0.2:  # a crop
            picture, disc = self.discs.closes[row.place], self.discs.close_window(1)
            window = disc.scaled(rng.uniform(1.1, CLOSE_DD))
            window = jitter(rng, window, 0.2 * (1 - disc.side_px / window.side_px), 0)
        elif chance < 0.4 and disc.side_px < FIELD_PX / 4:  # a narrower field
            window = jitter(rng, disc.scaled(rng.uniform(2.5, 6)), 0.13, 0)
        elif chance < 0.5:  # a wider one
            window = window.scaled(rng.uniform(1, 1.6))
        # Cut at twice the size and halve, as a direct cut would alias.
        pose = Pose.random(rng, window, 2 * _LOCATE_PX)
        view = cv2.resize(pose.cut(picture), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        centre = (pose.to_view(disc.x_px, disc.y_px) + 0.5) / (2 * _CELL_PX) - 0.5
        size = disc.side_px / window.side_px * _LOCATE_PX / _CELL_PX
        if 0.2 <= chance < 0.32:
            view = aperture(view, _LOCATE_PX / 2, _LOCATE_PX / 2, _LOCATE_PX / 2)
        if rng.random() < 0.25:
            view = photograph.dust(view, rng, rng.uniform(4, 16))
        if rng.random() < 0.15:
            view = photograph.flare(view, rng, rng.uniform(0.3, 1))
        if rng.random() < 0.12:
            view = photograph.shadow(view, rng, rng.uniform(0.1, 0.4))
        view = photograph.other_camera(view, rng, 2 * size * _CELL_PX)
        if rng.random() < 0.15:
            view = frame(view, rng, rng.uniform(0.85, 1))
        right = np.nan if pd.isna(row.eye) else float((row.eye == "R") != pose.mirrored)
        return {"field": view, "disc": np.array([*centre, size]), "right": right}

    def loss(self, batch: Tensors) -> torch.Tensor:
        return self._outline_loss(batch) + 0.25 * self._locate_loss(batch)

    def _outline_loss(self, batch: Tensors) -> torch.Tensor:
        outliner: Any = self.networks["outline"]
        maps, readable = outliner(batch["close"])
        offsets = outliner.offsets.view(-1, 2)[batch["source"]] * (batch["source"] != self.reference)[:, None]
        logits = functional.interpolate(maps.float().contiguous(), scale_factor=2.0, mode="bilinear")
        logits = logits + _OFFSET_GAIN * offsets[..., None, None]
        # Cross-entropy alone leaves the edge as soft as it is uncertain, which VCDR's uncertainty rests on.
        errors = functional.binary_cross_entropy_with_logits(logits, batch["mask"] / 255, reduction="none")
        return 10 * (errors.mean((2, 3)) * batch["known"]).mean() + 0.3 * masked_bce(
            readable[:, 0], batch["readable"]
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


@cache
def _cup_warp(size_px: int, notch: int) -> tuple[np.ndarray, np.ndarray]:
    """A map that swells the middle of a centred disc, or shrinks it: large cups are rare in real sets."""
    axis = np.arange(size_px, dtype=np.float32) - (size_px - 1) / 2
    x, y = np.meshgrid(axis, axis)
    radius = np.minimum(np.hypot(x, y) / (0.5 * size_px / CLOSE_DD), 1)
    pull = 1 - 0.09 * (notch + 0.5) * (1 - radius**2)
    return (x * pull - axis[0]).astype(np.float32), (y * pull - axis[0]).astype(np.float32)


def _ruin(view: np.ndarray, rng: Generator, disc_px: float) -> np.ndarray:
    """Spoil a disc until its cup cannot be read."""
    chance = rng.random()
    if chance < 0.55:
        small = cv2.resize(view, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        view = cv2.resize(
            photograph.blur(small, rng, disc_px * rng.uniform(0.06, 0.15) / 4), view.shape[1::-1]
        )
        view = photograph.haze(view, rng, rng.uniform(0, 0.8))
    elif chance < 0.7:
        view = photograph.haze(view, rng, rng.uniform(0.94, 0.99))
    elif chance < 0.85:
        view = photograph.expose(view, rng.uniform(3, 9) / (view.max() + 1.0))
    else:
        middle = view[len(view) * 3 // 8 : len(view) * 5 // 8, len(view) * 3 // 8 : len(view) * 5 // 8]
        view = photograph.expose(view, rng.uniform(300, 450) / (np.percentile(middle, 10, axis=(0, 1)) + 1))
    return photograph.noise(view, rng, log_uniform(rng, 0.3, 3))
