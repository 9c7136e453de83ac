"""Glaucoma measurements from eye images. Research software, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Loaded on first use, so that `uvea --help` does not wait for NumPy or ONNX Runtime.
_HOMES = {
    "analyze": "uvea.analysis",
    "analyze_folder": "uvea.batch",
    "Analyzer": "uvea.analysis",
    "register": "uvea.registration.pair",
    "register_pairs": "uvea.batch.pairs",
    "synthesize": "uvea.synthesis.image_set",
    "audit": "uvea.evaluation.audit",
    "translate": "uvea.translation.translator",
    "translate_folder": "uvea.batch.translations",
    "Result": "uvea.analysis",
    "UveaError": "uvea.errors",
}

if TYPE_CHECKING:
    from uvea.analysis import Analyzer as Analyzer
    from uvea.analysis import Result as Result
    from uvea.analysis import analyze as analyze
    from uvea.batch import analyze_folder as analyze_folder
    from uvea.batch.pairs import register_pairs as register_pairs
    from uvea.batch.translations import translate_folder as translate_folder
    from uvea.errors import UveaError as UveaError
    from uvea.evaluation.audit import audit as audit
    from uvea.registration.pair import register as register
    from uvea.synthesis.image_set import synthesize as synthesize
    from uvea.translation.translator import translate as translate


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'uvea' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
