import csv
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from dicoms import TOMOGRAPHY, write_dicom
from PIL import Image
from skimage.data import astronaut

import uvea
from uvea import UveaError, analyze_folder
from uvea.models.folder import BUNDLED


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and ".uvea" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_every_input_gets_a_row_whatever_the_number_of_workers(jpeg, photo):
    Path("in/sub").mkdir()
    Path("in/a.jpg").write_bytes(jpeg)
    Image.fromarray(photo[:, ::-1]).save("in/sub/a.jpg")
    Path("in/cut.jpg").write_bytes(jpeg[:9000])
    Path("in/notes.txt").write_text("a note")
    Image.fromarray(astronaut()).save("in/holiday.jpg")
    write_dicom("in/macula", [photo[:64, :64, 0]] * 3, TOMOGRAPHY, SeriesDescription="Macula")
    Path("=1+1.jpg").write_bytes(jpeg)
    inputs, seen = ["in", "=1+1.jpg", "./in/sub"], []

    summary = analyze_folder(inputs, "one", masks=True, workers=1, progress=lambda *pair: seen.append(pair))

    rows = table(summary.results)
    assert [(row["file"].replace("\\", "/"), row["frame"], row["status"]) for row in rows] == [
        ("in/a.jpg", "0", "ok"),
        ("in/cut.jpg", "0", "failed"),
        ("in/holiday.jpg", "0", "skipped"),
        *[("in/macula", frame, "skipped") for frame in "012"],
        ("in/notes.txt", "0", "skipped"),
        ("in/sub/a.jpg", "0", "ok"),
        ("./=1+1.jpg", "0", "ok"),
    ]
    assert seen[-1] == (9, 9)
    for row in rows:
        if row["status"] != "ok":
            assert row["reason"]
            assert row["vcdr"] == row["p_glaucoma"] == row["mask"] == ""
            continue
        assert float(row["vcdr"]) == pytest.approx(uvea.analyze(row["file"]).vcdr, abs=1e-3)
        with Image.open(Path("one", row["mask"])) as png:
            mask = np.asarray(png)
        assert (mask.shape, set(np.unique(mask))) == (photo.shape[:2], {0, 128, 255})
        columns = np.flatnonzero(mask.any(axis=0))
        assert columns[[0, -1]].mean() == pytest.approx(float(row["disc_x_px"]), abs=1)
    run = json.loads(Path("one/run.json").read_text())
    assert (run["format"], run["uvea"], run["options"]["masks"]) == (1, uvea.__version__, True)
    assert run["counts"]["status"] == summary.counts.status == {"ok": 3, "failed": 1, "skipped": 5}
    assert summary.eyes is None

    analyze_folder(inputs, "two", masks=True, workers=2)
    assert contents("one") == contents("two")


def test_the_documented_columns_are_the_written_ones(jpeg):
    Path("in/a.jpg").write_bytes(jpeg)
    Path("list.csv").write_text("file,patient,eye\nin/a.jpg,1,L\n")
    summary = analyze_folder("in", "out", manifest="list.csv", report=False)
    manual = (Path(__file__).parents[2] / "docs/columns.md").read_text(encoding="utf-8")
    assert [
        name for name in {*table(summary.results)[0], *table(summary.eyes)[0]} if f"`{name}`" not in manual
    ] == []


def test_only_what_changed_is_redone(jpeg, photo):
    for name in "abcd":
        Path(f"in/{name}.jpg").write_bytes(jpeg)
    out = Path("in/out")  # among its own inputs
    analyze_folder("in", out, masks=True, workers=1)
    first = contents(out)
    assert analyze_folder("in", out, masks=True).reused == 4
    assert contents(out) == first

    times = Path("in/a.jpg").stat()
    Path("in/a.jpg").write_bytes(jpeg[:5000].ljust(len(jpeg), b"\0"))
    os.utime("in/a.jpg", ns=(times.st_atime_ns, times.st_mtime_ns + (sys.platform == "win32") * 10**9))
    Path("in/b.jpg").rename("in/e.jpg")
    (out / table(out / "results.csv")[2]["mask"]).unlink()
    assert analyze_folder("in", out, masks=True, workers=1).reused == 1
    rows = table(out / "results.csv")
    assert [(Path(row["file"]).stem, row["status"]) for row in rows] == [
        ("a", "failed"),
        *((n, "ok") for n in "cde"),
    ]
    assert all((out / row["mask"]).is_file() for row in rows[1:])
    assert not list(out.glob("masks/a_*"))

    assert analyze_folder("in", out, report=False).reused == 3
    assert not (out / "report.html").exists()
    assert {row["mask"] for row in table(out / "results.csv")} == {""}
    assert analyze_folder("in", out, report=False, modality="fundus", workers=1).reused == 0


def test_another_model_redoes_all_and_a_damaged_one_is_refused_by_name(jpeg):
    Path("in/a.jpg").write_bytes(jpeg)
    analyze_folder("in", "out")
    card = shutil.copytree(BUNDLED / "disc", Path("my-model")) / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"version": "mine"}))
    assert analyze_folder("in", "out", models="my-model").reused == 0
    next(Path("my-model").glob("*.onnx")).write_bytes(b"junk")
    with pytest.raises(UveaError, match="my-model"):
        analyze_folder("in", "new", models="my-model")
    assert not Path("new").exists()


def test_a_crash_or_a_hang_fails_one_row(jpeg, faults, monkeypatch):
    monkeypatch.syspath_prepend(faults)
    for name in ("crash", "hang", "noise", "sound"):
        Path(f"in/{name}.jpg").write_bytes(jpeg + name.encode())
    rows = table(analyze_folder("in", "out", workers=2, timeout_s=3).results)
    assert [row["status"] for row in rows] == ["failed", "failed", "ok", "ok"]
    assert "crashed" in rows[0]["reason"]
    assert "more than 3 s" in rows[1]["reason"]


def test_the_user_s_files_are_never_overwritten(jpeg):
    Path("in/a.jpg").write_bytes(jpeg)
    Path("theirs").mkdir()
    Path("theirs/results.csv").write_text("theirs")
    with pytest.raises(UveaError, match=r"results\.csv is in the way"):
        analyze_folder("in", "theirs")
    assert [path.read_text() for path in Path("theirs").iterdir()] == ["theirs"]

    results = analyze_folder("in", "out", masks=True).results
    before = contents("out")
    with pytest.raises(UveaError, match="is an input"):
        analyze_folder("in", "out", manifest=results)
    for path in (Path("out", table(results)[0]["mask"]), results, Path("out/eyes.csv")):
        path.write_text("edited")
    Path("in/a.jpg").write_bytes(jpeg)
    assert len(analyze_folder("in", "out", masks=True).warnings) == 2
    after = contents("out")
    assert before.items() < after.items()
    assert list(after.values()).count(b"edited") == 3


def test_a_record_that_is_newer_or_damaged_is_refused(jpeg):
    Path("in/a.jpg").write_bytes(jpeg)
    Path("out/.uvea").mkdir(parents=True)
    with closing(sqlite3.connect("out/.uvea/state.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UveaError, match="newer uvea"):
        analyze_folder("in", "out")
    Path("out/.uvea/state.sqlite").write_bytes(b"junk" * 999)
    with pytest.raises(UveaError, match="damaged"):
        analyze_folder("in", "out")


def test_patients_are_grouped_by_a_keyed_pseudonym(photo, monkeypatch):
    secrets = {
        "PatientName": "Zaphod^Beeblebrox",
        "PatientBirthDate": "19420311",
        "AccessionNumber": "ACC-5150",
    }
    for name, number, eye in (("1", "MRN-4711", "L"), ("2", "MRN-4711", "R"), ("3", "MRN-0815", "R")):
        write_dicom(f"in/{name}", [photo], PatientID=number, ImageLaterality=eye, **secrets)

    def patients(out):
        return [row["patient"] for row in table(analyze_folder("in", out, workers=1).results)]

    one, same, other = first = patients("out")
    assert one == same != other
    assert {(row["patient"], row["eye"]) for row in table("out/eyes.csv")} == {
        (one, "L"),
        (one, "R"),
        (other, "R"),
    }
    (key,) = (path.read_text() for path in Path("config").rglob("key"))
    written = b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    assert [text for text in (*secrets.values(), "MRN-", key) if text.encode() in written] == []
    assert patients("elsewhere") == first
    monkeypatch.setenv("UVEA_PSEUDONYM_KEY", "another key")
    assert not set(patients("out")) & set(first)


def test_a_manifest_outranks_options_and_headers(jpeg, photo):
    write_dicom("in/a", [photo], PatientID="4711", ImageLaterality="R", PixelSpacing=[0.5, 0.5])
    Path("in/b.jpg").write_bytes(jpeg[:999])
    Path("in/c.jpg").write_bytes(jpeg)
    Path("in/list.csv").write_text(
        "file,patient,eye,spacing_x_mm,spacing_y_mm\na,007,OS,0.01,0.02\nb.jpg,007,R,,\n"
    )
    summary = analyze_folder("in", "out", manifest="in/list.csv", spacing_mm=(0.03, 0.03), workers=1)
    a, b, c, _ = table(summary.results)
    assert (a["patient"], a["eye"], a["spacing_x_mm"], a["spacing_y_mm"]) == ("007", "L", "0.01", "0.02")
    assert (b["patient"], b["eye"], b["status"]) == ("007", "R", "failed")
    assert (c["patient"], c["spacing_y_mm"]) == ("", "0.03")
    assert [(row["eye"], row["vcdr"]) for row in table(summary.eyes)] == [("L", a["vcdr"]), ("R", "")]
    assert summary.warnings == ["in/list.csv has no row for 1 of the images."]


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ("file\nelsewhere/a.jpg\n", "names none"),
        ("file,eye\nin/a.jpg,L\nin/a.jpg,R\n", "disagree"),
        ("file,spacing_x_mm\nin/a.jpg,0.01\n", "Give both"),
    ],
)
def test_a_wrong_manifest_is_refused(jpeg, manifest, words):
    Path("in/a.jpg").write_bytes(jpeg)
    Path("list.csv").write_text(manifest)
    with pytest.raises(UveaError, match=f"^list.csv: .*{words}"):
        analyze_folder("in", "out", manifest="list.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
def test_awkward_names_are_harmless(jpeg):
    names = ["<b>.png", 'a,"b"\r\n.jpg', "眼" * 80, os.fsdecode(b"\xff.jpg")]
    for name in names:
        Path("in", name).write_bytes(jpeg)
    rows = table(analyze_folder("in", "out", masks=True, workers=1).results)
    assert [row["file"] for row in rows] == [f"in/{name}" for name in [*names[:3], "\\udcff.jpg"]]
    assert all(Path("out", row["mask"]).is_file() for row in rows)
