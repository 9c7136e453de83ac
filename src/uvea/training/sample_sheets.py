"""What a user watches while a generator trains: a grid of samples, and a curve of their quality."""

from pathlib import Path

import cv2
import numpy as np

from uvea.csv_text import write_csv
from uvea.images.encode import png

FOLDER = "progress"
_COLUMNS, _CELL_PX = 8, 128


def write_progress(folder: Path, samples: np.ndarray, curve: list[dict[str, float]]) -> None:
    """One grid is kept for each tenth of the run."""
    from matplotlib.figure import Figure

    (folder := folder / FOLDER).mkdir(exist_ok=True)
    side_px = int(np.clip(samples.shape[1], _CELL_PX, 2 * _CELL_PX))
    cells = np.array(
        [np.atleast_3d(cv2.resize(each, (side_px, side_px))) for each in samples[: 4 * _COLUMNS]]
    )
    grid = (
        cells.reshape(-1, _COLUMNS, *cells.shape[1:])
        .swapaxes(1, 2)
        .reshape(-1, _COLUMNS * side_px, cells.shape[3])
    )
    (folder / f"samples-{int(10 * curve[-1]['done']) * 10:03d}.png").write_bytes(png(grid, "synthesize"))
    write_csv(folder / "curve.csv", list(curve[0]), curve)
    figure = Figure(figsize=(6, 4))
    upper, lower = figure.subplots(2, sharex=True)
    for axes, name in ((upper, "kid"), (lower, "diversity")):
        axes.plot([point["minutes"] for point in curve], [point[name] for point in curve])
    upper.set_yscale("symlog", linthresh=0.1)
    upper.set_ylabel("KID")
    lower.set(xlabel="Minutes", ylabel="Diversity", ylim=(0, None))
    figure.savefig(folder / "curve.svg")
