"""A secondary capture: the DICOM instance that results refer to when the input is none."""

import hashlib
from io import BytesIO
from pathlib import Path

import numpy as np
import simplejpeg
from highdicom.base import SOPClass
from PIL import ExifTags, Image
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import encapsulate
from pydicom.valuerep import format_number_as_ds

from uvea.export.dicom.source import EQUIPMENT, derived_uid, identity, valid_text
from uvea.images.image import EyeImage
from uvea.images.read import ImageFile
from uvea.images.signature import SIGNATURE_BYTES, file_kind

_BASELINE, _START_OF_SCAN = 0xC0, 0xDA
_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}  # all application segments but JFIF's and Adobe's, and comments


def secondary_capture(file: ImageFile, image: EyeImage) -> Dataset:
    """The upright picture at full size. It joins the patient and study of its header, if it has them."""
    with Path(file.file).open("rb") as stream:
        head = stream.read(SIGNATURE_BYTES)
        jpeg = head + stream.read() if file_kind(head) == "JPEG" else None
    picture = (jpeg and _as_it_is(jpeg)) or _decoded(file, image)
    digest = hashlib.sha256(picture.PixelData).hexdigest()

    known = identity(file.header or Dataset())
    if not known.StudyInstanceUID:
        # Strangers must not meet under an empty ID.
        made_up = f"uvea-{derived_uid(image.patient or digest)[-16:]}"
        known.PatientID = known.PatientID or valid_text("PatientID", image.patient) or made_up
        known.StudyInstanceUID = derived_uid("study", known.PatientID, digest)
    instance = derived_uid(known.StudyInstanceUID, known.PatientID, digest, image.eye, image.spacing_mm)
    known.SOPInstanceUID, known.SeriesInstanceUID = instance, derived_uid("series", instance)
    capture = SOPClass(
        study_instance_uid=known.StudyInstanceUID,
        series_instance_uid=known.SeriesInstanceUID,
        series_number=900,
        sop_instance_uid=instance,
        sop_class_uid=uid.SecondaryCaptureImageStorage,
        instance_number=1,
        modality="OT",
        transfer_syntax_uid=picture.file_meta.TransferSyntaxUID,
        **EQUIPMENT,  # type: ignore[arg-type]
    )
    capture.update(known)
    capture.update(picture)
    if not known.PatientID.isascii():
        capture.SpecificCharacterSet = "ISO_IR 192"
    capture.ConversionType, capture.PatientOrientation, capture.Laterality = "WSD", "", image.eye or ""
    del capture.ContentDate, capture.ContentTime  # when the picture was taken is unknown
    if jpeg:
        capture.LossyImageCompression = "01"
    if image.spacing_mm:
        capture.PixelSpacing = [format_number_as_ds(float(mm)) for mm in image.spacing_mm[::-1]]
    return capture


def _as_it_is(jpeg: bytes) -> Dataset | None:
    """A JPEG's own compressed pixels, if every DICOM viewer will show them as uvea saw them."""
    if not (bare := _baseline_without_metadata(jpeg)):
        return None
    height, width, colours, sampling = simplejpeg.decode_jpeg_header(bare, strict=False)
    with Image.open(BytesIO(jpeg)) as opened:
        upright = opened.getexif().get(ExifTags.Base.Orientation, 1) == 1
    if not upright or colours not in ("Gray", "YCbCr") or sampling not in ("Gray", "444", "422", "420"):
        return None
    picture = _picture(np.zeros((1, 1) if colours == "Gray" else (1, 1, 3), np.uint8))
    picture.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    picture.Rows, picture.Columns, picture.PixelData = height, width, encapsulate([bare])
    if colours == "YCbCr":
        picture.PhotometricInterpretation = "YBR_FULL_422"
    return picture


def _baseline_without_metadata(jpeg: bytes) -> bytes | None:
    """EXIF and comments can name people and places. None for another process, or an irregular file."""
    kept, markers, start = [jpeg[:2]], set(), 2
    while jpeg[start : start + 1] == b"\xff" and (marker := jpeg[start + 1]) != _START_OF_SCAN:
        end = start + 2 + int.from_bytes(jpeg[start + 2 : start + 4])
        markers.add(marker)
        if marker not in _METADATA:
            kept.append(jpeg[start:end])
        start = end
    scan, ending, _ = jpeg[start:].partition(b"\xff\xd9")
    regular = _BASELINE in markers and scan.startswith(b"\xff\xda") and ending
    return b"".join([*kept, scan, ending]) if regular else None


def _decoded(file: ImageFile, image: EyeImage) -> Dataset:
    pixels = image.pixels
    if pixels.shape[1::-1] != image.size_px:
        pixels = file.read(image.frame, modality=image.modality).pixels
    return _picture(pixels[..., 0] if (pixels == pixels[..., :1]).all() else pixels)


def _picture(pixels: np.ndarray) -> Dataset:
    picture = Dataset()
    picture.set_pixel_data(
        pixels, "RGB" if pixels.ndim == 3 else "MONOCHROME2", 8, generate_instance_uid=False
    )
    return picture
