from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dicoms import TOMOGRAPHY, item, write_dicom
from PIL import Image

import uvea
from uvea.images import read_image, read_mask
from uvea.simulation.anatomy import Traits
from uvea.simulation.scans import simulate_scan
from uvea.stats import dice


@pytest.fixture(scope="module")
def scans():
    """An open chamber and a closed one."""
    options = {"view": "chamber", "size_px": (800, 500), "style": "oct_averaged", "refraction": "corrected"}
    return [
        simulate_scan(
            "asoct", np.random.default_rng(3), traits=Traits(closed=closed), artefacts=False, **options
        )
        for closed in (False, True)
    ]


def test_a_profile_and_a_manifest_give_angles_masks_and_a_verdict(scans, jpeg):
    scan = scans[1]
    for name in ("a", "raw"):
        Image.fromarray(scan.pixels).save(f"in/{name}.png")
    Image.fromarray(scan.pixels[:-20]).save("in/cropped.png")
    Path("in/photo.jpg").write_bytes(jpeg)
    field_mm = np.multiply(scan.spacing_mm, (800, 500)).tolist()
    Path("mine.toml").write_text(
        f'modality="asoct"\nsize_px=[800, 500]\nfield_mm={field_mm}\nrefraction="corrected"'
    )
    Path("list.csv").write_text(
        "file,patient,eye,clock_hour,refraction\nin/a.png,p,R,12,\nin/raw.png,,,,raw\n"
    )
    options = {"device_profile": "mine.toml", "manifest": "list.csv", "workers": 1, "report": False}
    summary = uvea.analyze_folder("in", "out", masks=True, **options)

    whole, cropped, photo, raw = pd.read_csv(summary.results).itertuples()
    assert whole.acd_mm == pytest.approx(scan.truth.acd_mm, abs=0.05)
    assert raw.acd_mm == pytest.approx(whole.acd_mm / 1.343, abs=0.05)
    assert np.isnan(cropped.acd_mm)
    assert "is for 800 by 500 pixels" in cropped.note
    assert (photo.modality, photo.status) == ("fundus", "ok")
    assert dice(read_mask(f"out/{whole.mask}") == 1, scan.mask == 1) > 0.95
    angles = pd.read_csv(summary.angles)
    assert angles["side"].tolist() == ["left", "right"] * 3
    assert angles.loc[:1, ["clock_hour", "closed"]].to_numpy().tolist() == [[6, 1], [12, 1]]
    manual = "".join(
        (Path(__file__).parents[2] / "docs" / name).read_text("utf-8") for name in ("columns.md", "angle.md")
    )
    assert [name for name in angles if f"`{name}`" not in manual] == []
    (eye,) = pd.read_csv(summary.eyes).itertuples()
    assert (eye.closed_quadrants, eye.angle_closure, eye.referral) == (2, 1, "refer")

    assert uvea.analyze_folder("in/photo.jpg", "out", workers=1, report=False).angles is None
    assert not Path("out/angles.csv").exists()


def test_a_radial_dicom_volume_gets_its_extent_and_a_polar_plot(scans, browser):
    hours = np.arange(6)  # of each frame's right end. Those at 12 and 1 o'clock are closed, at both ends
    ends = 100 * np.c_[-np.cos(hours * np.pi / 6), np.sin(hours * np.pi / 6)]  # (row, column)
    places = [
        item(ReferenceCoordinates=[*(200 - end), *(200 + end)], OphthalmicImageOrientation="LINEAR")
        for end in ends
    ]
    write_dicom(
        "in/volume.dcm",
        [scans[int(hour < 2)].pixels[..., 0] for hour in hours],
        TOMOGRAPHY,
        PatientID="123",
        ImageLaterality="L",
        DerivationDescription="Dewarped",
        PixelSpacing=list(scans[0].spacing_mm[::-1]),
        PerFrameFunctionalGroupsSequence=[item(OphthalmicFrameLocationSequence=[place]) for place in places],
    )
    summary = uvea.analyze_folder("in", "out", modality="asoct", workers=1)
    closed = pd.read_csv(summary.angles).query("closed == 1")
    assert sorted(closed["clock_hour"].round()) == [1, 6, 7, 12]
    (eye,) = pd.read_csv(summary.eyes).itertuples()
    assert (eye.closed_quadrants, eye.closed_extent_deg, eye.clock_hours) == (2, 120, "stated")

    with browser.new_page() as page:
        page.goto(summary.report.absolute().as_uri())
        assert "120°" in page.locator("#rings svg").text_content()
        assert (page.locator("#rings line").count(), page.locator("#rings line.closed").count()) == (12, 4)
        page.get_by_label("Angle").select_option("open")
        for part in ("spur", "aod500", "aod750", "tisa500"):
            assert page.locator(f"#detail .near .{part}").count() == 2
        assert "not validated against clinicians" in page.locator("#detail").text_content()


@pytest.mark.parametrize(
    ("words", "refraction"),
    [("Refraction corrected", "corrected"), ("not dewarped", "raw"), ("motion corrected, raw export", None)],
)
def test_a_header_states_refraction_only_in_plain_words(words, refraction):
    path = write_dicom("a.dcm", [np.zeros((64, 64), np.uint8)], TOMOGRAPHY, ImageComments=words)
    assert read_image(path, modality="asoct").refraction == refraction


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device_profile": "casia"}, "No device profile is named"),
        ({"refraction": "yes"}, "corrected"),
        ({"spacing_mm": (0.01, -1)}, "above 0"),
    ],
)
def test_a_wrong_fact_is_refused(options, message):
    with pytest.raises(uvea.UveaError, match=message):
        uvea.analyze(np.zeros((64, 64), np.uint8), **options)
