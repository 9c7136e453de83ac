"""Open a file by what it holds, whatever its name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from PIL import Image, ImageOps

from uvea.errors import UveaError
from uvea.images.errors import DAMAGED, NO_IMAGE, ImageError, check_size, reading
from uvea.images.image import EyeImage, Modality
from uvea.images.picture import PictureFile
from uvea.images.pixels import as_image
from uvea.images.signature import SIGNATURE_BYTES, file_kind, is_named_as_image

if TYPE_CHECKING:
    from pydicom.dataset import Dataset

ImageSource = str | os.PathLike[str] | np.ndarray | EyeImage
# A large JPEG is decoded no smaller than this, which leaves the disc more pixels than the networks use.
DECODE_SIDE_PX = 1000


class _Decoder(Protocol):
    frames: int

    def read(self, frame: int, min_side_px: int | None, modality: Modality | None) -> EyeImage: ...


@dataclass(frozen=True)
class ImageFile:
    """An open file whose header has been read. Frames are decoded one at a time."""

    file: str
    _decoder: _Decoder

    @property
    def frames(self) -> int:
        return self._decoder.frames

    @property
    def header(self) -> "Dataset | None":
        """A DICOM file's data set, without its pixels. It identifies a person."""
        return getattr(self._decoder, "dataset", None)

    def read(
        self, frame: int = 0, *, min_side_px: int | None = None, modality: Modality | None = None
    ) -> EyeImage:
        """Decode one frame: see `read_image`."""
        if not 0 <= frame < self.frames:
            raise ImageError(self.file, f"there is no frame {frame}: they run from 0 to {self.frames - 1}")
        with reading(self.file):
            return self._decoder.read(frame, min_side_px, modality)


@contextmanager
def open_image(path: str | os.PathLike[str]) -> Iterator[ImageFile]:
    """Open a JPEG, PNG, TIFF, BMP or DICOM file, to read several of its frames."""
    file = os.fspath(path)
    with reading(file):
        _check_ordinary(file)
        stream = Path(file).open("rb")  # noqa: SIM115
    with stream:
        decoder: _Decoder
        with reading(file):
            head = stream.read(SIGNATURE_BYTES)
            stream.seek(0)
            if (kind := file_kind(head)) == "DICOM":
                from uvea.images.dicom import DicomFile

                decoder = DicomFile(file, stream)
            elif kind:
                decoder = PictureFile(file, stream, kind)
            elif is_named_as_image(file):
                raise ImageError(file, DAMAGED if head else "the file is empty: copy or export it again")
            else:
                raise ImageError(file, NO_IMAGE, "skipped")
        yield ImageFile(file, decoder)


def read_image(
    path: str | os.PathLike[str],
    *,
    frame: int = 0,
    min_side_px: int | None = None,
    modality: Modality | None = None,
) -> EyeImage:
    """Read one frame as upright 8-bit RGB, with what its header says of it.

    Args:
        path: A JPEG, PNG, TIFF, BMP or DICOM file, with any name.
        frame: Counted from 0.
        min_side_px: Decode a JPEG reduced by 2, 4 or 8, so long as its shorter side stays this long.
        modality: What the image is. It overrides the header, even one that says it is no eye image.

    Raises:
        ImageError: The file is damaged, past a limit, or no supported eye image.
    """
    with open_image(path) as source:
        return source.read(frame, min_side_px=min_side_px, modality=modality)


def load_image(source: ImageSource, min_side_px: int | None = None) -> EyeImage:
    """What the library's functions take: a path, an array, or an image already read."""
    if isinstance(source, EyeImage):
        return source
    if isinstance(source, np.ndarray):
        return as_image(source)
    if not isinstance(source, str | os.PathLike):
        raise UveaError(f"Cannot read a {type(source).__name__}. Pass a path, or numpy.asarray(image).")
    return read_image(source, min_side_px=min_side_px)


def read_mask(path: str | os.PathLike[str]) -> np.ndarray:
    """Read labels as upright uint8 (row, column). Values are kept: a palette gives its indices."""
    file = os.fspath(path)
    with reading(file), Image.open(file) as mask:
        check_size(file, *mask.size)
        ImageOps.exif_transpose(mask, in_place=True)
        labels = np.array(mask if mask.mode.startswith(("P", "I")) else mask.convert("L"))
    return (labels >> 8 if labels.max() > 255 else labels).astype(np.uint8, copy=False)


def _check_ordinary(file: str) -> None:
    path = Path(file)
    if path.is_file():
        return
    if path.is_dir():
        os.scandir(path).close()  # if it cannot be listed, that is the better reason
        raise ImageError(file, "a folder, not an image file")
    if path.is_symlink() and not path.exists():
        raise ImageError(
            file, "the link leads to no file", "failed" if is_named_as_image(file) else "skipped"
        )
    path.stat()
    raise ImageError(file, NO_IMAGE, "skipped")  # a pipe or a device: opening it could wait for ever
