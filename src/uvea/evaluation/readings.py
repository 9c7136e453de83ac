"""A reader study's table, as grids of readers by cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from uvea.errors import UveaError
from uvea.evaluation.cases import MAX_GROUPS, Cases, Options
from uvea.evaluation.classes import MAX_CLASSES
from uvea.evaluation.join import FILE_COLUMNS, WITHIN_FILE
from uvea.tables import TableSource, numbers, text
from uvea.tables.columns import FLAG_WORDS, labelled, source_name, word_key

YES_NO = ["no", "yes"]
UNAIDED = "unaided"
_FIRST_ROUNDS = (UNAIDED, "unassisted", "before", "pre", "baseline", "0", "1")
_MAX_CELLS = 20_000_000


@dataclass(frozen=True)
class Columns:
    """Where each thing is. None means the column of that name, if there is one."""

    reader: str | None = None
    case: str | None = None
    answer: str | None = None
    truth: str | None = None
    question: str | None = None
    round: str | None = None
    seconds: str | None = None


@dataclass(frozen=True)
class Question:
    """Answers are indices into `classes`, with -1 for none. Every array has a value for each case."""

    name: str
    classes: list[str]
    truth: np.ndarray
    patients: np.ndarray
    groups: dict[str, np.ndarray]  # which cases are in each
    rounds: dict[str, dict[str, np.ndarray]]  # by round, then by reader
    model: np.ndarray | None


class Readings:
    """The table in long form: a row for each reader, round, question and case."""

    def __init__(
        self, table: TableSource, columns: Columns, wide: Sequence[str], model: str | None, options: Options
    ) -> None:
        named = {role: name or role for role, name in vars(columns).items()}
        self.cases = cases = Cases(table, [*named.values(), *wide, "source"], options)
        self.source = source_name(cases.results)
        self.by = options.get("by") or ("source" if cases.has("source") else None)

        def present(role: str) -> bool:
            return getattr(columns, role) is not None or cases.has(role)

        patients, _ = cases.patients()
        rows = pd.DataFrame(
            {
                "row": cases.results.index,
                "case": self._case_names(named["case"] if present("case") else None, bool(wide)),
                "truth": cases.truth(named["truth"], text) if present("truth") else None,
                "question": cases.answer(named["question"], labelled) if present("question") else "answer",
                "round": cases.answer(named["round"], labelled) if present("round") else UNAIDED,
                "seconds": cases.answer(named["seconds"], numbers) if present("seconds") else np.nan,
                "group": cases.truth(self.by, labelled) if self.by else None,
                "patient": np.arange(len(cases.results)) if patients is None else patients,
            }
        )
        if wide:
            each = [rows.assign(reader=name, answer=cases.answer(name, text)) for name in wide]
            rows = pd.concat(each, ignore_index=True)
        else:
            if not present("reader"):
                raise UveaError(
                    f"{self.source}: has no column 'reader'. Name it with --reader, "
                    "or if each reader has a column, list them with --columns."
                )
            rows["reader"] = cases.answer(named["reader"], labelled)
            rows["answer"] = cases.answer(named["answer"], text)
        is_model = rows["reader"].str.casefold() == (model or "model").casefold()
        if model and not is_model.any():
            raise UveaError(f"{self.source}: no reader is called {model!r}. Check --model.")
        self.model: str | None = rows["reader"][is_model].iloc[0] if is_model.any() else None
        earliest = min(rows["round"].dropna().unique(), key=_round_order, default=UNAIDED)
        rows["round"] = rows["round"].mask(is_model & rows["round"].isna(), earliest)
        self._check(rows)
        # Without a patient column each row is its own unit, but the readings of one case are not independent.
        # Units are numbered by their cases' names, so that the rows' order does not change the resamples.
        unit = rows.groupby("case")["patient"].transform("min")
        rows["patient"] = pd.factorize(rows["case"].groupby(unit).transform("min"), sort=True)[0]
        self.rows = rows

    def _case_names(self, column: str | None, wide: bool) -> pd.Series:
        cases = self.cases
        if column := column or next(filter(cases.has, FILE_COLUMNS), None):
            names = cases.answer(column, text)
            for name in filter(cases.has, WITHIN_FILE):
                names = names + (f", {name} " + cases.answer(name, text)).fillna("")
            return names
        if wide:
            return pd.Series(cases.results.index.astype(str))
        raise UveaError(f"{self.source}: has no column 'case' or 'file'. Name the cases' column with --case.")

    def _check(self, rows: pd.DataFrame) -> None:
        def refuse(bad: pd.Series, fault: str) -> None:
            if bad.any():
                raise UveaError(f"{self.source}: row {rows['row'][bad].iloc[0]} {fault}")

        keys = ["reader", "case", "question", "round"]
        for key in keys:
            refuse(rows[key].isna(), f"names no {key}. Fill it in, or remove the row.")
        refuse(
            rows.duplicated(keys),
            "repeats a reader's case. Keep one answer, or tell the rows apart with --question or --round.",
        )
        refuse(rows["seconds"] < 0, "has a time below 0. Leave it empty if unknown.")
        for key, within in (("truth", ["question", "case"]), ("group", ["case"])):
            values = rows[key].map(_label, na_action="ignore")
            first = values.groupby([rows[name] for name in within]).transform("first")
            refuse(values.notna() & (values != first), f"gives its case a second {key}. Make the rows agree.")
        for key in ("reader", "question", "round", "group"):
            if rows[key].nunique() > MAX_GROUPS:
                raise UveaError(
                    f"{self.source}: has more than {MAX_GROUPS} {key}s. Check which column holds them."
                )
        if np.prod(rows[["reader", "case", "round"]].nunique().to_numpy(float)) > _MAX_CELLS:
            raise UveaError(f"{self.source}: has over {_MAX_CELLS:,} readers times cases. Split the study.")

    def rounds(self, rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
        for name in sorted(rows["round"].unique(), key=_round_order):
            yield name, rows[rows["round"] == name]

    def questions(self) -> Iterator[Question]:
        for name, rows in self.rows.groupby("question", sort=False):
            yield self._question(str(name), rows)

    def _question(self, name: str, rows: pd.DataFrame) -> Question:
        words = {word_key(word) for key in ("answer", "truth") for word in rows[key].dropna().unique()}
        spell = _label if words <= FLAG_WORDS.keys() else word_key  # among the grades 0 to 4, 1 is no yes
        answers, truths = (rows[key].map(spell, na_action="ignore") for key in ("answer", "truth"))
        said, true = set(answers.dropna()), set(truths.dropna())
        classes = YES_NO if said | true <= set(YES_NO) else sorted(said | true)
        if len(classes) > MAX_CLASSES:
            raise UveaError(
                f"{self.source}: {name!r} has {len(classes):,} different answers, and at most {MAX_CLASSES} "
                "are allowed. For measurements, use `uvea evaluate agreement`."
            )
        if said and true and not said & true and classes != YES_NO:
            raise UveaError(
                f"{self.source}: in {name!r} the answers ({', '.join(sorted(said))}) and the truth "
                f"({', '.join(sorted(true))}) share no label. Use the same words in both."
            )
        index = pd.Index(classes, dtype=object)
        rows = rows.assign(
            answer=index.get_indexer(pd.Index(answers)), truth=index.get_indexer(pd.Index(truths))
        )
        facts = rows.groupby("case").agg({"truth": "max", "patient": "first", "group": "first"})

        def by_case(own: pd.DataFrame) -> np.ndarray:
            return own.groupby("case")["answer"].max().reindex(facts.index, fill_value=-1).to_numpy()

        is_model = rows["reader"] == self.model
        return Question(
            name,
            classes,
            facts["truth"].to_numpy(),
            facts["patient"].to_numpy(),
            {
                group: (facts["group"] == group).to_numpy()
                for group in sorted(facts["group"].dropna().unique())
            },
            {
                round: {str(reader): by_case(own) for reader, own in part.groupby("reader", sort=False)}
                for round, part in self.rounds(rows[~is_model])
            },
            by_case(next(self.rounds(rows[is_model]))[1]) if is_model.any() else None,
        )


def _label(word: str) -> str:
    """The spelling under which 1, Yes and true are one answer."""
    key = word_key(word)
    return YES_NO[int(FLAG_WORDS[key])] if key in FLAG_WORDS else key


def _round_order(name: str) -> int:
    key = word_key(name)
    return _FIRST_ROUNDS.index(key) if key in _FIRST_ROUNDS else len(_FIRST_ROUNDS)
