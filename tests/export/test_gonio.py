import numpy as np
import pytest

from uvea.export.eyes import patients
from uvea.export.gonio import combine_angles, lone_volumes


def scan(*angles, file="a", frame=0):
    return {"file": file, "frame": frame, "status": "ok", "angles": list(angles)}


def round_the_clock(closed):
    return [
        scan({"closed": c, "clock_hour": hour}, file=hour)
        for c, hour in zip(closed, (12, 3, 6, 9), strict=False)
    ]


@pytest.mark.parametrize(
    ("rows", "closed", "graded", "verdict", "referral"),
    [
        (round_the_clock([1, 0, 1, 0]), 2, 4, 1, "refer"),
        (round_the_clock([1, 0, 0, 0]), 1, 4, 0, "review"),
        (round_the_clock([1, 0, 0]), 1, 3, None, "review"),
        (round_the_clock([0, 0, 0]), 0, 3, 0, "none"),
        ([scan({"closed": 1, "clock_hour": 11}), scan({"closed": 1, "clock_hour": 1})], 1, 1, None, "review"),
        ([scan({"closed": 1}, file="a"), scan({"closed": 1}, file="b")], 1, 1, None, "review"),
        (
            [scan({"closed": 0}, {"closed": 0}), scan({"closed": 1}, {"closed": 1}, file="b")],
            2,
            2,
            1,
            "refer",
        ),
        ([scan({}, {})], None, None, None, "retake"),
    ],
)
def test_closure_needs_two_quadrants_that_are_known_to_differ(rows, closed, graded, verdict, referral):
    (patient,) = patients(row | {"patient": "p", "eye": "L"} for row in rows)
    (eye,) = patient.eye_rows()
    names = "closed_quadrants", "graded_quadrants", "angle_closure", "referral", "closed_extent_deg"
    assert [eye.get(name) for name in names] == [closed, graded, verdict, referral, None]


def test_scans_of_unknown_side_are_not_joined_into_one_eye():
    (patient,) = patients(row | {"patient": "p"} for row in round_the_clock([1, 0, 1, 0]))
    assert patient.referral == "review"


@pytest.mark.parametrize("seed", range(4))
def test_the_extent_of_a_volume_is_its_closed_arc(seed):
    start_deg, arc_deg = np.random.default_rng(seed).uniform(0, 360, 2)
    frames = [
        scan(
            *({"closed": int((frame * 180 / 128 + side - start_deg) % 360 < arc_deg)} for side in (180, 0)),
            frame=frame,
        )
        for frame in range(128)
    ]
    frames[40]["angles"][0] = {}
    ((_, eye),) = lone_volumes(frames)
    assert (eye["closed_extent_deg"], eye["clock_hours"]) == (pytest.approx(arc_deg, abs=2.9), "assumed")
    for row in frames[:40]:  # an eyelid
        row["angles"][1] = {}
    assert combine_angles(frames)["closed_extent_deg"] is None


@pytest.mark.parametrize(
    ("calls", "mechanism"),
    [
        (["pure_pb", "pure_pb", "multiple"], "pure_pb"),
        (["pure_pb", "pure_non_pb"], "multiple"),
        (["other", "pure_non_pb"], "pure_non_pb"),
        (["other"], "other"),
    ],
)
def test_an_eye_has_its_commonest_mechanism(calls, mechanism):
    assert (
        combine_angles([scan({"closed": 1, "mechanism": call}) for call in calls])["mechanism"] == mechanism
    )
