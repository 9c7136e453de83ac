"""A manifest and questions in, a study's folder out."""

import os
import random
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from uvea.errors import UveaError
from uvea.study.blinding import choose_frame, cleaned, write_picture
from uvea.study.cases import choose_cases, list_cases, read_listing
from uvea.study.plan import MODEL, Case, Plan, Template
from uvea.study.questions import distinct_words, make_plan
from uvea.study.store import PICTURES, picture_path, write_study
from uvea.tables import has_column, read_table, text

MAX_READERS = 100

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Created:
    folder: Path
    plan: Plan
    cases: int
    practice: int
    size_px: tuple[int, int]
    warnings: list[str]


def create_study(
    manifest: PathLike,
    out: PathLike,
    *,
    template: Template,
    readers: Sequence[str],
    questions: PathLike | None = None,
    synthetic: PathLike | None = None,
    results: PathLike | None = None,
    cases: int | None = None,
    practice: int = 0,
    ask_real: bool = False,
    seed: int | None = None,
) -> Created:
    """Make a study in a new folder, which `uvea serve` then opens. The folder needs no other file.

    Args:
        manifest: The images and their truth.
        out: A folder that is empty or does not exist yet.
        template: "turing" mixes real and synthetic images, "versus" sets readers against the model, and
            "assisted" adds a second round in which the model's answers are shown.
        readers: Their names. Each gets a private link and their own order.
        questions: A TOML file of questions and settings, in place of the template's.
        synthetic: A manifest of synthetic images to mix with those of `manifest`.
        results: The model's answers and measurements: results.csv or angles.csv of `uvea analyze`.
        cases: Draw this many at random, equally from each source. By default, all are read.
        practice: Draw this many more to practise on.
        ask_real: Also ask whether each image is real.
        seed: Fixes the draw and the orders. By default it is a secret, so that no reader can work them out.

    Raises:
        UveaError: An input is wrong, or `out` is in use. Nothing is then left behind.
    """
    out, readers = Path(out), list(readers)
    _check_call(out, readers, cases, practice)
    listing = read_listing(manifest, synthetic)
    table = None if results is None else read_table(results, expect=["file"])
    plan = make_plan(
        template, None if questions is None else Path(questions), listing, table, ask_real=ask_real
    )
    seed = secrets.randbits(128) if seed is None else seed
    listed = list_cases(plan, listing, table)
    chosen = choose_cases(listed, cases, practice, random.Random(seed))
    warnings = list(_doubts(plan, chosen, table))
    if cases is None and len(chosen) < len(listed):
        warnings.append(
            f"{len(listed) - len(chosen)} cases are left out, because their patients are met in practice."
        )
    frame, remarks = choose_frame(plan, chosen, [cleaned(case, plan.trim).shape for case in chosen])
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.parent, prefix=".draft") as scratch:
            draft = Path(scratch, "study")
            draft.mkdir(mode=0o700)  # it holds the truth and the readers' links
            (draft / PICTURES).mkdir()
            for number, case in enumerate(chosen, start=1):
                write_picture(picture_path(draft, number), cleaned(case, plan.trim), frame)
            write_study(draft, plan, chosen, readers, seed)
            if out.is_dir():
                out.rmdir()
            draft.rename(out)
    except OSError as error:
        raise UveaError(
            f"{out}: cannot write the study ({error.strerror}). Choose another folder with -o."
        ) from error
    taught = sum(case.practice for case in chosen)
    return Created(out, plan, len(chosen) - taught, taught, frame.size_px, warnings + remarks)


def _check_call(out: Path, readers: list[str], cases: int | None, practice: int) -> None:
    if os.path.lexists(out) and (not out.is_dir() or any(out.iterdir())):
        raise UveaError(f"{out}: is in use, and a study is never overwritten. Choose a new folder with -o.")
    if not 0 < len(readers) <= MAX_READERS or not distinct_words([MODEL, *readers]):
        raise UveaError(
            f"Give 1 to {MAX_READERS} readers, each with a name of their own. "
            f"Neither {MODEL!r} will do, nor one that a table takes for an empty cell, such as NA."
        )
    if min(cases or 0, practice) < 0:
        raise UveaError("The numbers of cases cannot be below 0.")


def _doubts(plan: Plan, cases: list[Case], results: pd.DataFrame | None) -> Iterator[str]:
    if not cases:
        raise UveaError("The study would have no cases. Ask for more with --cases or --practice.")
    if plan.template == "turing":
        return
    scored = [case for case in cases if not case.practice]
    remedy = "Give the model's table with --results, or its answers in a column named model_QUESTION."
    if plan.template == "assisted" and scored and not any(case.model for case in scored):
        raise UveaError(f"There are no answers of the model to assist with. {remedy}")
    for name in (question.name for question in plan.questions):
        if unknown := sum(name not in case.truth for case in cases):
            yield f"{name!r} has no truth for {unknown} of {len(cases)} cases."
        if unknown := sum(name not in case.model for case in scored):
            advice = f" {remedy}" if results is None else ""
            yield f"{name!r} has no answer of the model for {unknown} of {len(scored)} cases.{advice}"
    if results is not None and has_column(results, "review") and text(results, "review").notna().any():
        yield f"{results.attrs['source']} has been reviewed by people, so it is not the model's work alone."
