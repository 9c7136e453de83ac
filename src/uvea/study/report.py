"""A study's answers as a table, and their evaluation."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import pandas as pd

from uvea.angle.criteria import MECHANISMS, combine_mechanisms
from uvea.errors import UveaError
from uvea.evaluation import ReaderEvaluation, evaluate_readers
from uvea.study.plan import MODEL, YES_NO
from uvea.study.reading import Reading
from uvea.study.store import Study

_COMBINED = "mechanism"


def evaluate_study(folder: str | os.PathLike[str]) -> ReaderEvaluation:
    """Evaluate the answers so far, which are in `.answers`. The study may be under way, and being served."""
    with closing(Study(folder)) as study:
        answers = pd.DataFrame(_rows(study))
        if answers.empty or (answers["reader"] == MODEL).all():
            raise UveaError(
                f"{folder}: no case that counts is answered yet. Start with `uvea serve {folder}`."
            )
        answers["position"] = answers["position"].astype("Int64")
        evaluation = evaluate_readers(answers)
        evaluation.title, evaluation.answers = study.plan.title, answers
        for reader in study.tokens:
            progress = Reading(study, reader).progress()
            for round in study.plan.rounds:
                if progress.done[round] < progress.total[round]:
                    counts = f"{progress.done[round]:,} of {progress.total[round]:,}"
                    evaluation.notes.append(
                        f"Unfinished: {reader} has read {counts} cases of the {round} round."
                    )
    return evaluation


def _rows(study: Study) -> Iterator[dict[str, Any]]:
    """A row for every question and case of each round that a reader has begun. Practice does not count."""
    given = {(each.reader, each.round, each.case): each for each in study.answers()}
    begun = {key[:2] for key in given}
    names = [question.name for question in study.plan.questions]
    yes_no = {question.name for question in study.plan.questions if question.choices == YES_NO}
    combine = yes_no >= MECHANISMS.keys() and _COMBINED not in names

    def rows(
        reader: str, round: str, id: int, choices: Mapping[str, str | None], **rest: Any
    ) -> Iterator[dict[str, Any]]:
        case = study.cases[id]
        facts = {name: getattr(case, name) for name in ("file", "patient", "source")}
        pairs = {name: (choices.get(name), case.truth.get(name)) for name in names}
        if combine:
            pairs[_COMBINED] = _mechanism(choices), _mechanism(case.truth)
        for name, (answer, truth) in pairs.items():
            yield dict(
                reader=reader,
                round=round,
                case=id,
                question=name,
                answer=answer,
                truth=truth,
                **rest,
                **facts,
            )

    for round in study.plan.rounds:
        for reader in (reader for reader in study.tokens if (reader, round) in begun):
            for position, id in enumerate(study.order(reader, round), start=1):
                if answer := given.get((reader, round, id)):
                    yield from rows(
                        reader,
                        round,
                        id,
                        answer.choices,
                        seconds=answer.seconds,
                        time=answer.time,
                        position=position,
                    )
                else:
                    yield from rows(reader, round, id, {}, seconds=None, time=None, position=position)
    scored = {id: case for id, case in study.cases.items() if not case.practice}
    if any(case.model for case in scored.values()):
        for id, case in scored.items():
            yield from rows(MODEL, study.plan.rounds[0], id, case.model, seconds=case.model_seconds)


def _mechanism(choices: Mapping[str, str | None]) -> str | None:
    if not all(map(choices.get, MECHANISMS)):
        return None
    return combine_mechanisms(**{name: choices[name] == "yes" for name in MECHANISMS})
