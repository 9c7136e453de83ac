"""The rows of an evaluation: their columns, patients and groups, with every row accounted for."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from uvea import stats
from uvea.errors import UveaError
from uvea.evaluation.join import FILE_COLUMNS, WITHIN_FILE, Join, file_names
from uvea.evaluation.result import Evaluation, Figures
from uvea.stats.arrays import subset
from uvea.tables import TableSource, as_table, find_column, has_column
from uvea.tables.columns import HEADINGS, headings, labelled, no_such_column, source_name, word_key, word_keys
from uvea.tables.layout import column_key

MAX_GROUPS = 200
NO_GROUP = "(missing)"
_UNGRADABLE = frozenset({"ungradable", "ungradeable", "not gradable", "unreadable"})
_ABSTENTIONS = _UNGRADABLE | frozenset(
    {
        "skipped",
        "failed",
        "error",
        "abstain",
        "abstained",
        "indeterminate",
        "inconclusive",
        "unknown",
    }
)
_GRADABLE = frozenset({"ok", "gradable", "gradeable", "good", "usable"})

Reader = Callable[[pd.DataFrame, str], pd.Series]
Measure = Callable[[np.ndarray, dict[str, Any]], Figures]  # rows, and the `patients` and `seed` for them


class Options(TypedDict, total=False):
    """Keyword arguments that every evaluation takes."""

    labels: TableSource | None  # a sheet with the truth, joined to the table by file, or patient and eye
    key: str | None  # the column of `labels` that names the files or patients, if not `file`
    by: str | None  # a column whose groups are also evaluated one by one
    patient: str | None  # the column that names the patient, if not `patient`
    independent: bool  # take every row as independent, whatever the patient
    seed: int  # of the bootstrap


class Cases:
    def __init__(self, table: TableSource, columns: Collection[str | None], options: Options) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self._options = options
        named = [*columns, options.get("key"), options.get("by"), options.get("patient")]
        wanted = [*filter(None, named), *FILE_COLUMNS, *WITHIN_FILE, *HEADINGS["patient"]]
        wanted += HEADINGS["eye"] if options.get("labels") is not None else ()
        sources = [source for source in (table, options.get("labels")) if source is not None]
        self._tables = [as_table(source, wanted) for source in sources]
        for each in self._tables:
            if len(each) == 0:
                raise UveaError(f"{source_name(each)}: has no rows below its header.")
        self.results = self._tables[0]
        self._join = Join(self.results, self._tables[1], options.get("key")) if len(sources) > 1 else None
        self.sources = [each.attrs["source"] for each in self._tables if "source" in each.attrs]
        self.notes = [each.attrs["note"] for each in self._tables if "note" in each.attrs]
        self.notes += self._join.notes if self._join else []

    def has(self, name: str) -> bool:
        return any(has_column(table, name) for table in self._tables)

    def truth_table(self, name: str) -> pd.DataFrame:
        """Where both tables have a column, the truth is the labels' and the answer is the results'."""
        return self._first_with(name, self._tables[::-1])

    def answer_table(self, name: str) -> pd.DataFrame:
        return self._first_with(name, self._tables)

    def truth(self, name: str, read: Reader) -> pd.Series:
        return self._read(self.truth_table(name), name, read)

    def answer(self, name: str, read: Reader) -> pd.Series:
        return self._read(self.answer_table(name), name, read)

    def require_two(self, reference: str, measured: str) -> None:
        """Refuse to find that a column agrees with itself."""
        if column_key(reference) != column_key(measured):
            return
        for table in self._tables:
            self._first_with(reference, [table])
        if (
            not self._join
            and find_column(self.results, reference).name == find_column(self.results, measured).name
        ):
            raise UveaError(
                f"{reference!r} would be compared with itself. Name two columns, "
                "or give the table that holds the reference with --labels."
            )

    def blank_abstentions(self, names: Iterable[str | None], classes: Iterable[str]) -> None:
        """Empty the likes of 'ungradable' in these columns, unless they are among the `classes` asked for."""
        asked = {word_key(str(name)) for name in classes}
        # Where gradability is itself under test, ungradable is an answer.
        words = _ABSTENTIONS - asked - (_UNGRADABLE if asked & _GRADABLE else set())
        found: set[str] = set()
        for name in filter(None, names):
            for at, table in enumerate(self._tables):
                if not has_column(table, name) or (column := find_column(table, name)).dtype.kind in "biuf":
                    continue
                said = column.astype("str").str.casefold()
                if (abstains := said.isin(words)).any():
                    found.update(said[abstains])
                    self._tables[at] = table.copy(deep=False)  # it may be the caller's
                    self._tables[at][column.name] = column.mask(abstains)
        self.results = self._tables[0]
        if found:
            self.notes.append(
                f"Counted as no answer: {', '.join(sorted(found))}. "
                "If that is a class, list it in --categories."
            )

    def _first_with(self, name: str, tables: list[pd.DataFrame]) -> pd.DataFrame:
        for table in tables:
            if has_column(table, name):
                return table
        raise no_such_column(name, *tables)

    def _read(self, table: pd.DataFrame, name: str, read: Reader) -> pd.Series:
        column = read(table, name)
        return (
            self._join.align(column)
            if self._join and table is not self.results
            else column.reset_index(drop=True)
        )

    def patients(self) -> tuple[np.ndarray | None, str]:
        """A code for each row's independent unit, and what the unit is."""
        if self._options.get("independent"):
            return None, ""
        if named := self._options.get("patient"):
            columns = iter([self.truth(named, word_keys)])
        else:
            found = [(table, name) for table in self._tables[::-1] for name in headings(table, "patient")]
            columns = (self._read(table, name, word_keys) for table, name in found)
        patient = next((column for column in columns if column.notna().any()), None)
        # Sorted, so that the order of the rows does not change the resamples.
        codes = np.full(len(self.results), -1) if patient is None else pd.factorize(patient, sort=True)[0]
        if (codes < 0).any() and has_column(self.results, "file"):  # the frames or sides of one file
            codes = np.where(codes < 0, _after(codes, pd.factorize(file_names(self.results))[0]), codes)
        codes = np.where(codes < 0, _after(codes, np.arange(len(codes))), codes)
        return codes, "file" if patient is None else "patient"

    def _groups(self) -> dict[str, np.ndarray]:
        by = self._options.get("by")
        if not by:
            return {}
        column = self.truth(by, labelled)
        if has_column(self.results, by):
            column = column.fillna(self.answer(by, labelled))
        codes, names = pd.factorize(column, sort=True)
        if len(names) > MAX_GROUPS:
            raise UveaError(f"{by!r} has {len(names):,} values. Split by a column with at most {MAX_GROUPS}.")
        groups = {str(name): np.flatnonzero(codes == at) for at, name in enumerate(names)}
        return groups | ({NO_GROUP: np.flatnonzero(codes < 0)} if (codes < 0).any() else {})

    def evaluate(
        self,
        measure: Measure,
        *,
        has_truth: np.ndarray,
        answered: np.ndarray,
        shares: Mapping[str, tuple[np.ndarray, np.ndarray]] | None = None,
        settings: Mapping[str, Any] | None = None,
        **described: Any,
    ) -> Evaluation:
        """Measure all usable rows, then each group's.

        `shares` are the proportions to compare between groups, each as (hits, rows that count).
        `described` are the fields of the Evaluation that the caller knows.
        """
        patients, unit = self.patients()
        seed = self._options.get("seed", 0)
        usable = has_truth & answered

        def sampling(rows: np.ndarray) -> dict[str, Any]:
            return {"patients": subset(patients, rows), "seed": seed}

        def figures(rows: np.ndarray) -> Figures:
            known, used = rows[has_truth[rows]], rows[usable[rows]]
            found = measure(used, sampling(used))
            found.rows, found.with_truth, found.n = len(rows), len(known), len(used)
            found.coverage = stats.proportion(answered[known], **sampling(known))
            if patients is not None and unit == "patient":
                found.patients = len(pd.unique(patients[used]))
            return found

        groups = self._groups()
        named = [rows for name, rows in groups.items() if name != NO_GROUP]

        def compare(hits: np.ndarray, counted: np.ndarray) -> stats.ChiSquare:
            samples = [rows[counted[rows] & usable[rows]] for rows in named]
            return compare_shares([(hits[rows], subset(patients, rows)) for rows in samples], seed)

        between = {name: compare(*share) for name, share in (shares or {}).items() if groups}
        clustered = False
        if patients is not None:
            units = len(pd.unique(patients[usable]))
            if clustered := bool(units < usable.sum()):
                self.notes.append(f"Intervals come from a bootstrap over {units:,} {unit}s (seed {seed}).")
            if between and sum(len(pd.unique(patients[rows[usable[rows]]])) for rows in named) > units:
                self.notes.append(
                    f"Some {unit}s are in several groups, which chi-square takes as independent."
                )
        return Evaluation(
            overall=figures(np.arange(len(usable))),
            by=self._options.get("by"),
            groups={name: figures(rows) for name, rows in groups.items()},
            between_groups=between,
            sources=self.sources,
            unmatched_results=self._join.unmatched_results if self._join else [],
            unmatched_labels=self._join.unmatched_labels if self._join else [],
            settings={**(settings or {}), "bootstrap_over": unit if clustered else None, "seed": seed},
            notes=self.notes,
            **described,
        )


def compare_shares(samples: Iterable[tuple[np.ndarray, np.ndarray | None]], seed: int) -> stats.ChiSquare:
    """Chi-square between samples of (hits, patients), each at its effective size."""
    kept = [(hits, patients) for hits, patients in samples if len(hits)]
    sizes = np.array([stats.effective_size(hits, patients=patients, seed=seed) for hits, patients in kept])
    return stats.chi_square(sizes * [hits.mean() for hits, _ in kept], sizes)


def _after(used: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """`codes` moved past those in `used`. The unknown stays -1."""
    return np.where(codes < 0, -1, codes + used.max() + 1)
