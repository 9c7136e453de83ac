"""Images dropped on the review page. They are kept in the results folder, and are inputs of every run."""

import hashlib
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from uvea.batch.folder import ResultsFolder
from uvea.review import record

_FOLDER = f"{record.FOLDER}/uploads"
_POSITION = 1 << 40  # after every INPUT


def list_uploads(folder: ResultsFolder) -> set[str]:
    """Make them inputs, and give their absolute paths."""
    ours = (folder.path / record.FILE).exists()
    files = {str(path) for path in (folder.path.resolve() / _FOLDER).glob("*/*")} if ours else set()
    folder.store.clear_inputs(_POSITION)
    folder.store.add_inputs(_POSITION, files)
    return files


def keep_upload(out: Path, name: str, content: BinaryIO) -> tuple[Path, bool]:
    """Its path, in a folder named after its content so that it replaces no other; and whether it is new."""
    content.seek(0)
    digest = hashlib.file_digest(content, "sha256").hexdigest()[:16]  # type: ignore[call-overload]
    path = out.resolve() / _FOLDER / digest / (re.sub(r"[^\w.-]", "_", name)[-60:].strip(".") or "image")
    if path.exists():
        return path, False
    with TemporaryDirectory(dir=out / record.FOLDER, prefix=".draft") as scratch:
        with Path(scratch, "upload").open("wb") as draft:
            content.seek(0)
            shutil.copyfileobj(content, draft)
        path.parent.mkdir(parents=True, exist_ok=True)
        Path(scratch, "upload").rename(path)
    return path, True
