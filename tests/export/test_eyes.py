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
        ([row("L", "low"), row("L", "low"), row("L", "high")], "review"),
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


@pytest.mark.parametrize(
    ("earlier", "later", "ordered"),
    [
        ("2024-01-01", "2025-06-01", True),
        ("2024-9-1 10:00:00", "2024-10-1 09:00:00", True),
        ("20240101", "2024-01-02", True),
        ("01/02/2024", "01/02/2025", True),  # whichever is the month
        ("25.03.2024", "02.04.2024", True),
        ("5 Mar 2024", "1 Apr 2024", True),
        ("04/03/2024", "03/04/2024", False),
        ("baseline", "follow-up", False),
        (None, "2025-06-01", False),
    ],
)
def test_the_latest_visit_decides_if_the_dates_have_one_order(earlier, later, ordered):
    old = row("L", "low", 0.3) | ({"date": earlier} if earlier else {})
    (patient,) = patients([old, row("L", "high", 0.8) | {"date": later}, old])
    found = [patient.referral, *map(patient.eyes["L"].get, ("risk", "vcdr", "date"))]
    assert found == (["refer", "high", 0.8, later] if ordered else ["review", "low", 0.3, None])


@pytest.mark.parametrize(
    ("earlier", "later", "referral"),
    [("high", "low", "review"), ("medium", "low", "none"), ("high", None, "refer"), ("low", None, "retake")],
)
def test_what_an_earlier_visit_still_counts_for(earlier, later, referral):
    rows = [row("L", earlier) | {"date": "2024"}, row("L", later) | {"date": "2025"}]
    assert [patient.referral for patient in patients(rows)] == [referral]


def test_scans_have_their_own_latest_visit():
    def scan(date, closed):
        angles = [{"closed": closed, "clock_hour": hour} for hour in (3, 9)]
        return {"patient": "a", "eye": "L", "status": "ok", "file": date, "date": date, "angles": angles}

    rows = [scan("2022", 0), scan("2023", 0), scan("2024", 1), row("L", "low") | {"date": "2025"}]
    (patient,) = patients(rows)
    assert (patient.referral, patient.eyes["L"]["closed_quadrants"]) == ("refer", 2)
