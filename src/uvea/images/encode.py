"""Pixels to files. What uvea made up says so inside the file, which survives renaming."""

import struct
import zlib

import cv2
import numpy as np
import simplejpeg

# By the command that made a picture.
MARKS = {
    "simulate": "Simulated. Not an image of a real eye.",
    "simulate camera": "A real photograph, spoilt by a simulated camera.",
    "translate": "Generated from a photograph by a model. Not itself a photograph.",
    "translate angiogram": "A generated angiogram: an estimate from a photograph, which cannot show leakage.",
    "synthesize": "Synthetic. Not an image of a real eye.",
}
# By the Software that a file names: what its row of results must say.
GENERATED = {f"uvea {name}": mark for name, mark in MARKS.items() if not name.startswith("simulate")}
_HEADER_BYTES = 33


def png(pixels: np.ndarray, made_by: str | None = None) -> bytes:
    """Of grey or RGB pixels."""
    if pixels.shape[2:] == (3,):
        grey = is_grey(pixels, 0) and is_grey(pixels, 0, every=1)
        pixels = pixels[..., 0] if grey else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    file = cv2.imencode(".png", pixels)[1].tobytes()
    if made_by is None:
        return file
    # OpenCV writes no text, and Pillow takes several times as long.
    texts = (
        f"tEXt{key}\0{text}".encode()
        for key, text in (("Description", MARKS[made_by]), ("Software", f"uvea {made_by}"))
    )
    chunks = (struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text)) for text in texts)
    return b"".join([file[:_HEADER_BYTES], *chunks, file[_HEADER_BYTES:]])


def jpeg(pixels: np.ndarray, quality: int = 82) -> bytes:
    return simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality=quality, colorsubsampling="420")


def is_grey(pixels: np.ndarray, levels: int = 12, every: int = 8) -> bool:
    """Whether next to no pixel has a colour of more than `levels`."""
    red, green, blue = cv2.split(np.ascontiguousarray(pixels[::every, ::every]))
    coloured = np.count_nonzero(cv2.max(cv2.absdiff(red, green), cv2.absdiff(blue, green)) > levels)
    return bool(coloured <= (0.1 * red.size if levels else 0))
