"""The DICOM objects for one analysed frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from uvea.export.dicom.capture import secondary_capture
from uvea.export.dicom.report import report
from uvea.export.dicom.segmentation import segmentation
from uvea.export.dicom.source import can_be_referred_to, encode, source_of
from uvea.export.table import Row
from uvea.images.image import EyeImage
from uvea.images.read import ImageFile


@dataclass(frozen=True)
class Findings:
    row: Row  # of results.csv
    angles: Sequence[Row]  # of angles.csv
    mask: np.ndarray | None  # at the input's size, with the values of a mask's PNG
    models: Mapping[str, str]  # the digest of each task's model


def dicom_files(file: ImageFile, image: EyeImage, findings: Findings) -> dict[str, bytes]:
    """The bytes of `sr`, of `seg` if anything is outlined, and of `sc` if the input is no DICOM instance."""
    row, files = findings.row, {}
    if file.header is not None and can_be_referred_to(file.header):
        source = source_of(file.header, image.frame)
    else:
        capture = secondary_capture(file, image)
        source, files["sc"] = source_of(capture, 0), encode(capture)
    evidence, redrawn = [], row.get("review") == "corrected" and row["modality"] == "fundus"
    if findings.mask is not None and (
        outlined := segmentation(
            source, findings.mask, row["modality"], row.get("eye"), findings.models, redrawn
        )
    ):
        files["seg"] = source.encode(outlined)
        evidence.append(outlined)
    remarks = ["For research use, not a diagnosis.", image.note]
    if "eye" in row and not image.eye:
        remarks.append("Left or right eye was judged from the anatomy.")
    if "review" in row:
        remarks.append(f"A person reviewed this result, and {row['review']} it.")
    files["sr"] = source.encode(report(source, row, findings.angles, remarks, findings.models, evidence))
    return files
