import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from client import call
from marks import ellipse
from PIL import Image

from uvea import UveaError, analyze_folder
from uvea.batch.folder import open_folder
from uvea.models.folder import BUNDLED
from uvea.web import open_server

DRAWN = {"disc": ellipse((110, 320), 90, 100), "cup": ellipse((110, 320), 45, 80)}


def table(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def ids(link, **query):
    listing = call(link, "api/listings?" + "&".join(map("=".join, query.items()))).json["listing"]
    return {line["name"]: line["id"] for line in call(link, f"api/listings/{listing}").json}


def edit(link, name, action, marks=(), after=0, reviewer="ana"):
    body = {"action": action, "reviewer": reviewer, "after": after, "marks": dict(marks)}
    return call(link, f"api/images/{ids(link)[name]}", body)


@pytest.fixture
def photos(photo):
    Path("in").mkdir()
    for name in "ab":
        Image.fromarray(photo).save(f"in/{name}.png", compress_level=1)
    Path("index.csv").write_text("file,patient,eye\nin/a.png,p1,L\nin/b.png,p2,L\n")


def test_a_correction_reaches_every_output_and_outlasts_a_new_model_and_a_move(photos, serving, monkeypatch):
    options = {"manifest": "index.csv", "masks": True, "dicom": True, "workers": 1}
    automatic = table(analyze_folder("in", "out", **options).results)
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("in")
        with serving("../out") as server:
            assert edit(server.link, "a.png", "corrected", DRAWN, reviewer="=ana").json["row"]["vcdr"] == 0.8
            assert edit(server.link, "a.png", "rejected").status == 409
            assert edit(server.link, "b.png", "corrected", DRAWN | {"cup": [[1, 1]]}).status == 400
            assert list(ids(server.link, review="open")) == ["b.png"]

    first, second = table("out/results.csv")
    assert (first["vcdr"], first["vcdr_sd"], first["review"], first["reviewer"]) == (
        "0.8",
        "",
        "corrected",
        "'=ana",
    )
    assert second == automatic[1]  # the same pixels under another name
    assert table("out/eyes.csv")[0]["vcdr"] == "0.8"
    changed = {
        row["column"]: (row["automatic"], row["reviewed"]) for row in table("out/review/corrections.csv")
    }
    assert changed["vcdr"] == (automatic[0]["vcdr"], "0.8")
    (labelled,) = table("out/review/disc.csv")
    for mask in (Path("out", first["mask"]), Path("out/review", labelled["mask"])):
        assert np.sum(np.asarray(Image.open(mask)) == 255) == pytest.approx(np.pi * 45 * 80 / 4, rel=0.02)
    outlined = pydicom.dcmread(Path("out", first["dicom"].replace(".sr.", ".seg.")))
    assert outlined.pixel_array[1].sum() == pytest.approx(np.pi * 45 * 80 / 4, rel=0.02)
    assert outlined.SegmentSequence[1].SegmentAlgorithmType == "SEMIAUTOMATIC"
    assert '"review":"corrected"' in Path("out/report.html").read_text()

    written = Path("out/results.csv").read_bytes()
    assert analyze_folder("in", "out", **options).reused == 2
    assert Path("out/results.csv").read_bytes() == written

    shutil.copytree(BUNDLED / "disc", "model")
    card = json.loads(Path("model/card.json").read_text())
    card["settings"]["view_dd"] *= 1.1
    Path("model/card.json").write_text(json.dumps(card))
    Path("in").rename("moved")
    shutil.rmtree("out/.uvea")
    for name in ("results.csv", "eyes.csv", "run.json", "report.html"):
        Path("out", name).unlink()
    first, second = table(analyze_folder("moved", "out", models="model", workers=1).results)
    assert (first["file"], first["vcdr"], first["review"]) == ("moved/a.png", "0.8", "corrected")
    assert second["vcdr"] != automatic[1]["vcdr"]

    Path("model/card.json").write_text(json.dumps(card | {"version": "another"}))
    with pytest.raises(UveaError, match="another version"), open_server("out", port=0):
        pass


def test_an_acknowledged_verdict_survives_a_kill_and_a_run_can_start_beside_the_server(photos, photo, serve):
    analyze_folder("in", "out", workers=1)
    command = [sys.executable, "-m", "uvea", "serve", "out", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline().strip()
            with open_folder(Path("out")):  # as by a run, so that only the record can have it
                assert edit(link, "a.png", "rejected").status == 200
                assert call(link, "api/export", {}).status == 409
                process.kill()
        finally:
            process.kill()
    assert table("out/results.csv")[0]["review"] == ""

    link = serve("out").link
    call(link, "api/export", {})
    rejected = table("out/results.csv")[0]
    assert (rejected["status"], rejected["review"], rejected["vcdr"], rejected["risk"]) == (
        "ungradable",
        "rejected",
        "",
        "",
    )
    assert call(link, "api/tables/results.csv").content == Path("out/results.csv").read_bytes()
    assert (
        call(link, "api/tables/../index.csv").status
        == call(link, "api/tables/review/reviews.sqlite").status
        == 400
    )

    Image.fromarray(photo[:, ::-1]).save("in/a.png", compress_level=1)
    Path("in/b.png").rename("in/c.png")
    summary = analyze_folder("in", "out", workers=1)
    assert "no longer apply" in summary.warnings[0]
    assert table("out/results.csv")[0]["status"] == "ok"
    assert call(link, "api/export", {}).status == 200
    assert set(ids(link, review="open")) == {"a.png", "c.png"}


def test_dropped_files_stay_inside_the_folder_and_only_eye_images_are_kept(photos, scan, serving):
    Path("out").mkdir()
    Image.fromarray(scan.pixels).save(png := io.BytesIO(), "PNG")
    with serving("out") as server:

        def drop(name, content, **options):
            return call(server.link, f"api/uploads?name={name}", content, method="PUT", **options)

        assert (
            drop("../../x.png", png.getvalue()).json["id"] == drop("../../x.png", png.getvalue()).json["id"]
        )
        assert b"not a JPEG" in drop("notes.txt", b"words").content
        assert b"damaged" in drop("cut.png", png.getvalue()[:300]).content
        assert drop("big.png", b"", headers={"Content-Length": str(201 << 20)}).status == 413
        assert len(ids(server.link)) == 1
    (kept,) = Path("out/review/uploads").glob("*/*")
    assert sorted(path.name for path in Path().iterdir()) == ["in", "index.csv", "out"]
    assert [row["file"] for row in table("out/results.csv")] == [str(kept.resolve())]

    # The results lie among the inputs, and the spacing stated for those is not the dropped scan's.
    rows = table(analyze_folder(".", "out", spacing_mm=(0.01, 0.01), workers=1).results)
    assert [(Path(row["file"]).name, row["spacing_x_mm"]) for row in rows if row["modality"]] == [
        ("a.png", "0.01"),
        ("b.png", "0.01"),
        (kept.name, ""),
    ]


def test_training_reads_the_exported_manifests_even_of_a_later_frame(photos, scan, serving):
    pytest.importorskip("torch")
    from uvea.images import read_image
    from uvea.training.disc_set import load_discs
    from uvea.training.job import Job
    from uvea.training.scan_labels import load_scans

    first = Image.fromarray(scan.pixels)
    first.save("in/c.tif", save_all=True, append_images=[Image.fromarray(np.roll(scan.pixels, 9, axis=1))])
    first.save("in/d.png")
    Path("index.csv").write_text("file,modality\nin/c.tif,ubm\nin/d.png,ubm\n")
    analyze_folder("in", "out", manifest="index.csv", workers=1, report=False)
    x, y = scan.spurs_px["left"]
    with serving("out") as server:
        verdicts = [
            edit(server.link, name, "accepted", marks).json["line"]["review"]
            for name, marks in [
                ("a.png", DRAWN),
                ("b.png", {}),
                ("c.tif, frame 1", {"spurs": {"left": [x + 9, y]}}),
                ("d.png", {}),
            ]
        ]
    assert verdicts == ["corrected", "accepted"] * 2
    assert [row["review"] for row in table("out/angles.csv")] == ["", "corrected", "accepted"]

    def rows(task):
        return Job(task, "", [Path(f"out/review/{task}.csv")], None, None, 0, print).rows(None)

    assert load_discs(rows("disc"), 64, None).rows["has_cup"].tolist() == [True, True]
    later, _ = load_scans(rows("anterior"))
    assert later.spurs_px["left"] == pytest.approx([x + 9, y], abs=0.01)
    assert np.array_equal(
        read_image(rows("anterior")["file"][0]).pixels, read_image("in/c.tif", frame=1).pixels
    )


def test_a_folder_that_is_neither_results_nor_a_study_is_left_untouched(photos):
    for folder in ("in", "absent"):
        with pytest.raises(UveaError, match="neither results nor a study"), open_server(folder, port=0):
            pass
    assert sorted(path.name for path in Path("in").iterdir()) == ["a.png", "b.png"]
