"""Speed of the scan simulator and the angle geometry, and the geometry's error on simulated masks.

Run: python benchmarks/angle_geometry.py [SCANS]
"""

import sys
import time
from collections import defaultdict

import cv2
import numpy as np

from uvea.angle.criteria import MECHANISMS
from uvea.angle.measure import measure_anterior
from uvea.angle.result import ANGLE_MEASURES, CHAMBER_MEASURES, ScanModality
from uvea.simulation.scans import SimulatedScan, simulate_scan

MODALITIES: tuple[ScanModality, ...] = ("asoct", "ubm")


def roughened(scan: SimulatedScan, rng: np.random.Generator) -> tuple[np.ndarray, dict]:
    """Like a network's output: edges that wander by 15 µm, specks and holes, and spurs 50 µm out."""
    height, width = scan.mask.shape
    cells = np.ceil(np.multiply((height, width), scan.spacing_mm[::-1]) / 0.3).astype(int)
    wander_px = (rng.normal(0, 0.015, (*cells, 2)) / scan.spacing_mm).astype(np.float32)
    grid = np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
    grid += cv2.resize(wander_px, (width, height), interpolation=cv2.INTER_CUBIC)
    mask = cv2.remap(scan.mask, grid, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    for _ in range(20):
        centre = int(rng.integers(width)), int(rng.integers(height))
        cv2.circle(mask, centre, round(0.04 / scan.spacing_mm[0]), int(rng.integers(5)), -1)
    mask[~scan.visible] = 0
    spurs = {side: spur + rng.normal(0, 0.0425, 2) / scan.spacing_mm for side, spur in scan.spurs_px.items()}
    return mask, spurs


def main(count: int) -> None:
    cv2.setNumThreads(1)
    rng = np.random.default_rng(0)
    seconds, pairs = defaultdict(list), defaultdict(list)

    def timed(label, function, *args, **options):
        start = time.process_time()
        result = function(*args, **options)
        seconds[label].append(time.process_time() - start)
        return result

    for index in range(count):
        modality = MODALITIES[index % 2]
        timed(f"simulate {modality}, 256 px", simulate_scan, modality, rng, size_px=256)
        scan = timed(f"simulate {modality}, 1024 px", simulate_scan, modality, rng, size_px=1024)
        facts = {name: getattr(scan, name) for name in ("modality", "spacing_mm", "refraction", "visible")}
        for kind, given in (("exact", (scan.mask, scan.spurs_px)), ("rough", roughened(scan, rng))):
            label = f"measure {modality} {scan.refraction or ''}".strip()
            result = timed(label, measure_anterior, *given, **facts)
            for name in CHAMBER_MEASURES:
                pairs[name, kind].append((getattr(scan.truth, name), getattr(result, name)))
            for true, measured in zip(scan.truth.angles, result.angles, strict=True):
                for name in (*ANGLE_MEASURES, "closed", "mechanism"):
                    pairs[name, kind].append((getattr(true, name), getattr(measured, name)))
                for name, criterion in MECHANISMS.items():
                    if true.mechanism:
                        pairs[name, kind].append((criterion.met(true), criterion.met(measured)))

    print("Median processor time, ms")
    for label, values in sorted(seconds.items()):
        print(f"  {label:28}{1000 * np.median(values):6.1f}")
    print(f"\n{'Simulated scans':28}{'exact masks':38}rough masks")
    for name in (*CHAMBER_MEASURES, *ANGLE_MEASURES, "closed", *MECHANISMS, "mechanism"):
        print(f"{name:28}{describe(pairs[name, 'exact']):38}{describe(pairs[name, 'rough'])}")


def describe(pairs: list[tuple]) -> str:
    known = [pair for pair in pairs if pair[0] is not None]
    both = [pair for pair in known if pair[1] is not None]
    given = f"{len(both)}/{len(known)}"
    if not both or not isinstance(both[0][0], float):
        return f"{given:8} agree in {sum(true == measured for true, measured in both)}"
    median, worst = np.percentile([abs(true - measured) for true, measured in both], (50, 95))
    return f"{given:8} median {median:.4f}, 95% {worst:.3f}"


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
