"""Training: the only part of uvea that imports torch."""

import math
import os
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from uvea.errors import MissingExtraError, UveaError
from uvea.models import Card, Model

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
    "anterior": dict.fromkeys(("mobilenet-v4", "unet++", "resnet-18-slim"), "anterior.Anterior"),
    "closure": {"inception-v3": "closure.PublishedClosure", "mobilenet-v4": "closure.Closure"},
    "mechanisms": dict.fromkeys(
        ("best", "rf", "gbdt", "xgboost", "svm", "logistic"), "mechanisms.Mechanisms"
    ),
}
_SIZES_PX = range(96, 1025, 32)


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
    if task not in METHODS:
        raise UveaError(f"There is no task '{task}'. Choose from: {', '.join(METHODS)}.")
    start = None if start_from is None else Model(start_from)
    method = method or (start.card.method if start else next(iter(METHODS[task])))
    if start is not None and start.card.task != task:
        raise UveaError(
            f"{start_from}: a '{start.card.task}' model cannot start '{task}'. Try --from {task}."
        )
    if method not in METHODS[task]:
        raise UveaError(f"'{task}' has no method '{method}'. Choose from: {', '.join(METHODS[task])}.")
    if start is not None and method not in (start.card.method, "recalibrate"):
        raise UveaError(
            f"{start_from} was trained as {start.card.method}, not {method}. Leave out --method or --from."
        )
    if not 0 < minutes < math.inf or not 0 <= seed < 2**31:
        raise UveaError("--minutes must be above 0, and --seed from 0 to 2147483647.")
    if size_px is not None and size_px not in _SIZES_PX:
        raise UveaError(
            f"--size must be a multiple of 32 from {_SIZES_PX[0]} to {_SIZES_PX[-1]}, not {size_px}."
        )
    if not all(find_spec(package) for package in ("torch", "timm", "onnx", "onnxscript", "skl2onnx")):
        raise MissingExtraError("Training", "train")

    # Threads that spin while they wait would starve the one that prepares the next batch.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from uvea.training.job import Job
    from uvea.training.run import run

    module, name = METHODS[task][method].split(".")
    recipe = getattr(import_module(f"uvea.training.recipes.{module}"), name)
    paths = [Path(manifests)] if isinstance(manifests, str | Path) else [Path(path) for path in manifests]
    return run(recipe, Job(task, method, paths, size_px, start, seed, say), Path(out), minutes)
