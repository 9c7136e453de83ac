"""Worker processes, of which one can crash or hang and take only its own call with it.

`multiprocessing` would not do: it re-imports the user's script, and one crash breaks its whole pool.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, TypeVar

from uvea.errors import UveaError
from uvea.threads import in_order, usable_cores

T = TypeVar("T")
_Process = subprocess.Popen[bytes]

_START_TIMEOUT_S, _TIMEOUT_S = 300, 120
_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
    ),
    "1",
)


class WorkerLostError(UveaError):
    """A call ended its worker, and then a fresh one."""


class Workers(Protocol):
    """This machine's `Pool`, or a cluster's."""

    @property
    def capacity(self) -> int: ...

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]: ...

    def close(self) -> None: ...


class Pool:
    """Runs importable functions in up to `size` processes. One starts only when all the others are busy.

    A new process first runs `prepare`, so that slow imports do not count against a call's `timeout_s`.
    """

    def __init__(self, size: int, timeout_s: float, prepare: Callable[[], object]) -> None:
        self.capacity = 2 * size  # calls to keep submitted, so that the next is ready as a worker ends one
        self._timeout_s, self._prepare = timeout_s, prepare
        self._threads = ThreadPoolExecutor(size)
        self._lock = threading.Lock()
        self._idle: list[_Process] = []
        self._alive: set[_Process] = set()
        self._closed = False

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._threads.submit(self._call, partial(function, *arguments))

    def each(self, function: Callable[..., T], arguments: Iterable[Iterable[Any]]) -> Iterator[Future[T]]:
        """A call for each of `arguments`, in order."""
        return in_order((self.submit(function, *given) for given in arguments), self.capacity)

    def close(self) -> None:
        """Stop at once, whatever is under way."""
        with self._lock:
            self._closed = True
            for process in self._alive:
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._idle:
            self._bury(process)

    def _call(self, call: Callable[[], T]) -> T:
        for _ in range(2):  # the first loss may be no fault of the call: a lack of memory, a suspended job
            process, fresh = self._take()
            try:
                if fresh:
                    _ask(process, self._prepare, _START_TIMEOUT_S)
                value, fault = _ask(process, call, self._timeout_s)
            except WorkerLostError as error:
                self._bury(process)
                lost = error
                continue
            with self._lock:
                self._idle.append(process)
            if fault:
                raise fault
            return value
        raise lost

    def _take(self) -> tuple[_Process, bool]:
        with self._lock:
            if self._closed:
                raise WorkerLostError("was stopped")
            if self._idle:
                return self._idle.pop(), False
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "uvea.batch.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # decoders print header values, names among them
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )
            self._alive.add(process)
            return process, True

    def _bury(self, process: _Process) -> None:
        with suppress(OSError), process:  # closes its pipes and waits for it
            process.kill()
        with self._lock:
            self._alive.discard(process)


def local_workers(count: int | None, prepare: Callable[[], object]) -> Pool:
    """`count` of them, or one a core."""
    check_workers(count)
    return Pool(count or usable_cores(), _TIMEOUT_S, prepare)


def check_workers(count: int | None) -> None:
    if count is not None and count < 1:
        raise UveaError(f"{count} workers cannot do the work. Ask for 1 or more.")


def _ask(process: _Process, call: Callable[[], Any], timeout_s: float) -> tuple[Any, Exception | None]:
    assert process.stdin and process.stdout
    deadline = time.monotonic() + timeout_s
    watchdog = threading.Timer(timeout_s, process.kill)
    watchdog.start()
    try:
        pickle.dump((call, timeout_s), process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        hung = time.monotonic() >= deadline
        raise WorkerLostError(f"took more than {timeout_s:g} s" if hung else "crashed") from None
    finally:
        watchdog.cancel()
