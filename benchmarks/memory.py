"""The peak memory of a few lines of Python, in a process of their own."""

import subprocess
import sys

# Not getrusage, whose peak is inherited from the process that forked.
_REPORT = "\nprint(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"


def peak_mb(code: str, *arguments: object) -> int:
    printed = subprocess.check_output([sys.executable, "-c", code + _REPORT, *map(str, arguments)])
    return int(printed.split()[-1]) >> 10
