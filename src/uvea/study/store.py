"""A study's folder: its plan, cases, readers and answers in one SQLite file, beside the blinded pictures."""

import hashlib
import json
import os
import secrets
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from uvea.database import Database
from uvea.errors import UveaError
from uvea.study.plan import Case, Plan, Question, Round

FILE, PICTURES = "study.sqlite", "pictures"

_MIGRATIONS = [
    [
        "CREATE TABLE study (plan TEXT NOT NULL, seed TEXT NOT NULL, picture_bytes INTEGER NOT NULL)",
        "CREATE TABLE cases (id INTEGER PRIMARY KEY, facts TEXT NOT NULL)",
        "CREATE TABLE readers (name TEXT PRIMARY KEY, token TEXT NOT NULL UNIQUE)",
        """CREATE TABLE answers (
            reader TEXT NOT NULL, round TEXT NOT NULL, position INTEGER NOT NULL, case_id INTEGER NOT NULL,
            choices TEXT NOT NULL, seconds REAL NOT NULL, time TEXT NOT NULL,
            PRIMARY KEY (reader, round, position))""",
    ]
]


@dataclass(frozen=True)
class Answer:
    reader: str
    round: Round
    position: int  # in the reader's order, from 1
    case: int
    choices: dict[str, str | None]  # by question; None is "cannot tell"
    seconds: float
    time: str


def picture_path(folder: Path, case: int) -> Path:
    return folder / PICTURES / f"{case:04}.png"


def new_token() -> str:
    return secrets.token_hex(16)


def write_study(folder: Path, plan: Plan, cases: Sequence[Case], readers: Sequence[str], seed: int) -> None:
    """The pictures must be there already. Cases are numbered from 1."""
    largest = max(path.stat().st_size for path in (folder / PICTURES).iterdir())
    with closing(Database(folder / FILE, _MIGRATIONS)) as database, database.transaction():
        database.rows("INSERT INTO study VALUES (?, ?, ?)", json.dumps(asdict(plan)), str(seed), largest)
        for number, case in enumerate(cases, start=1):
            database.rows("INSERT INTO cases VALUES (?, ?)", number, json.dumps(asdict(case)))
        for name in readers:
            database.rows("INSERT INTO readers VALUES (?, ?)", name, new_token())


class Study:
    """An open study. Any number of threads, and of processes, may use one at once."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        if not (self.folder / FILE).is_file():
            raise UveaError(f"{folder}: is not a study, having no {FILE}. Make one with `uvea study create`.")
        self._database = database = Database(self.folder / FILE, _MIGRATIONS)
        if not (found := database.rows("SELECT plan, seed, picture_bytes FROM study")):
            self.close()
            raise UveaError(f"{database.path}: holds no study. Restore it from a backup.")
        stored, self._seed, self._picture_bytes = found[0]
        plan = json.loads(stored)
        self.plan = Plan(**plan | {"questions": [Question(**each) for each in plan["questions"]]})
        self.cases = {
            id: Case(**json.loads(facts)) for id, facts in database.rows("SELECT id, facts FROM cases")
        }
        self.tokens: dict[str, str] = dict(database.rows("SELECT name, token FROM readers ORDER BY rowid"))
        self._orders: dict[tuple[str, Round], list[int]] = {}

    def close(self) -> None:
        self._database.close()

    def order(self, reader: str, round: Round) -> list[int]:
        """A reader's cases. By a hash, since a shuffle may differ between versions of Python."""
        if (reader, round) not in self._orders:
            self._orders[reader, round] = sorted(
                (id for id, case in self.cases.items() if case.practice == (round == "practice")),
                key=lambda id: hashlib.sha256(f"{self._seed}/{reader}/{round}/{id}".encode()).digest(),
            )
        return self._orders[reader, round]

    def picture(self, case: int) -> bytes:
        """A PNG, padded so that its length is that of every other."""
        return picture_path(self.folder, case).read_bytes().ljust(self._picture_bytes, b"\0")

    def done(self, reader: str) -> dict[Round, tuple[int, datetime]]:
        """For each round begun, how many cases are answered, and when the last was."""
        query = "SELECT round, count(*), max(time) FROM answers WHERE reader = ? GROUP BY round"
        return {
            round: (n, datetime.fromisoformat(time)) for round, n, time in self._database.rows(query, reader)
        }

    def record(
        self, reader: str, round: Round, position: int, choices: Mapping[str, str | None], seconds: float
    ) -> None:
        """The first answer to a case stands."""
        case, now = self.order(reader, round)[position - 1], datetime.now(UTC).isoformat(timespec="seconds")
        values = reader, round, position, case, json.dumps(choices), seconds, now
        self._database.rows("INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?)", *values)

    def answers(self) -> list[Answer]:
        found = self._database.rows(
            "SELECT reader, round, position, case_id, choices, seconds, time FROM answers"
        )
        return [
            Answer(reader, round, position, case, json.loads(choices), seconds, time)
            for reader, round, position, case, choices, seconds, time in found
        ]
