"""The files that a user's path stands for."""

import os
from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from pathlib import Path

from uvea.errors import UveaError
from uvea.images.signature import looks_like_image

TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")  # of an input that is a manifest


def find_files(
    path: str | os.PathLike[str], *, ignore: Callable[[str], bool] = lambda _: False
) -> Iterator[str]:
    """A file as given, or every file under a folder, joined to it, in no particular order.

    Files that are no images are included, and so is a folder that cannot be listed, so that the caller can
    account for each. Links are followed, but no folder twice. A DICOMDIR stands for the folder it indexes.

    Raises:
        UveaError: At once, if the path does not exist or the folder holds no image.
    """
    given = os.fspath(path)
    try:
        os.lstat(given)
    except OSError as error:
        raise UveaError(f"{given}: {error.strerror}. Give an image file or a folder of them.") from error
    if not os.path.isdir(given):  # noqa: PTH112 (Path.is_dir raises for a link into a closed folder)
        if Path(given).name.upper() != "DICOMDIR":
            return iter([given])
        given = given[: -len("DICOMDIR")]
    if not any(looks_like_image(file) for file in _walk(given, ignore)):
        raise UveaError(
            f"{given or os.curdir}: this folder holds no readable JPEG, PNG, TIFF, BMP or DICOM file, "
            "at any depth. Check the path, and unpack any archives."
        )
    return _walk(given, ignore)


def _walk(root: str, ignore: Callable[[str], bool]) -> Iterator[str]:
    top = Path(root).resolve()
    folders, links = [root], list[str]()
    seen = {str(folder) for folder in top.parents}  # a link to one of these is a loop
    while folders or links:
        # Links wait their turn, in a fixed order, so that a folder with two names always gets the same one.
        folder = folders.pop() if folders else heappop(links)
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(folder or os.curdir) as entries:
                for entry in entries:
                    path = entry.path if folder else entry.name
                    if ignore(path):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(path)
                    elif entry.is_symlink() and os.path.isdir(path):  # noqa: PTH112
                        heappush(links, path)
                    else:
                        yield path
        except OSError:
            yield folder
