"""Translation: four ways to train one generator."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from numpy.random import Generator as Random
from torch import nn
from torch.nn import functional
from torch.optim import Optimizer

from uvea.errors import UveaError
from uvea.models import Model
from uvea.stats import image_similarity
from uvea.tables.pairs import read_pairs
from uvea.threads import in_threads
from uvea.training.job import Job
from uvea.training.networks import backbone
from uvea.training.onnx_files import load_weights
from uvea.training.optimisers import muon
from uvea.training.pair_samples import patch
from uvea.training.pair_set import View, load_pairs, load_singles, one_kind
from uvea.training.recipe import Batch, Recipe, Tensors, channels_last, stack
from uvea.training.recipes.disc import Outliner
from uvea.training.translators import Critics, Generator, fooled
from uvea.translation.generate import generate_view

_MOST_MEASURED = 150
_ANGIOGRAM_LIMIT = (
    "A generated angiogram is an estimate from a photograph. It cannot show leakage, perfusion or timing."
)


class _Translation(Recipe):
    limits: ClassVar = [
        "Its pictures are generated: they can differ from the eye in ways that their check misses.",
        "Knows only the cameras that it learnt from. Check it on yours with `uvea experiment cameras`.",
    ]
    default_size_px = 512
    learning_rate = 3e-3
    max_gradient = 1.0
    batch_size = 6
    sources: list[View]

    def _begin(self, rows: pd.DataFrame, takes: list[str], gives: Any) -> None:
        self.rows = rows.assign(validation=rows["split"] == "val")
        self.alike = takes == [gives]  # two cameras, as against two kinds of picture
        self.channels = 3 if gives == "colour" else 1
        if not self.alike and gives != "colour" and "colour" in takes:
            takes = sorted({*takes, "red-free"})  # patches are made grey now and then
        self.networks = nn.ModuleDict({"generator": Generator(self.channels, adjusts=self.alike)})
        self.settings = {"size_px": self.size_px, "takes": takes, "gives": gives}
        if (start := self.job.start) and start.settings["gives"] != gives:
            raise UveaError(
                f"{start.folder} gives {start.settings['gives']}, not {gives} pictures. Leave out --from."
            )
        if gives == "angiogram":
            self.limits = [_ANGIOGRAM_LIMIT, *self.limits]  # type: ignore[misc]

    def only_adjusts(self, seconds: float) -> bool:
        return False  # another camera needs another translation

    def optimisers(self, weights: list[nn.Parameter]) -> list[Optimizer]:
        return muon(weights, self.learning_rate, momentum=0.5 if self.critics else 0.9)

    def _patches(self, views: list[View], rng: Random, varied: bool) -> Batch:
        """The first ones show the disc."""
        chosen = enumerate(rng.integers(len(views), size=self.batch_size))
        on_disc = self.batch_size // (2 if self.alike else 3)
        return stack([patch(views[i], rng, on_disc=n < on_disc, varied=varied) for n, i in chosen])

    def _draw(self, planes: torch.Tensor, tones: torch.Tensor, network: str = "generator") -> torch.Tensor:
        return self.networks[network](channels_last(planes), tones)

    def _measured(self, model: Model, pairs: list[View]) -> dict[str, Any]:
        def compare(view: View) -> dict[str, float]:
            assert view.partner is not None
            made = np.clip(np.rint(generate_view(model, view.pixels, view.guides[..., 0].copy())), 0, 255)
            region = view.guides[..., 1] > 0
            before, after = (
                image_similarity(view.partner, x.astype(np.uint8), region=region) for x in (view.pixels, made)
            )
            figures = {name: after[name] for name in ("mae", "mse", "psnr_db", "ssim")}
            figures |= {f"{name}_before": before[name] for name in ("psnr_db", "ssim") if self.alike}
            return figures | {"source": self.rows.loc[view.row, "source"]}

        pairs = pairs[:: len(pairs) // _MOST_MEASURED + 1]
        scores = pd.DataFrame(in_threads(compare, pairs), columns=None if pairs else ["source"])
        return {
            name: {"pairs": len(own), **own.drop(columns="source").mean()}
            for name, own in self.by_source(scores)
        }


class _Paired(_Translation):
    with_vessels = False

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.table = read_pairs(job.manifests, job.say).query("split != 'test'")
        paired = self.table.dropna(subset=["moving", "fixed"])
        if paired.empty:
            raise UveaError(
                f"{job.names}: no row has both `moving` and `fixed`. Without pairs, use --method cyclegan."
            )
        pairs = load_pairs(job, paired, self.size_px, self.with_vessels)
        self.sources = [view for view in pairs if paired.loc[view.row, "split"] == "train"]
        self.held_out = [view for view in pairs if paired.loc[view.row, "split"] == "val"]
        if not self.sources:
            raise UveaError(
                f"{job.names}: no training pair could be registered. See why with uvea register --pairs."
            )
        gives = one_kind([view.partner_kind for view in self.sources], job.names)
        self._begin(
            paired.loc[[view.row for view in pairs]], _common([view.kind for view in self.sources]), gives
        )

    def sample(self, rng: Random) -> Batch:
        return self._patches(self.sources, rng, varied=not self.alike and self.channels == 1)

    def _made_and_true(self, batch: Tensors) -> tuple[torch.Tensor, torch.Tensor]:
        """Outside the overlap the two are the same, so nothing is learnt there."""
        true = batch["target"][:, : self.channels]
        return torch.lerp(true, self._draw(batch["planes"], batch["tones"]), batch["overlap"]), true

    def finish(self, model: Model) -> dict[str, Any]:
        return self._measured(model, self.held_out)


class Ssim(_Paired):
    description = "Translates between two cameras or kinds of picture. Trained on pairs, by their SSIM."

    def loss(self, batch: Tensors) -> torch.Tensor:
        return 1 - _ssim(*self._made_and_true(batch))


class Pix2PixHd(_Paired):
    description = "Translates between two cameras or kinds of picture. Trained on pairs, as pix2pixHD."
    learning_rate = 1.5e-3
    batch_size = 4

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.critics = nn.ModuleDict({"pair": Critics(3 + self.channels, scales=3)})
        self.judges = nn.ModuleDict({"imagenet": backbone("resnet-18-slim", pretrained=True)})

    def loss(self, batch: Tensors) -> torch.Tensor:
        made, true = self._made_and_true(batch)
        batch["made"] = made.detach()
        verdicts, features = self._criticise(batch, made), self._perceive(made)
        with torch.no_grad():
            true_verdicts, true_features = self._criticise(batch, true), self._perceive(true)
        matching = sum(
            functional.l1_loss(ours, theirs) / len(verdicts)
            for scale, true_scale in zip(verdicts, true_verdicts, strict=True)
            for ours, theirs in zip(scale[:-1], true_scale[:-1], strict=True)
        )
        perceptual = sum(
            functional.l1_loss(ours, theirs) / 2**depth
            for depth, (ours, theirs) in enumerate(zip(features[::-1], true_features[::-1], strict=True))
        )
        return fooled(verdicts, 1) + 10 * (matching + perceptual)

    def critic_loss(self, batch: Tensors) -> torch.Tensor:
        true = batch["target"][:, : self.channels]
        return (
            fooled(self._criticise(batch, batch["made"]), 0) + fooled(self._criticise(batch, true), 1)
        ) / 2

    def _criticise(self, batch: Tensors, pictures: torch.Tensor) -> list[list[torch.Tensor]]:
        return self.critics["pair"](channels_last(torch.cat([batch["planes"][:, :3], pictures], 1)))

    def _perceive(self, pictures: torch.Tensor) -> list[torch.Tensor]:
        return self.judges["imagenet"](channels_last(2.2 * pictures.expand(-1, 3, -1, -1) + 0.23))


class Anatomy(_Paired):
    description = "Translates between two cameras or kinds of picture, with losses on vessels, disc and cup."
    with_vessels = True

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        if self.settings["gives"] != "angiogram":
            disc = Model("disc")
            outliner = Outliner(backbone(disc.card.method, pretrained=False), disc.settings["size_px"], 1)
            load_weights(outliner, disc.path("outline"))
            self.judges, self.view_dd = nn.ModuleDict({"outline": outliner}), disc.settings["view_dd"]
        # Targets without a partner cannot teach where things are, but they can teach how things look.
        alone = self.table[self.table["moving"].isna() & (self.table["split"] == "train")]
        self.examples = load_singles(alone["fixed"], self.size_px)
        if self.examples:
            self.rows = pd.concat([self.rows, alone.assign(validation=False)])
            self.critics = nn.ModuleDict({"look": Critics(self.channels, scales=1)})

    def sample(self, rng: Random) -> Batch:
        batch = super().sample(rng)
        if self.examples:
            batch["example"] = self._patches(self.examples, rng, varied=False)["planes"][:, : self.channels]
        return batch

    def loss(self, batch: Tensors) -> torch.Tensor:
        made, true = self._made_and_true(batch)
        error = made - true
        lines = error - functional.interpolate(
            functional.avg_pool2d(error, 8), scale_factor=8.0, mode="bilinear"
        )
        loss = 1 - _ssim(made, true) + error.abs().mean() + 10 * (lines.abs() * batch["vessels"]).mean()
        if self.judges:
            loss = loss + self._disc_loss(made, true, batch["disc"])
        if self.critics:
            batch["made"] = (shown := torch.where(batch["planes"][:, 3:] > -1, made, -1)).detach()
            loss = loss + 0.05 * fooled(self.critics["look"](_texture(shown)), 1)
        return loss

    def critic_loss(self, batch: Tensors) -> torch.Tensor:
        look = self.critics["look"]
        return fooled(look(_texture(batch["made"])), 0) + fooled(look(_texture(batch["example"])), 1)

    def _disc_loss(self, made: torch.Tensor, true: torch.Tensor, discs: torch.Tensor) -> torch.Tensor:
        """The disc model must see the same disc, cup and signs of glaucoma in both."""
        outliner: Any = self.judges["outline"]
        x, y, side = discs[:1].unbind(1)
        zoom, zero = side * self.view_dd / 2, 0 * x
        with torch.autocast(made.device.type, enabled=False):
            frames = torch.stack([zoom, zero, x, zero, zoom, y], 1).view(-1, 2, 3)
            at = functional.affine_grid(
                frames, [len(frames), 3, outliner.size_px, outliner.size_px], align_corners=False
            )

        def outline(pictures: torch.Tensor) -> Iterator[torch.Tensor]:
            view = functional.grid_sample(127.5 * pictures[:1] + 127.5, at, align_corners=False).clamp(0, 255)
            return (
                each.float() for each in outliner(view.expand(-1, 3, -1, -1).permute(0, 2, 3, 1).contiguous())
            )

        maps, verdicts = outline(made)
        with torch.no_grad():
            true_maps, true_verdicts = outline(true)
        outlines = (maps.sigmoid() - true_maps.sigmoid()).abs().mean()
        return outlines + 0.02 * functional.smooth_l1_loss(verdicts[:, 1], true_verdicts[:, 1])


class CycleGan(_Translation):
    description = "Translates between two cameras or kinds of picture. Trained without pairs, as CycleGAN."
    learning_rate = 1e-3
    batch_size = 3

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        rows = read_pairs(job.manifests, job.say).query("split != 'test'")
        train = rows[rows["split"] == "train"]
        self.sources, self.targets = (load_singles(train[side], self.size_px) for side in ("moving", "fixed"))
        if not self.sources or not self.targets:
            raise UveaError(f"{job.names}: training needs pictures in both the `moving` and `fixed` columns.")
        gives = one_kind([view.kind for view in self.targets], job.names)
        takes = _common([view.kind for view in self.sources])
        self._begin(rows, takes, gives)
        self.settings["takes"] = takes
        back = 3 if "colour" in takes else 1
        self.networks["back"] = Generator(back, adjusts=self.alike, exported=False)
        self.critics = nn.ModuleDict({"generator": Critics(self.channels, 2), "back": Critics(back, 2)})

    def sample(self, rng: Random) -> Batch:
        sides = {"generator": self.sources, "back": self.targets}
        return {
            f"{way} {name}": x
            for way, views in sides.items()
            for name, x in self._patches(views, rng, varied=False).items()
        }

    def loss(self, batch: Tensors) -> torch.Tensor:
        total = torch.zeros((), device=batch["back planes"].device)
        for way, other in (("generator", "back"), ("back", "generator")):
            given, lit = batch[f"{way} planes"], batch[f"{way} overlap"]
            made = self._draw(given, batch[f"{way} tones"], way) * lit + lit - 1
            batch[f"{way} made"] = made.detach()
            # A patch has no whole picture to take tones from, so it borrows those of a real one.
            planes = torch.cat([made.expand(-1, 3, -1, -1), given[:, 3:]], 1)
            again = self._draw(planes, batch[f"{other} tones"], other)
            cycle = ((again - given[:, : again.shape[1]]).abs() * lit).mean()
            total = total + fooled(self.critics[way](channels_last(made)), 1) + 10 * cycle
        return total

    def critic_loss(self, batch: Tensors) -> torch.Tensor:
        losses = []
        for way, other in (("generator", "back"), ("back", "generator")):
            critic, made = self.critics[way], batch[f"{way} made"]
            real = batch[f"{other} planes"][:, : made.shape[1]]
            losses.append(fooled(critic(channels_last(made)), 0) + fooled(critic(channels_last(real)), 1))
        return torch.stack(losses).mean()

    def finish(self, model: Model) -> dict[str, Any]:
        """Pairs among the validation patients, if there are any, show what it is worth."""
        paired = self.rows[self.rows["validation"]].dropna(subset=["moving", "fixed"])
        return self._measured(model, load_pairs(self.job, paired, self.size_px, False) if len(paired) else [])


def _common(kinds: list[Any]) -> list[str]:
    return sorted(kind for kind in set(kinds) if kinds.count(kind) > 0.1 * len(kinds))


def _texture(pictures: torch.Tensor) -> torch.Tensor:
    """Without the level of light, by which a critic would tell one clinic from another."""
    return channels_last(
        3
        * (
            pictures
            - functional.interpolate(functional.avg_pool2d(pictures, 16), scale_factor=16.0, mode="bilinear")
        )
    )


def _ssim(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Wang's, of pictures from -1 to 1."""
    with torch.autocast(first.device.type, enabled=False):
        rows = torch.arange(first.shape[-1], device=first.device)
        weights = (-((rows - rows[5:-5:2, None]) ** 2) / (2 * 1.5**2)).softmax(
            1
        )  # every other window is enough
        a, b = (first + 1) / 2, (second + 1) / 2
        mean_a, mean_b, squares, product = weights @ torch.stack([a, b, a * a + b * b, a * b]) @ weights.T
        both, each = 2 * mean_a * mean_b, mean_a**2 + mean_b**2
        return ((both + 1e-4) / (each + 1e-4) * (2 * product - both + 9e-4) / (squares - each + 9e-4)).mean()
