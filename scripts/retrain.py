"""Train a bundled model again from the public sets, or a rival to compare with it.

    python scripts/retrain.py DATA disc -o new/disc
    python scripts/retrain.py DATA disc -o rival --method resnet-18 --minutes 5 --leave-out drishti_field

DATA holds the sets, a folder each, with an index.csv manifest. This only runs `uvea train`.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from uvea.tables.manifest import read_manifest

MASKED = "refuge_crop refuge_field origa palm drishti_field"  # the first sets how large cups are drawn
SCANS = "asoct_simplemind asoct_age56 ubm_misc"  # asoct_misc is left out, to test on
# Each task's stages, as (sets, minutes). A stage starts from the one before it.
# gamma and hrf are in no fundus measurement's training, so that the bundled models can be tested on them.
STAGES = {
    "modality": [
        (
            f"eyeq_small fa_isfahan70 eyeq odir acrima {MASKED} gamma hrf sjchoi86 chase_db1 drive "
            "asoct_age56 asoct_simplemind asoct_misc ubm_misc",
            4,
        )
    ],
    "quality": [("eyeq_small eyeq", 6)],
    "disc": [
        ("refuge_crop refuge_field origa palm", 7),
        (f"{MASKED} odir acrima les_av drive fives_sample", 18),
    ],
    "glaucoma": [("refuge_crop refuge_field origa odir drishti_field acrima", 8)] * 2,
    "anterior": [("simulated", 6), (SCANS, 4), (SCANS, 26)],
}


def manifest(data: Path, name: str, task: str, work: Path) -> Path:
    if task == "anterior":
        from anterior_sets import training_manifest

        return training_manifest(data, name, work)
    path = data / name / "index.csv"
    if task != "modality" or name not in ("fa_isfahan70", "eyeq_small"):
        return path
    rows = read_manifest(path)
    if name == "fa_isfahan70":
        rows = rows.assign(label="angiogram")
    else:  # the worst photographs are the ones that are hard to recognise
        rows = rows[(rows["quality"] == "reject") | (rows.index % 6 == 0)]
    work.mkdir(parents=True, exist_ok=True)
    rows.to_csv(work / f"{name}.csv", index=False)
    return work / f"{name}.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("task", choices=STAGES)
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--method")
    parser.add_argument("--minutes", help="train the first stage alone, for this long")
    parser.add_argument("--leave-out", nargs="+", default=[], metavar="SET")
    options = parser.parse_args()

    stages = STAGES[options.task][: 1 if options.minutes else None]
    work = options.out.with_name(f"{options.out.name}-work")
    start = ["--method", options.method] if options.method else []
    for number, (names, minutes) in enumerate(stages, 1):
        out = options.out if number == len(stages) else work / f"stage-{number}"
        kept = [name for name in names.split() if name not in options.leave_out]
        manifests = [manifest(options.data, name, options.task, work) for name in kept]
        if not (out / "card.json").exists():
            command = [
                "train",
                options.task,
                *manifests,
                "--minutes",
                options.minutes or minutes,
                *start,
                "-o",
                out,
            ]
            subprocess.run([sys.executable, "-m", "uvea", *map(str, command)], check=True)
        start = ["--from", out]


if __name__ == "__main__":
    main()
