"""A worker process: it answers the calls on its standard input until that closes."""

import faulthandler
import os
import pickle
import signal
import traceback

from uvea.errors import UveaError


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that what a library prints cannot be taken for an answer
    while calls.peek(1):
        call, timeout_s = pickle.load(calls)
        faulthandler.dump_traceback_later(2 * timeout_s, exit=True)  # ends a hang that outlives the parent
        value = None
        fault: Exception | None = None
        try:
            value = call()
        except UveaError as error:
            fault = UveaError(str(error))
        except Exception:
            fault = RuntimeError(f"In a worker:\n{traceback.format_exc()}")
        faulthandler.cancel_dump_traceback_later()
        pickle.dump((value, fault), answers)
        answers.flush()


if __name__ == "__main__":
    main()
