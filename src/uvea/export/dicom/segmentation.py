"""A mask as a DICOM segmentation."""

import hashlib
from collections.abc import Mapping
from copy import deepcopy

import highdicom as hd
import numpy as np
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from uvea import __version__
from uvea.angle.result import Label
from uvea.export.dicom.codes import CUP, DISC, WALL
from uvea.export.dicom.source import Source
from uvea.fundus.geometry import split_mask

_ANTERIOR = {
    Label.WALL: WALL,
    Label.IRIS: codes.SCT.Iris,
    Label.CILIARY_BODY: codes.SCT.CiliaryBody,
    Label.LENS: codes.SCT.Lens,
}


def segmentation(
    source: Source, mask: np.ndarray, modality: str, eye: str | None, models: Mapping[str, str], redrawn: bool
) -> Dataset | None:
    """A segment for each structure that the mask shows, if any. The disc includes the cup."""
    if modality == "fundus":
        structures: dict[Code, np.ndarray] = dict(zip((DISC, CUP), split_mask(mask), strict=True))
    else:
        structures = {code: mask == label for label, code in _ANTERIOR.items()}
    shown = {code: where for code, where in structures.items() if where.any()}
    if not shown:
        return None
    algorithm = hd.AlgorithmIdentificationSequence(
        "uvea", codes.DCM.ArtificialIntelligence, __version__, parameters=dict(models)
    )
    segments = [
        hd.seg.SegmentDescription(
            number,
            code.meaning,
            codes.SCT.AnatomicalStructure,
            code,
            "SEMIAUTOMATIC" if redrawn else "AUTOMATIC",
            algorithm,
            anatomic_regions=[codes.SCT.Eye],
        )
        for number, code in enumerate(shown, 1)
    ]
    # Each segment stays whole in memory, which makes highdicom's passes over them several times quicker.
    pixels = np.moveaxis(np.stack([*shown.values()]), 0, -1)[None].view(np.uint8)
    content = hashlib.sha256(mask.tobytes()).hexdigest()
    result = hd.seg.Segmentation(
        [source.stand_in],
        pixels,
        hd.seg.SegmentationTypeValues.BINARY,
        segments,
        content_label="UVEA",
        omit_empty_frames=False,
        **source.new_instance("segmentation", 901, (models, eye), content),
    )
    # highdicom shares this item with a list that must not be given a frame number.
    result.SourceImageSequence = deepcopy(result.SourceImageSequence)
    if eye:
        result.ImageLaterality = eye
    if "FrameOfReferenceUID" not in result:
        result.PatientOrientation = ""
    return result
