"""Find and read files into one image type."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from uvea.images.errors import ImageError as ImageError
from uvea.images.find import find_files as find_files

if TYPE_CHECKING:
    from uvea.images.image import Eye as Eye
    from uvea.images.image import EyeImage as EyeImage
    from uvea.images.image import Modality as Modality
    from uvea.images.pixels import as_image as as_image
    from uvea.images.read import open_image as open_image
    from uvea.images.read import read_image as read_image
    from uvea.images.read import read_mask as read_mask

# The process that finds files and hands them to workers never decodes one, so it need not load OpenCV.
_LAZY = {
    **dict.fromkeys(("Eye", "EyeImage", "Modality"), "image"),
    **dict.fromkeys(("open_image", "read_image", "read_mask"), "read"),
    "as_image": "pixels",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(name)
