"""The default method: match patterns of vessels, bend the map to the retina, and then doubt it."""

import numpy as np

from uvea.registration.quality import Alignment, compare_fields
from uvea.registration.refine import (
    MIN_ANCHORS,
    Agreement,
    Patches,
    Refined,
    rough_mapping,
    settle,
    vessel_patches,
)
from uvea.registration.retina import Retina
from uvea.registration.search import Patterns, candidates

_MIN_AGREEMENT, _SURE_AGREEMENT = 0.5, 0.7
_MAX_UNCERTAINTY = 0.008  # field units: 4 px in 1024
_MIN_DICE = 0.55
_MAX_ADRIFT = 0.08
_ROUNDS = 4
_MAX_STRETCH = 1.45
_DETAIL_REACH_PX = 8
_UNLIKE = (
    "the vessels do not match: check that both show the same part of the same eye, and neither is mirrored"
)


def align(fixed: Retina, ours: Patterns, moving: Retina, theirs: Patterns) -> Alignment:
    coarse, medium = vessel_patches(fixed, moving, halved=True), vessel_patches(fixed, moving)
    best: Refined | None = None
    agreement = Agreement()
    for matches in candidates(ours, theirs):
        mapping, before = rough_mapping(matches), 0
        # Each round holds the map a little farther from the first matches.
        for _ in range(_ROUNDS):
            refined = settle(coarse, mapping, 8)
            if (refined := refined and settle(medium, refined.mapping, 3)) is None:
                break
            mapping, found = refined.mapping, medium.agreement(refined.mapping)
            if found.share > agreement.share:
                best, agreement = refined, found
            if not found.adrift or found.count < max(1.03 * before, MIN_ANCHORS) or found.share < 0.25:
                break
            before = found.count
        if agreement.share >= _SURE_AGREEMENT:
            break
    figures = {"matches": agreement.count, "agreement": agreement.share, "adrift": agreement.adrift}
    if best is None or agreement.share < _MIN_AGREEMENT:
        return Alignment(_UNLIKE, figures=figures)
    if agreement.adrift > _MAX_ADRIFT:
        reason = (
            "the vessels match in only part of the overlap: check for a shadow, a lesion or a montage's seam"
        )
        return Alignment(reason, figures=figures)

    detail = Patches(fixed, moving, (fixed.detail, moving.detail), _DETAIL_REACH_PX)
    best = settle(detail, best.mapping, 4) or best
    region, shared = compare_fields(fixed, moving, best.mapping)
    # Round any two discs a few thick vessels can be made to match, but then the rest lie apart.
    if not len(region) or (agreement.share < _SURE_AGREEMENT and shared["vessel_dice"] < _MIN_DICE):
        return Alignment(_UNLIKE, figures=figures)
    uncertainty = float(np.quantile(best.uncertainty(region), 0.9))
    radius_px = fixed.square[1]
    figures |= shared | {"residual_px": best.residual * radius_px}
    figures["uncertainty_px"] = uncertainty * shared["field_scale"] * radius_px
    slopes = best.mapping.slopes(region)
    stretches = np.linalg.svd(slopes, compute_uv=False)
    reason = ""
    if np.linalg.det(slopes).min() <= 0 or stretches.max() > _MAX_STRETCH * stretches.min():
        reason = "the fit distorts the picture more than a camera can: check that neither was stretched"
    elif uncertainty * shared["field_scale"] > _MAX_UNCERTAINTY:
        reason = (
            "too few vessels match to hold the whole overlap in place: use sharper pictures, or more overlap"
        )
    return Alignment(reason, best.mapping, region, figures)
