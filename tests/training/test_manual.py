"""Each page's examples, run in order as a reader would, on files with the names that they use."""

import itertools
import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest
from dicoms import write_dicom
from manual import PAGES, blocks, calls
from PIL import Image

import uvea
from uvea.simulation.scans import simulate_scan
from uvea.study import evaluate_study
from uvea.study.store import Study
from uvea.training import loop
from uvea.web.desk import Desk

# These need a cluster or many minutes, and have tests of their own.
ELSEWHERE = {"--ray", "experiment"}
RUNNABLE = [
    page
    for page in PAGES
    if any(
        kind == "python" or any(not ELSEWHERE & set(c) for c in calls(code)) for kind, code in blocks(page)
    )
]


@pytest.fixture(scope="module")
def files(tmp_path_factory, clinic, ubm, retina):
    home = tmp_path_factory.mktemp("reader")
    graded = pd.read_csv(clinic).assign(
        file=lambda rows: f"{clinic.parent}/" + rows["file"], mask=clinic.parent / "mask.png"
    )
    for name in ("corrected.csv", "site.csv"):
        graded.to_csv(home / name, index=False)
    for name in ("labelled.csv", "graded.csv"):
        ubm.to_csv(home / name, index=False)

    for folder in ("photos", "handheld", "export", "scans", "ubm"):
        (home / folder).mkdir()
    few = graded.head(4).assign(vcdr=[0.3, 0.7, 0.4, 0.8], camera="A", site="Leeds", closed=[0, 1, 0, 1])
    few["file"] = [Path(shutil.copy(file, home / "photos")).relative_to(home) for file in few["file"]]
    for name in ("labels.csv", "index.csv", "patients.csv"):
        few.to_csv(home / name, index=False)
    few.to_excel(home / "labels.xlsx", index=False)
    for name in ("photo.jpg", "handheld.jpg", "handheld/0.jpg", "2024.jpg"):
        Image.fromarray(retina).save(home / name)
    Image.fromarray(retina).rotate(4, Image.BILINEAR).save(home / "2026.jpg")
    for name in ("photo.dcm", "volume.dcm", "export/0.dcm"):
        write_dicom(home / name, [retina], StudyInstanceUID="1.2.3", SeriesInstanceUID="1.2.3.4")
    cv2.imwrite(home / "vessels.png", uvea.analyze(retina, vessels=True).vessel_map)
    traced = {"file": ["photo.jpg", "2024.jpg"], "vessels": "vessels.png"}
    pairs = {"fixed": few["file"][:2], "moving": few["file"][2:].values, "patient": [0, 1]}
    pairs |= {"tabletop": pairs["fixed"], "translated": pairs["moving"]}

    scan = simulate_scan("asoct", np.random.default_rng(0), view="chamber", refraction="corrected")
    for name in ("scan.png", "scans/0.png"):
        Image.fromarray(scan.pixels).save(home / name)
    Image.open(ubm["file"][0]).resize((1024, 655)).save(home / "ubm/0.png")
    answers = itertools.product(("ana", "ben"), range(4))
    tables = {
        "traced.csv": traced,
        "pairs.csv": pairs,
        "eyes.csv": [{"file": "ubm/0.png", "patient": "A", "eye": "R"}],
        "grades.csv": {"spur_visible": [1, 0, 1, 1], "source": ["real", "synthetic"] * 2},
        "answers.csv": [{"reader": reader, "case": case, "answer": case % 2} for reader, case in answers],
    }
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(home / name, index=False)
    sheet = dict.fromkeys(("ana", "ben", "ai", "closed"), (0, 1, 0, 1))
    pd.DataFrame(sheet).to_excel(home / "sheet.xlsx", index=False)
    return home


def accept_all(out):
    """What a reader does at `uvea serve`."""
    desk = Desk(out)
    for entry in desk.results.current().entries:
        desk.edit(entry, "accepted", "ana", {}, 0)
    desk.close()


def read_all(folder):
    """What a study's readers do there."""
    with closing(Study(folder)) as study:
        for reader, round in itertools.product(("ana", "ben"), study.plan.rounds):
            for position in range(1, len(study.order(reader, round)) + 1):
                choices = {each.name: each.choices[position % 2] for each in study.plan.questions}
                study.record(reader, round, position, choices, 1.0)


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_a_pages_examples_run(page, files, ubm, tmp_path, command, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "reader"))
    clock = itertools.count(step=10_000)  # so that any training takes one step
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    names = {"uvea": uvea, "sheet": pd.read_csv("labels.csv"), "mask": np.array(Image.open(ubm["mask"][0]))}
    names |= {"truth": [0, 1, 0, 1], "score": [0.2, 0.9, 0.5, 0.4], "ids": [0, 1, 2, 3]}
    if page.stem == "evaluate":
        uvea.analyze_folder("photos", "out", masks=True)
    if page.stem == "studies":
        ubm[27:33][["file", "closed"]].to_csv("index.csv", index=False)
        uvea.analyze_folder(list(ubm["file"][27:33]), "out")
        monkeypatch.setattr("uvea.study.evaluate_study", lambda at: read_all(at) or evaluate_study(at))
    if page.stem == "review":
        shutil.copy(ubm["file"][0], "photos/left.png")
        shutil.copy(ubm["file"][1], "photos/right.png")

    for kind, code in blocks(page):
        if kind == "python":
            for made in ("my-model", "study"):  # it does again what the commands did
                shutil.rmtree(made, ignore_errors=True)
            exec(code, names)
        for words in calls(code) if kind == "sh" else ():
            if words == ["serve", "out/"]:
                accept_all(Path("out"))
            elif words[0] == "serve":
                read_all(words[1])
            elif not ELSEWHERE & set(words):
                fewer = [
                    "4" if before == "-n" else word for before, word in zip(["", *words], words, strict=False)
                ]
                status, _, messages = command(*fewer)
                assert status == 0, (words, messages)
