"""The real command in real processes, killed for real."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from uvea import analyze_folder
from uvea.cli import app

COMMAND = [sys.executable, "-m", "uvea", "analyze", "in", "--masks", "--workers", "1", "-o"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


def run(out, **options):
    done = subprocess.run([*COMMAND, out], capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr
    assert done.stdout == ""
    return done


def assert_resumes(reused=None):
    summary = analyze_folder("in", "out", masks=True, workers=1)
    assert summary.reused == reused if reused else summary.reused > 0
    analyze_folder("in", "unbroken", masks=True, workers=1)
    for name in ("results.csv", "report.html", "run.json"):
        assert Path("out", name).read_bytes() == Path("unbroken", name).read_bytes()


def test_the_exit_status_and_the_summary(jpeg):
    empty = run("out")
    assert (empty.returncode, empty.stderr[:9], Path("out").exists()) == (2, "uvea: in:", False)
    Path("in/a.jpg").write_bytes(jpeg)
    assert run("out").returncode == 0
    Path("in/b.jpg").touch()
    done = run("out")
    assert done.returncode == 1
    assert re.search(r"2 rows in .* \(1 kept from an earlier run\): 1 measured, 1 failed", done.stderr)
    assert f"{Path('in/b.jpg')}: the file is empty" in done.stderr
    assert str(Path("out/report.html")) in done.stderr


@pytest.mark.parametrize("option", ["--spacing-mm=wide", "--spacing-mm=0", "--spacing-mm=nan", "--workers=0"])
def test_a_wrong_option_writes_nothing(jpeg, option):
    Path("in/a.jpg").write_bytes(jpeg)
    result = CliRunner().invoke(app, ["analyze", "in", "-o", "out", option])
    assert re.search("spacing|workers", f"{result.output} {result.exception}")
    assert not Path("out").exists()


@posix
@pytest.mark.parametrize(("sign", "status"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_a_stopped_run_goes_on_to_the_same_bytes(jpeg, faults, sign, status):
    for name in ("a", "b", "c hang", "d"):
        Path(f"in/{name}.jpg").write_bytes(jpeg + name.encode())
    with subprocess.Popen(
        [*COMMAND, "out"],
        env=os.environ | {"PYTHONPATH": str(faults)},
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as first:
        try:
            while not (faults / "hanging").exists():
                assert first.poll() is None
                time.sleep(0.05)
            second = run("out")
        finally:
            os.killpg(first.pid, getattr(signal, sign))
        assert b"Traceback" not in first.stderr.read()
    assert first.returncode == status
    assert second.returncode == 2
    assert "another run" in second.stderr
    assert not Path("out/results.csv").exists()
    assert_resumes(reused=2)


@posix
def test_a_full_disk_loses_nothing(jpeg):
    import resource

    for number in range(8):
        Path(f"in/{number}.jpg").write_bytes(jpeg)
    done = run("out", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (120_000, 120_000)))
    assert done.returncode == 2
    assert "disk has room" in done.stderr
    assert_resumes()


def test_a_script_needs_no_main_guard_and_loads_nothing_heavy(jpeg):
    Path("in/a.jpg").write_bytes(jpeg)
    Path("script.py").write_text("""
import sys, uvea
print(uvea.analyze_folder("in", "out").counts.status["ok"], "numpy" in sys.modules)

from uvea.batch.tasks import Settings, Task, measure
print(measure(Task("in/a.jpg", 0, {}, "", True), Settings((), frozenset({"mask", "view"}))).row["status"])
print({"matplotlib", "pandas", "pydicom", "scipy", "skimage", "torch"} & set(sys.modules))
""")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["1 False", "ok", "set()"], done.stderr
