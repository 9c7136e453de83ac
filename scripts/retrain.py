"""Train a bundled model again from the public sets, or a rival to compare with it.

    python scripts/retrain.py DATA disc -o new/disc
    python scripts/retrain.py DATA disc -o rival --method resnet-18 --minutes 5 --leave-out drishti_field

DATA holds the sets, a folder each, with an index.csv manifest. The work is all `uvea train`'s.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import pandas as pd

from uvea.fundus.quality import grade
from uvea.images import read_image
from uvea.images.margins import find_content
from uvea.models import Model
from uvea.simulation.camera_set import write_shots
from uvea.simulation.scan_set import write_scans
from uvea.tables.manifest import read_manifest

MASKED = "refuge_crop refuge_field origa palm drishti_field"  # the first sets how large cups are drawn
SCANS = "asoct_simplemind asoct_age56 ubm_misc"  # asoct_misc is left out, to test on
# Simulated portable shots of each set, every one from another camera. Those of fire and ridb are paired with
# another photograph of the eye, and so have to be registered.
SHOTS = {"origa": 850, "refuge_field": 600, "odir": 500, "palm": 120, "drishti_field": 150, "eyeq": 100}
SHOTS |= {"refuge_crop": 80, "drive": 60, "chase_db1": 40, "fives_sample": 40, "fire": 62, "ridb": 50}
# Each model's stages, as (sets, minutes). A stage starts from the one before it.
# gamma and hrf are in no fundus measurement's training, so that the bundled models can be tested on them.
STAGES = {
    "modality": [
        (
            f"eyeq_small fa_isfahan70 eyeq odir acrima {MASKED} gamma hrf sjchoi86 chase_db1 drive "
            "asoct_age56 asoct_simplemind asoct_misc ubm_misc",
            4,
        )
    ],
    "quality": [("eyeq_small eyeq", 6), ("eyeq_small eyeq drishti_field palm", 9)],
    "disc": [
        ("refuge_crop refuge_field origa palm", 7),
        *((f"{MASKED} odir acrima les_av drive fives_sample", minutes) for minutes in (18, 105)),
    ],
    "glaucoma": [("refuge_crop refuge_field origa odir drishti_field acrima", 8)],
    "anterior": [("simulated", 6), (SCANS, 4), (SCANS, 26), (SCANS, 60), (SCANS, 12)],
    "vessels": [("drive chase_db1 hrf_vessels fives_sample", 16)],  # les_av is left out, to test on
    "portable": [(" ".join(SHOTS), 16)],
    "angles": [("simulated_angles asoct_simplemind asoct_age56", 6)],
    "angiogram": [("cffa_pairs fa_isfahan70", minutes) for minutes in (4, 7)],
}
TASKS = {"portable": "translation", "angiogram": "translation", "angles": "synthesis"}
OPTIONS = {"angles": ["--method", "anatomy", "--size", "128"]}
OPTIONS |= {"glaucoma": ["--method", "recalibrate", "--from", "disc"]}  # so retrain and bundle `disc` first
OPTIONS |= {name: ["--method", "anatomy"] for name in ("portable", "angiogram")}
# What a card cannot learn from its manifests.
LIMITS = {
    "quality": "Its grades of drishti_field and palm are model-labelled, and taken never to be reject.",
    "anterior": "Its real scans are few, and none shows a closed angle. The AS-OCT spurs are model-labelled.",
    "portable": "It has seen no real portable camera: every input, in training and in these figures, is a "
    "real photograph spoilt by a simulated one.",
    "angiogram": "It learnt from only 6 real pairs. The other angiograms were unpaired, and taught texture.",
    "angles": "It has seen 88 real angles of a few patients, none of them closed. The rest were simulated.",
}


def manifest(data: Path, name: str, task: str, work: Path) -> Path:
    if name == "simulated_angles":
        options = {"size_px": 1024, "view": "chamber", "refraction": "corrected", "artefacts": False}
        return write_scans(
            "asoct", work / name, count=200, styles=["oct_averaged", "oct_speckled"], **options
        )
    if task in ("anterior", "angles"):
        from anterior_sets import training_manifest

        return training_manifest(data, name, work)
    path = data / name / "index.csv"
    if task == "portable":
        options = {"count": SHOTS[name], "cameras": SHOTS[name], "seed": 100 + list(SHOTS).index(name)}
        if not (work / name / "index.csv").exists():
            write_shots([path], work / name, size_px=512, repeats=name == "ridb", **options)
        return work / name / "index.csv"
    if task == "angiogram" and name == "fa_isfahan70":
        return saved(read_manifest(path).rename(columns={"file": "fixed"}), work / f"{name}.csv")
    if task != "modality" or name not in ("fa_isfahan70", "eyeq_small"):
        return path
    rows = read_manifest(path)
    if name == "fa_isfahan70":
        rows = rows.assign(label="angiogram")
    else:  # the worst photographs are the ones that are hard to recognise
        rows = rows[(rows["quality"] == "reject") | (rows.index % 6 == 0)]
    return saved(rows, work / f"{name}.csv")


def graded(path: Path, model: str | Path, work: Path) -> Path:
    """Model-labelled, but never `reject`: specialists outlined these, dark as many of them are."""
    rows = read_manifest(path)
    if "quality" in rows:
        return path
    grader = Model(model)
    grades = [grade(grader, find_content(read_image(file).pixels)).quality for file in rows["file"]]
    rows = rows.assign(quality=["good" if each == "good" else "usable" for each in grades])
    return saved(rows, work / f"{path.parent.name}.csv")


def validation_patients(path: Path, work: Path) -> Path:
    rows = read_manifest(path).query("split == 'val'").drop(columns="split")
    return saved(rows, work / f"{path.parent.name}.csv")


def saved(rows: pd.DataFrame, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    rows.to_csv(path, index=False)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("task", choices=STAGES)
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--method")
    parser.add_argument("--from", dest="start", metavar="MODEL")
    parser.add_argument("--minutes", help="train the first stage alone, for this long")
    parser.add_argument("--leave-out", nargs="+", default=[], metavar="SET")
    options = parser.parse_args()

    stages = STAGES[options.task][: 1 if options.minutes else None]
    work = options.out.with_name(f"{options.out.name}-work")
    start = [*OPTIONS.get(options.task, ())]
    if options.method:
        start = [*(start if options.task in TASKS else ()), "--method", options.method]
    start += ["--from", options.start] if options.start else []
    for number, (names, minutes) in enumerate(stages, 1):
        out = options.out if number == len(stages) else work / f"stage-{number}"
        kept = [name for name in names.split() if name not in options.leave_out]
        manifests = [manifest(options.data, name, options.task, work) for name in kept]
        if options.task == "quality" and number > 1:
            manifests = [graded(path, start[-1], work) for path in manifests]
        if "recalibrate" in start:
            manifests = [validation_patients(path, work) for path in manifests]
        if not (out / "card.json").exists():
            command = [
                "train",
                TASKS.get(options.task, options.task),
                *manifests,
                "--minutes",
                options.minutes or minutes,
                *start,
                "-o",
                out,
            ]
            subprocess.run([sys.executable, "-m", "uvea", *map(str, command)], check=True)
        start = ["--from", out]
    card = Model(options.out).card
    if (limit := LIMITS.get(options.task)) and limit not in card.limits:
        card.limits.insert(0, limit)
        card.write(options.out)


if __name__ == "__main__":
    main()
