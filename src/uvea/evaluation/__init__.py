"""Tables in, a validation paper's figures and plots out.

Each `evaluate_*` function takes a path or a DataFrame, the names of its columns and the shared `Options`.
It returns an `Evaluation` or a `ReaderEvaluation`, which `as_text` and `write_report` present.
"""

from uvea.evaluation.agreement import evaluate_agreement
from uvea.evaluation.cases import Options
from uvea.evaluation.diagnostic import evaluate_diagnostic
from uvea.evaluation.images import evaluate_images
from uvea.evaluation.landmarks import evaluate_landmarks
from uvea.evaluation.proportions import evaluate_proportions
from uvea.evaluation.reader_result import ReaderEvaluation
from uvea.evaluation.readers import evaluate_readers
from uvea.evaluation.report import write_report
from uvea.evaluation.result import Evaluation, Figures
from uvea.evaluation.segmentation import evaluate_segmentation
from uvea.evaluation.text import as_text

__all__ = [
    "Evaluation",
    "Figures",
    "Options",
    "ReaderEvaluation",
    "as_text",
    "evaluate_agreement",
    "evaluate_diagnostic",
    "evaluate_images",
    "evaluate_landmarks",
    "evaluate_proportions",
    "evaluate_readers",
    "evaluate_segmentation",
    "write_report",
]
