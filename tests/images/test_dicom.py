import csv
import shutil
import subprocess
import tracemalloc

import numpy as np
import pydicom
import pytest
from dicoms import PHOTOGRAPH, TOMOGRAPHY, ULTRASOUND, item, write_dicom
from PIL import Image
from pydicom import uid

from uvea.images import ImageError, dicom, open_image, read_image

needs_dcmtk = pytest.mark.skipif(not shutil.which("dcmconv"), reason="needs dcmtk")
GREY = np.zeros((40, 60), np.uint8)
COLOUR = np.zeros((40, 60, 3), np.uint8)


def code(value, **elements):
    return [item(CodeValue=value, **elements)]


def region(step_cm=(0.002, 0.001), right=59, spatial_format=1):
    return item(
        RegionSpatialFormat=spatial_format,
        PhysicalUnitsXDirection=3,
        PhysicalUnitsYDirection=3,
        PhysicalDeltaX=step_cm[0],
        PhysicalDeltaY=step_cm[1],
        RegionLocationMinX0=5,
        RegionLocationMinY0=8,
        RegionLocationMaxX1=right,
        RegionLocationMaxY1=39,
    )


@pytest.fixture
def read(tmp_path):
    def read(sop_class=PHOTOGRAPH, pixels=GREY, **elements):
        return read_image(write_dicom(tmp_path / "a", [pixels], sop_class, **elements))

    return read


def test_the_samples_read_as_their_index_says(data):
    with (data / "dicom_samples/index.csv").open() as index:
        samples = list(csv.DictReader(index))
    assert len(samples) == 8
    for sample in samples:
        with open_image(data / "dicom_samples" / sample["file"]) as source:
            assert source.frames == int(sample["frames"])
            image = source.read(modality="ubm")
            assert source.read(source.frames - 1, modality="ubm").size_px == image.size_px
            if sample["content"] != "posterior_oct":  # whose header says nothing
                with pytest.raises(ImageError) as caught:
                    source.read()
                assert caught.value.status == "skipped"
        assert image.size_px == (int(sample["columns"]), int(sample["rows"]))
        assert image.pixels.mean((0, 1)) == pytest.approx([float(sample[f"mean_{c}"]) for c in "rgb"], abs=1)
        assert (image.eye or "") == sample["eye"]
        spacing_mm = [float(sample[name]) for name in ("spacing_x_mm", "spacing_y_mm") if sample[name]]
        assert list(image.spacing_mm or ()) == pytest.approx(spacing_mm, abs=1e-6)


LOSSLESS = [
    "dcmconv +ti",
    "dcmconv +tb",
    "dcmconv +td",
    "dcmconv -F +ti",
    "dcmconv -F +te",
    "dcmconv -F +tb",
    "dcmcrle",
    "dcmcjpeg +e1",
    "dcmcjpeg +el +fs 1",
    "dcmcjpls",
]


@needs_dcmtk
@pytest.mark.parametrize("command", LOSSLESS)
@pytest.mark.parametrize("bits", [8, 12])
@pytest.mark.parametrize("colour", [True, False])
def test_lossless_encodings_by_dcmtk_give_back_every_frame(tmp_path, photo, command, bits, colour):
    expected = [photo, photo[::-1]] if colour else [photo[..., [0] * 3], photo[..., [1] * 3]]
    frames = [frame if colour else frame[..., 0] for frame in expected]
    if bits == 12:
        frames = [np.rint(frame * (4095 / 255)).astype(np.uint16) for frame in frames]
    write_dicom(tmp_path / "plain", frames, bits=bits)
    subprocess.run([*command.split(), tmp_path / "plain", tmp_path / "coded"], check=True)
    with open_image(tmp_path / "coded") as source:
        assert source.frames == 2
        for frame in (1, 0):
            assert np.array_equal(source.read(frame).pixels, expected[frame])
    whole = (tmp_path / "coded").read_bytes()
    for share in (0.005, 0.5, 0.98):
        (tmp_path / "cut").write_bytes(whole[: max(int(share * len(whole)), 140)])
        with pytest.raises(ImageError) as caught:
            read_image(tmp_path / "cut")
        assert caught.value.status == "failed"


@needs_dcmtk
@pytest.mark.parametrize("options", ["+eb", "+eb +s4", "+eb +cr", "+ee"])
def test_lossy_colour_matches_dcmtk_s_own_decoder(tmp_path, photo, options):
    write_dicom(tmp_path / "plain", [photo])
    subprocess.run(["dcmcjpeg", *options.split(), tmp_path / "plain", tmp_path / "coded"], check=True)
    subprocess.run(["dcmj2pnm", tmp_path / "coded", tmp_path / "truth.ppm"], check=True)
    with Image.open(tmp_path / "truth.ppm") as truth:
        assert np.abs(read_image(tmp_path / "coded").pixels - np.asarray(truth, int)).mean() < 1


@needs_dcmtk
def test_jpeg_frames_are_decoded_reduced(tmp_path, photo):
    write_dicom(tmp_path / "plain", [photo, photo // 2], ImageLaterality="R")
    subprocess.run(["dcmcjpeg", "+eb", "+fs", "1", "-ot", tmp_path / "plain", tmp_path / "coded"], check=True)
    image = read_image(tmp_path / "coded", frame=1, min_side_px=48)
    assert (image.pixels.shape, image.size_px, image.frame, image.eye) == ((48, 60, 3), (120, 96), 1, "R")
    assert image.pixels.mean((0, 1)) == pytest.approx((photo // 2).mean((0, 1)), abs=1)


@needs_dcmtk
def test_an_unsupported_compression_says_what_to_do(tmp_path):
    write_dicom(tmp_path / "plain", [GREY.astype(np.uint16)], bits=12)
    subprocess.run(["dcmcjpeg", "+ee", "+bt", tmp_path / "plain", tmp_path / "coded"], check=True)
    with pytest.raises(ImageError, match="export it uncompressed"):
        read_image(tmp_path / "coded")


@pytest.mark.parametrize(("photometric", "mct"), [("RGB", 0), ("YBR_RCT", 1)])
def test_jpeg_2000(tmp_path, photo, photometric, mct):
    Image.fromarray(photo).save(tmp_path / "a.j2k", mct=mct)
    dataset = pydicom.dcmread(write_dicom(tmp_path / "a", [photo]))
    dataset.PixelData = pydicom.encaps.encapsulate([(tmp_path / "a.j2k").read_bytes()])
    dataset.PhotometricInterpretation = photometric
    dataset.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    dataset.save_as(tmp_path / "a")
    assert np.array_equal(read_image(tmp_path / "a").pixels, photo)


def test_grey_scales(read):
    assert read(pixels=GREY + 55, photometric="MONOCHROME1").pixels.max() == 200
    dark = np.full((4, 4), 160, np.uint16)
    assert read(pixels=dark, bits=12).pixels.max() == 10
    assert read(pixels=dark * 20, bits=16).pixels.max() == 199  # 12 bits declared as 16


def test_a_volume_is_never_held_whole(tmp_path):
    write_dicom(tmp_path / "a", [np.full((200, 200), n, np.uint8) for n in range(100)], TOMOGRAPHY)
    tracemalloc.start()
    with open_image(tmp_path / "a") as source:
        values = [source.read(frame).pixels[0, 0, 0] for frame in range(source.frames)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert values == list(range(100))
    assert peak < (tmp_path / "a").stat().st_size / 4


def frame_anatomy(**elements):
    return [item(FrameAnatomySequence=[item(**elements)])]


@pytest.mark.parametrize(
    ("elements", "eye", "conflict"),
    [
        ({}, None, False),
        ({"ImageLaterality": "L"}, "L", False),
        ({"ImageLaterality": "B", "Laterality": "R"}, None, False),
        ({"Laterality": "R"}, "R", False),
        ({"SharedFunctionalGroupsSequence": frame_anatomy(FrameLaterality="L")}, "L", False),
        (
            {"AnatomicRegionSequence": code("T-AA000", AnatomicRegionModifierSequence=code("G-A100"))},
            "R",
            False,
        ),
        ({"ImageLaterality": "L", "Laterality": "R"}, None, True),
    ],
)
def test_laterality(read, elements, eye, conflict):
    image = read(**elements)
    assert (image.eye, bool(image.note)) == (eye, conflict)


def test_a_frame_s_own_spacing_outranks_the_shared_one(tmp_path):
    def measures(row_mm, column_mm):
        return item(PixelMeasuresSequence=[item(PixelSpacing=[row_mm, column_mm])])

    groups = {
        "SharedFunctionalGroupsSequence": [measures(0.004, 0.012)],
        "PerFrameFunctionalGroupsSequence": [item(), measures(0.005, 0.02), measures(0, 0)],
    }
    with open_image(write_dicom(tmp_path / "a", [GREY] * 3, TOMOGRAPHY, **groups)) as source:
        assert [source.read(n).spacing_mm for n in range(3)] == [(0.012, 0.004), (0.02, 0.005), None]


@pytest.mark.parametrize(
    ("regions", "spacing_mm", "box_px"),
    [
        ([region((1, 1), spatial_format=4), region()], (0.02, 0.01), (5, 8, 59, 39)),
        ([region(right=60)], (0.02, 0.01), (5, 8, 59, 39)),
        ([region(right=90)], None, None),
        ([region(), region((0.004, 0.004))], None, (5, 8, 59, 39)),
    ],
    ids=["beside a waveform", "one past the edge", "resized", "two scales"],
)
def test_ultrasound_regions(read, regions, spacing_mm, box_px):
    image = read(ULTRASOUND, SequenceOfUltrasoundRegions=regions)
    assert (image.spacing_mm, image.scan_box_px, bool(image.note)) == (spacing_mm, box_px, not spacing_mm)


@pytest.mark.parametrize(
    ("sop_class", "elements", "modality"),
    [
        (PHOTOGRAPH, {"pixels": COLOUR, "AcquisitionDeviceTypeCodeSequence": code("409898007")}, "fundus"),
        (PHOTOGRAPH, {"pixels": COLOUR}, None),
        (PHOTOGRAPH, {"SeriesDescription": "First fair view"}, None),
        (TOMOGRAPHY, {"AnatomicRegionSequence": code("31636006"), "SeriesDescription": "Retina"}, "asoct"),
        (TOMOGRAPHY, {"SeriesDescription": "AS-OCT radial"}, "asoct"),
        (TOMOGRAPHY, {"AnatomicRegionSequence": code("81745001")}, None),
        (ULTRASOUND, {"SeriesDescription": "UBM 50 MHz", "BodyPartExamined": "EYE"}, "ubm"),
    ],
)
def test_the_header_names_a_modality_only_when_sure(read, sop_class, elements, modality):
    assert read(sop_class, **elements).modality == modality


@pytest.mark.parametrize(
    ("sop_class", "elements", "words"),
    [
        (uid.CTImageStorage, {"Modality": "CT"}, "modality CT"),
        (PHOTOGRAPH, {"ImageType": ["ORIGINAL", "PRIMARY", "", "FA"]}, "angiogram"),
        (PHOTOGRAPH, {"ContrastBolusAgentSequence": code("7292004")}, "angiogram"),
        (PHOTOGRAPH, {"AcquisitionDeviceTypeCodeSequence": code("R-1021B")}, "front of the eye"),
        (TOMOGRAPHY, {"AnatomicRegionSequence": code("T-AA610")}, "retina"),
        (TOMOGRAPHY, {"SeriesDescription": "Macular Cube 512x128"}, "retina"),
        (ULTRASOUND, {"BodyPartExamined": "LIVER"}, "another part"),
        (ULTRASOUND, {"SequenceOfUltrasoundRegions": [region((0.03, 0.03))]}, "too coarse"),
    ],
)
def test_other_images_are_skipped_unless_the_user_insists(read, tmp_path, sop_class, elements, words):
    with pytest.raises(ImageError, match=words) as caught:
        read(sop_class, **elements)
    assert caught.value.status == "skipped"
    assert read_image(tmp_path / "a", modality="asoct").modality == "asoct"


@pytest.mark.parametrize(
    ("sop_class", "words"),
    [(uid.EncapsulatedPDFStorage, "PDF"), (uid.MediaStorageDirectoryStorage, "index"), ("1.2.3", "no image")],
)
def test_objects_without_pixels_are_skipped(tmp_path, sop_class, words):
    dataset = item(SOPClassUID=sop_class, SOPInstanceUID="1.2")
    dataset.save_as(tmp_path / "a", implicit_vr=True, enforce_file_format=True)
    with pytest.raises(ImageError, match=words) as caught:
        read_image(tmp_path / "a")
    assert caught.value.status == "skipped"


@pytest.mark.parametrize("elements", [{"Rows": 60000, "Columns": 60000}, {"NumberOfFrames": 2**30}])
def test_a_header_past_the_limits_is_refused(read, elements):
    with pytest.raises(ImageError, match="past the limit"):
        read(**elements)


def test_a_deflated_file_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    dataset = pydicom.dcmread(write_dicom(tmp_path / "a", [GREY]))
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(tmp_path / "a")
    monkeypatch.setattr(dicom, "MAX_DEFLATED_BYTES", GREY.size)
    with pytest.raises(ImageError, match="past the limit"):
        read_image(tmp_path / "a")


def test_the_record_number_is_kept_out_of_sight(read):
    image = read(PatientID="MRN-4711", PatientName="Doe^Jane")
    assert image.patient is None
    assert "4711" in image.record_number
    assert "4711" not in repr(image)
    assert read(PatientID="MRN-4711", IssuerOfPatientID="other").record_number != image.record_number
    assert read(PatientID="ANONYMOUS").record_number is None
