"""An evaluation as a folder: a page, its plots, and the figures for programs and spreadsheets."""

import os
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from uvea.csv_text import csv_bytes
from uvea.evaluation.reader_result import ReaderEvaluation
from uvea.evaluation.reader_summary import reader_outline
from uvea.evaluation.result import Evaluation
from uvea.evaluation.summary import Outline, outline
from uvea.output_folder import write_files

if TYPE_CHECKING:
    from uvea.evaluation.plots import Plot

_FIGURE_COLUMNS = ("group", "part", "figure", "value", "low", "high", "p", "reason")


def write_report(evaluation: Evaluation | ReaderEvaluation, out: str | os.PathLike[str]) -> Path:
    """Write `report.html`, an SVG for each plot, `evaluation.json` and `figures.csv`; return the page's path.

    Masks, landmarks and images also give `cases.csv`, and a study run by uvea `answers.csv`.
    An earlier report is replaced, and no other file is.
    """
    from uvea.evaluation.plots import draw_plots, draw_reader_plots

    if isinstance(evaluation, Evaluation):
        said, plots = outline(evaluation, plotted=True), draw_plots(evaluation)
        name, details = "cases.csv", evaluation.per_case
    else:
        said, plots = reader_outline(evaluation), draw_reader_plots(evaluation)
        name, details = "answers.csv", evaluation.answers
    rows = (
        {"group": group, "part": part, "figure": figure, **asdict(estimate)}
        for group, part, figure, estimate in evaluation.estimates()
    )
    files = {
        "figures.csv": csv_bytes(_FIGURE_COLUMNS, rows),
        "evaluation.json": evaluation.to_json().encode() + b"\n",
    }
    files |= page_files(said, plots, [Path(source).name for source in evaluation.sources], list(files))
    if details is not None:
        files[name] = frame_bytes(details)
    write_files(out, "evaluate", files, evaluation.sources)
    return Path(out) / "report.html"


def page_files(
    said: Outline,
    plots: "list[Plot]",
    sources: list[str],
    links: list[str],
    pictures: Sequence[tuple[str, np.ndarray]] = (),
) -> dict[str, bytes]:
    """`report.html`, which holds all that it shows, and each plot's own file."""
    from uvea.export.html import render
    from uvea.export.pictures import encode

    page = render(
        "evaluation.html",
        **vars(said),
        sources=sources,
        links=links,
        plots=[(plot, b64encode(plot.svg).decode()) for plot in plots],
        pictures=[(caption, encode(pixels)) for caption, pixels in pictures],
    )
    return {"report.html": page.encode(errors="backslashreplace")} | {
        f"{plot.name}.svg": plot.svg for plot in plots
    }


def frame_bytes(table: pd.DataFrame) -> bytes:
    names = list(table.columns)
    known = table.astype(object).where(table.notna(), None).itertuples(index=False)
    return csv_bytes(names, (dict(zip(names, row, strict=True)) for row in known))
