"""Each job on photographs through the library and the command: one small, one of 24 megapixels, and many.

python benchmarks/features.py DATA      processor time, which for a command includes its start and its files
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import pandas as pd

import uvea
from uvea.tables.manifest import read_manifest

JOBS = {
    "analyze": (lambda fixed, moving: uvea.analyze(moving), ["analyze"]),
    "vessels": (lambda fixed, moving: uvea.analyze(moving, vessels=True), ["analyze", "--vessels"]),
    "harmonize": (
        lambda fixed, moving: uvea.analyze(moving, harmonize="portable"),
        ["analyze", "--harmonize", "portable"],
    ),
    "translate": (lambda fixed, moving: uvea.translate("portable", moving), ["translate", "portable"]),
    "register": (uvea.register, ["register"]),
}


def command_s(*words: object) -> float:
    def used_s() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before_s = used_s()
    with tempfile.TemporaryDirectory() as out:
        subprocess.run(
            [sys.executable, "-m", "uvea", *map(str, words), "-o", out], capture_output=True, check=True
        )
    return used_s() - before_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--many", type=int, default=30)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    rows = read_manifest(options.data / "fire/index.csv").query("category == 'S'")[["fixed", "moving"]]
    lines = {name: {} for name in JOBS}
    with tempfile.TemporaryDirectory() as work:
        for size, side_px in (("512 px", 512), ("24 MP", 4900)):
            pair = [f"{work}/{role}.jpg" for role in rows]
            for file, source in zip(pair, rows.iloc[0], strict=True):
                cv2.imwrite(file, cv2.resize(cv2.imread(source), (side_px, side_px)))
            for name, (call, words) in JOBS.items():
                call(*pair)
                started = time.process_time()
                call(*pair)
                lines[name][f"library, {size}"] = time.process_time() - started
                lines[name][f"command, {size}"] = command_s(*words, *pair[name != "register" :])
        rows = read_manifest(options.data / "fire/index.csv").drop_duplicates("moving")[: options.many]
        rows[["fixed", "moving"]].to_csv(table := f"{work}/pairs.csv", index=False)
        for name, (_, words) in JOBS.items():
            inputs = ["--pairs", table] if name == "register" else rows["moving"]
            lines[name][f"command, each of {len(rows)}"] = command_s(*words, *inputs) / len(rows)
    print(pd.DataFrame(lines).T.to_markdown(floatfmt=".2f"))


if __name__ == "__main__":
    main()
