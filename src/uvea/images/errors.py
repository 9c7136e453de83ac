"""Why a file gives no image, and the limits past which it is refused unread."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from uvea.errors import UveaError

MAX_PIXELS = 80_000_000  # a frame; the largest fundus cameras give about 50 million
MAX_FRAMES = 4096  # a file; an OCT volume has up to about 1,000
MAX_FILE_BYTES = 1 << 30  # for a file that is read whole
MAX_DEFLATED_BYTES = 1 << 28  # deflated DICOM cannot be read a frame at a time

DAMAGED = "the file is damaged or cut short: copy or export it again"
NO_IMAGE = "not a JPEG, PNG, TIFF, BMP or DICOM image"
TOO_MANY_PIXELS = f"the image is past the limit of {MAX_PIXELS // 10**6} million pixels: export it smaller"


class ImageError(UveaError):
    """A file gave no image: `failed` if it could not be read, `skipped` if it is no supported eye image.

    `reason` is fit for a table: it holds neither the path nor any text from the file's header.
    """

    def __init__(self, file: str, reason: str, status: Literal["failed", "skipped"] = "failed") -> None:
        super().__init__(file, reason, status)
        self.file, self.reason, self.status = file, reason, status

    def __str__(self) -> str:
        return f"{self.file}: {self.reason}"


def check_size(file: str, width_px: int, height_px: int, frames: int = 1) -> None:
    if width_px * height_px > MAX_PIXELS:
        raise ImageError(file, TOO_MANY_PIXELS)
    if frames > MAX_FRAMES:
        raise ImageError(file, f"the file is past the limit of {MAX_FRAMES:,} frames: export it in parts")


@contextmanager
def reading(file: str) -> Iterator[None]:
    """Turn whatever a decoder raises into an ImageError.

    Decoders' own messages and warnings are withheld, because they quote header values such as names.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (ImageError, ImportError):
        raise
    except MemoryError as error:
        raise ImageError(file, "not enough memory to decode the image: use fewer --workers") from error
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise ImageError(file, f"cannot be opened ({error.strerror})") from error
        raise ImageError(file, DAMAGED) from error
