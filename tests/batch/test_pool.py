import os
import signal
import time
from contextlib import closing
from functools import partial

import pytest

from uvea.batch.pool import Pool


@pytest.fixture
def pool():
    with closing(Pool(8, timeout_s=30, prepare=os.getpid)) as pool:
        yield pool


def test_calls_one_after_another_share_one_worker(pool):
    workers = {pool.submit(os.getpid).result() for _ in range(5)}
    assert len(workers) == 1
    assert os.getpid() not in workers


def test_a_worker_killed_from_outside_costs_no_call(pool):
    worker = pool.submit(os.getpid).result()
    os.kill(worker, signal.SIGTERM)
    assert pool.submit(os.getpid).result() != worker


def test_a_fault_comes_back_with_its_traceback(pool):
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        pool.submit(divmod, 1, 0).result()


def test_a_slow_start_does_not_count_against_the_call():
    with closing(Pool(1, timeout_s=1, prepare=partial(time.sleep, 1.2))) as pool:
        assert pool.submit(abs, -3).result() == 3
