"""One reader's way through a study: what they may see, and when."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from uvea.errors import ConflictError, UveaError
from uvea.study.plan import Round
from uvea.study.store import Study


@dataclass(frozen=True)
class Progress:
    done: dict[Round, int]
    total: dict[Round, int]
    open: list[Round]  # those that can be read now
    opens_at: str | None  # the end of a washout that is under way

    def require(self, round: Round, position: int, *, ahead: int) -> None:
        if round not in self.open or not (
            self.done[round] < position <= min(self.done[round] + 1 + ahead, self.total[round])
        ):
            raise ConflictError("That case is not the one to read now. Reload the page.")


@dataclass(frozen=True)
class Reading:
    """Whatever a reader's browser gets comes from here. Cases are known only by their place in the order."""

    study: Study
    reader: str

    def briefing(self) -> dict[str, Any]:
        plan = self.study.plan
        return {
            "reader": self.reader,
            "title": plan.title,
            "instructions": plan.instructions,
            "questions": [{"name": q.name, "text": q.text, "choices": q.choices} for q in plan.questions],
            "progress": vars(self.progress()),
        }

    def progress(self) -> Progress:
        plan, begun = self.study.plan, self.study.done(self.reader)
        rounds: list[Round] = ["practice", *plan.rounds]
        total = {round: len(self.study.order(self.reader, round)) for round in rounds}
        done = {round: begun[round][0] if round in begun else 0 for round in rounds}
        open: list[Round] = [round for round in plan.rounds if done[round] < total[round]][:1]
        opens_at = None
        if open == ["aided"] and (end := begun["unaided"][1] + timedelta(plan.washout_days)) > datetime.now(
            UTC
        ):
            open, opens_at = [], end.isoformat()
        # Practice ends with the first answer that counts, or learning would pass for a gain from assistance.
        if done["practice"] < total["practice"] and not done["unaided"]:
            open.insert(0, "practice")
        return Progress(done, total, open, opens_at)

    def case(self, round: Round, position: int) -> dict[str, Any]:
        case = self.study.cases[self._upcoming(round, position)]
        return {"side": case.side, "model": case.model if round == "aided" else None}

    def picture(self, round: Round, position: int) -> bytes:
        """The next case's can be had too, so that the page need not wait for it."""
        return self.study.picture(self._upcoming(round, position))

    def answer(
        self, round: Round, position: int, choices: Mapping[str, str | None], seconds: float
    ) -> dict[str, Any]:
        """Store an answer, once. It is on the disk when this returns. Practice gives the truth in return."""
        questions = self.study.plan.questions
        if choices.keys() != {q.name for q in questions} or any(
            choices[q.name] not in (None, *q.choices) for q in questions
        ):
            raise UveaError("Answer every question with one of its choices.")
        progress = self.progress()  # read once, since the same answer may be arriving in another thread
        if not 0 < position <= progress.done.get(round, 0):
            progress.require(round, position, ahead=0)
            self.study.record(self.reader, round, position, choices, seconds)
        reply: dict[str, Any] = {"progress": vars(self.progress())}
        if round == "practice":
            case = self.study.cases[self.study.order(self.reader, round)[position - 1]]
            reply["feedback"] = {
                q.name: {
                    "truth": case.truth.get(q.name),
                    "hint": q.hint,
                    "measures": {name: case.measures[name] for name in q.measures if name in case.measures},
                }
                for q in questions
            }
        return reply

    def _upcoming(self, round: Round, position: int) -> int:
        self.progress().require(round, position, ahead=1)
        return self.study.order(self.reader, round)[position - 1]
