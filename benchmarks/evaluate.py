"""Processor time and memory of `uvea evaluate`, beside what a researcher would otherwise script.

python benchmarks/evaluate.py [ROWS]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

RESAMPLES = 2000
PEER_RESAMPLES = 100  # the peer's time is scaled up from these
CHUNK_ROWS = 50_000  # a child's peak memory starts from this process's, so that has to stay small
COMMANDS = {
    "diagnostic, one table": "diagnostic one.csv --truth glaucoma --score p_glaucoma --independent",
    "diagnostic, joined by bare name, by patient and site": (
        "diagnostic results.csv --labels labels.csv --truth glaucoma --score p_glaucoma --by site"
    ),
    "agreement, by patient": "agreement one.csv --reference vcdr --measured vcdr_model",
}


def study(first: int, rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(first)
    row = np.arange(first, first + rows)
    glaucoma, vcdr = rng.random(rows) < 0.2, rng.normal(0.5, 0.12, rows)
    columns = {
        "patient": row // 2,
        "site": row // 2 % 4,
        "glaucoma": glaucoma.astype(int),
        "p_glaucoma": (1 / (1 + np.exp(2 - 3 * glaucoma - rng.normal(0, 1.5, rows)))).round(6),
        "vcdr": vcdr.round(4),
        "vcdr_model": (vcdr + rng.normal(0.01, 0.04, rows)).round(4),
    }
    return pd.DataFrame(columns)


def write_tables(folder: Path, rows: int) -> None:
    for first in range(0, rows, CHUNK_ROWS):
        table = study(first, min(CHUNK_ROWS, rows - first))
        names = pd.Series([f"{first + at:08d}.jpg" for at in range(len(table))])
        tables = {
            "one.csv": table,
            "results.csv": table[["p_glaucoma"]].assign(file="cohort/photos/" + names, status="ok"),
            "labels.csv": table[["patient", "site", "glaucoma"]].assign(file=names),
        }
        for name, part in tables.items():
            part.to_csv(folder / name, mode="a", header=first == 0, index=False)


def command_cost(line: str, folder: Path) -> tuple[float, float]:
    """Processor seconds and peak megabytes."""
    call = [sys.executable, "-m", "uvea", "evaluate", *line.split(), "--json"]
    child = subprocess.Popen(call, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {line}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def against_peers(rows: int) -> None:
    import pingouin
    from sklearn.metrics import roc_auc_score

    from uvea import stats

    large, small = study(0, rows), study(0, 2000)
    truth, score = small.glaucoma.to_numpy(), small.p_glaucoma.to_numpy()
    long = small.reset_index().melt("index", ["vcdr", "vcdr_model"])

    def resample_with_scikit_learn() -> None:
        for drawn in np.random.default_rng(0).integers(1000, size=(PEER_RESAMPLES, 1000)):
            eyes = np.r_[2 * drawn, 2 * drawn + 1]
            roc_auc_score(truth[eyes], score[eyes])

    races = {
        f"AUC with interval, {rows:,} rows; scikit-learn's has none": (
            seconds(lambda: stats.auc(large.glaucoma, large.p_glaucoma)),
            seconds(lambda: roc_auc_score(large.glaucoma, large.p_glaucoma)),
        ),
        "AUC, bootstrap over 1,000 patients; scikit-learn in a loop": (
            seconds(lambda: stats.auc(truth, score, patients=small.patient)),
            seconds(resample_with_scikit_learn) * RESAMPLES / PEER_RESAMPLES,
        ),
        "All of agreement, 2,000 rows; pingouin's ICC alone": (
            seconds(lambda: stats.agreement(small.vcdr, small.vcdr_model)),
            seconds(lambda: pingouin.intraclass_corr(long, "index", "variable", "value")),
        ),
    }
    for name, (ours_s, peer_s) in races.items():
        print(f"{name}: {ours_s:.3f} s against {peer_s:.3f} s, {peer_s / ours_s:.1f}x")


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        write_tables(Path(folder), rows)
        for name, line in COMMANDS.items():
            print("{}, {:,} rows: {:.1f} s, {:.0f} MB".format(name, rows, *command_cost(line, Path(folder))))
    against_peers(rows)


if __name__ == "__main__":
    main()
