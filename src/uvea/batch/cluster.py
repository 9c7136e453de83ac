"""A Ray cluster in place of this machine's pool.

Ray only carries a call to a machine, and to another if that one is lost. There it runs in an ordinary
`Pool`, so a crash, a hang and a decoder's chatter are dealt with as at home, and never reach Ray's logs.
"""

import logging
import os
import pickle
import socket
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from uvea import __version__
from uvea.batch.pool import Pool, WorkerLostError
from uvea.errors import MissingExtraError, UveaError

T = TypeVar("T")

_Call = Callable[[], Any]
_Answer = tuple[
    Any, BaseException | None
]  # a fault is returned, because Ray would rewrite one that is raised

# A Ray task costs a tenth of what a photograph does, so calls travel in parcels.
_PARCEL_CALLS = 12
_PARCEL_WAIT_S = 0.05
_RECOUNT_S = 5
_PATHS_CHECKED = 10  # a shell's wildcard can give thousands, and every parcel carries these
_CONNECT_TIMEOUT_S = 5


@dataclass(frozen=True)
class _Setup:
    version: str
    folder: str
    paths: Sequence[str]
    timeout_s: float
    prepare: Callable[[], object]


class RayPool:
    """Runs calls on every core of a cluster, or on at most `limit`.

    Each machine must see `paths`, and give the same answer to `prepare` as the others.
    """

    def __init__(
        self,
        address: str,
        limit: int | None,
        timeout_s: float,
        prepare: Callable[[], object],
        paths: Sequence[str],
    ) -> None:
        self._ray = _connect(address)
        self._remote = self._ray.remote(num_cpus=1, max_retries=-1, enable_task_events=False)(_on_machine)
        setup = _Setup(__version__, os.getcwd(), paths[:_PATHS_CHECKED], timeout_s, prepare)  # noqa: PTH109
        self._setup = pickle.dumps(setup)
        self._limit = limit
        self._cores, self._recount_at = 1, 0.0
        self._recount()
        self._machines: dict[object, str] = {}  # the first to give each answer to `prepare`
        self._waiting: SimpleQueue[tuple[_Call, Future[Any]]] = SimpleQueue()
        self._closed, self._sent = False, 0
        self._sender = threading.Thread(target=self._send, daemon=True)
        self._sender.start()

    @property
    def capacity(self) -> int:
        """How many calls to keep submitted. Machines come and go."""
        if time.monotonic() >= self._recount_at:
            self._recount()
        return self._limit or 2 * _PARCEL_CALLS * max(self._cores, 1)

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        future: Future[T] = Future()
        self._waiting.put((partial(function, *arguments), future))
        return future

    def close(self) -> None:
        """Ray ends this run's processes on every machine, and leaves the cluster running."""
        self._closed = True
        self._sender.join()
        self._ray.shutdown()

    def _recount(self) -> None:
        cores = int(self._ray.cluster_resources().get("CPU", 0))
        if self._cores and not cores:
            logging.getLogger(__name__).warning(
                "The Ray cluster has no cores. Waiting for a machine to join."
            )
        self._cores, self._recount_at = cores, time.monotonic() + _RECOUNT_S

    def _parcel_calls(self) -> int:
        """Few at first, or a short run would leave cores idle. So would any parcel under a limit."""
        return 1 if self._limit else min(1 + self._sent // (4 * max(self._cores, 1)), _PARCEL_CALLS)

    def _send(self) -> None:
        while not self._closed:
            size = self._parcel_calls()
            parcel: list[tuple[_Call, Future[Any]]] = []
            with suppress(Empty):
                while len(parcel) < size:
                    parcel.append(self._waiting.get(timeout=_PARCEL_WAIT_S))
            if parcel:
                self._sent += len(parcel)
                calls, futures = zip(*parcel, strict=True)
                try:
                    sent = self._remote.remote(self._setup, calls).future()
                except Exception as error:
                    sent = Future()
                    sent.set_exception(error)
                sent.add_done_callback(partial(self._settle, futures))

    def _settle(self, futures: Sequence[Future[Any]], sent: Future[Any]) -> None:
        try:
            answers = self._answers(sent)
        except UveaError as error:
            answers = [(None, error)] * len(futures)
        for future, (value, fault) in zip(futures, answers, strict=True):
            if fault:
                future.set_exception(fault)
            else:
                future.set_result(value)

    def _answers(self, sent: Future[Any]) -> list[_Answer]:
        if error := sent.exception():
            cause = str(error).strip().rpartition("\n")[2]
            remedy = "Check `ray status`, and that uvea is installed beside Ray on every machine."
            raise UveaError(f"The Ray cluster could not run uvea ({cause}). {remedy}")
        machine, prepared, answers = sent.result()
        if isinstance(prepared, Exception):
            raise UveaError(f"On {machine}: {prepared}")
        self._machines.setdefault(prepared, machine)
        if len(self._machines) > 1:
            names = " and ".join(self._machines.values())
            raise UveaError(f"{names} have different models. Give every machine the same uvea and models.")
        return answers


def _connect(address: str) -> Any:
    if not find_spec("ray"):
        raise MissingExtraError("--ray", "ray")
    if address != "auto":
        _check_address(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"  # under `uv run`, Ray would upload the current folder
    import ray

    if ray.is_initialized():
        raise UveaError("This process is already connected to Ray. Call ray.shutdown() first.")
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise UveaError(
            f"--ray {address}: cannot join the cluster ({error}). Run uvea on one of the cluster's machines."
        ) from error
    return ray


def _check_address(address: str) -> None:
    """Ray would retry a wrong address for minutes, and take some words as leave to start a cluster."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise UveaError(
            f"--ray {address}: give the head's HOST:PORT, as `ray start --head` prints it, or auto."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_S).close()
    except OSError as error:
        raise UveaError(
            f"--ray {address}: no cluster answers there ({error.strerror or error}). "
            "Start one with `ray start --head`, or check the address."
        ) from error


def _on_machine(setup: bytes, calls: Sequence[_Call]) -> tuple[str, str | UveaError, list[_Answer]]:
    """The machine's name, its answer to `prepare` or why it is unfit, and its answer to each call."""
    try:
        pool, prepared = _machine_pool(setup)
    except UveaError as error:
        return socket.gethostname(), error, []
    done = [pool.submit(call) for call in calls]
    answers = [(None if each.exception() else each.result(), each.exception()) for each in done]
    return socket.gethostname(), prepared, answers


@cache
def _machine_pool(pickled: bytes) -> tuple[Pool, str]:
    """Ray's worker serves one run. The pool's process ends with it, as its input closes."""
    setup: _Setup = pickle.loads(pickled)
    if setup.version != __version__:
        raise UveaError(f"uvea is {__version__}, not {setup.version}. Install one version on every machine.")
    with suppress(OSError):  # only relative paths need it, and they are checked next
        os.chdir(setup.folder)
    for path in setup.paths:
        if not os.path.lexists(os.path.join(setup.folder, path)):  # noqa: PTH118
            raise UveaError(f"{path} is not there. Mount the images at the same path on every machine.")
    pool = Pool(1, setup.timeout_s, setup.prepare)
    try:
        return pool, repr(pool.submit(setup.prepare).result())
    except WorkerLostError as error:
        raise UveaError(f"loading the models {error}. Check that `uvea models` runs there.") from error
