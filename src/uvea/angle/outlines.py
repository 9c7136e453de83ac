"""Sub-pixel outlines of the tissues in a mask."""

from dataclasses import dataclass

import cv2
import numpy as np

from uvea.angle.result import Label

STEP_MM = 0.005
_MOST_PIECES = 8
_SPECK_SHARE = 0.02  # of the area of the tissue's largest piece
_SMOOTHING_PX = 3.0
# Freeman's chain codes, anticlockwise on screen from east, and the code of each (dy + 1, dx + 1).
_STEPS = np.array([(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)])
_CODES = np.array([[3, 2, 1], [4, 0, 0], [5, 6, 7]])


@dataclass(frozen=True, eq=False)
class Ring:
    """A closed outline, anticlockwise on screen: it runs rightwards along the underside of its tissue."""

    xy: np.ndarray
    cut: np.ndarray  # True where the picture ends, and the tissue may not

    def nearest(self, point: np.ndarray) -> tuple[int, float]:
        distances = np.hypot(*(self.xy - point).T)
        index = int(distances.argmin())
        return index, float(distances[index])

    def walk(self, start: int, stop: int, direction: int) -> np.ndarray:
        """The points from one index to another, ending early at a cut."""
        size = len(self.xy)
        indices = (start + direction * np.arange((direction * (stop - start)) % size + 1)) % size
        cuts = np.flatnonzero(self.cut[indices])
        return self.xy[indices[: cuts[0]] if len(cuts) else indices]

    def mirrored(self) -> "Ring":
        return Ring(self.xy[::-1] * (-1, 1), self.cut[::-1])

    def resampled(self) -> "Ring":
        """With points at most STEP_MM apart, evenly."""
        # Starting from the outermost point gives a mirror image the same samples.
        start = np.hypot(*(self.xy - self.xy.mean(axis=0)).T).argmax()
        closed = np.column_stack([self.xy, self.cut]).take(
            start + np.arange(len(self.xy) + 1), 0, mode="wrap"
        )
        arc = arc_lengths(closed[:, :2])
        stations = np.linspace(0, arc[-1], int(arc[-1] / STEP_MM) + 3, endpoint=False)
        x, y, cut = (np.interp(stations, arc, column) for column in closed.T)
        return Ring(np.column_stack([x, y]), cut > 0)


Outlines = dict[Label, list[Ring]]


def arc_lengths(points: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])


def nearest_ring(rings: list[Ring], point: np.ndarray) -> Ring:
    return min(rings, key=lambda ring: ring.nearest(point)[1])


def trace_outlines(mask: np.ndarray, visible: np.ndarray | None, labels: list[Label]) -> Outlines:
    """The pieces of each tissue, in pixels, largest first. Holes and specks are ignored."""
    outlines: Outlines = {label: [] for label in Label}
    for label in labels:
        contours, _ = cv2.findContours(
            (mask == int(label)).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        areas = np.array([cv2.contourArea(contour) for contour in contours])
        for index in np.argsort(-areas)[:_MOST_PIECES]:
            if areas[index] >= max(_SPECK_SHARE * areas.max(), 9):
                outlines[label].append(_ring(contours[index][:, 0], mask.shape, visible))
    return outlines


def _ring(chain: np.ndarray, shape: tuple[int, ...], visible: np.ndarray | None) -> Ring:
    # OpenCV gives the centres of the outermost pixels, half a pixel inside the tissue. The neighbours that it
    # passed over between arriving at a pixel and leaving it are outside, so the edge is halfway to each.
    behind, ahead = (_CODES[tuple((np.roll(chain, shift, axis=0) - chain + 1).T[::-1])] for shift in (1, -1))
    turns = np.arange(1, 8)
    codes = (behind[:, None] + turns) % 8
    pixel, turn = np.nonzero((turns <= (ahead - behind - 1)[:, None] % 8) & (codes % 2 == 0))
    outward = _STEPS[codes[pixel, turn]]
    beyond = chain[pixel] + outward
    cut = ((beyond < 0) | (beyond >= shape[::-1])).any(axis=1)
    if visible is not None:
        cut[~cut] = ~visible[beyond[~cut, 1], beyond[~cut, 0]]
    edge = chain[pixel] + outward / 2

    # Smoothing the residue too keeps curves from shrinking. The true edge is within half a pixel, which
    # keeps corners.
    once = _smoothed(edge)
    return Ring(edge + np.clip(once + _smoothed(edge - once) - edge, -0.5, 0.5), cut)


def _smoothed(points: np.ndarray) -> np.ndarray:
    reach = int(4 * _SMOOTHING_PX)
    wrapped = points.take(np.arange(-reach, len(points) + reach), axis=0, mode="wrap")
    return cv2.GaussianBlur(wrapped, (1, 2 * reach + 1), 0, sigmaY=_SMOOTHING_PX)[reach:-reach]
