"""Pairs in, a folder of registrations out, with a manifest that `train translation` takes."""

import os
import pickle
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from uvea.batch.pool import WorkerLostError, local_workers
from uvea.csv_text import csv_bytes
from uvea.errors import UveaError
from uvea.export.table import Row, rounded
from uvea.images.errors import ImageError
from uvea.output_folder import INDEX, Progress, output_folder, plain_stem

REPORT = "report.html"
_FILES = {
    "transform": "transform.json",
    "warped": "warped.png",
    "overlap_mask": "overlap.png",
    "checkerboard": "checkerboard.jpg",
    "flicker": "flicker.png",
}
_CHANGE = ("vcdr_fixed", "vcdr_moving", "vcdr_change", "vcdr_change_sd", "change_reason")
_MOST_SHOWN = 1000
_ROLES = ("fixed", "moving")


@dataclass(frozen=True)
class Registered:
    rows: list[Row]  # those of index.csv
    index: Path
    report: Path | None


@dataclass(frozen=True)
class _Settings:
    method: str
    models: tuple[str, ...]
    report: bool
    spool: str  # where the features of pictures that are in several pairs wait


def register_pairs(
    pairs: str | os.PathLike[str] | Sequence[tuple[str | os.PathLike[str], str | os.PathLike[str]]],
    out: str | os.PathLike[str],
    *,
    method: str = "curved",
    models: Sequence[str | os.PathLike[str]] = (),
    report: bool = True,
    workers: int | None = None,
    progress: Progress = lambda done, total: None,
) -> Registered:
    """Register a table's `fixed` and `moving` columns, or a list of (fixed, moving), on all cores.

    Every pair gets a row of index.csv, whose `status` is ok, rejected, or failed if a file cannot be read.
    Without `report`, there is no page, checkerboard, flicker or change of VCDR.
    """
    if isinstance(pairs, str | os.PathLike):
        rows, tables = _read(pairs), [Path(pairs)]
    else:
        rows = [dict(zip(_ROLES, map(os.path.abspath, pair), strict=True)) for pair in pairs]
        tables = []
    places = [f"pairs/{number:05d}_{plain_stem(row['moving'])}/" for number, row in enumerate(rows, 1)]
    places = [""] if len(rows) == 1 and not tables else places
    uses = Counter(row[role] for row in rows for role in _ROLES)
    shared = {file: str(number) for number, file in enumerate(uses) if uses[file] > 1}
    with TemporaryDirectory() as spool, output_folder(out, "register") as folder:
        settings = _Settings(method, tuple(map(os.fsdecode, models)), report, spool)
        with closing(local_workers(workers, partial(_prepare, settings))) as pool:
            figures = pool.submit(_prepare, settings).result()
            names = [INDEX, REPORT, *(place + name for place in places for name in _FILES.values())]
            folder.claim(names, [*uses, *tables])
            progress(0, total := len(shared) + len(rows))
            for done, kept in enumerate(
                pool.each(_keep_features, ((*item, settings) for item in shared.items())), 1
            ):
                with suppress(WorkerLostError):  # its pairs will say so
                    kept.result()
                progress(done, total)
            calls = [(*((row[role], shared.get(row[role])) for role in _ROLES), settings) for row in rows]
            for done, (row, place, future) in enumerate(
                zip(rows, places, pool.each(_register, calls), strict=True), 1
            ):
                try:
                    found, files = future.result()
                except WorkerLostError as error:
                    found, files = (
                        {"status": "failed", "reason": f"reading or registering it {error}, twice"},
                        {},
                    )
                row |= found | {column: place + _FILES[column] for column in files}
                for column, content in files.items():
                    folder.write(row[column], content)
                progress(len(shared) + done, total)
        stated = [name for name in ("patient", "split") if any(name in row for row in rows)]
        columns = ["fixed", "moving", *stated, "status", "reason", *_FILES, *figures, *_CHANGE]
        folder.write(INDEX, csv_bytes(columns, rows))
        if report:
            folder.write(REPORT, _page(rows, method))
    return Registered(rows, Path(out, INDEX), Path(out, REPORT) if report else None)


def _read(table: str | os.PathLike[str]) -> list[Row]:
    from uvea.tables.manifest import read_manifest

    rows = read_manifest(table, only=("fixed", "moving", "patient", "split"))
    if "fixed" not in rows or "moving" not in rows:
        raise UveaError(
            f"{table}: needs the columns `fixed` and `moving`. It has: {', '.join(rows.attrs['header'])}."
        )
    if (rows := rows.dropna(subset=["fixed", "moving"], how="all")).empty:
        raise UveaError(f"{table}: lists no pair. Name two pictures in each row.")
    rows = rows.astype(object).fillna(dict.fromkeys(_ROLES, ""))
    return [{str(name): cell for name, cell in row.dropna().items()} for _, row in rows.iterrows()]


def _registrar(settings: _Settings) -> Any:
    from uvea.registration.pair import Registrar

    return Registrar(settings.method, settings.models)


def _prepare(settings: _Settings) -> tuple[str, ...]:
    """Check the method and the models, and name the figures."""
    from uvea.registration.result import FIGURES

    _registrar(settings)
    return FIGURES


def _keep_features(file: str, name: str, settings: _Settings) -> None:
    with suppress(ImageError):
        features = _registrar(settings).features(file, with_nerve=settings.report)
        Path(settings.spool, name).write_bytes(pickle.dumps(features))


def _register(
    fixed: tuple[str, str | None], moving: tuple[str, str | None], settings: _Settings
) -> tuple[Row, dict[str, bytes]]:
    """Each picture is its path, and its name in the spool."""
    from uvea.images.encode import jpeg, png

    if not fixed[0] or not moving[0]:
        return {"status": "failed", "reason": "the row names only one picture"}, {}
    kept = (Path(settings.spool, name or "none") for _, name in (fixed, moving))
    fit = _registrar(settings)(
        fixed[0], moving[0], [pickle.loads(path.read_bytes()) if path.exists() else None for path in kept]
    )
    status = "ok" if fit.ok else "failed" if fit.unreadable else "rejected"
    row = {"status": status, "reason": fit.reason, **fit.figures()}
    if not fit.ok:
        return rounded(row), {}
    files = {
        "transform": fit.transform.to_json().encode(),
        "warped": png(fit.warped),
        "overlap_mask": png(fit.overlap_mask),
    }
    if settings.report:
        change = asdict(fit.change)
        row["change_reason"], flicker = change.pop("reason"), change.pop("flicker")
        row |= change
        files |= {"checkerboard": jpeg(fit.checkerboard)} | ({"flicker": flicker} if flicker else {})
    return rounded(row), files


def _page(rows: list[Row], method: str) -> bytes:
    from uvea.export.html import render

    def named(status: bool) -> Iterator[Row]:
        for row in rows:
            if (row["status"] == "ok") == status:
                yield row | {role: Path(row[role]).name for role in _ROLES}

    aligned, refused = list(named(True)), list(named(False))
    page = render("registration.html", aligned=aligned, refused=refused, method=method, most=_MOST_SHOWN)
    return page.encode(errors="backslashreplace")
