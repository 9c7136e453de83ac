"""Training: the only part of uvea that imports torch."""

import hashlib
import math
import os
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from uvea.errors import MissingExtraError, UveaError
from uvea.models import Card, Model
from uvea.models.folder import BUNDLED, CARD_FILE, bundled_names

# Each task's methods, the default first, and the recipe that trains each.
METHODS = {
    "modality": {"mobilenet-v4": "modality.Modality"},
    "quality": {
        **dict.fromkeys(("mobilenet-v4", "resnet-18-slim", "resnet-18"), "quality.Quality"),
        "saliency-forest": "saliency_forest.SaliencyForest",
    },
    "disc": dict.fromkeys(("resnet-18-slim", "resnet-18", "mobilenet-v4"), "disc.Disc"),
    "glaucoma": {
        **dict.fromkeys(("resnet-18-slim", "resnet-18", "mobilenet-v4"), "glaucoma.Glaucoma"),
        "inception-v3": "glaucoma.PublishedGlaucoma",
        "recalibrate": "glaucoma.Recalibration",
    },
    "vessels": {"u-net": "vessels.Vessels"},
    "anterior": dict.fromkeys(("mobilenet-v4", "unet++", "resnet-18-slim"), "anterior.Anterior"),
    "closure": {"inception-v3": "closure.PublishedClosure", "mobilenet-v4": "closure.Closure"},
    "mechanisms": dict.fromkeys(
        ("best", "rf", "gbdt", "xgboost", "svm", "logistic"), "mechanisms.Mechanisms"
    ),
    "translation": {
        "ssim": "translation.Ssim",
        "anatomy": "translation.Anatomy",
        "pix2pixhd": "translation.Pix2PixHd",
        "cyclegan": "translation.CycleGan",
    },
    "synthesis": {
        "vae-gan": "synthesis.VaeGan",
        "anatomy": "synthesis.Anatomy",
        "pggan": "synthesis.Pggan",
        "pggan-wide": "synthesis.WidePggan",
    },
    "crops": {
        **dict.fromkeys(("resnet-18-slim", "mobilenet-v4"), "crops.Crops"),
        "inception-v3": "crops.PublishedCrops",
    },
}
_SIZES_PX = range(96, 1025, 32)
_DOUBLED_PX = [2**n for n in range(4, 11)]


def train(
    task: str,
    manifests: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    minutes: float = 10,
    method: str | None = None,
    size_px: int | None = None,
    start_from: str | Path | None = None,
    seed: int = 0,
    say: Callable[[str], None] = lambda message: None,
) -> Card:
    """Train a model for `task` in about `minutes`, and write it to the folder `out`.

    `start_from` is a model folder, or a bundled model's name, to fine-tune. `say` receives progress.
    Called again after an interruption, it goes on from the checkpoint in `out`.
    """
    start = None if start_from is None else Model(start_from)
    starters = ("glaucoma", "disc") if task == "glaucoma" else (task,)  # outlining also learns diagnoses
    if start is not None and task in METHODS and start.card.task not in starters:
        fitting = [name for name in bundled_names() if Model(BUNDLED / name).card.task == task]
        remedy = f"Try --from {' or '.join(fitting)}." if fitting else "Leave out --from."
        raise UveaError(f"{start_from}: a '{start.card.task}' model cannot start '{task}'. {remedy}")
    method = check_call(task, method or (start.card.method if start else None), minutes, size_px, seed)
    # Every way of training a translation trains the same network.
    if start is not None and task != "translation" and method not in (start.card.method, "recalibrate"):
        raise UveaError(
            f"{start_from} was trained as {start.card.method}, not {method}. Leave out --method or --from."
        )

    # Threads that spin while they wait would starve the one that prepares the next batch.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from uvea.training.job import Job
    from uvea.training.run import run

    module, name = METHODS[task][method].split(".")
    recipe = getattr(import_module(f"uvea.training.recipes.{module}"), name)
    paths = [Path(manifests)] if isinstance(manifests, str | Path) else [Path(path) for path in manifests]
    return run(recipe, Job(task, method, paths, size_px, start, seed, say), Path(out), minutes)


def check_call(task: str, method: str | None, minutes: float, size_px: int | None, seed: int) -> str:
    """Refuse what cannot be trained, and give the method."""
    if task not in METHODS:
        raise UveaError(f"There is no task '{task}'. Choose from: {', '.join(METHODS)}.")
    if (method := method or next(iter(METHODS[task]))) not in METHODS[task]:
        raise UveaError(f"'{task}' has no method '{method}'. Choose from: {', '.join(METHODS[task])}.")
    if not 0 < minutes < math.inf or not 0 <= seed < 2**31:
        raise UveaError("--minutes must be above 0, and --seed from 0 to 2147483647.")
    if size_px is not None and task == "synthesis" and size_px not in _DOUBLED_PX:
        raise UveaError(f"--size must be one of {', '.join(map(str, _DOUBLED_PX))}, not {size_px}.")
    if size_px is not None and task != "synthesis" and size_px not in _SIZES_PX:
        raise UveaError(
            f"--size must be a multiple of 32 from {_SIZES_PX[0]} to {_SIZES_PX[-1]}, not {size_px}."
        )
    if not all(find_spec(package) for package in ("torch", "timm", "onnx", "onnxscript", "skl2onnx")):
        raise MissingExtraError("Training", "train")
    return method


def train_once(task: str, manifests: Sequence[Path], out: Path, **options: Any) -> Path:
    """For an experiment's own models: one that the same call has finished before is kept."""
    stated = {name: value for name, value in options.items() if name != "say"}
    key = hashlib.sha256(repr((task, [path.read_bytes() for path in manifests], stated)).encode()).hexdigest()
    record = out / ".call"
    if not (out / CARD_FILE).is_file():
        train(task, manifests, out, **options)
        record.write_text(key)
    elif not record.is_file() or record.read_text() != key:
        raise UveaError(f"{out}: holds a model of other data or options. Choose another folder with -o.")
    return out
