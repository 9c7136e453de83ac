"""A reviewed result as the files that training reads."""

import cv2

from uvea.analysis import Result
from uvea.export.pictures import mask_of
from uvea.images import EyeImage
from uvea.images.encode import png
from uvea.review.record import FOLDER


def label_files(stem: str, image: EyeImage, result: Result) -> tuple[dict[str, str], dict[str, bytes]]:
    """A manifest's cells, relative to it, and the files that they name, relative to the results folder."""
    mask = mask_of(image, result) if result.status == "ok" else None
    if mask is None:
        return {}, {}
    pictures = {"mask": mask}
    if image.frame:  # training reads only a file's first frame
        pictures["file"] = cv2.resize(image.pixels, image.size_px)
    cells = {column: f"labels/{stem}{'' if column == 'mask' else '.frame'}.png" for column in pictures}
    return cells, {f"{FOLDER}/{cells[column]}": png(pixels) for column, pixels in pictures.items()}
