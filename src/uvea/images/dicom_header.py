"""What a DICOM header says of its image. No text of the header is ever passed on, bar the record number."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pydicom import uid
from pydicom.dataset import Dataset

from uvea.images.image import Box, Eye, Modality, Refraction

# SNOMED CT codes with their old SRT forms, from PS3.16 context groups 244, 4200, 4202 and 4209.
_SIDES = {"7771000": "L", "G-A101": "L", "24028007": "R", "G-A100": "R", "51440002": "B", "G-A102": "B"}
_DYES = {"350086004", "C-B02CC", "7292004", "C-B0156"}  # fluorescein, indocyanine green
_FUNDUS_CAMERA = {"409898007", "R-1021A"}
_OUTER_CAMERAS = {
    "409903006",
    "R-1021B",
    "409899004",
    "R-1021C",
    "397522002",
    "A-00FCA",
    "420827006",
    "A-00FF4",
}
_ANTERIOR = {
    *("31636006", "T-AA050"),  # anterior chamber
    *("28726007", "T-AA200"),  # cornea
    *("41296002", "T-AA500"),  # iris
    *("29534007", "T-AA400"),  # ciliary body
    *("78076003", "T-AA700"),  # lens
}
_POSTERIOR = {
    *("5665001", "T-AA610"),  # retina
    *("81016008", "T-AA630"),  # optic nerve head
    *("67046006", "T-AA621"),  # fovea
    *("68703001", "T-AA310"),  # choroid
}
_ANTERIOR_WORDS = re.compile(r"\b(anterior|cornea|angle|iris|as oct|ubm)")
_POSTERIOR_WORDS = re.compile(r"\b(posterior|macula|retina|fovea|onh\b|optic (disc|nerve)|rnfl)")
_OTHER_LIGHT_WORDS = re.compile(r"\b(ir|infrared|faf|autofluorescence|fa|ffa|icga?)\b")
_EYE_PARTS = re.compile(
    "EYE|ORBIT|OCUL|OPHTH|OPTIC|CORNEA|SCLERA|IRIS|RETINA|CHOROID|FUNDUS|ANTERIOR|HEAD|FACE"
)
_OTHER_ULTRASOUND = re.compile(r"ABDOM|BREAST|CARDI|CHEST|FETAL|GYNEC|OBSTET|PELVIC|THYROID|VASCULAR|T[ET]E$")
_RADIOLOGY = {
    "CT",
    "MR",
    "CR",
    "DX",
    "MG",
    "NM",
    "PT",
    "XA",
    "RF",
    "RTIMAGE",
    "RTDOSE",
    "PX",
    "IO",
    "SM",
    "IVUS",
}
_WIDE_FIELD = {
    uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage,
    uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage,
}
_COARSEST_UBM_MM = 0.1  # a pixel; UBM resolves 0.025 to 0.05 mm
_CENTIMETRES = 3


class Scale(NamedTuple):
    spacing_mm: tuple[float, float] | None = None
    box_px: Box | None = None
    note: str = ""


def sop_class(dataset: Dataset) -> uid.UID:
    return uid.UID(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID") or "")


def other_content(dataset: Dataset) -> str | None:
    """What the image is, if the header shows it to be something that uvea does not measure."""
    kind, image_type = _kind(dataset), _values(dataset.get("ImageType"))
    if sop_class(dataset) in _WIDE_FIELD:
        return "a wide-field image"
    if kind in _RADIOLOGY:
        return f"an image of modality {kind}"
    if kind in ("SEG", "OPM", "OPTENF", "OPV"):
        return "a map or a segmentation"
    if (part := dataset.get("BodyPartExamined")) and not _EYE_PARTS.search(str(part).upper()):
        return "an image of another part of the body"
    if kind == "OPT" and _segment(dataset) == "posterior":
        return "an OCT scan of the retina"
    if kind == "US":
        if any(_OTHER_ULTRASOUND.search(value) for value in image_type[2:3]):
            return "an ultrasound scan of another part of the body"
        steps_mm = [min(step) for region in _tissue_regions(dataset) if (step := _region_spacing_mm(region))]
        if steps_mm and min(steps_mm) > _COARSEST_UBM_MM:
            return "an ultrasound scan too coarse to be biomicroscopy"
    if kind == "OP":
        if {"FA", "ICG"} & set(image_type) or _DYES & _codes(dataset, "ContrastBolusAgentSequence"):
            return "an angiogram"
        if {"RED", "BLUE"} & set(image_type) or (
            dataset.SamplesPerPixel == 1 and _OTHER_LIGHT_WORDS.search(_description(dataset))
        ):
            return "an infrared, fluorescence or single-colour image"
        if _OUTER_CAMERAS & _codes(dataset, "AcquisitionDeviceTypeCodeSequence") or _ANTERIOR & _regions(
            dataset
        ):
            return "a photograph of the front of the eye"
    return None


def modality(dataset: Dataset) -> Modality | None:
    """None leaves the decision to the pixels."""
    kind = _kind(dataset)
    if kind == "OP" and dataset.SamplesPerPixel == 3:
        return "fundus" if _FUNDUS_CAMERA & _codes(dataset, "AcquisitionDeviceTypeCodeSequence") else None
    if kind in ("OPT", "US") and _segment(dataset) == "anterior":
        if kind == "OPT":
            return "asoct"
        if _ANTERIOR & _regions(dataset) or "ubm" in _description(dataset).split():
            return "ubm"  # "anterior" alone could be any organ's
    return None


def eye(dataset: Dataset, frame: int) -> tuple[Eye | None, str]:
    """The side, and a note if the header contradicts itself."""
    anatomy = functional_group(dataset, frame, "FrameAnatomySequence")
    stated = {dataset.get("ImageLaterality"), anatomy.get("FrameLaterality"), dataset.get("Laterality")}
    for owner in (dataset, anatomy):
        for name in ("AnatomicRegion", "PrimaryAnatomicStructure"):
            for item in owner.get(f"{name}Sequence") or ():
                stated |= {_SIDES.get(code) for code in _codes(item, f"{name}ModifierSequence")}
    if {"L", "R"} <= stated:
        return None, "The header names both the left and the right eye, so it was not used for the side."
    if dataset.get("ImageLaterality") == "B" and not anatomy.get("FrameLaterality"):
        return None, ""
    return "L" if "L" in stated else "R" if "R" in stated else None, ""


def refraction(dataset: Dataset) -> Refraction | None:
    """DICOM has no attribute for it, so only plain words count."""
    fields = ("ImageType", "DerivationDescription", "SeriesDescription", "ImageComments")
    words = re.sub("[^a-z]+", " ", " ".join(str(dataset.get(name, "")) for name in fields).lower())
    if re.search(
        r"\b(not|no|without|non) (dewarp|refraction correct)|refraction (raw|uncorrected|not corrected)",
        words,
    ):
        return "raw"
    return (
        "corrected" if re.search(r"\bdewarped|refraction corrected|corrected for refraction", words) else None
    )


def clock_hour(dataset: Dataset, frame: int) -> float | None:
    """Where a line scan ends, from its place on the reference picture of the eye."""
    place = functional_group(dataset, frame, "OphthalmicFrameLocationSequence")
    ends = _values(place.get("ReferenceCoordinates"))
    if len(ends) != 4 or place.get("OphthalmicImageOrientation") != "LINEAR":
        return None
    top, left, bottom, right = map(float, ends)
    hour = math.degrees(math.atan2(right - left, top - bottom)) / 30 % 12
    return hour if math.hypot(right - left, top - bottom) > 0 else None


def scale(dataset: Dataset, frame: int) -> Scale:
    if sop_class(dataset) in _WIDE_FIELD:  # its scale varies over the image
        return Scale()
    if regions := list(_tissue_regions(dataset)):
        return _ultrasound_scale(dataset, regions)
    measures = functional_group(dataset, frame, "PixelMeasuresSequence")
    row_first = _values(measures.get("PixelSpacing") or dataset.get("PixelSpacing"))
    if not row_first:
        return Scale()
    spacing_mm = _spacing_mm(reversed(row_first))
    return Scale(
        spacing_mm, note="" if spacing_mm else "The header's pixel spacing is invalid and was not used."
    )


def record_number(dataset: Dataset) -> str | None:
    """What tells this patient from others. Anonymisers' placeholders would merge strangers."""
    number = str(dataset.get("PatientID") or "").strip()
    if re.fullmatch(r"|0+|anon(ymous|ymi[sz]ed)?|unknown|none|n/?a|removed", number, re.IGNORECASE):
        return None
    return f"{dataset.get('IssuerOfPatientID') or ''}\\{number}"


def _ultrasound_scale(dataset: Dataset, regions: list[Dataset]) -> Scale:
    corners = ("MinX0", "MinY0", "MaxX1", "MaxY1")
    lefts, tops, rights, bottoms = ([r.get(f"RegionLocation{c}") or 0 for r in regions] for c in corners)
    if max(rights) > dataset.Columns or max(bottoms) > dataset.Rows:  # one past the edge is common
        return Scale(
            note="The image was resized after it was calibrated, so the header's scale was not used."
        )
    box_px = (
        min(lefts),
        min(tops),
        min(max(rights), dataset.Columns - 1),
        min(max(bottoms), dataset.Rows - 1),
    )
    spacings_mm = {_region_spacing_mm(region) for region in regions}
    if len(spacings_mm) > 1:
        return Scale(None, box_px, "The screen shows scans at different scales, so neither scale was used.")
    return Scale(spacings_mm.pop(), box_px)


def _tissue_regions(dataset: Dataset) -> Iterator[Dataset]:
    for region in dataset.get("SequenceOfUltrasoundRegions") or ():
        units = region.get("PhysicalUnitsXDirection"), region.get("PhysicalUnitsYDirection")
        if region.get("RegionSpatialFormat") == 1 and units == (_CENTIMETRES, _CENTIMETRES):
            yield region


def _region_spacing_mm(region: Dataset) -> tuple[float, float] | None:
    return _spacing_mm(10 * abs(region.get(f"PhysicalDelta{axis}") or 0) for axis in "XY")


def _spacing_mm(values: Iterable[Any]) -> tuple[float, float] | None:
    try:
        x, y = map(float, values)
    except ValueError:
        return None
    return (x, y) if 0 < x < math.inf and 0 < y < math.inf else None


def _kind(dataset: Dataset) -> str:
    name = sop_class(dataset).name
    for words, kind in (
        ("Ophthalmic Photography", "OP"),
        ("Ophthalmic Tomography", "OPT"),
        ("Ultrasound", "US"),
    ):
        if words in name:
            return kind
    kind = str(dataset.get("Modality") or "")
    return "OPT" if kind == "OCT" else kind


def _segment(dataset: Dataset) -> str | None:
    """Anterior or posterior, by the codes or else by the description, where only one of them is named."""
    regions, words = _regions(dataset), _description(dataset)
    for anterior, posterior in (
        (_ANTERIOR & regions, _POSTERIOR & regions),
        (_ANTERIOR_WORDS.search(words), _POSTERIOR_WORDS.search(words)),
    ):
        if bool(anterior) != bool(posterior):
            return "anterior" if anterior else "posterior"
    return None


def _regions(dataset: Dataset) -> set[str]:
    owners = dataset, functional_group(dataset, 0, "FrameAnatomySequence")
    names = "AnatomicRegionSequence", "PrimaryAnatomicStructureSequence"
    return {code for owner in owners for name in names for code in _codes(owner, name)}


def _description(dataset: Dataset) -> str:
    text = f"{dataset.get('SeriesDescription', '')} {dataset.get('ProtocolName', '')}"
    return re.sub("[^a-z]+", " ", text.lower())


def _codes(dataset: Dataset, sequence: str) -> set[str]:
    return {str(item.get("CodeValue")) for item in dataset.get(sequence) or ()}


def functional_group(dataset: Dataset, frame: int, sequence: str) -> Dataset:
    """The frame's own item, or else the shared one, or else an empty one."""
    for groups, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        items = dataset.get(groups) or ()
        if index < len(items) and (group := items[index].get(sequence)):
            return group[0]
    return Dataset()


def _values(value: Any) -> list[str]:
    """pydicom gives a lone value bare, and several as a list."""
    return [] if not value else [str(value)] if isinstance(value, str | float) else [str(v) for v in value]
