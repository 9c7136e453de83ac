"""A model card as text."""

import textwrap
from typing import Any

from uvea.models.folder import Card


def describe(card: Card, name: str) -> str:
    lines = [f"{name}  {card.version}  ({card.task}, {card.method})", f"  {card.description}"]
    for number, stage in enumerate(card.stages):
        heading = "Before that, on" if number else "Trained on"
        counted = "train" if any(source["train"] for source in stage["data"]) else "validation"
        sources = ", ".join(f"{source['name']} ({source[counted]})" for source in stage["data"])
        lines += _section(
            f"{heading} (images{'' if counted == 'train' else ', to calibrate only'})", [sources]
        )
    lines += _section(
        "Measured on validation patients", [f"{name}: {_list(f)}" for name, f in card.figures.items()]
    )
    lines += _section("Settings", [_list(card.settings)])
    return "\n".join(lines + _section("Limits", card.limits))


def _list(facts: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in facts.items())


def _section(heading: str, entries: list[str]) -> list[str]:
    wrapped = [
        textwrap.fill(entry, 100, initial_indent="    ", subsequent_indent="      ") for entry in entries
    ]
    return [f"  {heading}", *wrapped] if entries else []
