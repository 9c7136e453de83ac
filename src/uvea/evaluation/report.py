"""An evaluation as a folder: a page, its plots, and the figures for programs and spreadsheets."""

import os
from base64 import b64encode
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from uvea.evaluation.folder import replacing
from uvea.evaluation.reader_result import ReaderEvaluation
from uvea.evaluation.reader_summary import reader_outline
from uvea.evaluation.result import Evaluation
from uvea.evaluation.summary import outline
from uvea.export.table import write_csv

_FIGURE_COLUMNS = ("group", "part", "figure", "value", "low", "high", "p", "reason")


def write_report(evaluation: Evaluation | ReaderEvaluation, out: str | os.PathLike[str]) -> Path:
    """Write `report.html`, an SVG for each plot, `evaluation.json` and `figures.csv`; return the page's path.

    Masks, landmarks and images also give `cases.csv`, and a study run by uvea `answers.csv`.
    An earlier report is replaced, and no other file is.
    """
    from uvea.evaluation.plots import draw_plots, draw_reader_plots
    from uvea.export.html import render

    if isinstance(evaluation, Evaluation):
        said, plots = outline(evaluation, plotted=True), draw_plots(evaluation)
        name, details = "cases.csv", evaluation.per_case
    else:
        said, plots = reader_outline(evaluation), draw_reader_plots(evaluation)
        name, details = "answers.csv", evaluation.answers
    page = render(
        "evaluation.html",
        **vars(said),
        sources=[Path(source).name for source in evaluation.sources],
        plots=[(plot, b64encode(plot.svg).decode()) for plot in plots],
    )
    with replacing(Path(out), inputs=evaluation.sources) as draft:
        (draft / "report.html").write_text(page, encoding="utf-8")
        (draft / "evaluation.json").write_text(evaluation.to_json() + "\n", encoding="utf-8")
        for plot in plots:
            (draft / f"{plot.name}.svg").write_bytes(plot.svg)
        rows = (
            {"group": group, "part": part, "figure": figure, **asdict(estimate)}
            for group, part, figure, estimate in evaluation.estimates()
        )
        write_csv(draft / "figures.csv", _FIGURE_COLUMNS, rows)
        if details is not None:
            _write_frame(draft / name, details)
    return Path(out) / "report.html"


def _write_frame(path: Path, table: pd.DataFrame) -> None:
    names = list(table.columns)
    known = table.astype(object).where(table.notna(), None).itertuples(index=False)
    write_csv(path, names, (dict(zip(names, row, strict=True)) for row in known))
