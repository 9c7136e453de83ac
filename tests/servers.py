"""Real servers for tests, out of reach of the network and with no way out to it."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

# The `ray` command, told its address. Ray finds that by the route to a public DNS server, and the setting
# that stops its other processes from doing so would also stop this one from adding a machine.
RAY = """
from ray._private import ray_constants, services
from ray.scripts.scripts import main
ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda address=None: "127.0.0.1"
main()
"""


class Loopback:
    """Runs commands in a network namespace that has only 127.0.0.1, where the system grants one.

    Orthanc and torch listen on every interface, and cannot be told not to.
    """

    def __enter__(self):
        self._stack, self.prefix = ExitStack(), []
        if all(map(shutil.which, ("unshare", "nsenter", "ip"))):
            hold = ["unshare", "-rn", "sh", "-c", "ip link set lo up && echo up && cat"]
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            holder = self._stack.enter_context(subprocess.Popen(hold, **pipes))
            if holder.stdout.readline():
                self.prefix = ["nsenter", f"--target={holder.pid}", "-U", "-n", "--preserve-credentials"]
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self, *command, **options):
        """It is killed, with its descendants, on leaving the `with` block."""
        process = self._stack.enter_context(subprocess.Popen([*self.prefix, *map(str, command)], **options))
        self._stack.callback(kill_tree, process)
        return process

    def run(self, *command, **options):
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
        stdout, stderr = process.communicate(timeout=600)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def kill_tree(process):
    if process.poll() is None:
        for each in [process, *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, process, log=None):
    deadline = time.monotonic() + 600
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, log and log.read_text()
        time.sleep(0.05)


class RayCluster:
    """A head without cores, to which machines can be added."""

    def __init__(self, loopback, home):
        self.loopback, self._home, self._started = loopback, Path(home), 0
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        # Even with its statistics off, a head asks cloud metadata services where it is unless it finds this
        # file, and reports that they are off unless the address for that is empty.
        (self._home / "ray_bootstrap_config.yaml").write_text("{}")
        self.env = os.environ | {
            "HOME": str(home),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # every process takes 127.0.0.1 for its address
            "RAY_TMPDIR": str(home),
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_health_check_initial_delay_ms": "0",  # a lost machine is otherwise missed for 20 s
            "RAY_health_check_period_ms": "500",
            "RAY_worker_niceness": "0",  # or other work on the machine would starve them
        }
        self.head = self._start(
            "--head", f"--port={port}", "--include-dashboard=false", "--no-monitor", cores=0
        )

    def add_machine(self, cores, **env):
        return self._start(f"--address={self.address}", cores=cores, **env)

    def _start(self, *options, cores, **env):
        self._started += 1
        log = self._home / f"{self._started}.log"
        with log.open("w") as stream:
            process = self.loopback.start(
                *(sys.executable, "-c", RAY, "start", *options, "--block", f"--num-cpus={cores}"),
                *("--node-ip-address=127.0.0.1", "--disable-usage-stats", '--resources={"TPU": 0}'),
                *("--object-store-memory=80000000", "--include-log-monitor=false"),
                *("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"),
                env=self.env | env | {"PYTHONUNBUFFERED": "1"},
                cwd=self._home,
                stdout=stream,
                stderr=stream,
            )
        wait_until(lambda: "Ray runtime started" in log.read_text(), process, log)
        return process


@contextmanager
def ray_cluster():
    # Not pytest's folder, whose path is too long for a socket.
    with TemporaryDirectory(dir="/tmp") as home, Loopback() as loopback:
        yield RayCluster(loopback, home)
