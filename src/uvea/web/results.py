"""A results folder while it is reviewed: its rows in memory, and its outputs kept up with the record.

A review is safe once it is in the record. The outputs follow in the background, made by the very code of
`uvea analyze`, and the folder is held only meanwhile, so a new run can start without stopping the server.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from uvea.analysis import Analyzer
from uvea.batch.folder import RUN, STATE, ResultsFolder, open_folder
from uvea.batch.outputs import RUN_NOTE, STALE_NOTE, Run, versions_with, write_outputs
from uvea.batch.pool import Pool
from uvea.batch.pseudonyms import Pseudonyms
from uvea.batch.schedule import Scheduler
from uvea.batch.store import Saved
from uvea.batch.tasks import Settings, describe
from uvea.batch.uploads import keep_upload, list_uploads
from uvea.errors import ConflictError, UveaError
from uvea.review.record import Record
from uvea.web.index import Entry

_LULL_S, _LULL_S_A_ROW = 1.0, 0.0002
_LATEST_S = 60  # after a change, the outputs are written, lull or not
_TIMEOUT_S = 30
_AGAIN = "Run the same `uvea analyze` again: it keeps every review."

_log = logging.getLogger("uvea")


@dataclass(frozen=True, eq=False)
class Loaded:
    run: Run
    analyzer: Analyzer
    entries: dict[str, Entry]  # by id
    paths: set[str]
    settings: Settings
    pool: Pool  # its one process starts when first needed


class Results:
    def __init__(self, out: Path) -> None:
        self.out, self.behind = out, ""  # why the outputs lack a review, if they do
        self._writing, self._changed, self._closing = threading.Lock(), threading.Event(), threading.Event()
        self._pending: dict[str, str] = {}  # the absolute path of each file whose rows may be out of date
        if not out.is_dir() or not ((out / STATE).is_dir() or not any(out.iterdir())):
            raise UveaError(
                f"{out}: holds neither results nor a study. Give the folder of `uvea analyze -o` or of "
                "`uvea study create -o`, or an empty folder to drop images into."
            )
        is_new = not (out / STATE).is_dir()
        with open_folder(out, briefly=True) as folder:
            if is_new:
                write_outputs(folder, _empty_run())
            self.record = Record(out)
            try:
                self._load(folder)
            except BaseException:
                self.record.close()
                raise
        self._writer = threading.Thread(target=self._keep_up, daemon=True)
        self._writer.start()

    def close(self) -> None:
        self._closing.set()
        self._changed.set()
        self._writer.join()
        try:
            self.flush()
        except UveaError as error:
            _log.warning(
                "%s Every review is saved, and the next `uvea analyze` or `serve` writes it out.", error
            )
        finally:
            self._loaded.pool.close()
            self.record.close()

    def current(self) -> Loaded:
        """As of the latest finished run."""
        if self._stamp != self._run_stamp() and not self._writing.locked():
            with suppress(ConflictError), self._holding():
                pass
        return self._loaded

    def changed(self, entry: Entry) -> None:
        self._pending[entry.file] = entry.path
        self._changed.set()

    def flush(self) -> None:
        """Bring the outputs up to date now."""
        with self._holding() as folder:
            self._refresh(folder)
            self._write(folder)

    def add(self, name: str, content: BinaryIO) -> Entry:
        """Keep and analyse a dropped file, unless it is no eye image. A worker decodes it first."""
        with self._holding() as folder:
            path, is_new = keep_upload(self.out, name, content)
            list_uploads(folder)
            self._pending[str(path)] = str(path)
            self._refresh(folder)
            entries = [Entry.of(*found) for found in folder.store.located_rows(str(path))]
            usable = next((entry for entry in entries if entry.reviewable), None)
            if usable is None and is_new:
                path.unlink()
                with suppress(OSError):  # the same content may be there under another name
                    path.parent.rmdir()
                list_uploads(folder)
                for entry in entries:
                    del self._loaded.entries[entry.id]
        self._changed.set()
        if usable is None:
            raise UveaError(entries[0].summary)
        return usable

    @contextmanager
    def _holding(self) -> Iterator[ResultsFolder]:
        with self._writing, open_folder(self.out, briefly=True) as folder:
            if folder.store.note(RUN_NOTE) is None or self._stamp != self._run_stamp():
                former = self._loaded
                self._load(folder)
                former.pool.close()
            yield folder
            for path in folder.set_aside:
                _log.warning("A file that was edited by hand is kept as %s", path)

    def _run_stamp(self) -> int | None:
        with suppress(OSError):
            return (self.out / RUN).stat().st_mtime_ns
        return None

    def _load(self, folder: ResultsFolder) -> None:
        if (noted := folder.store.note(RUN_NOTE)) is None:
            raise ConflictError(f"{self.out}: its last analysis did not finish. {_AGAIN}")
        run = Run(**noted)
        analyzer = Analyzer(run.models)
        if versions_with(analyzer.versions()) != run.versions:
            raise UveaError(f"{self.out}: was analysed by another version of uvea or of a model. {_AGAIN}")
        dropped, reviewed = list_uploads(folder), self.record.paths()
        entries = {entry.id: entry for entry in (Entry.of(*found) for found in folder.store.located_rows())}
        settings = Settings(tuple(run.models), frozenset(run.extras))
        pool = Pool(1, _TIMEOUT_S, partial(describe, settings))
        self._loaded = Loaded(
            run, analyzer, entries, {each.path for each in entries.values()}, settings, pool
        )
        self._stamp = self._run_stamp()
        # The last server may have been killed before it wrote these out.
        self._pending |= {
            each.file: each.path for each in entries.values() if each.review or each.path in reviewed
        }
        self._pending |= {path: path for path in dropped}
        self._changed.set()

    def _refresh(self, folder: ResultsFolder) -> None:
        """Measure again the pending rows that need it."""
        loaded, store = self._loaded, folder.store
        taken = {file: self._pending.pop(file) for file in list(self._pending)}
        taken = {file: path for file, path in taken.items() if store.is_input(path)}  # of the latest run
        files = {
            file: path for file, path in taken.items() if Path(path).is_file()
        }  # a drive may be unplugged
        self.behind = (
            f"{len(taken) - len(files)} reviewed images cannot be found." if len(files) < len(taken) else ""
        )
        facts = {file: _facts(list(store.located_rows(path))) for file, path in files.items()}
        was_stale = store.note(STALE_NOTE)
        store.set_note(STALE_NOTE, True)
        scheduler = Scheduler(
            folder,
            loaded.pool,
            facts.__getitem__,
            self.record,
            loaded.settings,
            loaded.run.versions,
            lambda *_: None,
            0,
        )
        try:
            scheduler.run(files)
        except BaseException:
            self._pending |= files
            raise
        store.set_note(STALE_NOTE, was_stale or scheduler.done > scheduler.reused)
        for file, path in files.items():
            loaded.paths.add(path)
            for found in store.located_rows(path):
                entry = Entry.of(*found)
                known = loaded.entries.setdefault(entry.id, entry)
                if file not in self._pending:  # or it has been reviewed again meanwhile
                    known.show(found[2])

    def _write(self, folder: ResultsFolder) -> None:
        if folder.store.note(STALE_NOTE):
            write_outputs(folder, self._loaded.run)
            self._stamp = self._run_stamp()

    def _keep_up(self) -> None:
        while not self._closing.is_set() and self._changed.wait():
            # Writing slows the page, so it waits for a lull: the more rows, the longer.
            deadline = time.monotonic() + _LATEST_S
            while self._changed.is_set() and time.monotonic() < deadline:
                self._changed.clear()
                if self._closing.wait(_LULL_S + _LULL_S_A_ROW * len(self._loaded.entries)):
                    return
            try:
                self.flush()
            except UveaError as error:
                self.behind = f"The tables are behind. {error}"
                self._changed.set()


def _facts(rows: list[tuple[str, str, dict[str, Any]]]) -> dict[str, Any]:
    """Those that the run stated for a file. A newly dropped one has no rows, and no facts."""
    if not rows:
        return {}
    saved = Saved.parse(rows[0][1])
    same_key = saved.pseudonym_key is None or saved.pseudonym_key == Pseudonyms().fingerprint
    return (saved.facts or {}) | ({} if same_key else {"patient": rows[0][2]["patient"]})


def _empty_run() -> Run:
    models, *measured = describe(Settings((), frozenset()))
    options = {"masks": False, "dicom": False, "report": True}
    return Run(versions_with(models), [], options, measured, [], ["view"])
