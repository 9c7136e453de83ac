"""The drainage angle in AS-OCT and ultrasound biomicroscopy."""

from uvea.angle.measure import measure_anterior
from uvea.angle.profiles import PROFILES, DeviceProfile, load_profile
from uvea.angle.result import AngleResult, AnteriorResult, Label

__all__ = [
    "PROFILES",
    "AngleResult",
    "AnteriorResult",
    "DeviceProfile",
    "Label",
    "load_profile",
    "measure_anterior",
]
