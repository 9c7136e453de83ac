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

import cv2
import numpy as np
import pandas as pd
import tifffile

import uvea
from uvea.angle.criteria import MECHANISMS
from uvea.images import as_image, read_image, read_mask
from uvea.simulation.anatomy import Traits
from uvea.simulation.scans import SimulatedScan, simulate_scan
from uvea.stats import auc, dice

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))
from anterior_sets import with_spurs

# Neither set states its scale. These are the nominal scan widths, with pixels taken as square.
NOMINAL = {"asoct_simplemind": (16.5 / 1713, "raw"), "asoct_age56": (16 / 2130, "corrected")}
BIOMETRY = ("acd_mm", "acw_mm", "lens_vault_mm", "cct_mm")


def real(data: Path, analyzer: uvea.Analyzer) -> None:
    for name in (*NOMINAL, "asoct_misc", "ubm_misc"):
        scans, angles = [], []
        for row in with_spurs(data, name).itertuples():
            mm, refraction = NOMINAL.get(name, (getattr(row, "spacing_x_mm", np.nan), "corrected"))
            started = time.process_time()
            image = read_image(row.file)
            result = analyzer(replace(image, spacing_mm=(mm, mm) if mm > 0 else None, refraction=refraction))
            scan = {"split": row.split, "modality": result.modality == row.modality}
            scan["ms"] = 1000 * (time.process_time() - started)
            if pd.notna(getattr(row, "mask", None)):
                true = read_mask(row.mask)
                found = np.zeros_like(true) if result.tissue_mask is None else result.tissue_mask
                scan |= {"wall": dice(true == 1, found == 1), "iris": dice(true == 2, found == 2)}
            scans.append(scan | {name: getattr(result, name) for name in BIOMETRY})
            for side in ("left", "right") if row.view == "full" else ("left",):
                angle = next((each for each in result.angles if each.side == side), None)
                spur_px = np.array([getattr(row, f"spur_{side}_{axis}") for axis in "xy"])
                record = {"split": row.split, "marked": spur_px[0] > 0, "open": row.closed == 0}
                if angle and angle.spur_x_px:
                    # Without a scale, errors are in the millimetres that the anatomy suggests.
                    scale_mm = mm if mm > 0 else 3.2 / np.ptp(angle.drawings_px["view"][:, 0])
                    record["error"] = np.hypot(*(spur_px - (angle.spur_x_px, angle.spur_y_px))) * scale_mm
                    record |= {"closed": angle.closed, "aod500": angle.aod500_mm}
                angles.append(record)
        scans = pd.DataFrame(scans).reindex(columns=["split", "modality", "ms", "wall", "iris", *BIOMETRY])
        angles = pd.DataFrame(angles).reindex(
            columns=["split", "marked", "open", "error", "closed", "aod500"]
        )
        for split, group in scans.groupby("split"):
            own = angles[angles["split"] == split]
            print(
                f"{name}, {split}: modality {group['modality'].sum()}/{len(group)}; "
                f"Dice wall {group['wall'].mean():.3f}, iris {group['iris'].mean():.3f} ({group['iris'].count()}); "
                f"spur {own['error'].dropna().median():.3f} mm ({own['error'].count()}/{own['marked'].sum()}); "
                f"called {own['closed'].count()}/{len(own)}, closed {own['closed'].eq(True).sum()}; "
                f"open called open {own.loc[own['open'], 'closed'].eq(False).sum()}/{own['open'].sum()}"
            )
        values = {**{name: scans[name] for name in (*BIOMETRY, "ms")}, "aod500": angles["aod500"]}
        medians = (f"{k} {v.dropna().median():.2f} ({v.count()})" for k, v in values.items() if v.count())
        print("  medians:", ", ".join(medians))


def held_out_scans(count: int) -> Iterator[SimulatedScan]:
    """Two in three are UBM, so that enough are closed to judge the mechanisms."""
    for number in range(count):
        modality, style = ("ubm", "ubm_fine") if number % 3 else ("asoct", "oct_coarse")
        yield simulate_scan(modality, np.random.default_rng([2718, number]), style=style)


def simulated(scans: Iterable[SimulatedScan], analyzer: uvea.Analyzer) -> pd.DataFrame:
    rows = []
    for scan in scans:
        facts = {name: getattr(scan, name) for name in ("modality", "spacing_mm", "refraction")}
        result = analyzer(replace(as_image(scan.pixels), **facts))
        found = {angle.side: angle for angle in result.angles}
        rows += [
            {"modality": scan.modality, "invented": True}
            for side in found.keys() - scan.spurs_px.keys()
            if found[side].spur_x_px
        ]
        for true in scan.truth.angles:
            row = {
                "modality": scan.modality,
                "view": scan.view,
                "true_closed": true.closed,
                "true_mechanism": true.mechanism,
            }
            row |= {f"true_{name}": rule.met(true) for name, rule in MECHANISMS.items()}
            if (angle := found.get(true.side)) and angle.spur_x_px:
                off_px = np.subtract((angle.spur_x_px, angle.spur_y_px), scan.spurs_px[true.side])
                row |= angle.columns() | {"spur": np.hypot(*off_px * scan.spacing_mm)}
                for name, truth, measured in (("aod500_mm", true, angle), ("acd_mm", scan.truth, result)):
                    if None not in (pair := (getattr(truth, name), getattr(measured, name))):
                        row[f"{name}_error"] = abs(pair[0] - pair[1])
            rows.append(row)
    table = pd.DataFrame(rows).reindex(columns=[*dict.fromkeys([*pd.DataFrame(rows), "invented"])])
    for modality, group in table.groupby("modality"):
        invented, group = group["invented"].count(), group.dropna(subset="true_closed")
        called = group.dropna(subset="closed")
        print(
            f"{modality}: {len(group)} angles, {group['spur'].count()} spurs found, {invented} more where none shows"
        )
        for name in ("spur", "aod500_mm_error", "acd_mm_error"):
            print(
                f"  {name}: median {group[name].median():.3f}, 95% {group[name].quantile(0.95):.3f} ({group[name].count()})"
            )
        for closed, kind in group.groupby("true_closed"):
            print(
                f"  {'closed' if closed else 'open'} called so: {kind['closed'].eq(closed).sum()}/{len(kind)}"
            )
        print(
            f"  closure AUC {auc(called['true_closed'].astype(int), called['p_closed']).value:.3f} ({len(called)})"
        )
    closed = table[table["true_mechanism"].notna() & (table["view"] != "patch")]
    print(f"mechanisms, in {len(closed)} closed angles whose frame is more than a patch")
    for name in MECHANISMS:
        called = closed.dropna(subset=f"p_{name}")
        truth, p = called[f"true_{name}"].astype(int), called[f"p_{name}"]
        print(
            f"  {name}: accuracy {np.mean((p >= 0.5) == truth):.3f}, AUC {auc(truth, p).value:.3f} ({len(called)})"
        )
    called = closed.dropna(subset="mechanism")
    print(
        f"  combined: accuracy {np.mean(called['mechanism'] == called['true_mechanism']):.3f} ({len(called)})"
    )
    return table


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
        f"{time.monotonic() - started:.1f} s by the clock, {used.ru_utime + used.ru_stime:.1f} s of processor time, "
        f"largest process {used.ru_maxrss / 1024:.0f} MB"
    )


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
