"""`--dicom` in a run: the objects themselves are judged in tests/export."""

import csv
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from dicoms import ULTRASOUND, write_dicom
from PIL import Image

from uvea import UveaError, analyze_folder
from uvea.simulation.scans import simulate_scan


def table(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def numbers(item):
    """The values under an item of a report, by their codes."""
    if item.get("ValueType") == "NUM":
        concept = item.ConceptNameCodeSequence[0]
        yield concept.get("CodeValue") or concept.LongCodeValue, item.MeasuredValueSequence[0].NumericValue
    for child in item.get("ContentSequence", ()):
        yield from numbers(child)


def assert_segments(row, structures):
    with Image.open(Path("out", row["mask"])) as png:
        segments = [where for where in structures(np.asarray(png)) if where.any()]
    written = pydicom.dcmread(Path("out", row["dicom"].replace(".sr.", ".seg.")))
    assert np.array_equal(written.pixel_array, segments)


def test_reports_and_segments_say_what_the_tables_and_masks_say(jpeg):
    Path("in/a.jpg").write_bytes(jpeg)
    scan = simulate_scan("ubm", np.random.default_rng(0))
    study = {"StudyInstanceUID": "2.25.1", "SeriesInstanceUID": "2.25.2", "SeriesDescription": "UBM"}
    frames = [scan.pixels, scan.pixels[:, ::-1]]
    write_dicom(
        "in/b", frames, ULTRASOUND, PixelSpacing=[f"{mm:.6f}" for mm in scan.spacing_mm[::-1]], **study
    )
    Path("in/c.txt").write_text("a note")
    photo, *scans, note = table(analyze_folder("in", "out", masks=True, dicom=True, workers=1).results)

    assert dict(numbers(pydicom.dcmread(Path("out", photo["dicom"]))))["131257"] == float(photo["vcdr"])
    assert_segments(photo, lambda mask: [mask > 0, mask == 255])
    for row in scans:
        report = pydicom.dcmread(Path("out", row["dicom"]))
        angles = [angle for angle in table("out/angles.csv") if angle["frame"] == row["frame"]]
        expected = [float(angle["aod500_mm"]) for angle in angles if angle["aod500_mm"]]
        assert [value for code, value in numbers(report) if code == "aod500_mm"] == expected != []
        assert (report.StudyInstanceUID, report.InstanceNumber) == ("2.25.1", int(row["frame"]) + 1)
        assert_segments(row, lambda mask: [mask == label for label in range(1, 5)])
    assert note["dicom"] == ""
    assert len(list(Path("out/dicom").iterdir())) == 3 + 2 + 2


def test_objects_are_resumed_and_never_overwritten(jpeg):
    def run(**options):
        return analyze_folder("in", "in/out", report=False, workers=1, **options)

    def objects():
        return {path: path.read_bytes() for path in sorted(Path("in/out/dicom").iterdir())}

    for name in "ab":
        Path(f"in/{name}.jpg").write_bytes(jpeg)
    assert run(dicom=True).counts.rows == 2
    before = objects()
    capture, segmentation, report, *others = before
    capture.unlink()
    report.write_text("edited")
    identifier = pydicom.dcmread(segmentation).SOPInstanceUID

    summary = run(dicom=True)
    assert (summary.counts.rows, summary.reused) == (2, 1)  # its own objects are no inputs
    (kept,) = objects().keys() - before.keys()
    assert kept.read_text() == "edited" and str(kept) in summary.warnings[0]
    assert objects().keys() > before.keys() and all(objects()[path] == before[path] for path in others)
    assert pydicom.dcmread(segmentation).SOPInstanceUID == identifier

    kept.unlink()
    assert {row["dicom"] for row in table(run().results)} == {""}


@pytest.mark.parametrize(
    ("package", "options"), [("highdicom", {"dicom": True}), ("ray", {"ray": "127.0.0.1"})]
)
def test_a_missing_extra_gives_the_install_command(jpeg, monkeypatch, package, options):
    Path("in/a.jpg").write_bytes(jpeg)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(UveaError, match=rf"pip install '\.\[{next(iter(options))}\]'"):
        analyze_folder("in", "out", **options)
    assert not Path("out").exists()
