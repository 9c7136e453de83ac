"""The image that results refer to, and the patient and study under which a PACS must file them."""

import hashlib
import uuid
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import config, uid
from pydicom.datadict import dictionary_VR
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.valuerep import DA, TM, validate_value

from uvea import __version__
from uvea.export.dicom.codes import SCHEME
from uvea.images.dicom_header import functional_group

# A PACS files by these, so they are copied even if invalid.
_KEYS = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
# These must be present, but may be empty.
_DETAILS = (
    *("PatientName", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_OPTIONAL = ("IssuerOfPatientID", "StudyDescription", "LossyImageCompression")
_GEOMETRY = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
}


@dataclass(frozen=True)
class Source:
    """One frame of a DICOM instance.

    highdicom copies a header's faults, and refuses most ophthalmic classes. It is given `stand_in`, a clean
    single-frame header with the source's identity, and `encode` then puts the true class and frame in.
    """

    stand_in: Dataset
    sop_class: str
    frame: int | None  # from 0; None unless the source has several

    def new_instance(self, kind: str, series_number: int, method: object, content: object) -> dict[str, Any]:
        """highdicom's arguments for a derived object. The frames of one source share a series."""
        series = derived_uid(kind, self.stand_in.SOPInstanceUID, method)
        return {
            "series_instance_uid": series,
            "series_number": series_number,
            "series_description": f"uvea {kind} (research use)",
            "sop_instance_uid": derived_uid(series, self.frame, content),
            "instance_number": (self.frame or 0) + 1,
            "coding_schemes": [CodingSchemeIdentificationItem(SCHEME, name="uvea's columns and structures")],
            **EQUIPMENT,
        }

    def encode(self, derived: Dataset) -> bytes:
        self._refer(derived)
        return encode(derived)

    def _refer(self, dataset: Dataset, sequence: str = "", content: bool = False) -> None:
        if dataset.get("ReferencedSOPInstanceUID") == self.stand_in.SOPInstanceUID:
            dataset.ReferencedSOPClassUID = self.sop_class
            if self.frame is not None and (content or sequence == "SourceImageSequence"):
                dataset.ReferencedFrameNumber = self.frame + 1  # the lists of evidence take no frames
        for element in dataset:
            for item in element.value if element.VR == "SQ" else ():
                self._refer(item, element.keyword, content or element.keyword == "ContentSequence")


EQUIPMENT = {
    "manufacturer": "uvea",
    "manufacturer_model_name": "uvea",
    "software_versions": __version__,
    "device_serial_number": "none",
}


def derived_uid(*parts: object) -> uid.UID:
    """The same for the same content, so that a PACS that is sent a result twice keeps it once."""
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()
    return uid.UID(f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, digest).int}")


def encode(dataset: Dataset) -> bytes:
    stream = BytesIO()
    dataset.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


def can_be_referred_to(header: Dataset) -> bool:
    return all(header.get(key) for key in ("SOPClassUID", *_KEYS[1:]))


def source_of(header: Dataset, frame: int) -> Source:
    stand_in = identity(header)
    stand_in.SOPClassUID, stand_in.Modality = uid.SecondaryCaptureImageStorage, "OT"
    stand_in.Rows, stand_in.Columns = header.Rows, header.Columns
    geometry: dict[Any, Any] = {
        keyword: functional_group(header, frame, group).get(keyword) or header.get(keyword)
        for keyword, group in _GEOMETRY.items()
    }
    # Without a place in the patient, a segmentation simply has its source's pixels.
    if (space := valid_text("FrameOfReferenceUID", header.get("FrameOfReferenceUID"))) and _is_sound(
        geometry
    ):
        stand_in.update(geometry)
        stand_in.FrameOfReferenceUID = space
    return Source(stand_in, header.SOPClassUID, frame if int(header.get("NumberOfFrames") or 1) > 1 else None)


def _is_sound(geometry: dict[str, Any]) -> bool:
    try:
        position, axes, spacing_mm, thickness_mm = (np.array(value, float) for value in geometry.values())
        axes = axes.reshape(2, 3)
        finite = np.isfinite(position.reshape(3)).all()
        sized = (spacing_mm.reshape(2) > 0).all() and thickness_mm.item() > 0
    except (TypeError, ValueError):
        return False
    return bool(finite and sized and np.allclose(axes @ axes.T, np.eye(2), atol=1e-4))


def identity(header: Dataset) -> Dataset:
    """Patient, study and instance. A detail that breaks DICOM's rules is left empty."""
    values: dict[Any, Any] = {keyword: str(header.get(keyword) or "") for keyword in _KEYS}
    values |= {keyword: valid_text(keyword, header.get(keyword)) for keyword in (*_DETAILS, *_OPTIONAL)}
    clean = Dataset()
    clean.update({keyword: text for keyword, text in values.items() if text or keyword not in _OPTIONAL})
    if clean.PatientSex not in ("M", "F", "O"):
        clean.PatientSex = ""
    if not all(str(element.value).isascii() for element in clean):
        clean.SpecificCharacterSet = "ISO_IR 192"
    return clean


def valid_text(keyword: str, value: object) -> str:
    """A single value as text if the attribute may hold it, and otherwise nothing."""
    vr, text = dictionary_VR(keyword), "" if isinstance(value, MultiValue) else str(value or "")
    with suppress(ValueError):
        validate_value(vr, text, config.RAISE)
        if parse := {"DA": DA, "TM": TM}.get(vr):  # the pattern alone allows a range, or 31 February
            parse(text)
        return text if text.isprintable() and "\\" not in text else ""
    return ""
