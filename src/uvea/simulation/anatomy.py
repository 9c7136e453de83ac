"""A random anterior segment, as curves in millimetres.

Every surface is a depth z behind the corneal apex, sampled at distances r from the axis. Where a tissue is
absent, its front and back coincide.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from uvea.models.logits import sigmoid

STEP_MM = 0.005
R_MM = np.arange(2400) * STEP_MM
NOWHERE_MM = 40.0  # deeper than any scan

Draw = Callable[[float, float], float]


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What shapes an eye. Labels are measured from its curves, so near a threshold they may differ."""

    closed: bool = False
    pb: bool = False
    tpi: bool = False
    alcb: bool = False
    lens_driven: bool = False
    implant: bool = False

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Traits":
        """Each mechanism is drawn apart from the others, and in open eyes too."""
        closed = rng.random() < 0.5
        chances = (0.55, 0.4, 0.45, 0.2, 0.0) if closed else (0.3, 0.2, 0.2, 0.04, 0.1)
        pb, tpi, alcb, lens_driven, implant = (rng.random(5) < chances).tolist()
        return cls(closed=closed, pb=pb, tpi=tpi, alcb=alcb, lens_driven=lens_driven, implant=implant)


@dataclass(frozen=True, eq=False, kw_only=True)
class Wall:
    outer: np.ndarray
    inner: np.ndarray  # of cornea and sclera
    roof: np.ndarray  # of the chamber: `inner`, then the face of the ciliary muscle from spur to iris root
    spur: int  # indices into R_MM
    root: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer:
    front: np.ndarray
    back: np.ndarray
    tip: int  # index of the end nearest the axis


@dataclass(frozen=True, eq=False, kw_only=True)
class HalfEye:
    wall: Wall
    iris: Layer
    heel: int  # index of the back corner of the iris root
    ciliary: Layer

    @property
    def spur_mm(self) -> np.ndarray:
        return np.array([R_MM[self.wall.spur], self.wall.inner[self.wall.spur]])


@dataclass(frozen=True, eq=False, kw_only=True)
class Eye:
    left: HalfEye
    right: HalfEye
    lens: Layer
    implant: bool

    def across(self, curve: Callable[[HalfEye], np.ndarray]) -> np.ndarray:
        """A curve over both halves, at X_MM."""
        return mirror_join(curve(self.left), curve(self.right))


def mirror_join(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.concatenate([left[:0:-1], right])


X_MM = mirror_join(-R_MM, R_MM)


def sample_eye(rng: np.random.Generator, traits: Traits) -> Eye:
    """Draw an eye. Its two halves are alike but not the same."""
    spur_r_mm = float(np.clip(rng.normal(5.8 if traits.closed else 5.9, 0.22), 5.3, 6.4))
    cornea = rng.uniform(7.2, 8.5), rng.uniform(-0.5, 0), rng.uniform(0.46, 0.62)
    seed = int(rng.integers(2**63))
    draws = [_correlated(seed, rng) for _ in range(2)]
    walls = [_wall(draw, rng, spur_r_mm, *cornea, traits) for draw in draws]

    pole_mm = np.mean([wall.inner[wall.spur] for wall in walls]) - _vault_mm(rng, traits)
    pole_mm = max(pole_mm, cornea[2] + 1.4)
    equator_mm = spur_r_mm - rng.uniform(1.3, 1.6)
    thickness_mm = rng.uniform(4.3, 5.4) if traits.lens_driven else rng.uniform(3.6, 5.0)
    lens = _lens(pole_mm, equator_mm, thickness_mm, front_share=rng.uniform(0.3, 0.4))
    pupil_r_mm = 1.0 + (spur_r_mm - 3.3) * rng.beta(2, 2.6)

    halves = []
    for draw, wall in zip(draws, walls, strict=True):
        iris, heel = _iris(draw, rng, wall, lens.front, pupil_r_mm + rng.normal(0, 0.1), traits)
        ciliary = _ciliary_body(draw, rng, wall, iris, heel, equator_mm, traits)
        halves.append(HalfEye(wall=wall, iris=iris, heel=heel, ciliary=ciliary))
    if traits.implant:  # the iris keeps its shape, and the implant lies a little behind it
        behind_mm = max(half.iris.back[half.iris.tip] for half in halves) + rng.uniform(0.15, 0.5)
        lens = _lens(behind_mm, 3.0, rng.uniform(0.6, 1.0), front_share=0.45)
    return Eye(left=halves[0], right=halves[1], lens=lens, implant=traits.implant)


def _correlated(seed: int, rng: np.random.Generator) -> Draw:
    """Uniform draws that nearly repeat those of every other such function with this seed."""
    shared = np.random.default_rng(seed)
    return lambda low, high: low + (high - low) * min(max(shared.random() + rng.normal(0, 0.08), 0), 1)


def _vault_mm(rng: np.random.Generator, traits: Traits) -> float:
    if traits.implant:
        return rng.uniform(-0.6, -0.1)
    if traits.lens_driven:
        return rng.uniform(1.0, 1.4)
    if traits.closed:
        return rng.uniform(0.4, 1.0)
    return rng.uniform(0.2, 0.9) if traits.pb else rng.uniform(-0.55, 0.75)


def _wall(
    draw: Draw,
    rng: np.random.Generator,
    spur_r_mm: float,
    radius_mm: float,
    conic: float,
    central_mm: float,
    traits: Traits,
) -> Wall:
    spur = _index(spur_r_mm + rng.normal(0, 0.05))
    behind_mm = R_MM - R_MM[spur]
    r = np.minimum(R_MM, 6.2)
    corneal = np.arctan2(r, np.sqrt(radius_mm**2 - (1 + conic) * r**2))
    scleral = np.radians(draw(30, 39)) + np.clip(behind_mm, 0, 4) / draw(14, 40)
    slope = corneal + (scleral - corneal) * sigmoid((behind_mm + draw(0.3, 0.9)) / 0.3)
    outer = np.cumsum(np.tan(slope) - np.tan(slope[0])) * STEP_MM

    limbal_mm, scleral_mm = draw(0.8, 1.02), draw(0.6, 0.85)
    thickness_mm = np.where(
        behind_mm < 0,
        central_mm + (limbal_mm - central_mm) * (R_MM / R_MM[spur]) ** draw(2.4, 4.0),
        scleral_mm + (limbal_mm - scleral_mm) * np.exp(-np.abs(behind_mm) / draw(0.8, 1.6)),
    )
    inner = outer + thickness_mm / np.cos(slope)
    # Often no bump at all, so that a network cannot rely on one.
    inner += max(draw(-0.03, 0.05), 0) * bell(behind_mm / 0.1)
    inner -= max(draw(-0.02, 0.08), 0) * bell((behind_mm + 0.35) / 0.22)
    outer += draw(0, 0.02) * _ripple(rng, 0.7) * sigmoid((behind_mm - 0.5) / 0.3)  # conjunctiva

    steepness = 0.1 + 1.7 * draw(0, 1) ** 1.4
    insertion_mm = draw(0.0, 1.0) ** 1.4 * (0.15 if traits.closed else 0.25 if traits.pb else 0.6)
    root = spur + _index(insertion_mm / np.hypot(1, 0.6 + steepness))
    band_mm = steepness * np.clip(behind_mm, 0, behind_mm[root])
    roof = inner + band_mm * bell(np.maximum(R_MM - R_MM[root], 0) / 0.4)
    # Behind the spur the sclera is often hollowed out for the ciliary muscle.
    hollow = np.maximum(behind_mm, 0) / draw(0.25, 0.5)
    inner -= max(draw(-0.06, 0.16), 0) * hollow * np.exp(1 - hollow)
    return Wall(outer=outer, inner=inner, roof=roof, spur=spur, root=root)


def _lens(pole_mm: float, equator_mm: float, thickness_mm: float, *, front_share: float) -> Layer:
    profile = np.maximum(1 - (R_MM / equator_mm) ** 2, 0) ** 0.7
    middle = np.where(profile > 0, pole_mm + front_share * thickness_mm, NOWHERE_MM)
    return Layer(
        front=middle - front_share * thickness_mm * profile,
        back=middle + (1 - front_share) * thickness_mm * profile,
        tip=0,
    )


def _iris(
    draw: Draw, rng: np.random.Generator, wall: Wall, lens: np.ndarray, pupil_r_mm: float, traits: Traits
) -> tuple[Layer, int]:
    tip, root = _index(pupil_r_mm), wall.root
    span = slice(tip, root + 1)
    roof, lens = wall.roof[span], lens[span]
    from_root_mm = R_MM[root] - R_MM[span]
    from_tip_mm = from_root_mm[0] - from_root_mm
    thickness_mm = _iris_thickness_mm(draw, from_root_mm, traits)

    # The back surface lies on the lens for a stretch, then arches to the root.
    lift_off = _index(draw(0.05, 0.25) if traits.pb else draw(0.15, 0.17 * from_root_mm[0]))
    along = np.minimum(from_root_mm / from_root_mm[lift_off], 1)
    bow_mm = draw(0.36, 0.6) if traits.pb else draw(-0.11, 0.13) if traits.closed else draw(-0.1, 0.24)
    arch = 4 * along * (1 - along) * (1 + draw(-0.3, 0.5) * (0.5 - along))
    back = (roof[-1] + 1.1 * thickness_mm[-1]) * (1 - along) + lens[lift_off] * along - bow_mm * arch
    back[:lift_off] = lens[:lift_off]
    back = np.minimum(smooth(back, 0.2), lens)
    front = back - thickness_mm * np.hypot(1, smooth(np.gradient(back, STEP_MM), 0.4))
    offset = (roof[-1] - front[-1]) * (1 - along)
    front, back = front + offset, back + offset

    gap_mm = _angle_gap_mm(draw, front - roof, R_MM[wall.spur] - R_MM[span], traits)
    back += smooth(roof + gap_mm - front, 0.4)
    back = np.minimum(np.maximum(back, roof + gap_mm + 0.6 * thickness_mm), lens)
    # Folds and crypts flatten where the iris is pressed to the wall.
    relief_mm = _iris_relief_mm(draw, rng, from_root_mm)[: len(roof)] * np.clip(gap_mm / 0.25, 0, 1)
    front = np.minimum(roof + gap_mm + relief_mm, back - 0.08)

    rounding = 1 - _quarter_circle(from_tip_mm / draw(0.12, 0.35))
    front, back = front + 0.85 * (back - front) * rounding, back - 0.15 * (back - front) * rounding
    root_slope = np.clip((back[-1] - back[-160]) / (160 * STEP_MM), 0.2, 1.0)
    junction = roof[-1] + from_root_mm / root_slope  # square to the iris
    heel = tip + int(np.flatnonzero(back < junction)[-1])
    whole_front, whole_back = np.full((2, len(R_MM)), NOWHERE_MM)
    whole_front[span], whole_back[span] = np.minimum(front, junction), np.minimum(back, junction)
    return Layer(front=whole_front, back=whole_back, tip=tip), heel


def _iris_thickness_mm(draw: Draw, from_root_mm: np.ndarray, traits: Traits) -> np.ndarray:
    length_mm = from_root_mm[0]
    bunching = (3.8 / length_mm) ** 0.4  # a dilated iris is thicker
    peripheral_mm = draw(0.54, 0.7) if traits.tpi else draw(0.23, 0.47)
    middle_mm = 0.5 * peripheral_mm + 0.5 * draw(0.32, 0.55) * bunching
    knots_mm = [0, 0.6, 0.45 * length_mm, draw(0.62, 0.78) * length_mm, length_mm]
    values_mm = [
        peripheral_mm * draw(0.5, 0.9),
        peripheral_mm,
        middle_mm,
        middle_mm * draw(0.95, 1.3),
        draw(0.14, 0.34) * bunching,
    ]
    return smooth(np.interp(from_root_mm, knots_mm, values_mm), 0.3)


def _angle_gap_mm(draw: Draw, gap_mm: np.ndarray, ahead_mm: np.ndarray, traits: Traits) -> np.ndarray:
    """Press the iris to the wall, or hold it off. `ahead_mm` runs from the spur towards the axis."""
    apex_mm, pocket_mm = ahead_mm[-1], np.zeros_like(gap_mm)
    if traits.closed:
        pocket_end_mm = max(draw(-0.5, 0.25), 0)
        apex_mm = pocket_end_mm + 0.7 * (0.12 + draw(0.2, 1.0) ** 1.5)
        if pocket_end_mm > 0.05:
            across = np.clip((ahead_mm - ahead_mm[-1]) / (pocket_end_mm - ahead_mm[-1]), 0, 1)
            pocket_mm = draw(0.04, 0.12) * 4 * across * (1 - across)
    open_mm = np.maximum(ahead_mm - apex_mm, 0)
    pressed = np.exp(-open_mm / draw(0.5, 1.2)) * (1 - open_mm / open_mm[0])
    gap_mm = gap_mm - gap_mm[np.argmax(open_mm == 0)] * pressed
    narrowest_mm = draw(0.12, 0.4) * (1 - np.exp(-open_mm / 0.6)) + 0.1 * open_mm
    gap_mm = np.maximum(gap_mm, narrowest_mm)
    # Many are pressed to a slit, which is what is hard to tell from contact. A bowed iris comes nearest.
    slit_mm = (0.02 + draw(0.03, 0.3) * open_mm) * (1 - np.exp(-open_mm / 0.06)) + 0.12 * open_mm**2
    slit = (
        np.clip(draw(-1.5, 3) + traits.closed, 0, 1)
        * bell(open_mm / (2.0 if traits.pb else 0.9))
        * (1 - (open_mm / open_mm[0]) ** 2)
    )
    push_mm = np.clip(gap_mm - slit_mm, 0, 0.3 if traits.pb else 0.1)
    return np.where(open_mm > 0, gap_mm - slit * push_mm, pocket_mm)


def _iris_relief_mm(draw: Draw, rng: np.random.Generator, from_root_mm: np.ndarray) -> np.ndarray:
    roughness = draw(0.15, 1.0)
    relief_mm = roughness * (0.018 * _ripple(rng, 0.3) + 0.006 * _ripple(rng, 0.08))[: len(from_root_mm)]
    for _ in range(rng.poisson(6 * roughness)):
        distance_mm = np.abs(from_root_mm - rng.uniform(0.3, 0.9 * from_root_mm[0]))
        relief_mm += rng.uniform(0.03, 0.14) * np.exp(-((distance_mm / rng.uniform(0.03, 0.1)) ** 1.3))
    return relief_mm


def _ciliary_body(
    draw: Draw,
    rng: np.random.Generator,
    wall: Wall,
    iris: Layer,
    heel: int,
    equator_mm: float,
    traits: Traits,
) -> Layer:
    behind_mm = R_MM - R_MM[wall.spur]
    contact_mm = draw(0.4, 0.85) if traits.alcb else max(draw(-0.25, 0.15), 0)
    # In a deep eye the body turns backwards, and leaves the sulcus wide open.
    turned = max(draw(-1.2, 1.6), 0) * (not traits.alcb) * (0.3 if traits.closed else 1)
    head_mm = contact_mm + (draw(0.1, 0.3) if traits.alcb else draw(0.45, 0.9) / (1 + turned))
    tip = max(heel - _index(head_mm), _index(equator_mm + 0.1), iris.tip + 1)
    free_mm = np.maximum(R_MM[heel] - contact_mm - R_MM, 0)
    sulcus_mm = draw(0.08, 0.32) * (1 - np.exp(-free_mm / 0.18)) + (draw(0.05, 0.35) + turned) * free_mm
    front = np.where(R_MM[wall.root] >= R_MM, iris.back + sulcus_mm, wall.roof)

    muscle_mm = 0.2 + draw(0.65, 1.15) * np.exp(-np.maximum(behind_mm, 0) / draw(0.9, 1.5))
    back = (
        np.where(behind_mm > 0, wall.inner, wall.inner[wall.spur] + draw(-0.1, 0.3) * behind_mm) + muscle_mm
    )
    back[tip:] = smooth(np.maximum(back, front + 0.4 * (behind_mm < 0.3))[tip:], 0.4)
    back += draw(0.01, 0.06) * _ripple(rng, 0.3) * sigmoid((1.5 - behind_mm) / 0.4)  # the processes
    back = np.maximum(back, front + 0.1)

    rounding = (back - front) * (1 - _quarter_circle((R_MM - R_MM[tip]) / draw(0.2, 0.45)))
    share = 0.15 if traits.alcb else 0.4
    front, back = front + share * rounding, back - (1 - share) * rounding
    front[:tip] = back[:tip] = NOWHERE_MM
    return Layer(front=front, back=back, tip=tip)


def _index(length_mm: float) -> int:
    return round(length_mm / STEP_MM)


def _quarter_circle(x: np.ndarray) -> np.ndarray:
    return np.sqrt(1 - (1 - np.clip(x, 0, 1)) ** 2)


def _ripple(rng: np.random.Generator, wavelength_mm: float) -> np.ndarray:
    """Smooth noise along R_MM, with a standard deviation near 1."""
    knots = rng.standard_normal((1, round(R_MM[-1] / wavelength_mm)))
    return cv2.resize(knots, (len(R_MM), 1), interpolation=cv2.INTER_CUBIC)[0]


def smooth(curve: np.ndarray, width_mm: float) -> np.ndarray:
    """A moving average that leaves a straight line straight, out to its ends."""
    half = _index(width_mm / 2)
    padded = np.concatenate(
        [2 * curve[0] - curve[half:0:-1], curve, 2 * curve[-1] - curve[-2 : -half - 2 : -1]]
    )
    return cv2.blur(padded[None], (2 * half + 1, 1))[0, half:-half]


def bell(x: np.ndarray) -> np.ndarray:
    return np.exp(-np.minimum(x * x, 30))  # capped, because subnormal numbers are slow
