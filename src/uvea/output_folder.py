"""A folder that a command fills, in which nothing of the user's is overwritten."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from uvea.errors import UveaError

INDEX = "index.csv"
MAX_MADE = 100_000
Progress = Callable[[int, int], None]  # called with how many are done, and of how many


class OutputFolder:
    """Its record has a line for each file that the command ever wrote here: the digest and the name."""

    def __init__(self, path: Path, command: str) -> None:
        self.path, self._command, self._record = path, command, path / f".uvea-{command}"
        self._lines = (
            set(self._record.read_bytes().splitlines(keepends=True)) if self._record.exists() else set()
        )

    def is_ours(self, name: str) -> bool:
        """Whether the command wrote this file, and nobody has changed it."""
        file = self.path / name
        return file.is_file() and _line(name, file.read_bytes()) in self._lines

    def wrote(self, path: str) -> bool:
        """For a search of folders, so that outputs kept among the inputs are not taken for inputs."""
        name = os.path.relpath(path, self.path).replace(os.sep, "/")
        return name == self._record.name or (
            not name.startswith("../") and bool(self._lines) and self.is_ours(name)
        )

    def earlier(self) -> set[str]:
        names = {os.fsdecode(line.rstrip(b"\n").partition(b"  ")[2]) for line in self._lines}
        return {
            name
            for name in names
            if ".." not in Path(name).parts and not Path(name).is_absolute() and self.is_ours(name)
        }

    def claim(self, names: Iterable[str], inputs: Iterable[str | Path] = ()) -> None:
        """Refuse if one of the names is an input or someone else's file. Else remove what they held."""
        taken = [name for name in names if os.path.lexists(self.path / name)]
        sources = set(map(os.path.realpath, inputs)) if taken else set()
        for name in taken:
            if os.path.realpath(self.path / name) in sources or not self.is_ours(name):
                raise UveaError(
                    f"{self.path / name} is in the way: it is an input, it was edited, or "
                    f"uvea {self._command} did not write it. Move it, or choose another folder with -o."
                )
        for name in taken:
            (self.path / name).unlink()

    def write(self, name: str, content: bytes) -> None:
        """Write a file that has been claimed."""
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        with self._record.open("ab") as record:
            record.write(_line(name, content))
        try:
            file.write_bytes(content)
        except BaseException:
            file.unlink(missing_ok=True)  # half a file would block the next run
            raise


@contextmanager
def output_folder(path: str | os.PathLike[str], command: str) -> Iterator[OutputFolder]:
    """A fault of the disk becomes a UveaError."""
    try:
        yield OutputFolder(Path(path), command)
    except OSError as error:
        raise UveaError(
            f"{path}: cannot write here ({error.strerror}). Choose a folder that you may write to, with room."
        ) from error


def write_files(
    path: str | os.PathLike[str], command: str, files: dict[str, bytes], inputs: Iterable[str | Path] = ()
) -> None:
    """Put `files` in the place of all that the command wrote here before, as a report replaces the last."""
    inputs = list(inputs)
    with output_folder(path, command) as folder:
        sources = set(map(os.path.realpath, inputs))
        outdated = {name for name in folder.earlier() if os.path.realpath(folder.path / name) not in sources}
        folder.claim([*files, *outdated - files.keys()], inputs)
        for name, content in files.items():
            folder.write(name, content)


def plain_stem(file: str) -> str:
    """A file's name without its ending, fit for any disk and any link."""
    return re.sub(r"[^\w-]", "_", Path(file).stem).lstrip("-")[:50]


def check_count_and_seed(count: int, seed: int) -> None:
    """Of a set of pictures to make."""
    if not 1 <= count <= MAX_MADE:
        raise UveaError(f"Cannot make {count} images. Choose 1 to {MAX_MADE}.")
    if not 0 <= seed < 2**64:
        raise UveaError(f"The seed cannot be {seed}. Choose a whole number from 0 to 2^64 - 1.")


def _line(name: str, content: bytes) -> bytes:
    return os.fsencode(f"{hashlib.sha256(content).hexdigest()}  {name}\n")
