import os
import signal
from contextlib import closing

import pytest

from uvea.batch.pool import Pool


@pytest.fixture
def pool():
    with closing(Pool(8)) as pool:
        yield pool


def test_calls_one_after_another_share_one_worker(pool):
    workers = {pool.submit(os.getpid, timeout_s=30).result() for _ in range(5)}
    assert len(workers) == 1
    assert os.getpid() not in workers


def test_a_worker_killed_from_outside_costs_no_call(pool):
    worker = pool.submit(os.getpid, timeout_s=30).result()
    os.kill(worker, signal.SIGTERM)
    assert pool.submit(os.getpid, timeout_s=30).result() != worker


def test_a_fault_comes_back_with_its_traceback(pool):
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        pool.submit(divmod, 1, 0, timeout_s=30).result()
