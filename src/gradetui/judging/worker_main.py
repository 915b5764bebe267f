"""What runs inside a worker process."""

import faulthandler
import io
import os
import pickle
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path

from gradetui.errors import InputError
from gradetui.judging.threads import CallFailure, Fatal
from gradetui.model.text import one_line

# Setting the watchdog costs more than a quick call, so one setting serves for a while.
_SLACK = 0.05
_LINGER_SECONDS = 2.0
_NOWHERE = os.open(os.devnull, os.O_RDWR)


def main() -> None:
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(_NOWHERE, 0)
    os.dup2(2, 1)  # what the user's code prints goes to stderr
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    if sys.platform != "win32":  # a forked child that held the pipe would hide this one's death
        os.register_at_fork(after_in_child=answers.close)
    else:
        _end_children_with_this_process()

    def send(value: object) -> None:
        answers.write(pickle.dumps(value))
        answers.flush()

    load, patience, timeout = pickle.load(questions)
    _exit_after(patience)
    try:
        function = load()
    except InputError as error:
        return send(Fatal(error.cause, error.remedy))
    except BaseException as error:
        return send(failure_of(error))
    send(None)
    while True:
        faulthandler.cancel_dump_traceback_later()
        set_again_at = 0.0
        for question in pickle.load(questions):
            if (now := time.monotonic()) >= set_again_at:
                _exit_after(timeout)
                set_again_at = now + timeout * _SLACK
            try:
                answer = function(question)
            except BaseException as error:
                answer = error if isinstance(error, Fatal) else failure_of(error)
            send(answer)


def _end_children_with_this_process() -> None:
    """Windows has no process groups to kill. A job ends its members when its last handle closes."""
    assert sys.platform == "win32"
    import win32api
    import win32job

    job = win32job.CreateJobObject(None, "")
    limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
    limits["BasicLimitInformation"]["LimitFlags"] |= win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)
    win32job.AssignProcessToJobObject(job, win32api.GetCurrentProcess())
    job.Detach()  # the handle stays open until this process ends


def _exit_after(seconds: float) -> None:
    """This watchdog needs no interpreter lock, so it stops a regex too, and outlives a parent."""
    faulthandler.dump_traceback_later(seconds * (1 + 2 * _SLACK), exit=True, file=_NOWHERE)


def failure_of(error: BaseException) -> CallFailure:
    """An exception from the user's code, placed at the last line of theirs."""
    libraries = (str(Path(__file__).parents[1]), str(Path(os.__file__).parent), "<")
    places = [
        f" at {Path(frame.filename).name} line {frame.lineno}"
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(libraries) and "site-packages" not in frame.filename
    ]
    cause = f"raised {type(error).__name__}{places[-1] if places else ''}"
    return CallFailure(cause, one_line(str(error), 500))


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):  # the parent has finished, or gone
        main()
    _exit_after(_LINGER_SECONDS)  # the user's code may have left a thread running
