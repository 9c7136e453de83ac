"""What a study asks, and of which cases. These fields are stored: add some with defaults, but rename none."""

from dataclasses import dataclass, field
from typing import Literal

Template = Literal["turing", "versus", "assisted"]
Round = Literal["practice", "unaided", "aided"]

YES_NO = ["yes", "no"]
MODEL = "model"  # its name among the readers, in a report


@dataclass(frozen=True)
class Question:
    name: str
    text: str
    choices: list[str] = field(default_factory=YES_NO.copy)
    hint: str = ""  # shown with the answer, in practice
    # Where the cases' values were taken from.
    truth: str = ""
    model: str = ""
    threshold: float | None = None
    measures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    template: Template
    title: str
    instructions: str
    questions: list[Question]
    washout_days: float = 0
    model_seconds: float | None = None
    fit: Literal["auto", "crop", "pad"] = "auto"
    size_px: int | None = None
    trim: list[float] = field(default_factory=lambda: [0, 0, 0, 0])  # shares: left, top, right, bottom

    @property
    def rounds(self) -> list[Round]:
        """Those that count."""
        return ["unaided", "aided"] if self.template == "assisted" else ["unaided"]


@dataclass(frozen=True)
class Case:
    """All that a reader must not see. `truth` and `model` are by question, and leave out the unknown."""

    file: str
    frame: int = 0
    side: str | None = None  # of the image, where it shows two angles
    patient: str | None = None
    source: str | None = None
    practice: bool = False
    truth: dict[str, str] = field(default_factory=dict)
    model: dict[str, str] = field(default_factory=dict)
    model_seconds: float | None = None
    measures: dict[str, str] = field(default_factory=dict)
