"""Which name in a sheet of labels or a manifest means which file."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from uvea.errors import UveaError

_ABSOLUTE = re.compile(r"/|[a-z]:/|~/")


def _tidy(path: str) -> str:
    tidy = unicodedata.normalize("NFC", path).casefold().replace("\\", "/")
    if "./" in tidy or "//" in tidy:
        return posixpath.normpath(tidy).replace("../", "")
    return path if tidy == path else tidy  # no second copy of a million names


def _tail(parts: int, path: str) -> str:
    return "/".join(path.rsplit("/", parts)[-parts:])


def _tail_without_extension(parts: int, path: str) -> str:
    stem, dot, extension = (tail := _tail(parts, path)).rpartition(".")
    return stem if dot and "/" not in extension else tail


class FileMatch:
    """Pairs distinct `files` with distinct `labels`, from the strictest reading to the loosest.

    `label_of_file` holds an index into `labels`, or -1. Whatever could mean two things is an error.
    With `moved`, names also match when their folders differ.
    """

    def __init__(
        self, files: Sequence[str], labels: Sequence[str], sheet: str, *, moved: bool = True
    ) -> None:
        self._files, self._labels = np.array(files, object), np.array(labels, object)
        self._sheet = sheet
        self.label_of_file = pd.Index(self._labels, dtype=object).get_indexer(
            pd.Index(self._files, dtype=object)
        )
        self.by_name_alone = 0  # how many were paired although their folders differ
        if len(self._free_files()) and len(self._free_labels()):
            self._match_loosely(other_folders=moved)

    def _free_files(self) -> np.ndarray:
        return np.flatnonzero(self.label_of_file < 0)

    def _free_labels(self) -> np.ndarray:
        taken = np.bincount(self.label_of_file + 1, minlength=len(self._labels) + 1)[1:]
        return np.flatnonzero(taken == 0)

    def _match_loosely(self, *, other_folders: bool) -> None:
        files, labels = (np.frompyfunc(_tidy, 1, 1)(names) for names in (self._files, self._labels))
        file_parts, label_parts = (np.array([p.count("/") + 1 for p in names]) for names in (files, labels))

        def pair(
            some_files: np.ndarray,
            file_key: Callable[[str], str],
            some_labels: np.ndarray,
            label_key: Callable[[str], str],
            *,
            strict: bool = True,
        ) -> None:
            if len(some_files) and len(some_labels):
                keys = [*map(file_key, files[some_files]), *map(label_key, labels[some_labels])]
                self._pair(some_files, some_labels, pd.factorize(np.array(keys, object))[0], strict=strict)

        # One path ends with the other. Longer ones go first, as they say more.
        for parts in np.union1d(file_parts, label_parts)[::-1].tolist():
            for tail in (_tail, _tail_without_extension):
                free = self._free_labels()
                pair(self._free_files(), partial(tail, parts), free[label_parts[free] == parts], str)
            free, longer = self._free_files(), self._free_labels()
            longer = longer[label_parts[longer] > parts]
            pair(free[file_parts[free] == parts], str, longer, partial(_tail, parts))

        # The sheet was made where the folder had another name. That cannot be so if like paths did match.
        if not (other_folders and len(self._free_files()) and len(self._free_labels())):
            return
        absolute = np.array([bool(_ABSOLUTE.match(path)) for path in labels])
        for kind in (absolute, ~absolute & (label_parts > 1)):
            moved, free = np.flatnonzero(kind), self._free_files()
            if np.isin(moved, self._free_labels()).all():
                for parts in range(1, label_parts[moved].max(initial=0)):
                    pair(free, partial(_tail, parts), moved, partial(_tail, parts), strict=False)
                    if not np.isin(moved, self._free_labels()).any():
                        break
                self.by_name_alone += len(free) - len(self._free_files())

    def _pair(self, files: np.ndarray, labels: np.ndarray, keys: np.ndarray, *, strict: bool) -> None:
        """Pair those that alone share a key. `keys` holds the files', then the labels'."""
        file_keys, label_keys = np.split(keys, [len(files)])
        per_file, per_label = (
            np.bincount(each, minlength=keys.max() + 1) for each in (file_keys, label_keys)
        )
        pairs = per_file * per_label
        if strict and (pairs > 1).any():
            key = np.argmax(pairs > 1)
            names = " and ".join(map(repr, self._labels[labels[label_keys == key]][:3]))
            candidates = " or ".join(map(repr, self._files[files[file_keys == key]][:3]))
            raise UveaError(
                f"{self._sheet}: ambiguous: {names} could mean {candidates}. "
                "Name each file once, with enough of its path to tell it from the others."
            )
        label_of_key = np.full(len(pairs), -1)
        label_of_key[label_keys] = labels
        alone = pairs[file_keys] == 1
        self.label_of_file[files[alone]] = label_of_key[file_keys[alone]]
