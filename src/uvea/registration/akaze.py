"""The published pipeline (He et al.): vessel maps, AKAZE, distance ratio, a RANSAC homography and gates."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from uvea.registration.mapping import Mapping
from uvea.registration.quality import Alignment, compare_fields
from uvea.registration.retina import MAP_PX, Retina, from_px

AKAZE_MAP_PX = 2 * MAP_PX
_RATIO = 0.8
_RANSAC_PX = 4
_MIN_INLIERS = 8
_SCALES = (0.8, 1.3)
_MAX_TURN_DEG = 30  # the paper's 4 radians exclude nothing
_MIN_DICE = 0.5


@dataclass(frozen=True, eq=False)
class Keypoints:
    points: np.ndarray = field(repr=False)
    descriptors: np.ndarray = field(repr=False)


def find_keypoints(retina: Retina) -> Keypoints:
    akaze = getattr(cv2, "AKAZE", None) or cv2.xfeatures2d.AKAZE  # moved in OpenCV 5
    found, descriptors = akaze.create().detectAndCompute(retina.vessels, None)
    points_px = np.array([each.pt for each in found]).reshape(-1, 2)
    return Keypoints(from_px(points_px, AKAZE_MAP_PX), descriptors)


def align(fixed: Retina, ours: Keypoints, moving: Retina, theirs: Keypoints) -> Alignment:
    too_few = Alignment("too few keypoints match: check that both show the same eye")
    if min(len(ours.points), len(theirs.points)) < _MIN_INLIERS:
        return too_few
    nearest = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(ours.descriptors, theirs.descriptors, k=2)
    kept = [first for first, second in nearest if first.distance < _RATIO * second.distance]
    if len(kept) < _MIN_INLIERS:
        return too_few
    here, there = ours.points[[m.queryIdx for m in kept]], theirs.points[[m.trainIdx for m in kept]]
    matrix, inliers = cv2.findHomography(here, there, cv2.RANSAC, 2 * _RANSAC_PX / AKAZE_MAP_PX)
    if matrix is None or inliers.sum() < _MIN_INLIERS:
        return too_few
    mapping, used = Mapping.homography(matrix), inliers.ravel() > 0
    region, figures = compare_fields(fixed, moving, mapping)
    if not len(region):
        return too_few
    residual = np.median(np.hypot(*(mapping(here[used]) - there[used]).T))
    figures |= {"matches": int(used.sum()), "residual_px": float(residual * fixed.square[1])}
    reason = ""
    if not _SCALES[0] <= figures["field_scale"] <= _SCALES[1]:
        reason = f"the scale is {figures['field_scale']:.2f}, outside {_SCALES[0]} to {_SCALES[1]}"
    elif abs(figures["rotation_deg"]) > _MAX_TURN_DEG:
        reason = f"the turn is {abs(figures['rotation_deg']):.0f} degrees, above {_MAX_TURN_DEG}"
    elif figures["vessel_dice"] < _MIN_DICE:
        reason = f"the vessels' Dice is {figures['vessel_dice']:.2f}, below {_MIN_DICE}"
    return Alignment(reason and f"{reason}: try the default method", mapping, region, figures)
