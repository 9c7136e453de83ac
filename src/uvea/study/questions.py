"""A template and the user's file of questions, checked and combined into a plan."""

import math
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from uvea.errors import UveaError
from uvea.study.plan import YES_NO, Plan, Question
from uvea.tables import has_column, text
from uvea.tables.columns import word_key
from uvea.tables.layout import column_key

MAX_QUESTIONS = 20
MAX_CHOICES = 9  # one for each digit's key

_Rule = tuple[Callable[[Any], bool], str]


def distinct_words(words: Any) -> bool:
    """Whether a table would keep these apart, and take none for an empty cell."""
    return (
        isinstance(words, list)
        and all(isinstance(word, str) and word == word.strip() and word.isprintable() for word in words)
        and len({word_key(word) for word in words}) == len(words)
        and bool(text(pd.DataFrame({"word": words}), "word").notna().all())
    )


def _between(least: float, most: float) -> _Rule:
    return (
        lambda value: type(value) in (int, float) and least <= value <= most,
        f"a number from {least} to {most}",
    )


def _shares(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 4 and all(map(_between(0, 0.4)[0], value))


_TEXT: _Rule = (lambda value: isinstance(value, str), "text in quotes")
_STUDY_RULES: dict[str, _Rule] = {
    **dict.fromkeys(("title", "instructions"), _TEXT),
    "washout_days": _between(0, 3650),
    "model_seconds": _between(0, 86400),
    "fit": (lambda value: value in ("auto", "crop", "pad"), '"auto", "crop" or "pad"'),
    "size_px": (lambda value: type(value) is int and 32 <= value <= 4096, "a whole number from 32 to 4096"),
    "trim": (_shares, "four shares from 0 to 0.4: left, top, right and bottom"),
    "question": (
        lambda value: (
            isinstance(value, list)
            and 0 < len(value) <= MAX_QUESTIONS
            and all(isinstance(each, dict) for each in value)
        ),
        f"1 to {MAX_QUESTIONS} sections headed [[question]]",
    ),
}
_QUESTION_RULES: dict[str, _Rule] = {
    **dict.fromkeys(("name", "text", "hint", "truth", "model"), _TEXT),
    "choices": (
        lambda value: distinct_words(value) and 2 <= len(value) <= MAX_CHOICES,
        f"a list of 2 to {MAX_CHOICES} different words, none of which means an empty cell, as N/A does",
    ),
    "threshold": (lambda value: type(value) in (int, float) and math.isfinite(value), "a number"),
    "measures": (distinct_words, "a list of column names"),
}


def make_plan(
    template: str, file: Path | None, manifest: pd.DataFrame, results: pd.DataFrame | None, *, ask_real: bool
) -> Plan:
    """By default a study asks those of its template's questions that the manifest has the truth for."""
    standard = _read(Path(__file__).with_name("standard.toml"))
    if template not in standard["template"]:
        raise UveaError(f"There is no template {template!r}. Choose from {', '.join(standard['template'])}.")
    own = _checked(_read(file), _STUDY_RULES, file) if file else {}
    settings = standard["template"][template] | own
    usual = settings.pop("ask")
    asked = settings.pop("question", None) or [
        {"name": name} for name in usual if template == "turing" or has_column(manifest, name)
    ]
    if not asked:
        raise UveaError(
            f"{manifest.attrs['source']}: has none of the columns {', '.join(usual)}. "
            "Add the truth under one of those names, or give your own questions with --questions."
        )
    if ask_real and all(each.get("name") != "real" for each in asked):
        asked.append({"name": "real"})

    def has(name: str) -> bool:
        return any(has_column(table, name) for table in (manifest, results) if table is not None)

    questions = []
    for given in asked:
        name = _checked(given, _QUESTION_RULES, file).get("name", "")
        defaults = standard["question"].get(name, {})
        if not name or "text" not in defaults | given:
            known = ", ".join(standard["question"])
            raise UveaError(f"{file}: each question needs a name, and a text unless it is one of {known}.")
        # A column that the user names must exist. One that is only customary is used if it does.
        truth, model = defaults.get("truth", name), defaults.get("model", "")
        if has(f"model_{name}"):
            model = f"model_{name}"
        elif not has(model) or (model == truth and (results is None or not has_column(results, model))):
            model = ""
        found = {
            "truth": truth if has_column(manifest, truth) else "",
            "model": model,
            "measures": list(filter(has, defaults.get("measures", ()))),
        }
        questions.append(question := Question(**defaults | found | given))
        from_results = results is not None and has_column(results, question.model)
        if question.model and column_key(question.model) == column_key(question.truth) and not from_results:
            raise UveaError(f"{file}: {question.model!r} cannot be both the truth and the model's answer.")
        if question.threshold is not None and question.choices != YES_NO:
            raise UveaError(f"{file}: {name!r} has a threshold, which only a yes-or-no question can have.")
    if not distinct_words([question.name for question in questions]):
        raise UveaError(f"{file}: give each question a name of its own.")
    return Plan(template, questions=questions, **settings)  # type: ignore[arg-type]


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise UveaError(f"{file}: {error.strerror}. Give the path of a TOML file of questions.") from error
    except ValueError as error:
        raise UveaError(f"{file}: is not valid TOML ({error}). docs/studies.md has an example.") from error


def _checked(given: dict[str, Any], rules: Mapping[str, _Rule], file: Path | None) -> dict[str, Any]:
    for key, value in given.items():
        if key not in rules:
            raise UveaError(f"{file}: {key!r} means nothing here. Use {', '.join(rules)}.")
        holds, wanted = rules[key]
        if not holds(value):
            raise UveaError(f"{file}: {key} is {value!r}. Make it {wanted}.")
    return given
