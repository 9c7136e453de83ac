"""Blinded reader studies: made from a manifest, read in the browser, reported as the papers' tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uvea.study.create import create_study as create_study
    from uvea.study.report import evaluate_study as evaluate_study

# Serving a study needs neither pandas nor OpenCV.
_HOMES = {"create_study": "create", "evaluate_study": "report"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(name)
