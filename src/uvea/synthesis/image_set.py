"""A set of synthetic images on disk, with a manifest that `uvea train` takes."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uvea.angle.result import ANGLE_MEASURES
from uvea.csv_text import csv_bytes
from uvea.errors import UveaError
from uvea.images.encode import png
from uvea.output_folder import INDEX, Progress, check_count_and_seed, output_folder
from uvea.synthesis.sampler import Sampler, Synthetic
from uvea.threads import in_threads


@dataclass(frozen=True)
class SyntheticSet:
    index: Path
    withheld: int  # near-copies of training images, in whose place others were drawn


def synthesize(
    model: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    count: int,
    seed: int = 0,
    label: str | None = None,
    keep_copies: bool = False,
    progress: Progress = lambda done, total: None,
) -> SyntheticSet:
    """Write `images/` and `index.csv` in `out`, from a model folder or the bundled "angles".

    The classes take turns, unless `label` names one. An image depends on the seed and its number alone.
    """
    check_count_and_seed(count, seed)
    sampler = Sampler(model)
    if label is not None and label not in filter(None, sampler.classes):
        known = (
            f"Choose from: {', '.join(sampler.classes)}."
            if any(sampler.classes)
            else "It learnt without labels."
        )
        raise UveaError(f"{model} has no class '{label}'. {known}")
    labels = sampler.classes if label is None else [label]
    names = [f"synthetic-{seed}-{number:05d}" for number in range(1, count + 1)]

    def make(number: int) -> tuple[Synthetic, dict[str, bytes]]:
        made = sampler(seed, number, labels[number % len(labels)], keep_copies=keep_copies)
        pictures = {"images": made.pixels} | ({"masks": made.layout.mask} if made.layout else {})
        return made, {
            f"{kind}/{names[number]}.png": png(each, "synthesize") for kind, each in pictures.items()
        }

    rows, withheld = [], 0
    with output_folder(out, "synthesize") as folder:
        folder.claim([INDEX, *(f"{kind}/{name}.png" for name in names for kind in ("images", "masks"))])
        for name, (made, files) in zip(names, in_threads(make, range(count)), strict=True):
            for file, content in files.items():
                folder.write(file, content)
            rows.append(
                dict(zip(("file", "mask"), files, strict=False))
                | {"patient": name}
                | _facts(made, sampler.settings)
            )
            withheld += made.withheld
            progress(len(rows), count)
        folder.write(INDEX, csv_bytes(list(dict.fromkeys(name for row in rows for name in row)), rows))
    return SyntheticSet(Path(out, INDEX), withheld)


def _facts(made: Synthetic, settings: dict[str, Any]) -> dict[str, Any]:
    row = {"synthetic": 1, "modality": settings["modality"]} | (
        {settings["column"]: made.label} if made.label else {}
    )
    if spacing_mm := settings["spacing_mm"]:
        refraction = "corrected" if settings["modality"] == "asoct" else None
        row |= {"spacing_x_mm": spacing_mm, "spacing_y_mm": spacing_mm, "refraction": refraction}
    if made.layout:
        angle = made.layout.angle
        measures = {"spur_left_x": angle.spur_x_px, "spur_left_y": angle.spur_y_px}
        measures |= {name: getattr(angle, name) for name in ANGLE_MEASURES}
        row |= {name: float(f"{value:.5g}") for name, value in measures.items() if value is not None}
    return row
