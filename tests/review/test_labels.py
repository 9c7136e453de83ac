import io
from dataclasses import replace

import numpy as np
from PIL import Image

import uvea
from uvea.images import as_image
from uvea.review.labels import label_files


def test_a_later_frame_is_saved_for_training_in_its_own_colours(retina):
    cells, files = label_files("eye", replace(as_image(retina), frame=1), uvea.analyze(retina))
    assert np.array_equal(Image.open(io.BytesIO(files[f"review/{cells['file']}"])), retina)
