"""The anterior segment: one network outlines the tissues and finds the spur, at every scale."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from torch import nn
from torch.nn import functional
from torch.optim import Optimizer

from uvea.angle.criteria import GEOMETRIC
from uvea.angle.result import Label, ScanModality
from uvea.angle.segment import segment_scan
from uvea.angle.views import SPUR_MAP
from uvea.errors import MissingExtraError, UveaError
from uvea.models import Model
from uvea.simulation.framing import sample_view
from uvea.simulation.scans import simulate_scan
from uvea.simulation.styles import TEST_STYLES, style_names
from uvea.stats import dice
from uvea.training.job import Job, chances
from uvea.training.networks import Segmenter, backbone
from uvea.training.optimisers import adamw, muon
from uvea.training.recipe import Batch, Recipe, Tensors, masked_bce, stack
from uvea.training.scan_labels import UNLABELLED, LabelledScan, load_scans
from uvea.training.scan_samples import scan_sample
from uvea.training.shut_angles import shut_angles

_BATCH = 28
# Each step simulates one new eye, and draws on the latest few hundred.
_FIRST_EYES, _LATEST_EYES = 24, 800
_EVEN_SHARE_AT = 210  # this many of the user's scans fill half of a batch
_MOST_SHUT, _SHUT_COPIES = 48, 4
_MAPS, _LOGITS = SPUR_MAP + 1, 3  # the logits: a spur is in view, and the view's log width and height


class Tones(nn.Module):
    """Grey as three tone curves, so that ImageNet's colour filters respond to brightness."""

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        grey = pictures.float() / 255
        return (torch.cat([grey.sqrt(), grey, grey * grey], 3) * 4 - 1.4).permute(0, 3, 1, 2)


class SlimUNet(Segmenter):
    """Each cell of its last layer answers for four, which costs far less than a finer layer."""

    channels = 1

    def __init__(self, encoder: Any, size_px: int) -> None:
        widths = (96, 64, 48)[2 - len(encoder.feature_info.channels()) :]  # down to a quarter of the size
        super().__init__(encoder, size_px, 4 * _MAPS, _LOGITS, widths)
        self.prepare: Any = Tones()
        for weights in self.maps.parameters():  # the four start alike, or the maps would be chequered
            weights.data = weights.data[::4].repeat_interleave(4, dim=0)

    def forward(self, pictures: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        maps, logits = super().forward(pictures)
        return functional.pixel_shuffle(maps.float().contiguous(), 2), logits


class UNetPlusPlus(nn.Module):
    outputs, channels = Segmenter.outputs, 1

    def __init__(self, encoder: Any, size_px: int) -> None:
        super().__init__()
        try:
            from segmentation_models_pytorch.base import ClassificationHead
            from segmentation_models_pytorch.decoders.unetplusplus.decoder import UnetPlusPlusDecoder
        except ImportError as error:
            raise MissingExtraError("UNet++", "train") from error
        self.size_px, self.prepare, self.encoder = size_px, Tones(), encoder
        widths = encoder.feature_info.channels()
        self.decoder = UnetPlusPlusDecoder([3, *widths], (256, 128, 64, 32, 16))
        self.maps, self.head = nn.Conv2d(16, _MAPS, 3, padding=1), ClassificationHead(widths[-1], _LOGITS)

    def forward(self, pictures: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x = self.prepare(pictures)
        features = self.encoder(x)
        return self.maps(self.decoder([x, *features])), self.head(features[-1])


class Anterior(Recipe):
    description = "Outlines cornea and sclera, iris, ciliary body and lens, and finds the scleral spurs."
    limits: ClassVar = [
        f"Closure and its mechanisms are called from its outlines by {GEOMETRIC}.",
        "Training also draws a new simulated eye at every step, which the counts of images leave out.",
        "Closed angles, and all that UBM shows behind the iris, are learnt from simulated scans unless the "
        "training data labels real ones.",
        "Not for eyes after laser treatment or surgery, or with a dilated pupil, a torn iris or uveitis: the "
        "published system excluded these too.",
        "Needs the cornea uppermost.",
    ]
    learning_rate = 2e-3

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        rows = job.rows(None)
        labels = rows.reindex(columns=["mask", "spur_left_x", "spur_right_x"]).notna().any(axis=1)
        if not (labels & ~rows["validation"]).any():
            raise UveaError(
                f"{job.names}: no training row has a label. Add a 'mask' column that names PNG or LabelMe "
                "files, or the columns spur_left_x, spur_left_y, spur_right_x and spur_right_y."
            )
        if not labels.all():
            job.say(f"{(~labels).sum()} rows have neither mask nor spur, and are left out.")
        self.rows = rows[labels].reset_index(drop=True)
        self.scans = load_scans(self.rows)
        train = self.rows[~self.rows["validation"]]
        self.train = [self.scans[index] for index in train.index]
        weights = chances(train["source"], power=0.2) * [3 if scan.spurs_px else 1 for scan in self.train]
        self.chances = weights / weights.sum()
        self.shut: dict[int, list[LabelledScan]] = {}
        if job.start:
            self._prepare_with(job.start)
        # Simulated scans supply what the labels lack. A clinic's own labels must outweigh them.
        self.own_share = float(np.clip(len(train) / (len(train) + _EVEN_SHARE_AT), 0.05, 0.85))
        self.simulated = lru_cache(_LATEST_EYES + 64)(self._simulate)
        self.networks = nn.ModuleDict({"anterior": self._network(job.start is None)})
        self.settings = {"size_px": self.size_px}

    def _prepare_with(self, model: Model) -> None:
        """The starting model gives scans a scale to frame views by, and outlines to press them shut by."""
        rng = np.random.default_rng(self.job.seed)
        for index in rng.permutation(len(self.train)).tolist():
            scan, shut = self.train[index], len(self.shut) < _MOST_SHUT
            if scan.spurs_px and (shut or scan.spacing_mm is None):
                found = segment_scan(model, scan.picture)
                if scan.spacing_mm is None:
                    scan = self.train[index] = replace(scan, spacing_mm=found.spacing_mm)
                if shut:
                    outlined = found.draw(scan.picture.size_px)[0]
                    self.shut[index] = [
                        copy for _ in range(_SHUT_COPIES) if (copy := shut_angles(scan, outlined, rng))
                    ]

    def _own(self, index: int, rng: Generator) -> LabelledScan:
        copies = self.shut.get(index)
        return copies[rng.integers(len(copies))] if copies and rng.random() < 0.4 else self.train[index]

    def _network(self, pretrained: bool) -> nn.Module:
        if self.job.method == "unet++":
            return UNetPlusPlus(backbone("resnet-18", pretrained), self.size_px)
        return SlimUNet(backbone(self.job.method, pretrained), self.size_px)

    def _simulate(self, number: int) -> LabelledScan:
        # Going on from an earlier model brings new eyes.
        rng = np.random.default_rng(
            [self.job.seed, number, int(self.job.start.digest, 16) if self.job.start else 0]
        )
        modality: ScanModality = "ubm" if rng.random() < 0.42 else "asoct"
        view = sample_view(rng, modality == "ubm")
        width_px = {"patch": 192, "chamber": 1024 if rng.random() < 0.4 else 560}.get(view, 512)
        style = str(rng.choice([name for name in style_names(modality) if name not in TEST_STYLES]))
        return LabelledScan.simulated(simulate_scan(modality, rng, size_px=width_px, view=view, style=style))

    def only_adjusts(self, seconds: float) -> bool:
        """Simulated scans never run out, so what counts is whether there is time to settle again."""
        stages = self.job.start.card.stages if self.job.start else []
        return seconds < 30 * sum(stage["minutes"] for stage in stages)

    def optimisers(self, weights: list[nn.Parameter]) -> list[Optimizer]:
        return (adamw if self.job.method == "unet++" else muon)(weights, self.learning_rate)

    def batch(self, step: int) -> Batch:
        return self.sample(np.random.default_rng([self.job.seed, step]), step)

    def sample(self, rng: Generator, step: int = 0) -> Batch:
        own = rng.binomial(_BATCH, self.own_share)
        scans = [self._own(index, rng) for index in rng.choice(len(self.train), own, p=self.chances)]
        eyes = _FIRST_EYES + step
        scans += map(self.simulated, rng.integers(max(eyes - _LATEST_EYES, 0), eyes, _BATCH - own).tolist())
        return stack([scan_sample(scan, rng, self.size_px) for scan in scans])

    def loss(self, batch: Tensors) -> torch.Tensor:
        maps, logits = self.networks["anterior"](batch["view"])
        maps, logits = maps.float(), logits.float()
        at_points = functional.grid_sample(
            maps[:, :SPUR_MAP], batch["points"][:, None], padding_mode="border", align_corners=False
        )[:, :, 0]
        right = at_points.masked_fill(~batch["allowed"].transpose(1, 2), -1e4)
        tissues = (at_points.logsumexp(1) - right.logsumexp(1)).mean()

        heat = maps[:, SPUR_MAP]
        cells = (torch.arange(heat.shape[-1], device=heat.device) + 0.5) * 2 / heat.shape[-1] - 1
        off = (cells - batch["spur"][..., None]) / batch["spur_spread"][..., None]
        across, down = ((-(off**2) / 2).clamp(min=-30).softmax(2)).unbind(1)
        wanted = (down[:, :, None] * across[:, None]).flatten(1)
        misses = functional.kl_div(heat.flatten(1).log_softmax(1), wanted, reduction="none").sum(1)
        spur = (misses * batch["seen"].nan_to_num()).mean()

        extent = batch["log_extent_mm"]
        scale = ((logits[:, 1:] - extent.nan_to_num()).abs() * extent.isfinite()).mean()
        return 4 * tissues + 0.6 * spur + 0.4 * masked_bce(logits[:, 0], batch["seen"]) + 0.5 * scale

    def finish(self, model: Model) -> dict[str, Any]:
        figures = self._figures(model)
        for name, before in self._figures(self.job.start).items() if self.job.start else ():
            figures[name] |= {f"{key}_before": before[key] for key in before.keys() - {"images", "spurs"}}
        return {name: dict(sorted(own.items())) for name, own in figures.items()}

    def _figures(self, model: Model) -> dict[str, Any]:
        rows = self.rows[self.rows["validation"]]
        scores = pd.DataFrame([_score(model, self.scans[index]) for index in rows.index], rows.index)
        if "review" in rows:  # only spurs are corrected in review, so these masks are a model's own
            scores.loc[rows["review"].notna(), ["wall", "iris"]] = np.nan
        figures = {}
        for name, group in self.by_source(scores.assign(source=rows["source"])):
            errors_mm = pd.Series(np.concatenate(group["errors_mm"].tolist()))
            figures[name] = {
                "images": len(group),
                **{f"{tissue}_dice": group[tissue].mean() for tissue in ("wall", "iris")},
                "spurs": len(errors_mm),
                "spurs_found": errors_mm.notna().mean(),
                "spur_median_error_mm": errors_mm.dropna().median(),
            }
        return figures


def _score(model: Model, scan: LabelledScan) -> dict[str, Any]:
    found = segment_scan(model, scan.picture)
    known, mask = scan.mask != UNLABELLED, found.draw(scan.picture.size_px)[0]
    spacing_mm = found.spacing_mm if scan.spacing_mm is None else scan.spacing_mm
    spurs = {side: spur.xy_px for side, spur in found.spurs.items() if spur.trusted}
    return {
        "wall": dice(scan.mask == Label.WALL, known & (mask == Label.WALL)),
        "iris": dice(scan.mask == Label.IRIS, known & (mask == Label.IRIS)),
        "errors_mm": [
            np.hypot(*((spurs.get(side, np.nan) - spur_px) * spacing_mm))
            for side, spur_px in scan.spurs_px.items()
        ],
    }
