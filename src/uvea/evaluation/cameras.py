"""He et al.'s experiment: how well a second camera agrees with the first, before and after translation."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uvea import stats
from uvea.analysis import Analyzer, Result
from uvea.errors import UveaError
from uvea.evaluation.agreement import evaluate_agreement
from uvea.evaluation.findings import Findings, Picture, estimates_table
from uvea.evaluation.plots import Plot, draw_plots
from uvea.evaluation.result import Evaluation
from uvea.evaluation.summary import TextTable
from uvea.images import EyeImage, ImageError, read_image
from uvea.images.margins import find_content
from uvea.images.read import DECODE_SIDE_PX
from uvea.images.window import Window
from uvea.models import Model
from uvea.models.folder import BUNDLED
from uvea.registration.pair import transform_between
from uvea.registration.result import Transform
from uvea.registration.warp import warp
from uvea.tables.pairs import read_pairs
from uvea.threads import in_threads
from uvea.translation.generate import generate

_STAGES = ("before", "after")
_RISKS = ("low", "medium", "high")
_MEASURES = {"vcdr": "VCDR", "area_cdr": "Area ratio"}
_FIELD_PX, _DISC_PX, _DISC_DD = 512, 160, 2.0
_EXAMPLES = 6
_LABELS = {
    "rmse": "RMSE",
    "psnr_db": "PSNR, dB",
    "ssim": "SSIM",
    "disc_psnr_db": "PSNR round the disc, dB",
    "answered": "Answered",
    "withheld": "Translations withheld",
    **{
        f"{measure}_{figure}": f"{name}: {words}"
        for measure, name in _MEASURES.items()
        for figure, words in (
            ("bias", "mean difference"),
            ("loa_low", "lower limit of agreement"),
            ("loa_high", "upper limit of agreement"),
            ("icc", "ICC"),
            ("pearson", "Pearson's r"),
        )
    },
    "risk_agreement": "Risk: exact agreement",
    "risk_kappa_linear": "Risk: weighted kappa",
    "false_positives": "False positives: low turned medium or high",
    "false_negatives": "False negatives: medium or high turned low",
    "high_turned_low": "High turned low",
}


def camera_experiment(
    manifest: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] | None = None,
    method: str | None = None,
    minutes: float = 20,
    every_patient: bool = False,
    models: Sequence[str | Path] = (),
    say: Callable[[str], None] = lambda message: None,
) -> Findings:
    """Compare each `moving` photograph with its `fixed` one, before and after translation, in a report.

    Without `model`, one is trained into `out`/model first. Only the test patients are measured, unless the
    model is a bundled one or you vouch, with `every_patient`, that it saw none of them.
    """
    if every_patient and model is None:
        raise UveaError("A model that is trained here has seen most patients. Leave out --every-patient.")
    rows = read_pairs([manifest], say).dropna(subset=["moving", "fixed"])
    listed = len(rows)
    if not every_patient and (model is None or Model(Path(model)).folder.parent != BUNDLED):
        rows = rows[rows["split"] == "test"]
    if rows.empty:
        raise UveaError(
            f"{manifest}: no pair to test on. Mark some patients `test` in the split column, or remove it. "
            "If --model saw none of these patients, add --every-patient."
        )
    if model is None:
        from uvea.training import train_once

        model = train_once(
            "translation", [Path(manifest)], Path(out, "model"), minutes=minutes, method=method, say=say
        )
    plain, harmonizing = Analyzer(models), Analyzer(models, harmonize=model)
    say(f"Measuring {len(rows):,} pairs.")
    cases = []
    examples: list[np.ndarray] = []
    for case, strip in in_threads(lambda row: _measure(row, plain, harmonizing), rows.itertuples()):
        cases.append(case)
        if strip is not None and len(examples) < _EXAMPLES:
            examples.append(strip)
    findings = _findings(pd.DataFrame(cases), examples, harmonizing.models["translation"])
    if len(rows) < listed:
        findings.notes.append(
            f"Only the test patients are measured: {len(rows):,} of {listed:,} pairs. "
            "If the model saw none of the others, add --every-patient."
        )
    findings.write(out, "experiment", [manifest])
    return findings


def _measure(row: Any, plain: Analyzer, harmonizing: Analyzer) -> tuple[dict[str, Any], np.ndarray | None]:
    case: dict[str, Any] = {
        "fixed": row.fixed,
        "moving": row.moving,
        "patient": row.patient.rpartition("/")[0],
    }
    try:
        fixed, moving = (read_image(file, min_side_px=DECODE_SIDE_PX) for file in (row.fixed, row.moving))
    except ImageError as error:
        return case | {"reason": str(error)}, None
    results = {"reference": plain(fixed), "before": plain(moving), "after": harmonizing(moving)}
    for stage, result in results.items():
        case |= {f"{name}_{stage}": getattr(result, name) for name in (*_MEASURES, "risk")}
        case[f"reason_{stage}"] = result.reason
    case["withheld"] = float(not results["after"].harmonized)
    if isinstance(transform := transform_between(fixed, moving, row.transform), str):
        return case | {"reason": transform}, None
    # Withheld pictures count too, or a model would score better for failing.
    made = generate(harmonizing.models["translation"], moving.pixels, find_content(moving.pixels))
    views = _views(fixed, [moving, replace(moving, pixels=made)], transform, results["reference"])
    strip = None
    for part, (true, lit, *ours) in views.items():
        for stage, pixels in zip(_STAGES, ours, strict=True):
            figures = stats.image_similarity(true, pixels, region=lit)
            case |= {
                f"{part}{name}_{stage}": figures[name]
                for name in (("psnr_db",) if part else ("rmse", "psnr_db", "ssim"))
            }
        strip = np.vstack([*ours, true]) if part else None
    return case, strip


def _views(
    fixed: EyeImage, others: list[EyeImage], transform: Transform, reference: Result
) -> dict[str, list[np.ndarray]]:
    """Of the field and of the disc: the fixed picture, where all are lit, and the others in its pixels."""
    windows = {}
    if box := reference.field_box_px:
        left, top, right, bottom = box
        windows[""] = (
            Window((left + right) / 2, (top + bottom) / 2, max(right - left, bottom - top)),
            _FIELD_PX,
        )
    if reference.disc_x_px is not None and reference.disc_y_px is not None and reference.disc_height_px:
        windows["disc_"] = (
            Window(reference.disc_x_px, reference.disc_y_px, _DISC_DD * reference.disc_height_px),
            _DISC_PX,
        )
    views = {}
    for part, (window, size_px) in windows.items():
        xs, ys = window.axes(size_px)
        true, lit = warp(fixed, None, xs, ys)
        warped = [warp(image, transform.to_moving, xs, ys) for image in others]
        views[part] = [true, lit & warped[0][1], *(pixels for pixels, _ in warped)]
    return views


def _findings(cases: pd.DataFrame, examples: list[np.ndarray], model: Model) -> Findings:
    if "vcdr_reference" not in cases or cases["vcdr_reference"].isna().all():
        reason = cases.get("reason_reference", cases.get("reason")).iloc[0]  # type: ignore[union-attr]
        raise UveaError(f"No `fixed` photograph could be measured. The first: {reason}")
    figures: dict[str, dict[str, stats.Estimate]] = {}
    plots: list[Plot] = []
    tables = []
    vcdrs = cases[[f"vcdr_{stage}" for stage in _STAGES]].astype(float)
    spread = vcdrs.sub(cases["vcdr_reference"].astype(float), axis=0).abs().fillna(0).to_numpy().max()
    for stage in _STAGES:
        agreements = {name: _agreement(cases, name, stage) for name in (*_MEASURES, "risk")}
        figures[stage] = dict(_figures(cases, stage, agreements))
        for name, evaluation in agreements.items():
            for plot in draw_plots(evaluation, spread) if name != "area_cdr" else ():
                if plot.name != "scatter":
                    caption = f"{_MEASURES.get(name, 'Risk')}, {stage} translation. {plot.caption}"
                    plots.append(Plot(f"{name}_{stage}", caption, plot.svg))
        counts = agreements["risk"].overall.confusion
        if counts is not None:
            lines = [[name, *map(str, line)] for name, line in zip(_RISKS, counts, strict=True)]
            tables.append(TextTable(f"Risk {stage} translation", ["Reference", *_RISKS], lines))
    reasons = Counter(cases["reason"].dropna()) if "reason" in cases else Counter()
    return Findings(
        title="Two cameras",
        subject=f"moving against fixed, before and after translation by {model.folder.resolve().name}",
        summary=f"Pairs: {len(cases):,}. Patients: {cases['patient'].nunique():,}.",
        figures=figures,
        tables=[estimates_table("Before and after", figures, _LABELS), *tables],
        notes=[
            "The reference is the analysis of the fixed photograph, and not a clinician's reading.",
            "A withheld translation counts in the image figures, but the analysis uses the photograph.",
            *(
                f"{count:,} pairs have no image figures: {reason}."
                for reason, count in reasons.most_common(5)
            ),
        ],
        plots=sorted(plots, key=lambda plot: plot.name.split("_")[0], reverse=True),
        pictures=[
            Picture(
                "The first discs, top to bottom: the input, the generated picture, the reference.",
                np.hstack(examples),
            )
        ]
        if examples
        else [],
        files={"cases.csv": cases},
    )


def _agreement(cases: pd.DataFrame, name: str, stage: str) -> Evaluation:
    columns = [f"{name}_reference", f"{name}_{stage}"]
    return evaluate_agreement(
        cases[["patient", *columns]], *columns, categories=_RISKS if name == "risk" else ()
    )


def _figures(
    cases: pd.DataFrame, stage: str, agreements: dict[str, Evaluation]
) -> Iterator[tuple[str, stats.Estimate]]:
    def share(flags: pd.Series, among: pd.Series) -> stats.Estimate:
        return stats.proportion(flags[among], patients=cases.loc[among, "patient"])

    for name in ("rmse", "psnr_db", "ssim", "disc_psnr_db"):
        if (column := f"{name}_{stage}") in cases:
            known = cases.dropna(subset=column)
            yield name, stats.mean(known[column], patients=known["patient"])
    reference, risk = cases["risk_reference"], cases[f"risk_{stage}"]
    yield "answered", share(risk.notna(), reference.notna())
    if stage == "after":
        yield "withheld", share(cases["withheld"] == 1, cases["withheld"].notna())
    for name, evaluation in agreements.items():
        for figure, estimate in evaluation.overall.metrics.items():
            if f"{name}_{figure}" in _LABELS:
                yield f"{name}_{figure}", estimate
    yield "false_positives", share(risk != "low", risk.notna() & (reference == "low"))
    yield "false_negatives", share(risk == "low", risk.notna() & reference.isin(_RISKS[1:]))
    yield "high_turned_low", share(risk == "low", risk.notna() & (reference == "high"))
