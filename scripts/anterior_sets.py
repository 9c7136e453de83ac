"""The public scans of the angle as manifests to train on, with spurs added and doubtful labels withdrawn.

asoct_spurs.csv is model-labelled: a vision-language model marked each spur on an enlarged crop.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from uvea.angle.result import Label
from uvea.angle.views import INWARD
from uvea.images import read_image, read_mask
from uvea.simulation.scan_set import write_scans
from uvea.tables.manifest import read_manifest
from uvea.training.scan_labels import UNLABELLED
from uvea.training.shut_angles import dark_slit

SIMPLEMIND_MM = 16.5 / 1713  # nominal
SPUR_COLUMNS = ["spur_left_x", "spur_left_y", "spur_right_x", "spur_right_y"]


def with_spurs(data: Path, name: str) -> pd.DataFrame:
    rows = read_manifest(data / name / "index.csv")
    marked = pd.read_csv(Path(__file__).with_name("asoct_spurs.csv")).query("set == @name")
    marked = marked.set_index(marked["file"].map(lambda file: Path(file).name))[SPUR_COLUMNS]
    rows = rows.set_index(rows["file"].map(lambda file: Path(file).name))
    return rows.combine_first(marked.astype(float)).reset_index(drop=True)


def training_manifest(data: Path, name: str, work: Path) -> Path:
    if name == "simulated":  # training draws its own scans, so a few are enough
        return write_scans("asoct", work / name, count=10, size_px=512, styles=["oct_averaged"])
    work.mkdir(parents=True, exist_ok=True)
    rows = with_spurs(data, name)
    if name in DOUBTS:
        for row in rows[rows["mask"].notna() & (rows["split"] == "train")].itertuples():
            rows.loc[row.Index, "mask"] = path = str((work / f"{name}-{Path(row.mask).name}").absolute())
            cv2.imwrite(path, _mended(name, row))
    rows.to_csv(work / f"{name}.csv", index=False)
    return work / f"{name}.csv"


def _mended(name: str, row: Any) -> np.ndarray:
    mask = read_mask(row.mask)
    mask = np.where(DOUBTS[name](mask, row), np.uint8(UNLABELLED), mask)
    if name == "asoct_simplemind":  # these are averaged, so their slits show by darkness alone
        grey = read_image(row.file).pixels[..., 0]
        for side, inward in INWARD.items():
            spur_px = np.array([getattr(row, f"spur_{side}_{axis}") for axis in "xy"])
            slit = dark_slit(grey, spur_px, inward, np.full(2, SIMPLEMIND_MM))
            mask[slit & (mask == UNLABELLED)] = Label.BACKGROUND
    return mask


def _rough_at_the_angle(mask: np.ndarray, row: Any) -> np.ndarray:
    """The outlines lie a little outside the tissue, which fills in a slit."""
    iris = (mask == Label.IRIS).view(np.uint8)
    facing = _near_edge(mask == Label.WALL, 7) | (_near_edge(iris, 7) & ~np.roll(iris, 16, axis=0).view(bool))
    doubt = np.zeros(mask.shape, bool)
    for ahead, below in _from_marks(mask, row, "spur"):
        doubt |= facing & (ahead > -8) & (np.hypot(ahead, below) < 130)
    return doubt


def _rough_everywhere(mask: np.ndarray, row: Any) -> np.ndarray:
    """A network's output at a quarter of the size, and ragged at the angle and behind the sclera."""
    doubt = _near_edge(mask, 10)
    for ahead, below in _from_marks(mask, row, "apex"):
        doubt |= ((ahead < 0) & (below > 0)) | (np.hypot(ahead, below) < 45)
    return doubt


def _near_edge(mask: np.ndarray, reach_px: int) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach_px + 1,) * 2)
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, disc) > 0


def _from_marks(mask: np.ndarray, row: Any, mark: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each side, every pixel's distance inwards and downwards from its mark."""
    rows, columns = np.indices(mask.shape, sparse=True)
    for side, inward in INWARD.items():
        x, y = (getattr(row, f"{mark}_{side}_{axis}") for axis in "xy")
        yield inward * (columns - x), rows - y


DOUBTS = {"asoct_simplemind": _rough_at_the_angle, "asoct_age56": _rough_everywhere}
