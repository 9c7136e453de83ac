import pytest
from angle.phantom import wedge

from uvea.angle.criteria import call_closure, call_mechanisms
from uvea.angle.result import AngleResult

PLAIN = {
    "iris_curvature_mm": 0.1,
    "it750_mm": 0.4,
    "iris_ciliary_contact_mm": 0.0,
    "iris_root_bend_deg": 25.0,
}
PB, TPI, ALCB = {"iris_curvature_mm": 0.4}, {"it750_mm": 0.6}, {"iris_ciliary_contact_mm": 0.6}


def judged(measures, itc_mm=0.5, lens_vault_mm=None):
    angle = call_closure(AngleResult(side="left", itc_mm=itc_mm, **PLAIN | measures))
    return call_mechanisms(angle, ubm=True, lens_vault_mm=lens_vault_mm)


@pytest.mark.parametrize(
    ("measures", "mechanism", "plateau"),
    [
        ({}, "other", False),
        (PB, "pure_pb", False),
        (TPI, "pure_non_pb", False),
        (ALCB, "pure_non_pb", True),
        (ALCB | {"iris_root_bend_deg": 3.0}, "pure_non_pb", False),
        (PB | TPI, "multiple", False),
        (PB | ALCB, "multiple", False),
        (TPI | {"iris_curvature_mm": None}, None, None),
    ],
)
def test_the_combined_class(measures, mechanism, plateau):
    angle = judged(measures)
    assert (angle.mechanism, angle.plateau) == (mechanism, plateau)
    assert (angle.p_tpi > 0.5) == ("it750_mm" in measures)


@pytest.mark.parametrize(("bow", "pb"), [(0.05, False), (0.28, None), (0.55, True)])
def test_an_iris_that_runs_out_of_view_is_called_only_if_the_rest_cannot_matter(bow, pb):
    (angle,) = wedge(recess=-0.5, bow=bow, box=(-2.6, -2.2, 3.0, 2.8)).measure().angles
    assert angle.closed and angle.iris_curvature_mm is None
    assert angle.least_curvature_mm < bow < angle.most_curvature_mm
    assert (angle.p_pb if angle.p_pb is None else angle.p_pb >= 0.5) == pb


def test_an_open_angle_has_no_mechanism():
    angle = judged(PB, itc_mm=0.24, lens_vault_mm=1.2)
    assert (angle.closed, angle.p_pb, angle.mechanism, angle.lens_driven) == (False, None, None, None)


def test_a_high_vault_implicates_the_lens():
    assert [judged({}, lens_vault_mm=vault).lens_driven for vault in (None, 0.9, 1.1)] == [None, False, True]
