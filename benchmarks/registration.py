"""Vessel maps and registration: accuracy, refusals, and speed beside retinalysis-registration.

python benchmarks/registration.py DATA vessels    Dice on the validation patients, and on LES-AV, left out
python benchmarks/registration.py DATA landmarks  FIRE's AUC, and photographs to angiograms
python benchmarks/registration.py DATA hard       real photographs, simulated: cropped, turned, spoilt
python benchmarks/registration.py DATA strangers  different eyes, none of which may be accepted
python benchmarks/registration.py DATA repeats    the change in VCDR between photographs of one sitting
python benchmarks/registration.py DATA speed --peer PYTHON

PYTHON is that of an environment of its own with retinalysis-registration, which is under the AGPL.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from memory import peak_mb

import uvea
from uvea.fundus.disc import locate_disc
from uvea.images import as_image, read_image, read_mask
from uvea.images.margins import find_content
from uvea.images.window import Window
from uvea.models import Model
from uvea.registration.pair import Registrar
from uvea.registration.warp import field_mask
from uvea.simulation.camera import Camera, develop
from uvea.stats import dice
from uvea.tables.manifest import read_manifest

PEER = """
import json, sys, time
import cv2, numpy as np
from PIL import Image
from rtnls_registration import Registration
cv2.setNumThreads(1)
for fixed, moving, points in json.load(sys.stdin):
    started = time.process_time()
    fit = Registration()
    fit.set_reference(np.array(Image.open(fixed)))
    fit.set_target(np.array(Image.open(moving)))
    transform = fit.run()
    seconds = time.process_time() - started
    print(json.dumps([seconds, np.asarray(transform.apply_inverse(np.array(points))).tolist()]))
"""
PEAK_MEMORY = """
import sys, uvea
fit = uvea.register(*sys.argv[1:])
assert fit.checkerboard is not None and fit.change.flicker
"""


def pairs_of(data: Path, name: str) -> pd.DataFrame:
    rows = read_manifest(data / name / "index.csv")
    return rows.assign(points=[pd.read_csv(data / name / file).to_numpy() for file in rows["points"]])


def fire_auc(errors_px: pd.Series) -> float:
    return float((errors_px.to_numpy()[:, None] < np.arange(1, 26)).mean())


def misses_px(mapped: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.hypot(*(mapped - points[:, :2]).T)


def vessels(data: Path, options: argparse.Namespace) -> None:
    for name in ("drive", "chase_db1", "hrf_vessels", "fives_sample", "les_av"):
        rows = read_manifest(data / name / "index.csv")
        rows = rows if name == "les_av" else rows[rows["split"] == "val"]
        maps = (uvea.analyze(file, vessels=True, models=options.model).vessel_map for file in rows["file"])
        scores = [
            dice(read_mask(true) > 0, ours > 0) for true, ours in zip(rows["vessels"], maps, strict=True)
        ]
        print(f"{name}: Dice {np.mean(scores):.3f} of {len(scores)}")


def landmarks(data: Path, options: argparse.Namespace) -> None:
    for method in options.methods:
        registrar = Registrar(method, options.model)
        features = cache(registrar.features)
        for name in ("fire", "cffa_pairs"):
            rows, found = pairs_of(data, name), []
            for row in rows.itertuples():
                fit = registrar(row.fixed, row.moving, (features(row.fixed), features(row.moving)))
                off_px = misses_px(fit.apply(row.points[:, 2:]), row.points) / row.scale
                found.append({"ok": fit.ok, "mean": off_px.mean(), "median": np.median(off_px)})
            rows = rows.join(pd.DataFrame(found))
            print(f"{method}, {name}: accepted {rows['ok'].sum()} of {len(rows)}")
            if name == "fire":
                groups = [("all", rows), *rows.groupby("category"), *rows.groupby("split")]
                print(
                    "  AUC:",
                    ", ".join(f"{key} {fire_auc(own['mean']):.3f} ({len(own)})" for key, own in groups),
                )
            else:
                print(
                    f"  within 8 px: {(rows['median'] <= 8).sum()}; each {rows['median'].round(1).tolist()}"
                )


def spoilt(pixels: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """A name, a harder picture, and the affine map to it."""
    height, width = pixels.shape[:2]
    middle = (width / 2, height / 2)
    for name, turn_deg, zoom in (("a third of the size", 0, 1 / 3), ("any turn", rng.uniform(-180, 180), 1)):
        matrix = cv2.getRotationMatrix2D(middle, turn_deg, zoom)
        yield (
            name,
            cv2.warpAffine(cv2.GaussianBlur(pixels, (0, 0), 0.4 / zoom), matrix, (width, height)),
            matrix,
        )
    for name, share in (("a field half as wide", 0.5), ("a field a third as wide", 1 / 3)):
        x, y = (middle + rng.uniform(-0.15, 0.15, 2) * width).astype(int).tolist()
        aperture = cv2.circle(np.zeros((height, width), np.uint8), (x, y), int(share * width / 2), 255, -1)
        yield name, cv2.copyTo(pixels, aperture), np.eye(2, 3)
    content = find_content(pixels)
    disc = locate_disc(Model("disc"), content)[0][0]
    disc = Window(disc.x_px + content.origin_px[0], disc.y_px + content.origin_px[1], disc.side_px)
    yield (
        "a portable camera",
        develop(pixels, field_mask(as_image(pixels)), disc, Camera.random(rng), rng),
        np.eye(2, 3),
    )


def hard(data: Path, options: argparse.Namespace) -> None:
    """One photograph of a FIRE pair is made harder. The error is at the landmarks that are still in view."""
    registrar, found = Registrar(options.methods[0], options.model), []
    for row in pairs_of(data, "fire")[::2].itertuples():
        fixed = registrar.features(row.fixed)
        for name, moving, matrix in spoilt(read_image(row.moving).pixels, np.random.default_rng(row.Index)):
            fit = registrar(row.fixed, moving, (fixed, None))
            points = row.points[:, 2:] @ matrix[:, :2].T + matrix[:, 2]
            x, y = np.clip(points, 0, len(moving) - 1).astype(int).T
            off_px = misses_px(fit.apply(points), row.points)[moving[y, x].any(axis=1)]
            found.append({"case": name, "ok": fit.ok, "error": np.median(off_px) if len(off_px) else np.nan})
    for name, own in pd.DataFrame(found).groupby("case", sort=False):
        errors = f"median error {own['error'].median():.1f} px, largest {own['error'].max():.1f}"
        print(f"{name}: accepted {own['ok'].sum()} of {len(own)}; {errors}")


def strangers(data: Path, options: argparse.Namespace) -> None:
    """Within a set the camera is the same, and CHASE_DB1 has both eyes of each child."""
    for method in options.methods:
        registrar, fits = Registrar(method, options.model), []
        features = cache(registrar.features)
        for name in ("fire", "ridb", "chase_db1", "cffa_pairs", "gamma", "refuge_crop"):
            rows = read_manifest(data / name / "index.csv").rename(columns={"fixed": "file"})
            eyes = rows.drop_duplicates([c for c in ("patient", "eye") if c in rows])["file"][: options.eyes]
            fits += [registrar(*pair, list(map(features, pair))) for pair in combinations(eyes, 2)]
        closest = max(fit.agreement or 0 for fit in fits)
        print(f"{method}: accepted {sum(fit.ok for fit in fits)} of {len(fits)}; top agreement {closest:.2f}")


def repeats(data: Path, options: argparse.Namespace) -> None:
    registrar = Registrar(models=options.model)
    features = cache(lambda file: registrar.features(file, with_nerve=True))
    fire, ridb = pairs_of(data, "fire"), read_manifest(data / "ridb/index.csv")
    pairs = {
        "fire": fire.loc[fire["category"] != "A", ["fixed", "moving"]].to_numpy(),
        "ridb": [pair for _, own in ridb.groupby("patient") for pair in combinations(own["file"], 2)],
    }
    for name, listed in pairs.items():
        fits = (registrar(*pair, list(map(features, pair))) for pair in listed)
        changes = pd.DataFrame([vars(fit.change) | {"ok": fit.ok} for fit in fits])
        known = changes.dropna(subset="vcdr_change").astype({"vcdr_change": float, "vcdr_change_sd": float})
        within = (known["vcdr_change"].abs() < 1.96 * known["vcdr_change_sd"]).mean()
        print(f"{name}: accepted {changes['ok'].sum()} of {len(changes)}, with a change {len(known)}")
        print(f"  its spread {known['vcdr_change'].std():.3f}, stated {known['vcdr_change_sd'].mean():.3f}")
        print(f"  within 1.96 of the stated: {within:.0%}")


def speed(data: Path, options: argparse.Namespace) -> None:
    rows = pairs_of(data, "fire")[:: options.every]
    results = {}
    for method in options.methods:
        uvea.register(rows["fixed"].iloc[0], rows["moving"].iloc[0], method=method)
        results[method] = []
        for row in rows.itertuples():
            started = time.process_time()
            fit = uvea.register(row.fixed, row.moving, method=method)
            results[method].append((time.process_time() - started, fit.apply(row.points[:, 2:])))
    if options.peer:
        listed = json.dumps(
            [(row.fixed, row.moving, row.points[:, 2:].tolist()) for row in rows.itertuples()]
        )
        lines = subprocess.check_output([options.peer, "-c", PEER], input=listed, text=True).splitlines()
        results["peer"] = [json.loads(line) for line in lines if line.startswith("[")]
    ours_s = np.mean([seconds for seconds, _ in results[options.methods[0]]])
    for name, timed in results.items():
        seconds = np.mean([seconds for seconds, _ in timed])
        errors = [
            misses_px(np.array(mapped), points).mean()
            for (_, mapped), points in zip(timed, rows["points"], strict=True)
        ]
        auc = fire_auc(pd.Series(errors) / rows["scale"].iloc[0])
        print(f"{name}: {seconds:.3f} s a pair, {seconds / ours_s:.1f}x; AUC {auc:.3f} of {len(rows)} pairs")
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{role}.jpg" for role in ("fixed", "moving")]
        for file, role in zip(files, ("fixed", "moving"), strict=True):
            cv2.imwrite(file, cv2.resize(cv2.imread(rows[role].iloc[0]), (4900, 4900)))
        print(f"A 24-megapixel pair, with its pictures: {peak_mb(PEAK_MEMORY, *files)} MB")


def main() -> None:
    parts = {each.__name__: each for each in (vessels, landmarks, hard, strangers, repeats, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--methods", nargs="+", default=["curved", "akaze"])
    parser.add_argument("--model", action="append", default=[])
    parser.add_argument("--peer", metavar="PYTHON")
    parser.add_argument("--eyes", type=int, default=12, help="of each set, for strangers")
    parser.add_argument("--every", type=int, default=1, help="time only every so many pairs")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for part in options.parts:
        parts[part](options.data, options)


if __name__ == "__main__":
    main()
