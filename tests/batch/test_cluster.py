"""`--ray`, on a real head and real worker machines."""

import csv
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from dicoms import write_dicom
from servers import kill_tree, ray_cluster, wait_until

from uvea import UveaError, analyze_folder

COMMAND = (sys.executable, "-m", "uvea", "analyze", "in", "-o", "out", "--masks", "--timeout-s=600")

# Every process gives another answer to os.getpid, as machines with different models do to `describe`.
UNLIKE_MACHINES = """
import os, sys, time
from contextlib import closing
from uvea.batch.cluster import RayPool

with closing(RayPool(sys.argv[1], None, 600, os.getpid, ["in"])) as pool:
    faults = []
    while not any(faults):
        faults = [call.exception() for call in [pool.submit(time.sleep, 0.2) for _ in range(pool.capacity)]]
    print(*faults)
with closing(RayPool(sys.argv[1], None, 600, os.getpid, ["unmounted"])) as pool:
    print(pool.submit(os.getpid).exception())
"""


def contents(folder):
    files = (path for path in Path(folder).rglob("*.*") if path.is_file() and ".uvea" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.mark.skipif(sys.platform != "linux", reason="Ray's clusters run on Linux")
def test_a_cluster_that_loses_a_machine_gives_the_same_bytes(jpeg, photo, faults):
    for name in ("a", "b crash", "c hang", "d"):
        Path(f"in/{name}.jpg").write_bytes(jpeg + name.encode())
    write_dicom("in/e", [photo, photo[:, ::-1]], PatientID="4711")
    analyze_folder("in", "local", masks=True, workers=1)

    with ray_cluster() as cluster:
        command = (*COMMAND, "--ray", cluster.address)
        doomed = cluster.add_machine(cores=1, PYTHONPATH=str(faults))
        first = cluster.loopback.start(*command, "--workers=1", env=cluster.env, stderr=subprocess.PIPE)
        wait_until((faults / "hanging").exists, first)
        kill_tree(doomed)
        cluster.add_machine(cores=2)
        assert b"Traceback" not in first.communicate(timeout=600)[1]
        rows = list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))
        assert [row["status"] for row in rows] == ["ok", "failed", "ok", "ok", "ok", "ok"]
        assert "crashed" in rows[1]["reason"]

        second = cluster.loopback.run(*command, env=cluster.env)
        assert (first.returncode, second.returncode, second.stdout) == (1, 0, "")
        assert "5 kept" in second.stderr
        assert contents("out") == contents("local")

        unlike = cluster.loopback.run(sys.executable, "-c", UNLIKE_MACHINES, cluster.address, env=cluster.env)
        assert "have different models" in unlike.stdout, unlike.stderr
        assert "unmounted is not there" in unlike.stdout, unlike.stderr


@pytest.mark.parametrize("address", ["", "local", "127.0.0.1", "127.0.0.1:99999", "127.0.0.1:{port}"])
def test_a_wrong_address_is_refused_and_starts_no_cluster(jpeg, address, monkeypatch):
    monkeypatch.setattr("ray.init", pytest.fail)
    Path("in/a.jpg").write_bytes(jpeg)
    with socket.socket() as silent, pytest.raises(UveaError, match=r"HOST:PORT|no cluster answers"):
        silent.bind(("127.0.0.1", 0))
        analyze_folder("in", "out", ray=address.format(port=silent.getsockname()[1]))
    assert not Path("out").exists()
