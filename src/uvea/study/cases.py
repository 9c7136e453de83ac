"""A study's cases, from the manifest and the model's results."""

import os
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from uvea.errors import UveaError
from uvea.evaluation.join import Join
from uvea.study.plan import YES_NO, Case, Plan, Question
from uvea.tables import choices, flags, has_column, numbers, text
from uvea.tables.columns import labelled
from uvea.tables.manifest import read_manifest

MAX_CASES = 5000
_SOURCES = {"real": "real", "synthetic": "synthetic", "fake": "synthetic", "generated": "synthetic"}

_Reader = Callable[[pd.DataFrame, str], pd.Series]


def read_listing(manifest: str | os.PathLike[str], synthetic: str | os.PathLike[str] | None) -> pd.DataFrame:
    table = read_manifest(manifest)
    if synthetic:
        both = [table.assign(source="real"), read_manifest(synthetic).assign(source="synthetic")]
        table = pd.concat(both, ignore_index=True)
    table.index += 2  # as a spreadsheet numbers them
    table.attrs["source"] = os.fspath(manifest) + (f" followed by {synthetic}" if synthetic else "")
    if table.empty or text(table, "file").isna().any():
        raise UveaError(f"{table.attrs['source']}: needs at least one row, and a file in every row.")
    return table


def list_cases(plan: Plan, manifest: pd.DataFrame, results: pd.DataFrame | None) -> list[Case]:
    rows_of_results = None if results is None else Join(results, manifest, "file").label_row

    def listed(name: str, read: _Reader) -> list[Any]:
        if not has_column(manifest, name):
            return [None] * len(manifest)
        return [None if pd.isna(value) else value for value in read(manifest, name).tolist()]

    def measured(name: str, read: _Reader) -> list[list[Any]]:
        """Each case's values: a scan can have a row of results for each of its angles."""
        if results is None or rows_of_results is None or not has_column(results, name):
            return [[] if pd.isna(value) else [value] for value in read(manifest, name)]
        values: list[list[Any]] = [[] for _ in range(len(manifest))]
        for row, value in zip(rows_of_results, read(results, name), strict=True):
            if row >= 0:
                values[row].append(None if pd.isna(value) else value)
        return values

    if plan.template == "turing" and set(listed("source", _sources)) != {"real", "synthetic"}:
        raise UveaError(
            f"{manifest.attrs['source']}: a Turing test needs both kinds of image. Give each row a `source` "
            "of real or synthetic, or give a second manifest with --synthetic."
        )
    facts = {
        "file": listed("file", text),
        "frame": [int(frame or 0) for frame in listed("frame", numbers)],
        "side": listed("side", lambda table, name: choices(table, name, {"left": "left", "right": "right"})),
        "patient": listed("patient", text),
        "source": listed("source", _sources if plan.template == "turing" else labelled),
        "practice": [bool(flag) for flag in listed("practice", flags)],
        "model_seconds": [each or plan.model_seconds for each in listed("model_seconds", numbers)],
    }
    cases = [Case(**dict(zip(facts, values, strict=True))) for values in zip(*facts.values(), strict=True)]
    for question in plan.questions:
        if question.truth:
            for case, truth in zip(cases, _answers(question, manifest, question.truth), strict=True):
                if pd.notna(truth):
                    case.truth[question.name] = truth
        if question.model:
            for case, calls in zip(cases, measured(question.model, _model_reader(question)), strict=True):
                if len(set(calls)) == 1 and calls[0]:
                    case.model[question.name] = calls[0]
        for name in question.measures:
            for case, values in zip(cases, measured(name, numbers), strict=True):
                if any(value is not None for value in values):
                    case.measures[name] = " / ".join("?" if x is None else f"{x:.3g}" for x in values)
    seen: dict[tuple[str, int, str | None], int] = {}
    for row, case in zip(manifest.index, cases, strict=True):
        if (first := seen.setdefault((case.file, case.frame, case.side), row)) != row:
            raise UveaError(
                f"{manifest.attrs['source']}: rows {first} and {row} are the same image. Keep one."
            )
    return cases


def choose_cases(cases: list[Case], count: int | None, practice: int, rng: random.Random) -> list[Case]:
    """Draw the practice cases, and then `count` others, in equal numbers from each source.

    A patient who is met in practice, with the answer, is left out of the rounds that count.
    """
    pool = rng.sample(range(len(cases)), len(cases))
    taught = [at for at in pool if cases[at].practice]
    taught += (drawn := [at for at in pool if cases[at].truth and not cases[at].practice][:practice])
    if len(drawn) < practice:
        raise UveaError(
            f"Only {len(drawn)} cases have a truth to practise on. Ask for fewer with --practice."
        )
    met = {cases[at].patient or cases[at].file for at in taught}
    scored = [at for at in pool if (cases[at].patient or cases[at].file) not in met]
    if count is not None:
        sources = sorted({cases[at].source or "" for at in scored}) or [""]
        groups = [[at for at in scored if (cases[at].source or "") == source] for source in sources]
        scored = [at for turn in zip(*groups, strict=False) for at in turn][:count]
        if len(scored) < count:
            raise UveaError(
                f"At most {len(scored)} cases can be drawn, equally from each source. Lower --cases."
            )
    if len(taught) + len(scored) > MAX_CASES:
        raise UveaError(f"A study holds at most {MAX_CASES:,} cases. Draw a sample with --cases.")
    return [replace(cases[at], practice=True) for at in sorted(taught)] + [cases[at] for at in sorted(scored)]


def _sources(table: pd.DataFrame, name: str) -> pd.Series:
    return choices(table, name, _SOURCES)


def _answers(question: Question, table: pd.DataFrame, name: str) -> pd.Series:
    if question.choices == YES_NO:
        return flags(table, name, remedy=f"Or give the question {question.name!r} its choices.").map(
            {1.0: "yes", 0.0: "no"}
        )
    meanings = {choice: choice for choice in question.choices}
    return choices(table, name, _SOURCES if set(meanings) == set(_SOURCES.values()) else meanings)


def _model_reader(question: Question) -> _Reader:
    def read(table: pd.DataFrame, name: str) -> pd.Series:
        if question.threshold is None:
            try:
                return _answers(question, table, name)
            except UveaError:
                if question.choices != YES_NO or not numbers(table, name).dropna().between(0, 1).all():
                    raise
        scores = numbers(table, name)
        threshold = 0.5 if question.threshold is None else question.threshold
        return (scores >= threshold).map({True: "yes", False: "no"}).where(scores.notna())

    return read
