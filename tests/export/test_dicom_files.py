"""DICOM output, judged by dicom3tools, DCMTK and Orthanc."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
from dicoms import PHOTOGRAPH, TOMOGRAPHY, ULTRASOUND, item, write_dicom
from PIL import Image
from servers import Loopback, free_port, wait_until
from skimage.data import astronaut

from uvea.angle.result import ANGLE_MEASURES, CHAMBER_MEASURES
from uvea.export.dicom import Findings, codes, dicom_files
from uvea.images import open_image

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of the faults put into headers here

PICTURE = astronaut()[100:161, 200:275]  # odd sides, which one bit a pixel does not pack evenly
GREY = PICTURE[..., 0]
STUDY = {"PatientID": "4711", "StudyInstanceUID": "2.25.1", "SeriesInstanceUID": "2.25.2"}


def findings(modality, shape=GREY.shape):
    mask = np.zeros(shape, np.uint8)
    if modality == "fundus":
        mask[10:40, 20:55], mask[15:30, 25:40] = 128, 255
        row = {"eye": "L", "vcdr": 0.5, "hcdr": 0.4286, "area_cdr": 0.2143, "risk": "low", "isnt": 0}
        return Findings(row | {"modality": modality}, [], mask, {"disc": "0123"})
    mask[:9], mask[20:25, 3:], mask[50:, :7] = 1, 2, 4
    angles = [
        {
            "side": "left",
            "spur_x_px": 7.25,
            "spur_y_px": 9,
            "aod500_mm": 0.0,
            "closed": 1,
            "mechanism": "other",
        },
        {"side": "right", "tisa750_mm2": 0.21, "tia500_deg": 31.5, "reason": "the iris ends within 750 µm"},
    ]
    return Findings({"modality": modality, "acd_mm": 2.71}, angles, mask, {"anterior": "4567"})


def export(path, found, frame=0, to=None, **facts):
    with open_image(path) as file:
        image = replace(file.read(frame, min_side_px=20, modality=found.row["modality"]), **facts)
        written = dicom_files(file, image, found)
    paths = {kind: Path(to or path.parent, f"{path.name}.{frame}.{kind}.dcm") for kind in written}
    for kind, content in written.items():
        paths[kind].write_bytes(content)
    return paths


def tool(name, *arguments):
    program = shutil.which(name) or pytest.skip(f"needs {name}")
    done = subprocess.run([program, *arguments], capture_output=True, text=True, errors="replace")
    return done.stdout + done.stderr


def errors(paths):
    verdicts = [tool("dciodvfy", path) for path in paths.values()]
    assert all(re.search("^(SCImage|Segmentation|ComprehensiveSR)$", text, re.M) for text in verdicts)
    return [line for text in verdicts for line in text.splitlines() if "Error" in line]


def volume(path):
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.01, 0.02], SliceThickness=0.03)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
    )
    places = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])]) for z in range(3)]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": places}
    return write_dicom(path, [GREY] * 3, TOMOGRAPHY, FrameOfReferenceUID="2.25.3", **groups, **STUDY)


def test_a_photograph_s_report_and_segments(tmp_path):
    details = {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Jo", "StudyDate": "20240229"}
    faults = {"PatientAge": "24", "PatientSex": "female", "PatientBirthDate": "19700231", "StudyID": "x" * 17}
    source = write_dicom(tmp_path / "a", [PICTURE], **STUDY, **details, **faults)
    found = findings("fundus")
    paths = export(source, found)
    assert (set(paths), errors(paths)) == ({"sr", "seg"}, [])

    text = tool("dsrdump", "+Pc", "+Pu", "+Psu", "+Pl", paths["sr"])
    for expected in (
        '(131257,DCM,"Cup to disc ratio vertical")="0.5" ({ratio},UCUM',
        '(131258,DCM,"Cup to disc ratio horizontal")="0.4286"',
        '(131256,DCM,"Cup to disc area ratio")="0.2143"',
        '"Laterality")=(7771000,SCT,"Left")',
        '"Rim follows the ISNT rule")=(373067005,SCT,"No")',
        f'("{PHOTOGRAPH}","{pydicom.dcmread(source).SOPInstanceUID}")',
        "judged from the anatomy",
        "Müller^Jo",
    ):
        assert expected in text
    assert "p_glaucoma" not in text
    segmentation = pydicom.dcmread(paths["seg"])
    assert [segment.SegmentLabel for segment in segmentation.SegmentSequence] == [
        "Optic nerve head",
        "Optic cup",
    ]
    assert np.array_equal(segmentation.pixel_array, [found.mask > 0, found.mask == 255])
    assert (segmentation.StudyDate, segmentation.ImageLaterality) == ("20240229", "L")


@pytest.mark.parametrize("modality", ["asoct", "ubm"])
def test_a_frame_of_a_scan_refers_to_that_frame(tmp_path, modality):
    path, found = tmp_path / "scan", findings(modality)
    source = pydicom.dcmread(
        volume(path) if modality == "asoct" else write_dicom(path, [GREY] * 3, ULTRASOUND, **STUDY)
    )
    paths = export(path, found, frame=2)
    assert errors(paths) == []

    text = tool("dsrdump", "+Pc", "+Pu", "+Psu", "+Pl", paths["sr"])
    chamber, left, right = text.split("Measurement Group")[1:]
    assert re.search(r'acd_mm.*="2.71" \(mm,UCUM', chamber)
    assert re.search(r'aod500_mm.*="0.0" \(mm,UCUM', left) and "(POINT,7.75/9.5)" in left
    assert re.search(r'tisa750_mm2.*="0.21" \(mm2,.*\n.*="31.5" \(deg,', right) and "750 µm" in right
    assert "aod500" not in right and "Laterality" not in text
    assert text.count(f'("{source.SOPClassUID}","{source.SOPInstanceUID}",3)') == 4

    segmentation = pydicom.dcmread(paths["seg"])
    assert np.array_equal(segmentation.pixel_array, [found.mask == label for label in (1, 2, 4)])
    assert segmentation.SegmentSequence[2].SegmentedPropertyTypeCodeSequence[0].CodeValue == "78076003"
    assert segmentation.get("FrameOfReferenceUID") == source.get("FrameOfReferenceUID")
    for groups in segmentation.PerFrameFunctionalGroupsSequence:
        image = groups.DerivationImageSequence[0].SourceImageSequence[0]
        assert (image.ReferencedSOPClassUID, image.ReferencedFrameNumber) == (source.SOPClassUID, 3)
        if modality == "asoct":
            assert groups.PlanePositionSequence[0].ImagePositionPatient == [0, 0, 2]


@pytest.mark.parametrize(
    ("name", "pixels", "orientation", "options", "compressed"),
    [
        ("a.jpg", PICTURE, 1, {}, True),
        ("a.jpg", PICTURE, 1, {"subsampling": 0}, True),
        ("a.jpg", GREY, 1, {}, True),
        ("a.jpg", PICTURE, 1, {"progressive": True}, False),
        ("a.jpg", PICTURE, 1, {"keep_rgb": True}, False),
        ("a.jpg", PICTURE.swapaxes(0, 1), 5, {}, False),
        ("a.png", GREY, 1, {}, False),
    ],
)
def test_a_picture_becomes_a_capture_of_the_same_pixels(
    tmp_path, name, pixels, orientation, options, compressed
):
    exif = Image.Exif()
    exif.update({274: orientation, 315: "Zaphod"})
    Image.fromarray(pixels).save(tmp_path / name, exif=exif, comment="Zaphod", **options)
    paths = export(tmp_path / name, findings("fundus"), patient="Ærø 7", spacing_mm=(0.01, 0.02))
    assert (set(paths), errors(paths)) == ({"sc", "sr", "seg"}, [])
    assert "Error" not in tool("dcentvfy", *paths.values())

    capture = pydicom.dcmread(paths["sc"])
    assert (capture.PatientID, capture.PixelSpacing) == ("Ærø 7", [0.02, 0.01])
    assert capture.file_meta.TransferSyntaxUID.is_compressed == compressed
    assert b"Zaphod" not in paths["sc"].read_bytes()
    tool("dcmj2pnm", "+on", paths["sc"], tmp_path / "shown.png")
    with Image.open(tmp_path / "shown.png") as shown, Image.open(tmp_path / name) as given:
        upright = np.swapaxes(given, 0, 1) if orientation == 5 else np.asarray(given)
        assert np.abs(np.asarray(shown, int) - upright).mean() < 1


def test_identifiers_follow_the_content_and_keep_strangers_apart(tmp_path):
    def identifiers(name, pixels, found):
        Image.fromarray(pixels).save(tmp_path / name)
        datasets = {kind: pydicom.dcmread(path) for kind, path in export(tmp_path / name, found).items()}
        return {kind: each.SOPInstanceUID for kind, each in datasets.items()} | {
            "id": datasets["sr"].PatientID
        }

    def changed(*arguments):
        return {key for key, value in identifiers(*arguments).items() if value != first[key]}

    found = findings("fundus")
    first = identifiers("a.png", PICTURE, found)
    assert changed("copy.png", PICTURE, found) == set()
    assert changed("a.png", PICTURE, replace(found, row=found.row | {"vcdr": 0.6})) == {"sr"}
    assert changed("a.png", PICTURE, replace(found, mask=found.mask[::-1])) == {"sr", "seg"}
    assert changed("a.png", PICTURE, replace(found, models={"disc": "new"})) == {"sr", "seg"}
    assert changed("b.png", PICTURE[::-1], found) == {"sc", "sr", "seg", "id"}


@pytest.mark.parametrize(
    "fault", [{"ImageOrientationPatient": [0] * 6}, {"PixelSpacing": 0.01}, {"SliceThickness": None}]
)
def test_a_faulty_place_in_the_patient_is_left_out(tmp_path, fault):
    place = {"ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    place |= {"PixelSpacing": [0.01, 0.01], "SliceThickness": 0.02, "FrameOfReferenceUID": "2.25.3"}
    paths = export(
        write_dicom(tmp_path / "a", [GREY], TOMOGRAPHY, **STUDY, **place | fault), findings("asoct")
    )
    assert errors(paths) == []
    assert "FrameOfReferenceUID" not in pydicom.dcmread(paths["seg"])


def test_an_ungradable_image_has_a_report_with_the_reason(tmp_path):
    row = {"modality": "fundus", "quality": "reject", "reason": "out of focus"}
    paths = export(write_dicom(tmp_path / "a", [PICTURE], **STUDY), Findings(row, [], None, {}))
    assert (set(paths), errors(paths)) == ({"sr"}, [])
    text = tool("dsrdump", paths["sr"])
    assert "out of focus" in text and "NUM" not in text


def test_every_measurement_has_a_valid_code_and_unit(tmp_path):
    assert {*ANGLE_MEASURES, *CHAMBER_MEASURES} <= codes.NUMBERS.keys()
    row = dict.fromkeys(codes.NUMBERS, 1 / 3) | dict.fromkeys(codes.VERDICTS, 1) | {"modality": "ubm"}
    paths = export(write_dicom(tmp_path / "a", [GREY], **STUDY), Findings(row, [], None, {}))
    assert errors(paths) == []
    assert tool("dsrdump", paths["sr"]).count("NUM:") == len(codes.NUMBERS)


def test_devices_files_give_valid_results(data, tmp_path):
    for path in sorted((data / "dicom_samples/images").iterdir()):
        header = pydicom.dcmread(path, force=True, stop_before_pixels=True)
        paths = export(path, findings("ubm", (header.Rows, header.Columns)), to=tmp_path)
        assert [
            line for line in errors(paths) if "Illegal root for UID" not in line
        ] == []  # the source's own
        assert ("sc" in paths) == ("SOPClassUID" not in header)
        written = pydicom.dcmread(paths["sr"])
        assert written.StudyInstanceUID == header.get("StudyInstanceUID", written.StudyInstanceUID)
        assert written.PatientID == header.get("PatientID", "")


SEND = """
import json, pathlib, sys, urllib.request
post = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
print(json.dumps([json.load(post(sys.argv[1], pathlib.Path(file).read_bytes())) for file in sys.argv[2:]]))
"""


def test_orthanc_files_results_with_their_source(tmp_path):
    orthanc = shutil.which("Orthanc", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("needs Orthanc")
    scan, jpeg = volume(tmp_path / "scan"), tmp_path / "a.jpg"
    Image.fromarray(PICTURE).save(jpeg)
    (tmp_path / "again").mkdir()
    files = [
        scan,
        *(path for frame in (0, 1) for path in export(scan, findings("asoct"), frame).values()),
        *export(jpeg, findings("fundus")).values(),
        *export(jpeg, findings("fundus"), to=tmp_path / "again").values(),
    ]
    port, log = free_port(), tmp_path / "log"
    settings = {"HttpPort": port, "DicomServerEnabled": False, "RemoteAccessAllowed": False}
    (tmp_path / "orthanc.json").write_text(json.dumps(settings))
    with Loopback() as loopback, log.open("w") as stream:
        server = loopback.start(orthanc, "orthanc.json", cwd=tmp_path, stderr=stream)
        wait_until(lambda: "Orthanc has started" in log.read_text(), server, log)
        sent = loopback.run(sys.executable, "-c", SEND, f"http://127.0.0.1:{port}/instances", *files)
    assert sent.returncode == 0, sent.stderr
    answers = json.loads(sent.stdout)
    assert [answer["Status"] for answer in answers] == ["Success"] * 8 + ["AlreadyStored"] * 3

    def grouped(parent):
        parents = [answer[parent] for answer in answers[:8]]
        return [parents.index(each) for each in parents]

    assert grouped("ParentPatient") == grouped("ParentStudy") == [0, 0, 0, 0, 0, 5, 5, 5]
    assert grouped("ParentSeries") == [0, 1, 2, 1, 2, 5, 6, 7]
