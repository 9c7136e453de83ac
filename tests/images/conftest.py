import cv2
import pytest
from skimage.data import retina


@pytest.fixture(scope="session")
def photo():
    """A small real photograph that is not square, so that every turn and mirror shows."""
    return cv2.resize(retina(), (120, 120), interpolation=cv2.INTER_AREA)[12:108].copy()
