"""Decide what is left to do, keep the workers busy with it, and store each outcome as it comes."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from uvea.batch.facts import Facts
from uvea.batch.folder import ResultsFolder
from uvea.batch.pool import WorkerLostError, Workers
from uvea.batch.pseudonyms import Pseudonyms
from uvea.batch.store import Saved
from uvea.batch.tasks import Outcome, Settings, Task, count_frames, measure, unmeasured
from uvea.errors import UveaError

Progress = Callable[[int, int], None]


@dataclass
class Scheduler:
    folder: ResultsFolder
    pool: Workers
    facts: Facts
    settings: Settings
    versions: dict[str, Any]  # of everything that makes a result
    progress: Progress
    total: int  # rows; it grows as files turn out to have several frames
    done: int = 0
    reused: int = 0
    _frames: deque[Task] = field(default_factory=deque)
    _pseudonyms: Pseudonyms = field(default_factory=Pseudonyms)

    def run(self) -> None:
        self.progress(0, self.total)
        tasks = self._remaining()
        running: dict[Future[Outcome], Task] = {}
        while True:
            while len(running) < self.pool.capacity:
                task = self._frames.popleft() if self._frames else next(tasks, None)
                if task is None:
                    break
                running[self.pool.submit(measure, task, self.settings)] = task
            if not running:
                return
            # Without a timeout, Windows would hold back Ctrl-C.
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                task = running.pop(future)
                self._save(task, self._outcome(task, future))

    def _remaining(self) -> Iterator[Task]:
        """A file's frames that have no usable row. Of a new file that is frame 0, which tells of the rest."""
        store, versions = self.folder.store, json.dumps(self.versions, sort_keys=True)
        for file in store.inputs():
            facts = self.facts(file)
            key = hashlib.sha256(json.dumps([versions, facts, _state(file)]).encode()).hexdigest()[:32]
            kept = {}
            for frame, saved_key, saved in store.saved(file):
                if saved_key == key and self._usable(saved):
                    kept[frame] = saved.frames
                else:
                    for name in saved.files:
                        self.folder.remove(name)
                    store.forget(file, frame)
            frames = max(kept.values(), default=1)
            self.reused += len(kept)
            self._advance(len(kept), frames - 1)
            for frame in range(frames):
                if frame not in kept:
                    yield Task(file, frame, facts, key, first=not kept)

    def _usable(self, saved: Saved) -> bool:
        return (
            saved.status != "failed"  # its cause may have passed
            and self.settings.extras.issubset(saved.extras)
            and all(map(self.folder.holds, saved.files))
            and (saved.pseudonym_key is None or saved.pseudonym_key == self._pseudonyms.fingerprint)
        )

    def _outcome(self, task: Task, future: Future[Outcome]) -> Outcome:
        try:
            return future.result()
        except WorkerLostError as error:
            reason = f"reading or measuring it {error}, twice: the file may be damaged"
        frames = 1
        with suppress(UveaError):  # the header may be sound, and the other frames with it
            frames = self.pool.submit(count_frames, task).result()
        return Outcome(unmeasured(task, reason), frames)

    def _save(self, task: Task, outcome: Outcome) -> None:
        row, fingerprint = outcome.row, None
        if outcome.record_number:
            row["patient"], fingerprint = (
                self._pseudonyms(outcome.record_number),
                self._pseudonyms.fingerprint,
            )
        for name, content in outcome.files.items():
            self.folder.write(name, content)
        saved = Saved(
            row["status"], outcome.frames, sorted(self.settings.extras), [*outcome.files], fingerprint
        )
        self.folder.store.put(task.file, task.frame, task.key, saved, row)
        others = range(1, outcome.frames if task.first else 1)
        self._frames.extend(replace(task, frame=frame, first=False) for frame in others)
        self._advance(1, len(others))

    def _advance(self, done: int, found: int) -> None:
        self.done, self.total = self.done + done, self.total + found
        if done:
            self.progress(self.done, self.total)


def _state(file: str) -> tuple[int, ...]:
    """As git does, take a file for unchanged by its size and times. Copying can keep mtime, but not ctime."""
    try:
        stat = Path(file).stat()
    except OSError:
        return ()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
