"""What the user states about the images, in options and in a manifest."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from uvea.errors import UveaError
from uvea.images.signature import looks_like_image
from uvea.images.spacing import checked_spacing

_MODALITIES = ("fundus", "asoct", "ubm")
_FIELDS = ("patient", "eye", "modality", "refraction", "clock_hour", "date")
_COLUMNS = ("file", "spacing_x_mm", "spacing_y_mm", *_FIELDS)
_LIKELY_HEADINGS = {
    "patient": r"(pat|patient|subject|participant).?(id|no\.?|nr\.?|number|code|name)?|mrn|pid|id",
    "eye": r"side|od.?os|l.?r|r.?l",
    "date": r"visit|datum|(acquisition|capture|image|scan).?date",
}
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls")
_ROWS_NAMED = 3


class Facts:
    """Gives a file's facts as fields of EyeImage, a `profile` and a `date`.

    The manifest outranks the options, they the device profile, and that the header.
    """

    def __init__(
        self,
        modality: str | None,
        spacing_mm: tuple[float, float] | None,
        refraction: str | None,
        device_profile: str | None,
        manifest: str | None,
    ) -> None:
        if modality not in (None, *_MODALITIES):
            raise UveaError(f"Unknown modality {modality!r}. Choose from {', '.join(_MODALITIES)}.")
        if refraction not in (None, "corrected", "raw"):
            raise UveaError(f"Refraction cannot be {refraction!r}. Choose corrected or raw.")
        spacing_mm = None if spacing_mm is None else checked_spacing(spacing_mm)
        self._common = _known({"modality": modality, "spacing_mm": spacing_mm, "refraction": refraction})
        if device_profile is not None:
            from uvea.angle.profiles import load_profile

            self._common["profile"] = vars(load_profile(device_profile))
        self._manifest = manifest
        self._listed: dict[str, dict[str, Any]] = {}  # by the identity of a file
        self._names: dict[str, str] = {}  # of those files, as the manifest has them
        self._warnings: list[str] = []
        if manifest:
            self._read(manifest)

    def __call__(self, file: str) -> dict[str, Any]:
        return self._common | self._listed.get(self._row_of(file), {})

    def match(self, files: Iterable[str]) -> list[str]:
        """Pair the manifest's rows with the inputs, and warn of what is left over on either side."""
        if not self._manifest:
            return []
        unused, unlisted = dict(self._names), []
        for file in files:
            if row := self._row_of(file):
                unused.pop(row, None)
            elif looks_like_image(file):
                unlisted.append(file)
        by_name = self._match_names(unlisted, unused)
        if len(unused) == len(self._names):
            raise UveaError(
                f"{self._manifest}: names none of the images to analyse. Its `file` column must hold "
                "their names, or paths that are absolute or relative to its own folder."
            )
        warnings = list(self._warnings)
        if 0 < by_name < len(self._names) - len(unused):  # odd, where the other paths are right
            warnings.append(
                f"{self._manifest}: {by_name:,} of its paths lead to no file, and were matched by name."
            )
        if missing := len(unlisted) - by_name:
            warnings.append(f"{self._manifest} has no row for {missing:,} of the images.")
        if names := list(unused.values()):
            more = f" and {len(names) - _ROWS_NAMED:,} more" if len(names) > _ROWS_NAMED else ""
            warnings.append(
                f"{self._manifest}: no input matches {len(names):,} of its files: "
                f"{', '.join(map(repr, names[:_ROWS_NAMED]))}{more}."
            )
        return warnings

    def _match_names(self, files: list[str], unused: dict[str, str]) -> int:
        """Give `files` the `unused` rows that name them by the end of their path. Returns how many."""
        from uvea.tables.matching import FileMatch

        # A path that leads to a file means that file, and never its namesake in another folder.
        rows = [row for row in unused if not os.path.isfile(row)]  # noqa: PTH113 (Path.is_file may raise)
        paths = [os.path.abspath(file) for file in files]  # noqa: PTH100 (links keep their names)
        match = FileMatch(paths, [unused[row] for row in rows], str(self._manifest), moved=False)
        pairs = [(file, rows[at]) for file, at in zip(files, match.label_of_file, strict=True) if at >= 0]
        for file, row in pairs:
            self._listed[_identity(file)] = self._listed[row]
            del unused[row]
        return len(pairs)

    def _row_of(self, file: str) -> str:
        """A key of `_listed`, or the empty string."""
        if not self._listed:
            return ""
        if (row := _identity(file)) in self._listed:
            return row
        return row if (row := _identity(os.path.realpath(file))) in self._listed else ""

    def _read(self, manifest: str) -> None:
        from uvea.tables.manifest import read_manifest  # pandas would double the time to a first answer

        table = read_manifest(manifest, only=_COLUMNS)
        self._warnings += [table.attrs["note"]] if "note" in table.attrs else []
        self._warnings += _unread_headings(manifest, table.attrs["header"], set(table.columns))
        table = table.reindex(columns=_COLUMNS).astype(object)
        if nameless := table["file"].isna().sum():
            self._warnings.append(f"{manifest}: no file is named in {nameless:,} of its rows.")
        table = table.dropna(subset="file")
        folder = os.path.normpath(Path(manifest).absolute().parent) + os.sep
        for file, x_mm, y_mm, *values in table.where(table.notna(), None).itertuples(index=False):
            if (x_mm is None) != (y_mm is None):
                raise UveaError(
                    f"{manifest}: {file} has only one of spacing_x_mm and spacing_y_mm. Give both."
                )
            facts = _known(dict(zip(_FIELDS, values, strict=True), spacing_mm=x_mm and (x_mm, y_mm)))
            if not 0 <= facts.get("clock_hour", 0) <= 12:
                raise UveaError(
                    f"{manifest}: {file} has a clock_hour of {facts['clock_hour']:g}. Give 0 to 12."
                )
            if self._listed.setdefault(row := _identity(file), facts) != facts:
                raise UveaError(f"{manifest}: two rows for {file} disagree. Keep one.")
            self._names[row] = file.removeprefix(folder)


def table_hints(inputs: Iterable[str], manifest: str | None) -> list[str]:
    """A table given as an input is skipped like any other file, but was probably meant as the manifest."""
    tables = [] if manifest else [path for path in inputs if path.lower().endswith(_TABLE_SUFFIXES)]
    return [
        f"{table} is a table, not an image. If it lists images, give their folder as the input "
        f"and add --manifest {table}"
        for table in tables[:1]
    ]


def _unread_headings(manifest: str, header: list[str], read: set[str]) -> list[str]:
    """Warn where a fact seems to be there under a heading that is not known."""
    if read == {"file"}:
        return [
            f"{manifest} states nothing: it has {', '.join(header)}, and none of {', '.join(_COLUMNS[1:])}."
        ]
    return [
        f"{manifest}: the column {name!r} is not used. If it gives the {fact}, name it `{fact}`."
        for fact, pattern in _LIKELY_HEADINGS.items()
        if fact not in read
        for name in header
        if re.fullmatch(pattern, name, re.IGNORECASE)
    ]


def _identity(file: str) -> str:
    """Folders are resolved but not the file, so that two links to one image can have a row each."""
    folder, name = os.path.split(file)
    return os.path.normcase(os.path.join(os.path.realpath(folder), name))  # noqa: PTH118


def _known(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
