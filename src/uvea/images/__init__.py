"""Find and read files into one image type."""

from uvea.images.errors import ImageError
from uvea.images.image import Eye, EyeImage, Modality
from uvea.images.pixels import as_image
from uvea.images.read import ImageFile, open_image, read_image, read_mask

__all__ = [
    "Eye",
    "EyeImage",
    "ImageError",
    "ImageFile",
    "Modality",
    "as_image",
    "open_image",
    "read_image",
    "read_mask",
]
