import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from uvea import UveaError
from uvea.cli import main
from uvea.study import create_study, evaluate_study
from uvea.study.reading import Reading
from uvea.study.store import Study


def pictures(folder="study"):
    return [np.array(Image.open(path)) for path in sorted(Path(folder, "pictures").iterdir())]


def cases(folder="study"):
    with closing(Study(folder)) as study:
        return list(study.cases.values())


def test_shapes_that_give_the_label_away_are_cropped_alike_without_bars(create):
    made = create()
    assert [(picture.shape, picture.min(), picture.max()) for picture in pictures()] == [
        ((45, 64), shade, shade) for shade in range(20, 180, 20)
    ]
    assert any("cropped alike" in warning for warning in made.warnings)


def test_shapes_that_tell_nothing_are_shown_whole(create, listing):
    listing.drop(columns="source").assign(closed=[0, 1] * 4).to_csv("index.csv", index=False)
    assert create().warnings == []
    for picture, aspect in zip(pictures(), [2] * 4 + [1] * 4, strict=True):
        _, _, width, height = cv2.boundingRect(picture)
        assert width / height == pytest.approx(aspect, abs=0.03)


def test_a_name_burnt_into_the_margin_is_removed():
    pixels = cv2.circle(np.zeros((300, 400, 3), np.uint8), (200, 150), 140, (0, 60, 200), cv2.FILLED)
    for origin in ((4, 290), (62, 28)):  # the second is within the square round the field
        cv2.putText(pixels, "Ann", origin, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
    cv2.imwrite("a.png", pixels)
    Path("index.csv").write_text("file,glaucoma\na.png,1\n")
    create_study("index.csv", "study", template="versus", readers=["a"])
    assert pictures()[0].max(axis=(0, 1)).tolist() == [200, 60, 0]


def test_orders_are_each_readers_own_stable_and_secret_unless_seeded(create):
    def orders(out):
        with closing(Study(out)) as study:
            return [study.order(reader, round) for reader in ("ana", "ben") for round in study.plan.rounds]

    for out, seed in {"a": 1, "b": 1, "c": None, "d": None}.items():
        create("assisted", out=out, seed=seed)
    assert orders("a") == orders("b")
    assert orders("c") == orders("c") != orders("d")
    assert len(set(map(tuple, orders("a")))) == 4
    assert all(sorted(order) == list(range(1, 9)) for order in orders("a"))


def test_a_sample_is_balanced_and_no_patient_of_practice_is_scored(create, listing):
    listing.assign(patient=[0, 0, 1, 1, 2, 2, 3, 3]).to_csv("index.csv", index=False)
    for seed in range(4):
        create("turing", out=f"s{seed}", cases=4, practice=1, ask_real=True, seed=seed)
        taught, *scored = cases(f"s{seed}")
        assert sorted(case.truth["real"] for case in scored) == ["real", "real", "synthetic", "synthetic"]
        assert taught.practice
        assert taught.patient not in {case.patient for case in scored}


def test_the_models_answer_is_taken_from_its_table_and_blank_where_two_angles_differ(create, listing):
    listing.drop(columns=["model_closed", "itc_mm"]).to_csv("index.csv", index=False)
    first, second = listing["file"][:2]
    rows = f"{second},left,0,0\n{second},right,1,0.4\n{first},left,1,0.5\n"
    Path("angles.csv").write_text(f"file,side,closed,itc_mm\n{rows}")
    create(results="angles.csv")
    assert [(case.truth, case.model, case.measures) for case in cases()[:3]] == [
        ({"closed": "no"}, {"closed": "yes"}, {"itc_mm": "0.5"}),
        ({"closed": "no"}, {}, {"itc_mm": "0 / 0.4"}),
        ({"closed": "no"}, {}, {}),
    ]


def test_the_truth_is_never_taken_for_the_models_answer(create, listing):
    listing.drop(columns="model_closed").to_csv("index.csv", index=False)
    with pytest.raises(UveaError, match="no answers of the model"):
        create("assisted")
    with pytest.raises(UveaError, match="both the truth and"):
        create("assisted", '[[question]]\nname = "closed"\nmodel = "closed"')


def test_three_mechanisms_are_also_marked_as_one(create, listing):
    listing.drop(columns="closed").assign(pb=1, tpi=[0, 1] * 4, alcb=0).to_csv("index.csv", index=False)
    create()
    with closing(Study("study")) as study:
        for position in range(1, 9):
            Reading(study, "ana").answer("unaided", position, {"pb": "yes", "tpi": "no", "alcb": "yes"}, 1)
    found = evaluate_study("study").questions
    accuracy = {name: each.rounds["unaided"].metrics["accuracy"].value for name, each in found.items()}
    assert accuracy == {"pb": 1, "tpi": 0.5, "alcb": 0, "mechanism": 0.5}  # "multiple" is right for half


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"questions": "titel = 'x'"}, "'titel' means nothing"),
        ({"questions": "title = "}, "not valid TOML"),
        ({"questions": "washout_days = -1"}, "a number from 0"),
        ({"questions": "[[question]]\nname = 'mine'"}, "needs a name, and a text"),
        ({"questions": "[[question]]\nname = 'closed'\nchoices = ['a', 'N/A']"}, "empty cell"),
        ({"questions": "[[question]]\nname = 'closed'\ntruth = 'shut'"}, "no column 'shut'"),
        ({"questions": "[[question]]\nname = 'closed'\nchoices = ['a', 'b']"}, "row 2 has '0'"),
        ({"readers": ["ana", "Ana"]}, "name of their own"),
        ({"readers": ["Model"]}, "name of their own"),
        ({"cases": 9}, "At most 8"),
        ({"out": "."}, "never overwritten"),
    ],
)
def test_a_wrong_call_is_explained_and_leaves_nothing(create, options, message):
    before = set(Path().iterdir())
    with pytest.raises(UveaError, match=message):
        create(**options)
    assert set(Path().iterdir()) - {Path("q.toml")} == before


def test_a_damaged_image_is_named(create, listing):
    Path(listing["file"][5]).write_bytes(b"")
    with pytest.raises(UveaError, match="shut_Smith5"):
        create()


def test_a_study_of_the_first_format_opens_and_a_newer_one_is_refused():
    Path("study").mkdir()
    with closing(sqlite3.connect("study/study.sqlite")) as database:
        database.executescript(Path(__file__).with_name("study_format_1.sql").read_text())
        answers = evaluate_study("study").answers
        assert answers.query("reader == 'ana'")[["case", "answer", "truth"]].fillna(
            ""
        ).to_numpy().tolist() == [
            [3, "yes", "no"],
            [2, "", "no"],
            [1, "", "yes"],
        ]
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UveaError, match="newer uvea"):
        Study("study")


def test_the_commands_from_two_manifests_to_a_report(listing, monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["uvea", *line.split()])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    listing[["file"]][:4].to_csv("real.csv", index=False)
    listing[["file"]][4:].to_csv("fake.csv", index=False)
    assert run("study create real.csv -o study --template turing --readers 2")[0] == 2
    assert run("study create real.csv --synthetic fake.csv -o study --template turing --readers 2")[0] == 0
    assert "no case that counts" in run("study report study")[2]
    with closing(Study("study")) as study:
        for position, case in enumerate(study.order("reader1", "unaided"), start=1):
            choices = {"spur_visible": "yes" if case <= 4 else "no", "continuous": "yes", "no_motion": None}
            Reading(study, "reader1").answer("unaided", position, choices, 2.5)
    status, out, _ = run("study report study")
    assert status == 0
    assert "8.00, P\N{NO-BREAK SPACE}0.005" in out  # 4 of 4 against 0 of 4
    assert "reader2 has read 0 of 8" in out
    assert len(pd.read_csv("study/report/answers.csv")) == 24
    assert run("evaluate readers study/report/answers.csv --json")[1] == Path(
        "study/report/evaluation.json"
    ).read_text().replace(
        '[\n    "Unfinished: reader2 has read 0 of 8 cases of the unaided round."\n  ]', "[]"
    )
