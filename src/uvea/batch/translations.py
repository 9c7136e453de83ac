"""Files and folders in, a folder of generated pictures out."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from uvea.batch.pool import WorkerLostError, local_workers
from uvea.csv_text import csv_bytes
from uvea.errors import UveaError
from uvea.export.table import Row, rounded
from uvea.images.find import TABLE_ENDINGS, find_files
from uvea.output_folder import INDEX, Progress, output_folder, plain_stem

_IMAGES = "generated"
PathLike = str | os.PathLike[str]


def translate_folder(
    model: PathLike,
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    models: Sequence[PathLike] = (),
    workers: int | None = None,
    progress: Progress = lambda done, total: None,
) -> list[Row]:
    """Translate the images of files, folders and manifests on all cores, and give the rows of index.csv.

    Every file gets a row. One whose `status` is not ok has a `reason`, and no picture.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not paths:
        raise UveaError("Nothing to translate. Give at least one image file or folder.")
    chosen = os.fspath(model), tuple(map(os.fsdecode, models))
    rows: list[Row] = []
    with (
        output_folder(out, "translate") as folder,
        closing(local_workers(workers, partial(_prepare, *chosen))) as pool,
    ):
        columns = pool.submit(_prepare, *chosen)
        found = (_files(path, folder.wrote) for path in paths)
        files = list(dict.fromkeys(file for each in found for file in each))
        names = list(_names(files))
        header = ["file", "output", *columns.result()]
        folder.claim([INDEX, *names], [*files, *map(Path, paths)])
        progress(0, len(files))
        try:
            for file, name, future in zip(
                files, names, pool.each(_translate, ((file, *chosen) for file in files)), strict=True
            ):
                try:
                    row, picture = future.result()
                except WorkerLostError as error:
                    row, picture = (
                        {"status": "failed", "reason": f"reading or translating it {error}, twice"},
                        None,
                    )
                if picture:
                    folder.write(name, picture)
                rows.append({"file": file, **({"output": name} if picture else {}), **row})
                progress(len(rows), len(files))
        finally:
            folder.write(INDEX, csv_bytes(header, rows))
    return rows


def _files(path: PathLike, ignore: Callable[[str], bool]) -> list[str]:
    if Path(path).suffix.lower() not in TABLE_ENDINGS:
        return sorted(find_files(path, ignore=ignore))
    from uvea.tables.manifest import read_manifest

    rows = read_manifest(path).reindex(columns=["moving", "file"]).astype(object)
    return rows["moving"].fillna(rows["file"]).dropna().tolist()


def _names(files: list[str]) -> Iterator[str]:
    """After their inputs, and distinct even where letter case is not."""
    taken: dict[str, int] = {}
    for file in files:
        stem = plain_stem(file)
        taken[stem.casefold()] = count = taken.get(stem.casefold(), 0) + 1
        yield f"{_IMAGES}/{stem}{f'.{count}' if count > 1 else ''}.png"


def _prepare(model: str, others: tuple[str, ...]) -> list[str]:
    """Check the models, and name the columns."""
    from uvea.translation.translator import Translation, translation_models

    translation_models(model, others)
    return list(Translation(status="failed").columns())


def _translate(file: str, model: str, others: tuple[str, ...]) -> tuple[Row, bytes | None]:
    from uvea.translation.translator import translate

    result = translate(model, Path(file), models=others)
    return rounded(result.columns()), None if result.pixels is None else result.png()
