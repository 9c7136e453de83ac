"""A folder of simulated files, in which nothing of the user's is overwritten."""

import hashlib
import io
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from uvea.errors import UveaError

RECORD = ".uvea-simulated"  # a line for each file ever written here: its digest and its name


class OutputFolder:
    def __init__(self, path: Path, names: Iterable[str]) -> None:
        """Refuses, before anything is written, if one of the names is taken by someone else's file."""
        self._path = path
        record = path / RECORD
        written = set(record.read_bytes().splitlines(keepends=True)) if record.exists() else set()
        for name in names:
            file = path / name
            if os.path.lexists(file) and not (file.is_file() and _entry(name, file.read_bytes()) in written):
                raise UveaError(
                    f"{file} is in the way: uvea simulate did not write it, or it has been changed since. "
                    "Move it, or choose another folder with -o."
                )

    def write(self, name: str, content: bytes) -> None:
        file = self._path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        with (self._path / RECORD).open("ab") as record:
            record.write(_entry(name, content))
        file.unlink(missing_ok=True)  # so as never to write through a link
        try:
            file.write_bytes(content)
        except BaseException:
            file.unlink(missing_ok=True)  # half a file would block the next run
            raise

    def write_png(self, name: str, pixels: np.ndarray) -> None:
        """With a note inside that it is simulated, which survives renaming."""
        note = PngImagePlugin.PngInfo()
        note.add_text("Description", "Simulated. Not an image of a real eye.")
        note.add_text("Software", "uvea simulate")
        grey = pixels.ndim == 3 and (pixels == pixels[..., :1]).all()
        buffer = io.BytesIO()
        Image.fromarray(pixels[..., 0] if grey else pixels).save(
            buffer, "PNG", pnginfo=note, compress_level=2
        )
        self.write(name, buffer.getvalue())


def _entry(name: str, content: bytes) -> bytes:
    return f"{hashlib.sha256(content).hexdigest()}  {name}\n".encode()
