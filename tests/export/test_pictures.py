from base64 import b64decode

import numpy as np
import pytest
import simplejpeg

from uvea.export.pictures import fundus_pictures


@pytest.mark.parametrize("kind", ["whole", "disc"])
def test_outlines_lie_on_the_disc_and_the_margins_are_gone(drawn, kind):
    picture = fundus_pictures(*drawn)[kind]
    red, green, blue = np.moveaxis(simplejpeg.decode_jpeg(b64decode(picture["jpeg"])), 2, 0)
    assert blue.max() < 100
    assert (red > 128).mean() > 0.4
    rows, columns = np.nonzero(green > 128)
    outline_px = np.array(picture["disc"].split(), float).reshape(-1, 2) * len(green) / 1000 - 0.5
    assert outline_px.mean(axis=0) == pytest.approx([columns.mean(), rows.mean()], abs=0.3)
    assert np.ptp(outline_px, axis=0) == pytest.approx(2 * np.sqrt(len(rows) / np.pi), rel=0.02)
