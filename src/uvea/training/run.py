"""One training run, from manifests to a model folder."""

import hashlib
import math
import time
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import cv2
import torch

from uvea import __version__
from uvea.errors import UveaError
from uvea.models import Card, Model
from uvea.models.folder import CARD_FILE, sha256
from uvea.training.job import Job
from uvea.training.loop import CHECKPOINT_FILE, fit
from uvea.training.onnx_files import export, load_weights
from uvea.training.ranks import current_ranks
from uvea.training.recipe import Recipe
from uvea.training.sample_sheets import FOLDER as PROGRESS_FOLDER

_TERMS = (
    "For research use only, and not a medical device. The terms of its training data apply to it: "
    "most public eye data is for non-commercial research."
)
DRAFT_FOLDER = "draft"
_FINISH_S = 15  # export and validation


def run(recipe_type: type[Recipe], job: Job, out: Path, minutes: float) -> Card:
    started = time.monotonic()
    ranks = current_ranks()
    if not ranks.leads:
        job = replace(job, say=lambda message: None)
    ours = (DRAFT_FOLDER, PROGRESS_FOLDER, Path(CHECKPOINT_FILE).stem)
    if ranks.from_leader(out.is_file() or any(path.stem not in ours for path in out.glob("[!.]*"))):
        raise UveaError(f"{out}: already holds a model or other files. Give a new or empty folder with -o.")
    torch.manual_seed(job.seed)
    cv2.setNumThreads(0)  # pictures are small, and already spread over threads
    job.say("Reading the images.")
    recipe = recipe_type(job)
    job = recipe.job  # a recipe may fill in the model that it starts from
    if job.start is not None:
        for name, network in recipe.networks.items():
            if name in job.start.card.networks:
                load_weights(network, job.start.path(name))
    if ranks.leads:
        out.mkdir(parents=True, exist_ok=True)
    training: dict[str, Any] = {"data": _describe_data(recipe), "seed": job.seed, "minutes": minutes}
    if ranks.count > 1:
        training["processes"] = ranks.count
    if job.start is not None:
        training["from"] = {
            "task": job.start.card.task,
            "version": job.start.card.version,
        } | job.start.card.training
    if recipe.networks:
        seconds = max(60 * minutes - (time.monotonic() - started) - _FINISH_S, 30 * minutes)
        training["steps"] = fit(recipe, seconds, out / CHECKPOINT_FILE, _fingerprint(recipe)).step
    card = ranks.from_leader(_finish(recipe, training, out) if ranks.leads else None)
    assert card is not None
    return card


def _finish(recipe: Recipe, training: dict[str, Any], out: Path) -> Card:
    job = recipe.job
    job.say("Exporting, and measuring on the validation patients.")
    # The card appears last, so an interrupted run never leaves what looks like a model.
    draft = out / DRAFT_FOLDER
    draft.mkdir(exist_ok=True)
    for name, network in recipe.networks.items():
        if network.outputs:
            export(network, draft / f"{name}.onnx")
    recipe.add_files(draft)
    files, arrays = (sorted(draft.glob(f"*.{ending}")) for ending in ("onnx", "npy"))
    card = Card(
        task=job.task,
        method=job.method,
        version=f"{__version__}+{date.today():%Y%m%d}",
        description=recipe.description,
        networks={file.stem: sha256(file) for file in files},
        arrays={file.stem: sha256(file) for file in arrays},
        settings=recipe.settings,
        training=training,
        limits=[*recipe.limits, _TERMS],
    )
    card.write(draft)
    model = Model(draft)
    card = replace(model.card, figures=_plain(recipe.finish(model)))
    card.write(draft)
    for file in (*files, *arrays, draft / CARD_FILE):
        file.replace(out / file.name)
    draft.rmdir()
    (out / CHECKPOINT_FILE).unlink(missing_ok=True)
    return card


def _describe_data(recipe: Recipe) -> list[dict[str, Any]]:
    return [
        {"name": name, "train": int((~rows["validation"]).sum()), "validation": int(rows["validation"].sum())}
        for name, rows in recipe.by_source(recipe.rows)
    ]


def _fingerprint(recipe: Recipe) -> str:
    job = recipe.job
    facts = (
        job.task,
        job.method,
        job.seed,
        recipe.settings,
        job.start and job.start.digest,
        recipe.rows.to_csv(),
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _plain(figures: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Rounded, and without what could not be measured."""
    return {
        name: {
            key: x if isinstance(x, int) else round(float(x), 3)
            for key, x in group.items()
            if not math.isnan(x)
        }
        for name, group in figures.items()
    }
