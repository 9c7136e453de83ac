import cv2
import numpy as np
import pytest

from uvea.fundus.result import FundusResult
from uvea.images import EyeImage


@pytest.fixture(scope="session")
def drawn():
    """A red field with a green disc near its edge, in blue margins, decoded at half size; and its truth."""
    pixels = np.full((400, 600, 3), (0, 0, 255), np.uint8)
    field = cv2.circle(np.zeros((400, 600), np.uint8), (300, 200), 202, 1, cv2.FILLED) > 0
    field[:28] = field[373:] = False
    pixels[field] = 255, 0, 0
    cv2.circle(pixels, (440, 150), 40, (0, 255, 0), cv2.FILLED)
    turns = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    circle = np.c_[np.cos(turns), np.sin(turns)]
    return EyeImage(pixels=pixels, size_px=(1200, 800)), FundusResult(
        disc_outline_px=(880.5, 300.5) + 80 * circle,
        cup_outline_px=(880.5, 300.5) + 40 * circle,
        field_box_px=(200, 60, 1000, 740),
    )
