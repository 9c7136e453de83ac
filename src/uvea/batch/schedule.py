"""Decide what is left to do, keep the workers busy with it, and store each outcome as it comes."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from uvea.batch.folder import ResultsFolder
from uvea.batch.pool import WorkerLostError, Workers
from uvea.batch.pseudonyms import Pseudonyms
from uvea.batch.store import Saved
from uvea.batch.tasks import Outcome, Settings, Task, count_frames, measure, unmeasured
from uvea.errors import UveaError
from uvea.output_folder import Progress
from uvea.review.record import Edit, Record


@dataclass
class Scheduler:
    folder: ResultsFolder
    pool: Workers
    facts: Callable[[str], dict[str, Any]]  # of a file
    record: Record | None  # of people's reviews
    settings: Settings
    versions: dict[str, Any]  # of everything that makes a result
    progress: Progress
    total: int  # rows; it grows as files turn out to have several frames
    done: int = 0
    reused: int = 0
    lapsed: set[str] = field(default_factory=set)  # files that have changed since they were reviewed
    _frames: deque[Task] = field(default_factory=deque)
    _pseudonyms: Pseudonyms = field(default_factory=Pseudonyms)

    def run(self, only: Mapping[str, str] | None = None) -> None:
        """Do every input, or `only` some, each at its absolute path."""
        self.progress(0, self.total)
        files = ((file, file) for file in self.folder.store.inputs()) if only is None else only.items()
        tasks = self._remaining(files)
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

    def _remaining(self, files: Iterable[tuple[str, str]]) -> Iterator[Task]:
        """A file's frames that have no usable row. Of a new file that is frame 0, which tells of the rest."""
        store, versions = self.folder.store, json.dumps(self.versions, sort_keys=True)
        for file, path in files:
            facts, reviews = self.facts(file), self._reviews(path)
            key = hashlib.sha256(json.dumps([versions, facts, _state(path)]).encode()).hexdigest()[:32]
            kept = {}
            for frame, saved_key, saved in store.saved(file):
                stamp = reviews[frame].stamp if frame in reviews else None
                if (saved_key, saved.review) == (key, stamp) and self._usable(saved):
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
                    yield Task(file, frame, facts, key, first=not kept, path=path, review=reviews.get(frame))

    def _reviews(self, path: str) -> dict[int, Edit]:
        if self.record is None:
            return {}
        absolute = str(Path(path).absolute())
        found = self.record.histories(absolute, self.folder.store.is_input)
        if not found and absolute in self._reviewed_paths:
            self.lapsed.add(path)
        return {frame: history.current for frame, history in found.items() if history.current}

    @cached_property
    def _reviewed_paths(self) -> set[str]:
        return self.record.paths() if self.record else set()

    def _usable(self, saved: Saved) -> bool:
        return (
            saved.status != "failed"  # its cause may have passed
            and saved.facts is not None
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
        if "date" in task.facts:
            row["date"] = task.facts["date"]
        for name, content in outcome.files.items():
            self.folder.write(name, content)
        extras, stamp = sorted(self.settings.extras), task.review.stamp if task.review else None
        saved = Saved(row["status"], outcome.frames, extras, [*outcome.files], fingerprint, task.facts, stamp)
        self.folder.store.put(task.file, task.frame, task.key, saved, row)
        others = range(1, outcome.frames if task.first else 1)
        reviews = self._reviews(task.path or task.file) if others else {}
        self._frames.extend(replace(task, frame=n, first=False, review=reviews.get(n)) for n in others)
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
