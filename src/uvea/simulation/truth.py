"""Exact biometry, read from an eye's curves.

This shares definitions with uvea.angle but no geometry: it never sees a pixel, so each checks the other.
Points are (r, z) in one half of the eye, in millimetres.
"""

from typing import Any

import numpy as np

from uvea.angle.criteria import CONTACT_GAP_MM, call_closure, call_mechanisms
from uvea.angle.result import AngleResult, AnteriorResult, Side
from uvea.simulation.anatomy import R_MM, STEP_MM, X_MM, Eye, HalfEye, Layer, mirror_join

Values = dict[str, Any]
_RAY_MM = np.arange(0.0005, 3, 0.001)


def true_biometry(eye: Eye, spurs_px: dict[Side, tuple[float, float]], *, ubm: bool) -> AnteriorResult:
    """Every measure of the angles whose spur is in view, even where the picture ends short of it."""
    chamber = _chamber(eye) if len(spurs_px) == 2 else {}
    angles = []
    for side, (x_px, y_px) in spurs_px.items():
        half = getattr(eye, side)
        values = _opening(half) | _iris(half)
        if ubm:
            values |= _behind_iris(half, None if eye.implant else eye.lens)
        angle = AngleResult(side=side, spur_x_px=x_px, spur_y_px=y_px, **_plain(values))
        angles.append(
            call_mechanisms(call_closure(angle), ubm=ubm, lens_vault_mm=chamber.get("lens_vault_mm"))
        )
    return AnteriorResult(angles=tuple(angles), **chamber)


def _chamber(eye: Eye) -> Values:
    left, right = eye.left.spur_mm * (-1, 1), eye.right.spur_mm
    middle, across = (left + right) / 2, _unit(right - left)

    def on_bisector(curve: np.ndarray) -> float:
        """How far in front of the spur line a curve cuts its perpendicular bisector."""
        centre = np.abs(X_MM) < 2
        offsets = np.column_stack([X_MM, curve])[centre] - middle
        return np.interp(0, offsets @ across, offsets @ (across[1], -across[0]))

    roof = eye.across(lambda half: half.wall.roof)
    tips = [_at(half.iris.front, half.iris.tip) for half in (eye.left, eye.right)]
    values = {
        "acw_mm": np.linalg.norm(right - left),
        "pupil_mm": np.linalg.norm(tips[1] - tips[0] * (-1, 1)),
        "cct_mm": on_bisector(eye.across(lambda half: half.wall.outer)) - on_bisector(roof),
    }
    if not eye.implant:
        lens = mirror_join(eye.lens.front, eye.lens.front)
        floor = np.minimum(eye.across(lambda half: half.iris.front), lens)
        inside = eye.across(lambda half: R_MM[half.wall.root] >= R_MM)
        values["acd_mm"] = on_bisector(roof) - on_bisector(lens)
        values["lens_vault_mm"] = np.max((np.column_stack([X_MM, lens]) - middle) @ (across[1], -across[0]))
        values["aca_mm2"] = np.sum((floor - roof)[inside]) * STEP_MM
    return _plain(values)


def _opening(half: HalfEye) -> Values:
    wall, spur = half.wall, half.spur_mm
    span = slice(half.iris.tip, wall.root + 1)
    r_mm, roof, iris = R_MM[span], wall.roof[span], half.iris.front[span]
    forward = _trace(wall.roof, wall.spur, half.iris.tip)
    slope = np.gradient(roof, STEP_MM)
    touching = ((iris - roof) / np.hypot(1, slope) < CONTACT_GAP_MM) & (r_mm < spur[0])
    values: Values = {"itc_mm": np.sum(np.hypot(1, slope[touching])) * STEP_MM}

    for microns in (250, 500, 750):
        point = _at_distance(forward, spur, microns / 1000)
        along = _unit(point - spur)
        normal = np.array([along[1], -along[0]])
        hits = _inside(point, normal, half.iris.front, half.iris.back)
        if not len(hits):
            continue
        aod_mm = hits[0] if hits[0] >= CONTACT_GAP_MM else 0.0
        values[f"aod{microns}_mm"] = aod_mm
        if microns == 250:
            continue
        # The lines square to the wall at the spur and at the point, as depths over r.
        rear, fore = (end[1] - (r_mm - end[0]) * along[0] / along[1] for end in (spur, point))
        top = np.maximum(roof, fore)
        values[f"ara{microns}_mm2"] = np.sum(np.maximum(iris - top, 0)) * STEP_MM
        values[f"tisa{microns}_mm2"] = np.sum(np.maximum(np.minimum(iris, rear) - top, 0)) * STEP_MM
        foot = point + aod_mm * normal
        recess = _at(wall.roof, half.iris.tip + int(np.argmax((iris - roof < 1e-6) & (r_mm > point[0]))))
        values[f"tia{microns}_deg"] = _angle_deg(point, recess, foot) if aod_mm else 0.0
        values[f"spur_angle{microns}_deg"] = _angle_deg(point, spur, foot)
    return values


def _iris(half: HalfEye) -> Values:
    iris, spur = half.iris, half.spur_mm
    front, back = _trace(iris.front, half.wall.root, iris.tip), _trace(iris.back, half.heel, iris.tip)
    values: Values = {"iris_insertion_mm": np.linalg.norm(front[0] - spur)}
    for microns in (500, 750, 2000):
        if (point := _crossing(front, spur, microns / 1000)) is not None:
            values[f"it{microns}_mm"] = np.linalg.norm(back - point, axis=1).min()
    circles = {
        "chord500": (spur, 0.5),
        "chord750": (spur, 0.75),
        "root_chord500": ((front[0] + back[0]) / 2, 0.5),
    }
    for name, circle in circles.items():
        ends = _crossing(front, *circle), _crossing(back, *circle)
        if ends[0] is not None and ends[1] is not None:
            values[f"iris_{name}_mm"] = np.linalg.norm(ends[0] - ends[1])

    # The margin is rounded, so the chord ends where that rounding faces half inwards and half back.
    chord = _unit(back[-1] - back[0])
    margin = int(np.argmax(back[:, 0] < back[-1, 0] + 0.3))
    end = margin + int(np.argmax(back[margin:] @ (chord[0] + chord[1], chord[1] - chord[0])))
    chord = _unit(back[end] - back[0])
    bow_mm = (back[: end + 1] - back[0]) @ (-chord[1], chord[0])
    values["iris_curvature_mm"] = bow_mm[np.argmax(np.abs(bow_mm))]

    knee, beyond = _crossing(back, back[0], 0.75), _crossing(back, back[0], 1.75)
    if knee is not None and beyond is not None:
        (r1, z1), (r2, z2) = knee - back[0], beyond - knee
        values["iris_root_bend_deg"] = np.degrees(np.arctan2(z1 * r2 - r1 * z2, r1 * r2 + z1 * z2))

    axis = _iris_axis(half)
    depths = np.linspace(iris.front, iris.back, 41)[:, iris.tip : half.wall.root + 1]
    inward = (R_MM[iris.tip : half.wall.root + 1] - spur[0]) * axis[0] + (depths - spur[1]) * axis[1] > 0
    values["iris_area_mm2"] = np.sum(inward.mean(axis=0) * (depths[-1] - depths[0])) * STEP_MM
    return values


def _behind_iris(half: HalfEye, lens: Layer | None) -> Values:
    iris, body, spur = half.iris, half.ciliary, half.spur_mm
    span = slice(iris.tip, half.heel)
    stretch = np.hypot(1, np.gradient(iris.back[span], STEP_MM))

    def contact_mm(surface: np.ndarray) -> float:
        gap_mm = surface[span] - iris.back[span]
        return np.sum(stretch[gap_mm < CONTACT_GAP_MM * np.minimum(stretch, 1.5)]) * STEP_MM

    axis = _iris_axis(half)
    face = _trace(body.front, half.heel, body.tip)
    face = face[: np.argmax(face @ axis) + 1]
    values: Values = {"iris_ciliary_contact_mm": contact_mm(body.front)}
    face_mm = np.linalg.norm(np.diff(face, axis=0), axis=1).sum()
    values["iris_ciliary_contact_ratio"] = min(values["iris_ciliary_contact_mm"] / max(face_mm, STEP_MM), 1)
    if lens is not None:
        values["iris_lens_contact_mm"] = contact_mm(lens.front)

    point = _at_distance(_trace(half.wall.roof, half.wall.spur, 0), spur, 0.5)
    values["tca_deg"] = np.min(_angle_deg(point, spur, face))
    down = np.array([axis[1], -axis[0]])
    in_iris, in_body = (_inside(point, down, each.front, each.back) for each in (iris, body))
    if len(in_iris) and len(in_body):
        values["tcpd_mm"], values["icpd_mm"] = in_body[0], max(in_body[0] - in_iris[-1], 0)

    sclera = _trace(half.wall.inner, half.wall.spur, len(R_MM) - 1)
    stations = [spur, *(_at_distance(sclera, spur, 0.25 * step) for step in range(1, 10))]
    thickness_mm = []
    for step in range(9):
        along = _unit(stations[max(step + 1, 2)] - stations[max(step - 1, 0)])
        hits = _inside(stations[step], np.array([-along[1], along[0]]), body.front, body.back)
        thickness_mm.append(hits[-1] if len(hits) else None)
    values |= {"cbt0_mm": thickness_mm[0], "cbt1000_mm": thickness_mm[4], "cbt2000_mm": thickness_mm[8]}
    return values | {"cbt_max_mm": max(each for each in thickness_mm if each is not None)}


def _iris_axis(half: HalfEye) -> np.ndarray:
    """Along the outermost millimetre of the back surface, towards the pupil."""
    back = _trace(half.iris.back, half.heel, half.iris.tip)
    return _unit(_at_distance(back, back[0], 1.0) - back[0])


def _at(curve: np.ndarray, index: int) -> np.ndarray:
    return np.array([R_MM[index], curve[index]])


def _trace(curve: np.ndarray, start: int, stop: int) -> np.ndarray:
    indices = np.linspace(start, stop, abs(stop - start) + 1).round().astype(int)
    return np.column_stack([R_MM[indices], curve[indices]])


def _at_distance(points: np.ndarray, centre: np.ndarray, radius_mm: float) -> np.ndarray:
    """On a curve that leads steadily away from the centre."""
    distance_mm = np.hypot(*(points - centre).T)
    return np.array([np.interp(radius_mm, distance_mm, each) for each in points.T])


def _crossing(points: np.ndarray, centre: np.ndarray, radius_mm: float) -> np.ndarray | None:
    """Where a curve last leaves a circle, if it does."""
    within = np.flatnonzero(np.hypot(*(points - centre).T) < radius_mm)
    if not len(within) or within[-1] == len(points) - 1:
        return None
    return _at_distance(points[within[-1] : within[-1] + 2], centre, radius_mm)


def _inside(start: np.ndarray, direction: np.ndarray, front: np.ndarray, back: np.ndarray) -> np.ndarray:
    """The distances along a ray at which it lies between two surfaces."""
    r_mm, z_mm = start[:, None] + direction[:, None] * _RAY_MM
    return _RAY_MM[(z_mm >= np.interp(r_mm, R_MM, front)) & (z_mm < np.interp(r_mm, R_MM, back))]


def _angle_deg(first: np.ndarray, apex: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(np.clip(_unit(second - apex) @ _unit(first - apex), -1, 1)))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _plain(values: Values) -> Values:
    return {name: float(value) for name, value in values.items() if value is not None}
