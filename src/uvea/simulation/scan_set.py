"""A set of simulated scans on disk, with masks and a manifest."""

import os
from collections.abc import Sequence
from itertools import chain, starmap
from pathlib import Path
from typing import Any

import numpy as np

from uvea.angle.criteria import CLOSURE, MECHANISMS
from uvea.angle.result import ANGLE_MEASURES, CHAMBER_MEASURES, Refraction, ScanModality, Side
from uvea.csv_text import csv_bytes
from uvea.images.encode import png
from uvea.output_folder import INDEX, Progress, check_count_and_seed, output_folder
from uvea.simulation.framing import View
from uvea.simulation.scans import SimulatedScan, check_options, simulate_scan
from uvea.simulation.styles import find_style, style_names

_SPLITS = ("train",) * 4 + ("val",) + ("train",) * 4 + ("test",)
_LABELS = {"closed": CLOSURE, **MECHANISMS}
_SIDES: tuple[Side, ...] = ("left", "right")


def write_scans(
    modality: ScanModality,
    out: str | os.PathLike[str],
    *,
    count: int,
    seed: int = 0,
    size_px: int | None = None,
    view: View | None = None,
    styles: Sequence[str] = (),
    refraction: Refraction | None = None,
    artefacts: bool = True,
    progress: Progress = lambda done, total: None,
) -> Path:
    """Write `images/`, `masks/` and `index.csv` in `out`, and return the path of that manifest.

    A scan depends on the seed, its number and the options, but not on `count`. `styles` limits the
    rendering styles; the other options are those of `simulate_scan`.
    """
    check_count_and_seed(count, seed)
    check_options(modality, size_px=size_px, view=view, refraction=refraction)
    styles = styles or style_names(modality)
    for style in styles:
        find_style(modality, style)

    out = Path(out)
    names = [f"simulated-{modality}-{seed}-{number:05d}" for number in range(1, count + 1)]
    options: dict[str, Any] = {"size_px": size_px, "view": view, "refraction": refraction}

    def write(number: int, name: str) -> dict[str, object]:
        style = styles[(number + number // len(_SPLITS) + seed) % len(styles)]  # out of step with the splits
        rng = np.random.default_rng([seed, number, modality == "ubm"])
        scan = simulate_scan(modality, rng, style=style, artefacts=artefacts, **options)
        files = {"file": f"images/{name}.png", "mask": f"masks/{name}.png"}
        folder.write(files["file"], png(scan.pixels, "simulate"))
        folder.write(files["mask"], png(scan.mask, "simulate"))
        progress(number + 1, count)
        row = {**files, "patient": name, "split": _SPLITS[number % len(_SPLITS)], **_facts(scan)}
        return {column: _cell(value) for column, value in row.items()}

    with output_folder(out, "simulate") as folder:
        folder.claim([INDEX, *(f"{kind}/{name}.png" for name in names for kind in ("images", "masks"))])
        rows = starmap(write, enumerate(names))
        first = next(rows)
        folder.write(INDEX, csv_bytes(list(first), chain([first], rows)))
    return out / INDEX


def _facts(scan: SimulatedScan) -> dict[str, object]:
    angles = {angle.side: angle for angle in scan.truth.angles}
    row: dict[str, object] = {
        "modality": scan.modality,
        "spacing_x_mm": scan.spacing_mm[0],
        "spacing_y_mm": scan.spacing_mm[1],
        "refraction": scan.refraction,
    }
    for side in _SIDES:
        row[f"spur_{side}_x"], row[f"spur_{side}_y"] = scan.spurs_px.get(side) or (None, None)
    labels = {
        name: {side: criterion.met(angle) for side, angle in angles.items()}
        for name, criterion in _LABELS.items()
    }
    for name, by_side in labels.items():
        verdicts = set(by_side.values())
        row[name] = (
            verdicts.pop() if len(verdicts) == 1 else None
        )  # a file's label must hold for all its angles
    row |= {"simulated": True, "view": scan.view, "style": scan.style}
    row |= {name: getattr(scan.truth, name) for name in CHAMBER_MEASURES}
    for side in _SIDES:
        row |= {f"{name}_{side}": by_side.get(side) for name, by_side in labels.items()}
        row[f"mechanism_{side}"] = getattr(angles.get(side), "mechanism", None)
        for name in ANGLE_MEASURES:
            stem, unit = name.rsplit("_", 1)
            row[f"{stem}_{side}_{unit}"] = getattr(angles.get(side), name, None)
    return row


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    return float(f"{value:.6g}") if isinstance(value, float) else value
