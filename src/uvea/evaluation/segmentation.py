"""Masks against reference masks, structure by structure."""

from collections.abc import Iterable
from itertools import islice
from typing import Unpack

import numpy as np

from uvea import images, stats
from uvea.errors import UveaError
from uvea.evaluation.cases import Cases, Options
from uvea.evaluation.per_case import SPACING_COLUMNS, FilePairs, Key, Progress, evaluate_means, spacing
from uvea.evaluation.result import Evaluation
from uvea.tables import TableSource

# For each kind of mask, the values that make up each structure.
STRUCTURES: dict[str, dict[str, tuple[int, ...]]] = {
    "binary": {"foreground": (1, 255)},
    "fundus": {"disc": (128, 255), "cup": (255,)},
    "anterior": {"cornea_sclera": (1,), "iris": (2,), "ciliary_body": (3,), "lens": (4,)},
    "vessels": {"vessels": (1, 255)},
}
_MASKS_TO_SAMPLE = 20


def evaluate_segmentation(
    table: TableSource,
    reference: str | None = None,
    measured: str | None = None,
    *,
    structures: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Evaluation:
    """Dice, IoU and boundary distances for each structure, as means over the cases.

    Args:
        table: A CSV or xlsx file, or a DataFrame.
        reference: The column of paths to true masks: by default `mask` in `labels`, or else `reference`.
        measured: The column of paths to the masks under test: by default `mask`, or else `measured`.
        structures: `fundus`, `anterior`, `vessels` or `binary`. By default the masks' values decide.
    """
    if structures and structures not in STRUCTURES:
        raise UveaError(f"no structures named {structures!r}. Choose from: {', '.join(STRUCTURES)}.")
    joined = options.get("labels") is not None
    reference = reference or ("mask" if joined else "reference")
    measured = measured or ("mask" if joined else "measured")
    cases = Cases(table, [reference, measured, *SPACING_COLUMNS], options)
    pairs = FilePairs(cases, reference, measured)
    usable = pairs.has_truth & pairs.answered
    kind = structures or _kind(pairs.reference[usable])
    pixel_size, unit = spacing(cases, usable)

    def read(path: str) -> np.ndarray:
        mask = images.read_mask(path)
        if strays := _values(mask) - _allowed(kind):
            raise UveaError(
                f"{path}: has the value {min(strays)}, and {kind} masks hold only {sorted(_allowed(kind))}. "
                "Save masks as PNG without smoothing, or name their kind with --structures."
            )
        return mask

    def compare(row: int, first: np.ndarray, second: np.ndarray) -> dict[Key, float]:
        found = {}
        for name, values in STRUCTURES[kind].items():
            masks = [np.logical_or.reduce([mask == value for value in values]) for mask in (first, second)]
            mean, hausdorff = stats.boundary_distances(*masks, spacing=pixel_size[row])
            found[name, "dice"], found[name, "iou"] = stats.dice(*masks), stats.iou(*masks)
            found[name, f"boundary_distance_{unit}"], found[name, f"hausdorff95_{unit}"] = mean, hausdorff
        return found

    values = pairs.score(read, compare, progress)
    absent = {name for name, metric in values if metric == "dice" and np.isnan(values[name, metric]).all()}
    if absent:
        cases.notes.append(f"In none of the masks: {', '.join(sorted(absent))}.")
    return evaluate_means(
        cases,
        {key: column for key, column in values.items() if key[0] not in absent},
        has_truth=pairs.has_truth,
        answered=pairs.answered,
        settings={"structures": kind},
        kind="segmentation",
        reference=reference,
        measured=measured,
        headline=("dice",),
    )


def _values(mask: np.ndarray) -> set[int]:
    return set(np.flatnonzero(np.bincount(mask.ravel())).tolist())


def _allowed(kind: str) -> set[int]:
    return {0}.union(*STRUCTURES[kind].values())


def _kind(paths: Iterable[str]) -> str:
    for path in islice(paths, _MASKS_TO_SAMPLE):
        if more := _values(images.read_mask(path)) - _allowed("binary"):
            return "anterior" if more <= _allowed("anterior") else "fundus"
    return "binary"
