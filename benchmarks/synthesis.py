"""Synthetic images: whether spurs survive, whether copies are found, and speed.

python benchmarks/synthesis.py spurs --model angles
python benchmarks/synthesis.py copies --data DATA      copies planted among real images
python benchmarks/synthesis.py speed --model MODEL
python benchmarks/synthesis.py scale --count 10000     an audit of that many against as many
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from memory import peak_mb

import uvea
from uvea.images import read_image
from uvea.images.encode import png
from uvea.tables.manifest import read_manifest


def spurs(options: argparse.Namespace, work: Path) -> None:
    """By the bundled angle network, which is told the scale alone."""
    found = []
    for row in read_manifest(uvea.synthesize(options.model, work, count=options.count).index).itertuples():
        spacing_mm = getattr(row, "spacing_x_mm", None)
        result = uvea.analyze(row.file, modality="asoct", spacing_mm=spacing_mm, refraction="corrected")
        seen = next((angle.columns() for angle in result.angles if angle.side == "left"), {})
        true = {f"true_{name}": getattr(row, name, None) for name in ("spur_left_x", "spur_left_y", "closed")}
        found.append(seen | true | {"true_aod": getattr(row, "aod500_mm", None), "mm": spacing_mm})
    rows = pd.DataFrame(found).apply(pd.to_numeric, errors="coerce")
    print(f"Spur found in {rows['spur_x_px'].count()} of {len(rows)}")
    print(f"Called as labelled: {(rows['closed'] == rows['true_closed']).sum()} of {rows['closed'].count()}")
    off_px = np.hypot(*(rows[f"spur_{axis}_px"] - rows[f"true_spur_left_{axis}"] for axis in "xy"))
    if (off_mm := off_px * rows["mm"]).count():
        print(f"  a median of {off_mm.median():.3f} mm from its label; within 0.2 mm: {(off_mm < 0.2).sum()}")
        print(f"AOD500: a median of {(rows['aod500_mm'] - rows['true_aod']).abs().median():.3f} mm out")


def altered(pixels: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    def cropped(x: np.ndarray) -> np.ndarray:
        top, bottom, left, right = (rng.uniform(0.03, 0.15, 4) * np.repeat(x.shape[:2], 2)).astype(int)
        return x[top:-bottom, left:-right]

    ways = {
        "mirrored": lambda x: x[:, ::-1],
        "halved": lambda x: cv2.resize(x, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
        "cropped": cropped,
        "noisy": lambda x: (x + rng.normal(0, 8, x.shape)).clip(0, 255).astype(np.uint8),
    }
    spoilt = pixels
    for name, way in ways.items():
        yield name, way(pixels)
        spoilt = way(spoilt)
    yield "all four", spoilt


def copies(options: argparse.Namespace, work: Path) -> None:
    rng = np.random.default_rng(5)
    for name in ("refuge_crop", "acrima", "origa", "odir", "asoct_age56"):
        rows = read_manifest(options.data / name / "index.csv").sample(frac=1, random_state=0)
        patients = rng.permutation(rows["patient"].unique())
        known = rows["patient"].isin(patients[: 2 * len(patients) // 3])
        real, others = rows[known][:200], rows[~known][:100]
        made = [{"file": file, "way": "other eyes"} for file in others["file"]]
        for source in real["file"].sample(20, random_state=0):
            for way, pixels in altered(read_image(source).pixels, rng):
                (file := work / f"{name}-{len(made)}.png").write_bytes(png(pixels))
                made.append({"file": file, "way": way})
        real[["file", "patient"]].to_csv(work / "real.csv", index=False)
        pd.DataFrame(made).to_csv(work / "made.csv", index=False)
        uvea.audit(work / "real.csv", work / "made.csv", work / name)
        called = pd.read_csv(work / name / "nearest.csv")["copy"].groupby([each["way"] for each in made])
        print(f"{name}, called copies:", ", ".join(f"{way} {x.sum():.0f}/{len(x)}" for way, x in called))


def speed(options: argparse.Namespace, work: Path) -> None:
    started, used = time.monotonic(), time.process_time()
    uvea.synthesize(options.model, work, count=options.count)
    print(f"{options.count / (time.monotonic() - started):.0f} images a second, saved and checked for copies")
    print(f"{1000 * (time.process_time() - used) / options.count:.1f} ms of processor time each")


def scale(options: argparse.Namespace, work: Path) -> None:
    sets = [uvea.synthesize(options.model, work / str(n), count=options.count, seed=n).index for n in (1, 2)]
    started = time.monotonic()
    memory_mb = peak_mb("import sys, uvea; uvea.audit(*sys.argv[1:])", *sets, work / "audit")
    print(f"{options.count} against as many: {time.monotonic() - started:.0f} s, {memory_mb} MB")


def main() -> None:
    parts = {each.__name__: each for each in (spurs, copies, speed, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--model", default="angles")
    parser.add_argument("--count", type=int, default=300)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as work:
        parts[options.part](options, Path(work))


if __name__ == "__main__":
    main()
