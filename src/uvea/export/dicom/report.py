"""Rows of results as a DICOM measurement report (TID 1500)."""

from collections.abc import Mapping, Sequence

import numpy as np
from highdicom import sr
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes

from uvea import __version__
from uvea.export.dicom.codes import ANSWERS, NUMBERS, SIDES, SPUR, VERDICTS, unit
from uvea.export.dicom.source import Source, derived_uid
from uvea.export.table import Row

_CONTAINS = sr.RelationshipTypeValues.CONTAINS


def report(
    source: Source,
    row: Row,
    angles: Sequence[Row],
    remarks: Sequence[str],
    models: Mapping[str, str],
    evidence: Sequence[Dataset],
) -> Dataset:
    """A group of measurements for the image, and one for each angle. What is blank in a row is left out."""
    named = {"Optic nerve head" if row["modality"] == "fundus" else "Anterior chamber": row}
    named |= {f"Angle on the {angle['side']} of the image": angle for angle in angles}
    # Not the file's name or the mask's: the same image is the same report wherever it lies.
    keys = (*NUMBERS, *VERDICTS, "reason", "basis", "eye", "side", "spur_x_px", "spur_y_px")
    content = [[each.get(key) for key in keys] for each in named.values()], remarks
    outlines = [each.SOPInstanceUID for each in evidence]
    instance = source.new_instance("measurements", 902, models, (content, outlines))
    algorithm = sr.AlgorithmIdentification("uvea", __version__, [f"{task}={v}" for task, v in models.items()])
    groups = []
    for name, values in named.items():
        group = sr.MeasurementsAndQualitativeEvaluations(
            sr.TrackingIdentifier(derived_uid(instance["sop_instance_uid"], name), name),
            algorithm_id=algorithm,
            finding_sites=[sr.FindingSite(codes.SCT.Eye, SIDES.get(row.get("eye", "")))],
            measurements=[
                sr.Measurement(code, float(values[key]), unit(key))
                for key, code in NUMBERS.items()
                if key in values
            ],
            qualitative_evaluations=[
                sr.QualitativeEvaluation(code, ANSWERS[values[key]])
                for key, code in VERDICTS.items()
                if key in values
            ],
            source_images=[sr.SourceImageForMeasurementGroup.from_source_image(source.stand_in)],
        )
        comments = [values.get("reason"), "basis" in values and f"Basis of the calls: {values['basis']}"]
        comments += remarks if values is row else ()
        group[0].ContentSequence.extend(
            [sr.TextContentItem(codes.DCM.Comment, text, _CONTAINS) for text in comments if text]
        )
        if "spur_x_px" in values:
            group[0].ContentSequence.append(_spur(source, values))
        groups.append(group)
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("uvea", __version__), name="uvea")
    context = sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device))
    root = sr.MeasurementReport(context, codes.SCT.ImagingProcedure, groups)
    document = sr.ComprehensiveSR([source.stand_in, *evidence], root[0], is_complete=True, **instance)
    if not repr(content).isascii():
        document.SpecificCharacterSet = "ISO_IR 192"
    return document


def _spur(source: Source, angle: Row) -> sr.ScoordContentItem:
    point = np.array([[angle["spur_x_px"], angle["spur_y_px"]]]) + 0.5  # DICOM counts from a pixel's corner
    item = sr.ScoordContentItem(SPUR, sr.GraphicTypeValues.POINT, point, relationship_type=_CONTAINS)
    item.ContentSequence = sr.ContentSequence([sr.SourceImageForRegion.from_source_image(source.stand_in)])
    return item
