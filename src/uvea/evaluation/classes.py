"""What the words in a column of classes mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from uvea.errors import UveaError
from uvea.evaluation.cases import Reader
from uvea.tables import choices, flags, text
from uvea.tables.columns import FLAG_WORDS, word_key

MAX_CLASSES = 30
_SCALES = ("low", "medium", "high", "good", "usable", "reject")  # uvea's own grades, in their order
_REMEDY = "Otherwise name the positive labels with --positive, or all classes with --categories."


@dataclass(frozen=True)
class Classes:
    """`read` gives a column as indices into `names`. Of two classes, the second is the positive one."""

    names: list[str]
    read: Reader
    note: str = ""


def listed(categories: Sequence[str]) -> Classes:
    names = [str(name).strip() for name in categories]
    keys = [word_key(name) for name in names]
    if not 2 <= len(set(keys) - {""}) == len(keys) <= MAX_CLASSES:
        raise UveaError(f"got the categories {', '.join(names)}. List 2 to {MAX_CLASSES} different ones.")
    meanings = {name: float(at) for at, name in enumerate(names)}
    if len(keys) == 2 and {FLAG_WORDS.get(key) for key in keys} == {0, 1}:  # then 1 and yes are one category
        meanings = {word: float(flag != FLAG_WORDS[keys[0]]) for word, flag in FLAG_WORDS.items()}
    remedy = f"Use one of {', '.join(names)}, or add it to --categories."
    return Classes(names, partial(choices, meanings=meanings, remedy=remedy))


def infer(columns: Sequence[tuple[pd.DataFrame, str]], positive: Sequence[str], *, scored: bool) -> Classes:
    """From the truth's column and the predictions'. A score calls for two classes."""
    words = [_words(*column) for column in columns]
    seen = sorted(set().union(*words), key=lambda w: (_SCALES.index(w) if w in _SCALES else -1, w.zfill(9)))
    if positive:
        return _binarised([word_key(str(word)) for word in positive], words, seen)
    if scored or any(each <= FLAG_WORDS.keys() for each in words if each) or not seen:
        return Classes(["negative", "positive"], partial(flags, remedy=_REMEDY))
    if len(seen) <= 2:
        raise UveaError(f"the classes are {' and '.join(seen)}. Name the positive one with --positive.")
    if all(words) and not set.intersection(*words):
        raise UveaError(
            f"the truth and the prediction share no label: there are {', '.join(seen)}. {_REMEDY}"
        )
    return listed(seen)


def _words(table: pd.DataFrame, name: str) -> set[str]:
    words = {word_key(word) for word in text(table, name).dropna().unique()}
    if len(words) > MAX_CLASSES:
        raise UveaError(
            f"{name!r} has {len(words):,} different values, and at most {MAX_CLASSES} classes are allowed. "
            "If it is a score, pass it with --score."
        )
    return words


def _binarised(positive: list[str], words: list[set[str]], seen: list[str]) -> Classes:
    flag_values = {FLAG_WORDS.get(word) for word in positive}

    def meanings(column: set[str]) -> dict[str, float]:
        # Beside a column of grades, one of yes and no keeps its own meaning.
        if column <= FLAG_WORDS.keys() and (None not in flag_values or not column & set(positive)):
            sought = flag_values if None not in flag_values else {1.0}
            return {word: float(FLAG_WORDS[word] in sought) for word in column}
        return {word: float(word in positive) for word in column}

    if None in flag_values and not set(positive) & set(seen):
        raise UveaError(f"no row is {' or '.join(positive)}. Give --positive one of: {', '.join(seen)}.")
    found = {item for column in words for item in meanings(column).items()}
    yes, no = (", ".join(word for word in seen if (word, flag) in found) or "none" for flag in (1, 0))
    return Classes(
        ["negative", "positive"],
        lambda table, name: choices(table, name, meanings(_words(table, name))),
        f"Counted as positive: {yes}. As negative: {no}.",
    )
