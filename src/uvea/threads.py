"""Work spread over this machine's cores, for functions whose time goes into OpenCV, NumPy or ONNX Runtime."""

import math
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def usable_cores() -> int:
    """The cores that this process may use, within a scheduler's or a container's allowance."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no such file, or no limit
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_bytes().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def in_threads(function: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """`map`, on all cores."""
    cores = usable_cores()
    pool = ThreadPoolExecutor(cores)
    try:
        for future in in_order((pool.submit(function, item) for item in items), 2 * cores):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(futures: Iterable[Future[T]], ahead: int) -> Iterator[Future[T]]:
    """Draw on a lazy stream of submitted calls, so far ahead and no further: results can be large."""
    pending: deque[Future[T]] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) > ahead:
            yield pending.popleft()
    yield from pending
