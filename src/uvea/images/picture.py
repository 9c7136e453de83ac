"""JPEG, PNG, TIFF and BMP files."""

import os
import re
from contextlib import suppress
from typing import BinaryIO

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, TiffImagePlugin

from uvea.images.encode import GENERATED
from uvea.images.errors import DAMAGED, MAX_FILE_BYTES, MAX_FRAMES, TOO_MANY_PIXELS, ImageError, check_size
from uvea.images.image import EyeImage, Modality
from uvea.images.pixels import to_rgb8

# EXIF orientation: transpose, then mirror left to right, then top to bottom.
_TURNS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}
_NO_TURN = (0, 0, 0)
_STRIP_ROWS = 64
# libjpeg's warnings that it made pixels up. Pillow and OpenCV pass over them and return the picture.
_PIXELS_LOST = re.compile("premature end|bad (huffman|arithmetic) code|instead of RST", re.IGNORECASE)


class PictureFile:
    def __init__(self, file: str, stream: BinaryIO, kind: str, *, obey_exif: bool = True) -> None:
        self._file, self._stream, self._kind, self._obey_exif = file, stream, kind, obey_exif
        if kind != "TIFF" and stream.seek(0, os.SEEK_END) > MAX_FILE_BYTES:
            raise ImageError(
                file, f"the file is past the limit of {MAX_FILE_BYTES >> 30} GB: export it smaller"
            )
        try:
            self._picture = Image.open(stream, formats=[kind])
        except Image.DecompressionBombError:
            raise ImageError(file, TOO_MANY_PIXELS) from None
        self.frames = 1  # further pictures in a JPEG are previews
        if isinstance(self._picture, TiffImagePlugin.TiffImageFile):
            with suppress(EOFError):  # n_frames would follow any number of pages
                while self.frames <= MAX_FRAMES:
                    self._picture.seek(self.frames)
                    self.frames += 1
        check_size(file, *self._picture.size, self.frames)

    def read(self, frame: int, min_side_px: int | None, modality: Modality | None) -> EyeImage:
        picture = self._picture
        picture.seek(frame)
        check_size(self._file, *picture.size)
        step = 1
        if self._kind == "JPEG":
            step = next((k for k in (8, 4, 2) if min_side_px and min(picture.size) >= k * min_side_px), 1)
        turn = _NO_TURN
        if self._kind == "TIFF":
            pixels = to_rgb8(self._tiff(frame))
            size_px = (pixels.shape[1], pixels.shape[0])
        else:
            size_px = picture.size
            pixels = to_rgb8(self._jpeg(step) if self._kind == "JPEG" else self._png_or_bmp())
            turn = self._turn() if self._obey_exif else _NO_TURN
            pixels, size_px = _turned(pixels, turn), size_px[::-1] if turn[0] else size_px
        (width, height), (span_y, span_x) = size_px, (side * step for side in pixels.shape[:2])
        left, top = turn[1] * (width - span_x), turn[2] * (height - span_y)
        return EyeImage(
            pixels=pixels,
            size_px=size_px,
            file=self._file,
            frame=frame,
            modality=modality,
            note=GENERATED.get(picture.info.get("Software", ""), "") if self._kind == "PNG" else "",
            extent_px=None if (span_x, span_y) == size_px else (left, top, left + span_x, top + span_y),
        )

    def _turn(self) -> tuple[int, int, int]:
        return _TURNS.get(self._picture.getexif().get(ExifTags.Base.Orientation, 1), _NO_TURN)

    def _bytes(self) -> bytes:
        self._stream.seek(0)
        return self._stream.read()

    def _jpeg(self, step: int) -> np.ndarray:
        width, height = self._picture.size
        if self._picture.mode != "CMYK":
            try:
                return simplejpeg.decode_jpeg(
                    self._bytes(), min_width=-(-width // step), min_height=-(-height // step), min_factor=step
                )
            except ValueError as warning:
                if _PIXELS_LOST.search(str(warning)):
                    raise ImageError(self._file, DAMAGED) from warning
        # What remains is harmless, such as the padding that some cameras leave between segments.
        self._picture.draft(None, (width // step, height // step))
        return self._shallow()

    def _png_or_bmp(self) -> np.ndarray:
        self._stream.seek(24)  # a PNG's bit depth
        if self._kind == "PNG" and self._stream.read(1) == b"\x10" and self._picture.mode in ("RGB", "RGBA"):
            return _from_bgr(cv2.imdecode(np.frombuffer(self._bytes(), np.uint8), cv2.IMREAD_UNCHANGED))
        return self._shallow()

    def _tiff(self, frame: int) -> np.ndarray:
        assert isinstance(self._picture, TiffImagePlugin.TiffImageFile)
        tags = self._picture.tag_v2
        if self._picture.mode not in ("RGB", "RGBA") or tags[TiffImagePlugin.BITSPERSAMPLE][0] <= 8:
            return self._shallow()
        # tifffile needs half the memory and gets separate planes right, but only OpenCV can unpack LZW.
        planar = tags.get(TiffImagePlugin.PLANAR_CONFIGURATION) == 2
        if planar or self._picture.info["compression"] == "raw":
            import tifffile

            pixels = tifffile.imread(self._file, key=frame)
            return _turned(np.moveaxis(pixels, 0, -1) if planar else pixels, self._turn())
        mapped = np.memmap(self._stream, np.uint8, "r")
        return _from_bgr(cv2.imdecodemulti(mapped, cv2.IMREAD_UNCHANGED, range=(frame, frame + 1))[1][0])

    def _shallow(self) -> np.ndarray:
        """Pillow reads everything but colour of more than 8 bits, of which it keeps only the high byte."""
        picture = self._picture
        if picture.mode.startswith(("I", "F")):
            return np.asarray(picture)
        picture.load()  # which turns a TIFF, and so may change its size
        width, height = picture.size
        mode = "RGBA" if picture.has_transparency_data else "RGB"
        pixels = np.empty((height, width, 3), np.uint8)
        for top in range(0, height, _STRIP_ROWS):  # all at once would hold three more copies
            strip = picture.crop((0, top, width, min(top + _STRIP_ROWS, height)))
            pixels[top : top + _STRIP_ROWS] = to_rgb8(np.asarray(strip.convert(mode)))
        return pixels


def _from_bgr(pixels: np.ndarray | None) -> np.ndarray:
    if pixels is None:
        raise ValueError("OpenCV decoded nothing")
    return cv2.cvtColor(
        pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA, dst=pixels
    )


def _turned(pixels: np.ndarray, turn: tuple[int, int, int]) -> np.ndarray:
    transpose, mirror_x, mirror_y = turn
    if transpose:
        pixels = cv2.transpose(pixels)
    if mirror_x or mirror_y:
        pixels = cv2.flip(pixels, -1 if mirror_x and mirror_y else mirror_x)
    return pixels
