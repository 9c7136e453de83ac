import pytest

from uvea.angle.profiles import load_profile
from uvea.errors import UveaError

CLINIC = 'modality = "asoct"\nsize_px = [2000, 1000]\nfield_mm = [16, 6.0]\nrefraction = "raw"\n'


def test_the_two_modes_keep_x_and_y_apart():
    assert load_profile("sw2100-50mhz").spacing_mm((1024, 655)) == pytest.approx((0.00952, 0.00916), abs=1e-5)
    assert load_profile("sw2100-35mhz").spacing_mm((1024, 655)) == pytest.approx((0.01514, 0.01450), abs=1e-5)


def test_another_size_is_not_guessed_at():
    with pytest.raises(UveaError, match="1024 by 655"):
        load_profile("sw2100-50mhz").spacing_mm((512, 328))


def test_an_unknown_name_lists_the_known():
    with pytest.raises(UveaError, match="sw2100-35mhz"):
        load_profile("sw2100")


def test_a_users_own(tmp_path):
    (tmp_path / "clinic.toml").write_text(CLINIC)
    profile = load_profile(tmp_path / "clinic.toml")
    assert (profile.name, profile.refraction, profile.spacing_mm((2000, 1000))) == (
        "clinic",
        "raw",
        (0.008, 0.006),
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[16, 6.0]", "[16, -6]", "set field_mm"),
        ("[2000, 1000]", "2000", "set size_px"),
        ('modality = "asoct"', "", "set modality"),
        ("refraction", "refracton", "no 'refracton'"),
        ('"raw"', "raw", "TOML"),
    ],
)
def test_a_faulty_file_names_the_fault(tmp_path, old, new, words):
    (tmp_path / "clinic.toml").write_text(CLINIC.replace(old, new))
    with pytest.raises(UveaError, match=words):
        load_profile(tmp_path / "clinic.toml")
