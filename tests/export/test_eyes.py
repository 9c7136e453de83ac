import pytest

from uvea.export.eyes import patients

P = {"low": 0.05, "medium": 0.4, "high": 0.9}


def row(eye, risk, vcdr=0.4):
    known = (
        {"status": "ok", "risk": risk, "p_glaucoma": P[risk], "vcdr": vcdr} if risk else {"status": "failed"}
    )
    return {"patient": "a", **known, **({"eye": eye} if eye else {})}


@pytest.mark.parametrize(
    ("rows", "referral"),
    [
        ([row("L", "low"), row("R", "high")], "refer"),
        ([row("L", None), row("R", "high")], "refer"),
        ([row("L", "low"), row("L", "high")], "refer"),
        ([row("L", "low"), row("L", "low"), row("L", "high")], "none"),
        ([row(None, "low"), row(None, "low"), row(None, "high")], "refer"),
        ([row("L", "medium"), row("R", "low")], "review"),
        ([row("L", "low", 0.3), row("R", "low", 0.5)], "review"),
        ([row("L", "low", 0.1), row("R", "low", 0.3)], "review"),  # 0.19999999999999998 apart
        ([row("L", "low", 0.31), row("R", "low", 0.5)], "none"),
        ([row("L", "low"), row("R", None)], "retake"),
        ([row("L", "low"), row(None, None)], "retake"),
        ([row("L", "low"), row("R", "low"), row("R", None), row(None, None)], "none"),
    ],
)
def test_referral_is_by_the_worse_eye_and_the_difference(rows, referral):
    assert [patient.referral for patient in patients(rows)] == [referral]


def test_an_eye_s_row_combines_its_images():
    rows = [
        row("R", "low", 0.3),
        row("R", "high", 0.9),
        row("R", "low", 0.4),
        row("R", None),
        row(None, "low"),
    ]
    rows += [row("L", "medium", 0.55), {"patient": "b", "status": "skipped"}]
    (patient,) = patients(rows)
    names = "eye", "images", "measured", "vcdr", "risk", "vcdr_difference"
    assert [[eye[name] for name in names] for eye in patient.eye_rows()] == [
        ["L", 1, 1, 0.55, "medium", 0.15],
        ["R", 4, 3, 0.4, "low", 0.15],
    ]
