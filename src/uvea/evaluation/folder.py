"""A report's folder, in which only files that an earlier report wrote, and nobody changed, are replaced."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from uvea.errors import UveaError

_RECORD = ".uvea-report"  # a line for each file written: its digest and name


def _line(path: Path) -> str:
    return f"{sha256(path.read_bytes()).hexdigest()}  {path.name}"


@contextmanager
def replacing(out: Path, *, inputs: Iterable[str]) -> Iterator[Path]:
    """Give an empty folder, whose files then take the place of the earlier report in `out`."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        record = out / _RECORD
        lines = record.read_text().splitlines() if record.is_file() else []
        listed = {line.partition("  ")[2] for line in lines}
        earlier = {path for path in out.iterdir() if path.name in listed and _line(path) in lines}
        earlier -= {path for path in earlier for source in inputs if path.resolve() == Path(source).resolve()}
        with TemporaryDirectory(dir=out, prefix=".draft") as draft:
            yield Path(draft)
            files = sorted(Path(draft).iterdir())
            for target in (out / file.name for file in files):
                if os.path.lexists(target) and target not in earlier:
                    raise UveaError(
                        f"{target}: is an input, was edited, or is not from an earlier evaluation. "
                        f"Choose another folder with -o, such as {out / 'evaluation'}."
                    )
            for path in earlier:
                path.unlink()
            record.write_text("".join(f"{_line(file)}\n" for file in files))
            for file in files:
                file.replace(out / file.name)
    except OSError as error:
        raise UveaError(
            f"{out}: cannot write the report ({error.strerror}). Choose another folder with -o."
        ) from error
