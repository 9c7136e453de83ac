"""Zheng et al.'s experiment: what a classifier learns from real images, synthetic ones, and both."""

import hashlib
import os
from collections.abc import Callable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uvea import stats
from uvea.angle.scan import measure_scan
from uvea.csv_text import csv_bytes
from uvea.errors import UveaError
from uvea.evaluation.findings import Findings, Picture, estimates_table
from uvea.evaluation.plots import draw_curves
from uvea.evaluation.report import frame_bytes
from uvea.evaluation.summary import TextTable
from uvea.evaluation.wording import p_value, rounded
from uvea.images import EyeImage, read_image
from uvea.images.encode import png
from uvea.images.margins import find_content
from uvea.models import Model, shared_models
from uvea.output_folder import INDEX, output_folder
from uvea.synthesis.crops import SCANS
from uvea.synthesis.image_set import synthesize
from uvea.tables.manifest import read_manifest
from uvea.training import check_call, train_once
from uvea.training.angle_labels import with_facts
from uvea.training.crop_set import CropSet, load_crops
from uvea.training.job import Job, read_each, split_by_patient

_NAMES = {
    "real": "Trained on real",
    "synthetic": "Trained on synthetic",
    "both": "Trained on both",
    "tisa750": "TISA750 alone",
}
_LEAST_MADE = 2000
PathLike = str | os.PathLike[str]


def synthetic_experiment(
    manifests: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    model: PathLike | None = None,
    method: str | None = None,
    minutes: float = 10,
    size_px: int | None = None,
    classifier: str = "resnet-18-slim",
    classifier_minutes: float = 3,
    count: int | None = None,
    seed: int = 0,
    say: Callable[[str], None] = lambda message: None,
) -> Findings:
    """Train a generator and three classifiers into `out`, test them on other real patients, and report.

    The test patients are those marked `test`, else `val`, else a fifth. A generator given as `model` must not
    have seen them. Called again after an interruption, it keeps the models that are finished.
    """
    paths = [Path(each) for each in ([manifests] if isinstance(manifests, str | os.PathLike) else manifests)]
    out, given = Path(out), model and Model(Path(model))
    size_px = size_px or (given.settings.get("size_px") if given else None) or 128
    check_call("synthesis", method, minutes, size_px, seed)
    check_call("crops", classifier, classifier_minutes, None, seed)
    from uvea.training.recipes.crops import crop_score

    job = Job("synthesis", "", paths, size_px, None, seed, say)
    say("Cutting the crops.")
    crops = load_crops(_rows(job), size_px, job.names, say)
    test = crops.rows[crops.rows["validation"]]
    if crops.column is None or crops.rows["kind"].nunique() != 2 or test["kind"].nunique() != 2:
        raise UveaError(
            f"{job.names}: needs two classes in `closed`, `glaucoma` or `label`, among test patients too."
        )
    real = _write_crops(crops, out / "real")
    if model is None:
        taught = real
        if method == "anatomy":  # which needs the scans themselves, with their masks and spurs
            taught = _write_scans(crops.rows[~crops.rows["validation"]], out / "scans")
        options: dict[str, Any] = {"minutes": minutes, "method": method, "size_px": size_px, "seed": seed}
        model = train_once("synthesis", [taught], out / "generator", say=say, **options)
    count = count or max(len(crops.rows) - len(test), _LEAST_MADE)
    made = synthesize(model, out / "synthetic", count=count, seed=seed)
    if set(Model(Path(model)).settings["classes"]) != set(crops.rows["kind"]):
        raise UveaError(f"{model}: makes other classes than {job.names} has. Leave out --model.")

    scores = {}
    for name, sources in {"real": [real], "synthetic": [made.index], "both": [real, made.index]}.items():
        say(f"{_NAMES[name]}:")
        options = {"minutes": classifier_minutes, "method": classifier, "seed": seed}
        trained = Model(train_once("crops", sources, out / f"classifier-{name}", say=say, **options))
        scores[name] = [crop_score(trained, crops.pixels[index]) for index in test.index]
    cases = test[["file", "side", "patient", "source"]].assign(
        truth=(test["kind"] == test["kind"].max()).astype(int), **scores
    )
    if crops.column == "closed":
        cases["tisa750"] = -_tisa750_mm2(test, crops.modality)
    notes = [
        f"Each classifier ({classifier}) had {classifier_minutes:g} minutes, on "
        f"{len(crops.rows) - len(test):,} real crops of {size_px} px, on {count:,} synthetic ones, or both.",
        f"{made.withheld:,} near-copies were withheld from the synthetic set.",
        "The intervals are for the choice of test patients. Another --seed gives other models.",
    ]
    findings = _findings(cases, job.source_names, notes, _sheet(real, made.index))
    findings.write(out, "experiment", paths)
    return findings


def _rows(job: Job) -> pd.DataFrame:
    """With the test patients as `validation`."""
    rows = job.table(None)
    if (rows["split"] == "test").any():
        rows["split"] = (rows["split"] == "test").map({True: "val", False: "train"})
    return split_by_patient(rows, job.names)


def _write_crops(crops: CropSet, out: Path) -> Path:
    """The training patients' alone. A tenth of them are for each model's own figures."""
    rows = []
    with output_folder(out, "experiment") as folder:
        train = crops.rows[~crops.rows["validation"]]
        names = [f"images/{index:06d}.png" for index in train.index]
        folder.claim([INDEX, *names])
        for name, (index, row) in zip(names, train.iterrows(), strict=True):
            folder.write(name, png(crops.pixels[index]))  # type: ignore[call-overload]
            facts = {"patient": row.patient, "split": _side(str(row.patient)), "crop": 1}
            rows.append({"file": name, str(crops.column): row.kind, **facts})
            rows[-1]["modality"] = crops.modality if crops.modality in ("fundus", *SCANS) else None
        folder.write(INDEX, csv_bytes(list(rows[0]), rows))
    return out / INDEX


def _write_scans(rows: pd.DataFrame, out: Path) -> Path:
    rows = rows.drop_duplicates("file").drop(columns=["validation", "source", "side", "kind"])
    with output_folder(out, "experiment") as folder:
        folder.claim([INDEX])
        folder.write(INDEX, frame_bytes(rows.assign(split=rows["patient"].map(_side))))
    return out / INDEX


def _side(patient: str) -> str:
    return "val" if hashlib.sha256(f"crops/{patient}".encode()).digest()[0] < 26 else "train"


def _tisa750_mm2(angles: pd.DataFrame, modality: Any) -> pd.Series:
    """From the whole scan, as `uvea analyze` measures it."""
    models, scans = shared_models(["anterior"], ()), angles.drop_duplicates("file")

    def measure(row: Any, image: EyeImage) -> dict[tuple[str, str], float | None]:
        found = measure_scan(with_facts(row, image), modality, models).angles
        return {(row.file, angle.side): angle.tisa750_mm2 for angle in found}

    areas = {key: area for each in read_each(scans, measure) for key, area in each.items()}
    return pd.Series(
        [areas.get(key) for key in zip(angles["file"], angles["side"], strict=True)], angles.index, float
    )


def _sheet(*manifests: Path) -> Picture:
    lines = [
        [
            find_content(read_image(file).pixels).view(128)
            for file in read_manifest(each)["file"].sample(8, replace=True, random_state=0)
        ]
        for each in manifests
    ]
    return Picture(
        "Real crops above, and synthetic ones below.", np.vstack([np.hstack(line) for line in lines])
    )


def _aucs(cases: pd.DataFrame, scored: list[str]) -> dict[str, stats.Estimate]:
    known = {name: cases.dropna(subset=name) for name in scored}
    return {name: stats.auc(own["truth"], own[name], patients=own["patient"]) for name, own in known.items()}


def _findings(cases: pd.DataFrame, sources: list[str], notes: list[str], sheet: Picture) -> Findings:
    scored = [name for name in _NAMES if name in cases and cases[name].notna().any()]
    aucs = {"all": _aucs(cases, scored)}
    if len(present := sorted(set(cases["source"]))) > 1:
        aucs |= {sources[number]: _aucs(cases[cases["source"] == number], scored) for number in present}
    differences, lines, curves = {}, [], {}
    for first, second in combinations(scored, 2):
        both = cases.dropna(subset=[first, second])
        gain = stats.compare_auc(both["truth"], both[second], both[first], patients=both["patient"])
        differences[f"{second}_minus_{first}"] = gain
        lines.append([f"{_NAMES[second]}, minus {_NAMES[first].lower()}", *rounded(gain), p_value(gain.p)])
    for name in scored:
        known = cases.dropna(subset=name)
        if curve := stats.roc_curve(known["truth"], known[name]):
            curves[_NAMES[name]] = curve, aucs["all"][name]
    if "tisa750" in cases:
        notes = [
            *notes,
            f"TISA750 needs a scale and a clear spur: {cases['tisa750'].count():,} angles have one.",
        ]
    counts = len(cases), cases["patient"].nunique(), cases["truth"].sum()
    by_source = {f"auc_{name}": own for name, own in list(aucs.items())[1:]}
    return Findings(
        title="Synthetic training data",
        subject="classifiers tested on real images of other patients",
        summary="{:,} test crops of {:,} patients, {:,} of them positive.".format(*counts),
        figures={"auc": aucs["all"], "difference": differences, **by_source},
        tiles=[(_NAMES[name], *rounded(each)) for name, each in aucs["all"].items()],
        tables=[
            estimates_table("AUC", aucs, _NAMES),
            TextTable("Differences in AUC", ["", "Difference", "95% interval", "P"], lines),
        ],
        notes=notes,
        plots=draw_curves(curves),
        pictures=[sheet],
        files={"cases.csv": cases.drop(columns="source").rename(columns={"tisa750": "minus_tisa750_mm2"})},
    )
