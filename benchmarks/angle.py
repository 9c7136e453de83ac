"""Accuracy and speed of the whole analysis of AS-OCT and UBM scans.

python benchmarks/angle.py real DATA     the public sets; training saw only their `train` split
python benchmarks/angle.py simulated     styles that training never draws
python benchmarks/angle.py volume        a radial volume of 128 scans, through `uvea analyze`
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import tifffile

import uvea
from uvea.angle.criteria import MECHANISMS
from uvea.angle.result import AngleResult
from uvea.angle.views import Picture
from uvea.images import as_image, read_image, read_mask
from uvea.simulation.anatomy import Traits
from uvea.simulation.scans import SimulatedScan, simulate_scan
from uvea.stats import auc, dice
from uvea.training.scan_labels import LabelledScan
from uvea.training.shut_angles import shut_angles

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))
from anterior_sets import SIMPLEMIND_MM, with_spurs

# Neither set states its scale. These are the nominal scan widths, with pixels taken as square.
NOMINAL = {"asoct_simplemind": (SIMPLEMIND_MM, "raw"), "asoct_age56": (16 / 2130, "corrected")}
BIOMETRY = ("acd_mm", "acw_mm", "lens_vault_mm", "cct_mm")


def real(data: Path, analyzer: uvea.Analyzer) -> None:
    for name in (*NOMINAL, "asoct_misc", "ubm_misc"):
        measured = [real_scan(name, row, analyzer) for row in with_spurs(data, name).itertuples()]
        scans = pd.DataFrame([scan for scan, _ in measured])
        angles = pd.DataFrame([angle for _, found in measured for angle in found])
        for split, group in scans.groupby("split"):
            own = angles[angles["split"] == split]
            print(f"{name}, {split}: modality right {share(group['modality'])}")
            print(f"  Dice: wall {mean(group['wall'])}, iris {mean(group['iris'])}")
            print(f"  spur error, mm: {spread(own['error'])} of {own['marked'].sum()} marked")
            print(f"  called {share(own['closed'].notna())}, closed {own['closed'].eq(True).sum()}")
            print(f"  open called open {share(own.loc[own['open'], 'closed'].eq(False))}")
            print(f"  pressed shut, called closed {share(own['shut'].dropna())}")
        for column in (*(scans[name] for name in (*BIOMETRY, "ms")), angles["aod500_mm"]):
            if column.count():
                print(f"    {column.name}: {spread(column)}")


def real_scan(name: str, row: Any, analyzer: uvea.Analyzer) -> tuple[dict, list[dict]]:
    mm, refraction = NOMINAL.get(name, (getattr(row, "spacing_x_mm", np.nan), "corrected"))
    started = time.process_time()
    image = replace(read_image(row.file), spacing_mm=(mm, mm) if mm > 0 else None, refraction=refraction)
    result = analyzer(image)
    scan = {"ms": 1000 * (time.process_time() - started), "split": row.split, "wall": np.nan, "iris": np.nan}
    scan |= {"modality": result.modality == row.modality} | {name: getattr(result, name) for name in BIOMETRY}
    mask = np.zeros(image.pixels.shape[:2], np.uint8) if result.tissue_mask is None else result.tissue_mask
    if pd.notna(getattr(row, "mask", None)):
        true = read_mask(row.mask)
        scan |= {"wall": dice(true == 1, mask == 1), "iris": dice(true == 2, mask == 2)}

    sides = ("left", "right") if row.view == "full" else ("left",)
    marked = {side: np.array([getattr(row, f"spur_{side}_{axis}") for axis in "xy"]) for side in sides}
    marked = {side: spur_px for side, spur_px in marked.items() if spur_px[0] > 0}
    # Without a scale, errors are in the millimetres that the anatomy suggests.
    spacing_mm = np.array(
        image.spacing_mm or (result.tracing.apparent_mm if result.tracing else (np.nan,) * 2)
    )
    labelled = LabelledScan(Picture.of(image.pixels), mask, marked, spacing_mm)
    shut = dict.fromkeys(sides)
    if row.split != "train" and (copy := shut_angles(labelled, mask, np.random.default_rng(row.Index))):
        again = analyzer(replace(image, pixels=as_image(copy.picture.grey).pixels, modality=row.modality))
        shut |= {side: any(a.closed for a in again.angles if a.side == side) for side in copy.spurs_px}
    angles = []
    for side in sides:
        angle = next((each for each in result.angles if each.side == side), AngleResult(side=side))
        off_px = np.array([angle.spur_x_px, angle.spur_y_px], float) - marked.get(side, np.nan)
        facts = {"split": row.split, "marked": side in marked, "open": getattr(row, "closed", None) == 0}
        angles.append(angle.columns() | facts | {"error": np.hypot(*off_px * spacing_mm), "shut": shut[side]})
    return scan, angles


def held_out_scans(count: int) -> Iterator[SimulatedScan]:
    """Two in three are UBM, so that enough are closed to judge the mechanisms."""
    for number in range(count):
        modality, style = ("ubm", "ubm_fine") if number % 3 else ("asoct", "oct_coarse")
        yield simulate_scan(modality, np.random.default_rng([31415, number]), style=style)


def simulated_angles(scan: SimulatedScan, analyzer: uvea.Analyzer) -> Iterator[dict]:
    facts = {name: getattr(scan, name) for name in ("modality", "spacing_mm", "refraction")}
    result = analyzer(replace(as_image(scan.pixels), **facts))
    found = {angle.side: angle for angle in result.angles}
    for side in found.keys() - scan.spurs_px.keys():
        yield {"modality": scan.modality, "unseen_called": found[side].status == "ok"}
    for true in scan.truth.angles:
        angle = found.get(true.side, AngleResult(side=true.side))
        row = angle.columns() | {"modality": scan.modality, "view": scan.view, "unseen_called": None}
        row |= {"true_closed": true.closed, "true_mechanism": true.mechanism}
        row |= {f"true_{name}": rule.met(true) for name, rule in MECHANISMS.items()}
        values = np.array(
            [
                [angle.spur_x_px, angle.spur_y_px, angle.aod500_mm, result.acd_mm],
                [true.spur_x_px, true.spur_y_px, true.aod500_mm, scan.truth.acd_mm],
            ],
            float,
        )
        x_px, y_px, aod_mm, acd_mm = np.abs(values[0] - values[1])
        yield row | {
            "spur": np.hypot(x_px * scan.spacing_mm[0], y_px * scan.spacing_mm[1]),
            "AOD500": aod_mm,
            "ACD": acd_mm,
        }


def simulated(scans: Iterable[SimulatedScan], analyzer: uvea.Analyzer) -> pd.DataFrame:
    table = pd.DataFrame([row for scan in scans for row in simulated_angles(scan, analyzer)])
    for modality, group in table.groupby("modality"):
        print(f"{modality}: hidden angles that were called {share(group['unseen_called'].dropna())}")
        group = group.dropna(subset="true_closed")
        for name in ("spur", "AOD500", "ACD"):
            print(f"  {name} error, mm: {spread(group[name])}")
        for closed, kind in group.groupby("true_closed"):
            print(f"  {'closed' if closed else 'open'} called so {share(kind['closed'].eq(closed))}")
        print(f"  closure: {scores(group, 'closed')}")
    print(f"Closure in both: {scores(table.dropna(subset='true_closed'), 'closed')}")
    closed = table[table["true_mechanism"].notna() & (table["view"] != "patch")]
    print("Closed angles in UBM, but for small patches")
    for name in MECHANISMS:
        print(f"  {name}: {scores(closed, name)}")
    called = closed.dropna(subset="mechanism")
    print(f"  combined: right {share(called['mechanism'] == called['true_mechanism'])}, of {len(closed)}")
    return table


def scores(angles: pd.DataFrame, name: str) -> str:
    called = angles.dropna(subset=f"p_{name}")
    truth, p = called[f"true_{name}"].astype(int), called[f"p_{name}"].astype(float)
    return f"AUC {auc(truth, p).value:.3f}, right {share((p >= 0.5) == truth)}, of {len(angles)}"


def share(flags: pd.Series) -> str:
    return f"{int(flags.sum())}/{len(flags)}"


def mean(values: pd.Series) -> str:
    return f"{values.mean():.3f} ({values.count()})"


def spread(values: pd.Series) -> str:
    known = values.dropna().astype(float)
    return f"median {known.median():.3f}, 95% {known.quantile(0.95):.3f} ({len(known)})"


def volume(models: list[str]) -> None:
    options = {"size_px": (2130, 998), "view": "chamber", "style": "oct_coarse", "refraction": "corrected"}
    scans = [
        simulate_scan(
            "asoct", np.random.default_rng(seed), traits=Traits(closed=seed < 1), artefacts=False, **options
        )
        for seed in range(4)
    ]
    with tempfile.TemporaryDirectory() as folder:
        with tifffile.TiffWriter(f"{folder}/volume.tif") as stack:
            for frame in range(128):
                stack.write(scans[frame // 32].pixels[..., 0], metadata=None)
        command = ["analyze", f"{folder}/volume.tif", "-o", f"{folder}/out", "--workers", "2"]
        command += ["--spacing-mm", "{},{}".format(*scans[0].spacing_mm), "--refraction", "corrected"]
        started = time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "uvea", *command, *(f"--model={m}" for m in models)], check=True
        )
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{time.monotonic() - started:.1f} s by the clock, {used.ru_utime + used.ru_stime:.1f} s of processor"
    )
    print(f"The largest of its three processes took {used.ru_maxrss / 1024:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=("real", "simulated", "volume"))
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--model", action="append", default=[])
    parser.add_argument("--scans", type=int, default=450)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    if options.part == "volume":
        volume(options.model)
    elif options.part == "simulated":
        simulated(held_out_scans(options.scans), uvea.Analyzer(options.model))
    else:
        real(options.data or parser.error("give the folder of the public sets"), uvea.Analyzer(options.model))


if __name__ == "__main__":
    main()
