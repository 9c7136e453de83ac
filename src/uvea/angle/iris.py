"""The shape of the iris: thickness, curvature, area and insertion."""

import numpy as np

from uvea.angle.landmarks import Iris, Landmarks
from uvea.angle.sections import Axes, angle_deg, leaves_circle
from uvea.angle.sheet import Sheet, Unmeasurable, need

_SHORT = "the iris is too short, or too little of it is in view"
_ENOUGH_MM, _LONG_IRIS_MM, _BOW_ERROR_MM = 2.5, 4.3, 0.02


def measure_iris(marks: Landmarks, sheet: Sheet) -> None:
    iris, spur = marks.iris, marks.spur
    for microns in (500, 750, 2000):
        with sheet.attempt(f"it{microns}_mm"):
            point = _crossing(iris.front, spur, microns / 1000)
            distances_mm = np.hypot(*(iris.back - point).T)
            if iris.flaw and distances_mm.argmin() == len(iris.back) - 1:
                raise Unmeasurable(_SHORT)
            sheet[f"it{microns}_mm"] = distances_mm.min()

    root = (iris.front[0] + iris.back[0]) / 2
    for name, centre, radius_mm in (
        ("iris_chord500_mm", spur, 0.5),
        ("iris_chord750_mm", spur, 0.75),
        ("iris_root_chord500_mm", root, 0.5),
    ):
        with sheet.attempt(name):
            sheet[name] = np.hypot(
                *(_crossing(iris.front, centre, radius_mm) - _crossing(iris.back, centre, radius_mm))
            )

    with sheet.attempt("iris_insertion_mm"):
        ahead_mm, below_mm = Axes.through(spur, marks.wall_point(0.25)).uv(iris.front[0])
        sheet["iris_insertion_mm"] = np.copysign(np.hypot(ahead_mm, below_mm), -ahead_mm)

    with sheet.attempt("iris_root_bend_deg"):
        knee, beyond = (_crossing(iris.back, iris.back[0], radius_mm) for radius_mm in (0.75, 1.75))
        sheet["iris_root_bend_deg"] = angle_deg(2 * knee - iris.back[0], knee, beyond)

    with sheet.attempt("iris_curvature_mm", "iris_area_mm2"):
        iris.need_whole()
        sheet["iris_curvature_mm"] = _curvature_mm(iris.back)
        sheet["iris_area_mm2"] = _area_mm2(iris, spur)
    cut_at_mm = np.hypot(*(iris.ring.xy[iris.ring.cut] - spur).T)
    if (
        len(cut_at_mm)
        and min(cut_at_mm.min(), seen_mm := np.hypot(*(iris.back[-1] - iris.back[0]))) > _ENOUGH_MM
    ):
        # The rest of an arch can only raise it, and a circular one by the square of the length at most.
        bow_mm = _curvature_mm(iris.back)
        sheet["least_curvature_mm"] = bow_mm
        sheet["most_curvature_mm"] = max(bow_mm, 0) * max(_LONG_IRIS_MM / seen_mm, 1) ** 2 + _BOW_ERROR_MM


def _crossing(surface: np.ndarray, centre: np.ndarray, radius_mm: float) -> np.ndarray:
    if np.hypot(*(surface - centre).T).min() >= radius_mm:
        raise Unmeasurable("its circle does not reach both surfaces of the iris")
    return need(leaves_circle(surface, centre, radius_mm), _SHORT)


def _curvature_mm(back: np.ndarray) -> float:
    u, v = Axes.through(back[0], back[-1]).uv(back)
    # Masks round off both corners, so the chord's ends are taken from the surface just short of them.
    ends = [
        np.polyval(np.polyfit(u[near], v[near], 1), u[end])
        for end, near in ((0, np.s_[4:24]), (-1, np.s_[-24:-4]))
    ]
    bow_mm = np.interp(u, u[[0, -1]], ends) - v
    return float(bow_mm[np.abs(bow_mm).argmax()])


def _area_mm2(iris: Iris, spur: np.ndarray) -> float:
    # Green's theorem, with all that lies behind the spur flattened onto the line through it.
    u, v = iris.axes.at(spur).uv(iris.ring.xy)
    u = np.maximum(u, 0)
    return float(np.sum((np.roll(u, -1) - u) * (np.roll(v, -1) + v)) / 2)
