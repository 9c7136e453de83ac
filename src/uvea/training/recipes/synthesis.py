"""Generators of synthetic images: the published progressive GAN, and a VAE-GAN for small data."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np
import torch
from numpy.random import Generator as Random
from torch import nn
from torch.nn import functional
from torch.optim import Adam, Optimizer

from uvea.errors import UveaError
from uvea.models import Model, shared_models
from uvea.stats.distributions import diversity, kid
from uvea.synthesis.crops import SCANS
from uvea.synthesis.features import features, standardised
from uvea.synthesis.fingerprints import detail_map, fingerprints, likeness
from uvea.synthesis.layout import anatomy_planes
from uvea.synthesis.sampler import Sampler, as_pixels, draw_latent
from uvea.training import progressive
from uvea.training.crop_set import load_crops
from uvea.training.job import Job, chances
from uvea.training.optimisers import muon
from uvea.training.painters import Encoder, Painter
from uvea.training.ranks import current_ranks
from uvea.training.recipe import Batch, Recipe, Tensors, channels_last, stack
from uvea.training.sample_sheets import write_progress
from uvea.training.translators import Critics, fooled

_WATCHED, _MEASURED = 96, 400
_COLLAPSED = 0.4  # diversity
_COPY_FROM = (0.6, 0.85)  # the bounds of the likeness from which a picture is withheld
_MOST_ENCODED, _PER_GAUSSIAN = 4000, 80


class _Synthesis(Recipe):
    limits: ClassVar = [
        "Its pictures are of no real eye. They can show impossible anatomy, or lack what is rare.",
        "Near-copies of training images are withheld, which does not prove a set anonymous: run "
        "`uvea audit`. Treat this folder as you would the training images.",
    ]
    default_size_px = 256
    with_anatomy = False

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.crops = crops = load_crops(
            job.rows(None), self.size_px, job.names, job.say, with_anatomy=self.with_anatomy
        )
        self.rows, self.channels = crops.rows, crops.pixels.shape[3]
        train = self.rows[~self.rows["validation"]]
        if len(train) < 4:
            raise UveaError(f"{job.names}: only {len(train)} pictures to train on. Give 200 or more.")
        self.members = {str(kind): own.index.to_numpy() for kind, own in train.groupby("kind")}
        self.chances = [
            chances(own["source"], power=0.5 if self.with_anatomy else 1) for _, own in train.groupby("kind")
        ]
        self.settings = {
            "size_px": self.size_px,
            "modality": crops.modality if crops.modality in ("fundus", *SCANS) else None,
            "column": "closed" if self.with_anatomy else crops.column,
            "classes": ["0", "1"] if self.with_anatomy else list(self.members),
            "anatomy": self.with_anatomy,
            "spacing_mm": crops.spacing_mm,
            "copy_from": _COPY_FROM[1],
        }
        if job.start and any(
            job.start.settings[name] != self.settings[name] for name in ("size_px", "classes")
        ):
            raise UveaError(f"{job.start.folder}: has another size or other classes. Leave out --from.")
        self.judge = shared_models(["modality"], ())["modality"]
        # Drawn as samples are, class by class. Patients that it has not seen, if there are enough.
        real = self.rows[self.rows["validation"]] if self.rows["validation"].sum() >= 100 else self.rows
        each = min(real["kind"].value_counts().min(), _MEASURED // real["kind"].nunique())
        self.real = self._features(crops.pixels[real.groupby("kind").head(max(each, 20)).index])

    def only_adjusts(self, seconds: float) -> bool:
        return False

    def _drawn(self, rng: Random, kinds: np.ndarray) -> Batch:
        """A training picture of each of these classes."""
        members = list(self.members.values())
        return stack(
            [self._picture(rng.choice(members[k], p=self.chances[k]), rng) | {"kind": k} for k in kinds]
        )

    def _picture(self, index: int, rng: Random) -> dict[str, Any]:
        pixels = self.crops.pixels[index]
        if self.crops.modality not in SCANS and rng.random() < 0.5:  # the other eye
            pixels = pixels[:, ::-1]
        return {"picture": pixels}

    @abstractmethod
    def _samples(self, networks: Any, count: int) -> torch.Tensor:
        """The classes in turn, from the same random numbers every time."""

    def _features(self, pictures: Any) -> np.ndarray:
        return np.array([features(self.judge, each) for each in pictures])

    def _quality(self, pictures: Any) -> dict[str, float]:
        sets = standardised(self.real, self._features(pictures))
        return {
            name: np.nan if (x := how(*sets).value) is None else round(x, 4)
            for name, how in (("kid", kid), ("diversity", diversity))
        }

    def watch(self, networks: nn.ModuleDict, folder: Path) -> str:
        progress = self.progress
        if progress.curve and int(10 * progress.done) == int(10 * progress.curve[-1]["done"]):
            return ""
        with torch.no_grad():
            samples = as_pixels(self._samples(networks, _WATCHED).cpu().numpy())
        quality = self._quality(samples)
        progress.curve.append(
            {"step": progress.step, "minutes": round(progress.seconds / 60, 2), "done": progress.done}
            | quality
        )
        write_progress(folder, samples, progress.curve)
        collapsed = progress.done > 0.3 and quality["diversity"] < _COLLAPSED
        return f"KID {quality['kid']:.3g}  diversity {quality['diversity']:.2f}" + " (collapsed)" * collapsed

    def add_files(self, folder: Path) -> None:
        maps = np.array([detail_map(self.crops.pixels[i]) for own in self.members.values() for i in own])
        typical = maps.mean(axis=0)
        known = fingerprints(maps, typical)
        np.save(folder / "typical.npy", typical)
        np.save(folder / "fingerprints.npy", np.unique(known, axis=0))  # sorted, which hides their order
        # A picture may be as like a training image as other patients' are.
        others = [
            likeness(self.crops.pixels[i], typical, known)
            for i in self.rows.index[self.rows["validation"]][:_MEASURED]
        ]
        self.settings["copy_from"] = round(float(np.clip(np.quantile(others or [0], 0.95), *_COPY_FROM)), 3)

    def finish(self, model: Model) -> dict[str, Any]:
        sampler, rng = Sampler(model.folder), np.random.default_rng(0)
        count = min(_MEASURED, max(4 * len(self.rows), 32))
        pictures = [sampler.draw(rng, n % len(sampler.classes))[0] for n in range(count)]
        figures = self._quality(pictures) | {
            "withheld_as_copies": np.mean([sampler.is_copy(each) for each in pictures])
        }
        if figures["diversity"] < _COLLAPSED:
            collapse = f"It has collapsed: its pictures vary {figures['diversity']:.0%} as much as real ones."
            model.card.limits.insert(0, collapse)
            self.job.say(
                f"{collapse} Train for longer, at a smaller --size, or with another --seed or --method."
            )
        return {"samples": {"real": len(self.real), "synthetic": count, **figures}}


class VaeGan(_Synthesis):
    description = (
        "Makes synthetic images of each class: a VAE-GAN, which draws its codes from a Gaussian mixture."
    )
    learning_rate = 3e-3
    max_gradient = 1.0
    latents = 64
    divergence = 7e-4  # the price of a nat in the code

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.batch_size = max(2048 // self.size_px, 4)
        classes = None if self.with_anatomy else len(self.members)
        self.networks = nn.ModuleDict(
            {
                "encoder": Encoder(self.size_px, self.channels, self.latents, style=self.with_anatomy),
                "generator": Painter(self.size_px, self.channels, self.latents, classes),
            }
        )
        self.critics = nn.ModuleDict({"patches": Critics(self.channels, scales=1 + (self.size_px > 128))})

    def optimisers(self, weights: list[nn.Parameter]) -> list[Optimizer]:
        return muon(weights, self.learning_rate, momentum=0.7)

    def sample(self, rng: Random) -> Batch:
        return self._drawn(rng, rng.integers(len(self.members), size=self.batch_size))

    def loss(self, batch: Tensors) -> torch.Tensor:
        true = _scaled(batch["picture"])
        mean, log_variance = self.networks["encoder"](true)
        latent = mean + torch.randn_like(mean) * (log_variance / 2 - 1).exp()
        made = self.networks["generator"](latent, self._guide(batch), torch.randn_like(true[:, :1]))
        batch["made"] = made.detach()
        nats = (mean.square() + (log_variance - 2).exp() - log_variance + 1).sum(1).mean() / 2
        # Blocks and not pixels, or the error would be least where the speckle is left out.
        block = max(self.size_px // 32, 1)
        error = functional.avg_pool2d(made - true, block).abs().mean() + 0.25 * (made - true).abs().mean()
        error = error + (_roughness(made) - _roughness(true)).abs().mean()
        # A chequered pattern is rough too. Unlike speckle, it does not average out.
        phases = functional.avg_pool2d(functional.pixel_unshuffle(made - true, 2), 4).unflatten(1, (-1, 4))
        error = error + 4 * (phases - phases.mean(2, keepdim=True)).abs().mean()
        return error + self.divergence * nats + 0.04 * fooled(self.critics["patches"](channels_last(made)), 1)

    def critic_loss(self, batch: Tensors) -> torch.Tensor:
        half = len(batch["made"]) // 2
        pictures = torch.cat([batch["made"][:half], _scaled(batch["picture"][:half])])
        verdicts = self.critics["patches"](channels_last(pictures))
        return sum(
            fooled([[scale[-1][n * half : (n + 1) * half]] for scale in verdicts], n) for n in range(2)
        )  # type: ignore[return-value]

    def _guide(self, batch: Tensors) -> torch.Tensor:
        return functional.one_hot(batch["kind"], len(self.members)).float()

    def _tensors(self, networks: Any, rng: Random, kinds: np.ndarray) -> Tensors:
        device = next(networks.parameters()).device
        return {name: torch.from_numpy(x).to(device) for name, x in self._drawn(rng, kinds).items()}

    @torch.no_grad()
    def _mixtures(self, networks: Any, most: int) -> list[np.ndarray]:
        """Of each class's codes. A Gaussian spans many patients, so that none is drawn again."""
        from sklearn.mixture import GaussianMixture

        mixtures, rng = [], np.random.default_rng(0)
        for kind, members in enumerate(self.members.values()):
            count = min(4 * len(members), most // len(self.members))
            batches = (self._tensors(networks, rng, np.full(32, kind)) for _ in range(count // 32 + 1))
            codes = [networks["encoder"](_scaled(batch["picture"])) for batch in batches]
            means, log_variances = (
                torch.cat(each).cpu().double().numpy() for each in zip(*codes, strict=True)
            )
            gaussians = int(np.clip(min(len(members), count) // _PER_GAUSSIAN, 1, 10))
            fitted = GaussianMixture(gaussians, reg_covar=1e-3, max_iter=30, tol=0.1, random_state=0).fit(
                means
            )
            factors = np.linalg.cholesky(
                fitted.covariances_ + np.diag(np.exp(log_variances - 2).mean(axis=0))
            )
            weights = np.broadcast_to(fitted.weights_[:, None], fitted.means_.shape)
            mixtures.append(
                np.concatenate([weights[:, None], fitted.means_[:, None], factors], 1).astype(np.float16)
            )
        return mixtures

    def _samples(self, networks: Any, count: int) -> torch.Tensor:
        rng, mixtures = np.random.default_rng(0), self._mixtures(networks, 256)
        kinds, pictures = np.arange(count) % len(mixtures), []
        for some in np.array_split(kinds, count // 8):
            guide = self._guide(self._tensors(networks, rng, some))
            latent = np.array([draw_latent(rng, mixtures[kind]) for kind in some])
            grain = rng.standard_normal((len(some), 1, self.size_px, self.size_px), np.float32)
            pictures.append(networks["generator"](guide.new_tensor(latent), guide, guide.new_tensor(grain)))
        return torch.cat(pictures)

    def add_files(self, folder: Path) -> None:
        super().add_files(folder)
        for kind, mixture in enumerate(self._mixtures(self.networks, _MOST_ENCODED)):
            np.save(folder / f"mixture_{kind}.npy", mixture)


class Anatomy(VaeGan):
    description = (
        "Makes synthetic angles, open or closed, each with its mask, spur and biometry: a VAE-GAN paints "
        "the look of the training scans over simulated anatomy."
    )
    limits: ClassVar = [
        *VaeGan.limits,
        "Its anatomy is the simulator's, and closed means the geometric criterion.",
    ]
    with_anatomy = True
    latents = 16
    divergence = 1e-3

    def _picture(self, index: int, rng: Random) -> dict[str, Any]:
        assert self.crops.tissues is not None
        # Slightly moved and turned, so that a few scans teach tissues, and not places.
        matrix = cv2.getRotationMatrix2D((self.size_px / 2,) * 2, rng.normal(0, 3), rng.uniform(1, 1.1))
        pixels, tissues = (
            np.dstack(
                [
                    cv2.warpAffine(
                        x[..., c], matrix, x.shape[:2], flags=flags, borderMode=cv2.BORDER_REPLICATE
                    )
                    for c in range(x.shape[2])
                ]
            )
            for x, flags in (
                (self.crops.pixels[index], cv2.INTER_CUBIC),
                (self.crops.tissues[index], cv2.INTER_LINEAR),
            )
        )
        spur_px = matrix @ (*(self.crops.spurs[index] + 1) * self.size_px / 2 - 0.5, 1)
        return {"picture": pixels, "anatomy": anatomy_planes(tissues, (spur_px + 0.5) * 2 / self.size_px - 1)}

    def _guide(self, batch: Tensors) -> torch.Tensor:
        return channels_last(batch["anatomy"])


class Pggan(_Synthesis):
    description = "Makes synthetic images of each class: a progressively grown GAN for each, as published."
    learning_rate = 1e-3
    max_gradient = float("inf")
    widest, narrows_from_px = 64, 16

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        widths, names = (
            progressive.widths(self.size_px, self.widest, self.narrows_from_px),
            [f"generator_{k}" for k in range(len(self.members))],
        )
        self.networks = nn.ModuleDict({name: progressive.Generator(widths, self.channels) for name in names})
        self.critics = nn.ModuleDict({name: progressive.Critic(widths, self.channels) for name in names})
        self.settings["latents"] = widths[0]
        # A step costs more at each size, so each gets twice the time of the last.
        self.ends = np.cumsum(2.0 ** np.arange(len(widths))) / (2 ** len(widths) - 1)

    @property
    def level(self) -> float:
        """Each size fades in over the first half of its time, and then settles."""
        if self.job.start:
            return len(self.ends) - 1
        top = min(int(np.searchsorted(self.ends, self.progress.done, "right")), len(self.ends) - 1)
        begun = self.ends[top - 1] if top else -1
        return (
            float(top - 1 + min(2 * (self.progress.done - begun) / (self.ends[top] - begun) + 1e-6, 1))
            if top
            else 0
        )

    def optimisers(self, weights: list[nn.Parameter]) -> list[Optimizer]:
        return [Adam(weights, self.learning_rate, (0.0, 0.99), fused=True)]

    def rate_at(self, done: float) -> float:
        return 1.0

    def batch(self, step: int) -> Batch:
        """The classes take turns."""
        return self.sample(np.random.default_rng([self.job.seed, step]), step)

    def sample(self, rng: Random, step: int = 0) -> Batch:
        kind = step // current_ranks().count % len(self.members)
        return self._drawn(rng, np.full(16 if self.size_px <= 128 else max(4096 // self.size_px, 4), kind))

    def loss(self, batch: Tensors) -> torch.Tensor:
        name = f"generator_{int(batch['kind'][0])}"
        latent = torch.randn(len(batch["kind"]), self.settings["latents"], device=batch["kind"].device)
        made = self.networks[name](latent, self.level)
        batch["made"] = made.detach()
        return -self.critics[name](channels_last(made), self.level).mean()

    def critic_loss(self, batch: Tensors) -> torch.Tensor:
        """WGAN-GP, with the paper's small pull towards zero."""
        critic, level = self.critics[f"generator_{int(batch['kind'][0])}"], self.level
        true, made = progressive.faded(_scaled(batch["picture"]), level), channels_last(batch["made"])
        between = torch.lerp(true, made, torch.rand_like(true[:, :1, :1, :1])).requires_grad_()
        (slope,) = torch.autograd.grad(critic(between, level).sum(), between, create_graph=True)
        on_true = critic(true, level)
        penalty = (slope.flatten(1).norm(dim=1) - 1).square()
        return (critic(made, level) - on_true + 10 * penalty + 1e-3 * on_true.square()).mean()

    def _samples(self, networks: Any, count: int) -> torch.Tensor:
        latents = np.random.default_rng(0).standard_normal((count, self.settings["latents"]), np.float32)
        generators, like = list(networks.values()), next(networks.parameters())
        pictures = [
            generators[n % len(generators)](like.new_tensor(z[None]), self.level)
            for n, z in enumerate(latents)
        ]
        return functional.interpolate(torch.cat(pictures), self.size_px)


class WidePggan(Pggan):
    widest, narrows_from_px = 512, 32


def _roughness(pictures: torch.Tensor) -> torch.Tensor:
    """How much neighbouring pixels differ, across and down, in small blocks."""
    corner = pictures[..., :-1, :-1]
    return functional.avg_pool2d(
        torch.cat([pictures[..., :-1, 1:] - corner, pictures[..., 1:, :-1] - corner], 1).abs(), 4
    )


def _scaled(pictures: torch.Tensor) -> torch.Tensor:
    return pictures.permute(0, 3, 1, 2) / 127.5 - 1
