"""An evaluation as a folder: a page, its plots, and the figures for programs and spreadsheets."""

import os
from base64 import b64encode
from dataclasses import asdict
from pathlib import Path

from uvea.evaluation import summary
from uvea.evaluation.folder import replacing
from uvea.evaluation.result import Evaluation
from uvea.evaluation.wording import TITLES, rounded
from uvea.export.table import write_csv

_FIGURE_COLUMNS = ("group", "part", "figure", "value", "low", "high", "p", "reason")


def write_report(evaluation: Evaluation, out: str | os.PathLike[str]) -> Path:
    """Write `report.html`, an SVG for each plot, `evaluation.json` and `figures.csv`; return the page's path.

    Masks, landmarks and images also give `cases.csv`. An earlier report is replaced, and no other file is.
    """
    from uvea.evaluation.plots import draw_plots
    from uvea.export.html import render

    plots = draw_plots(evaluation)
    flat = evaluation.overall.flat()
    headline = [key for name in evaluation.headline for key in flat if key[1] == name]
    headline = [key for key in headline if not key[0]] or headline
    page = render(
        "evaluation.html",
        title=TITLES[evaluation.kind],
        subject=summary.subject(evaluation),
        sources=[Path(source).name for source in evaluation.sources],
        tiles=[(summary.name_of(evaluation, *key), *rounded(flat[key])) for key in headline],
        coverage=summary.coverage(evaluation.overall),
        notes=[*summary.unmatched(evaluation), *evaluation.notes],
        plots=[(plot, b64encode(plot.svg).decode()) for plot in plots],
        tables=[*summary.overall_table(evaluation), *summary.detail_tables(evaluation)],
    )
    with replacing(Path(out), inputs=evaluation.sources) as draft:
        (draft / "report.html").write_text(page, encoding="utf-8")
        (draft / "evaluation.json").write_text(evaluation.to_json() + "\n", encoding="utf-8")
        for plot in plots:
            (draft / f"{plot.name}.svg").write_bytes(plot.svg)
        rows = (
            {"group": group, "part": part, "figure": name, **asdict(estimate)}
            for group, figures in [("", evaluation.overall), *evaluation.groups.items()]
            for (part, name), estimate in (figures.flat() | {("", "coverage"): figures.coverage}).items()
        )
        write_csv(draft / "figures.csv", _FIGURE_COLUMNS, rows)
        if (cases := evaluation.per_case) is not None:
            names = list(cases.columns)
            known = cases.astype(object).where(cases.notna(), None).itertuples(index=False)
            write_csv(draft / "cases.csv", names, (dict(zip(names, row, strict=True)) for row in known))
    return Path(out) / "report.html"
