"""Calls in worker processes, so that one that hangs or crashes costs only its own result.

Questions travel in chunks and answers come back singly. A process pool would time a whole chunk,
could not say which call hung, and would import the caller's script again in each worker.
"""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from threading import Lock
from typing import Any

from gradetui.errors import InputError
from gradetui.judging.threads import CallFailure, Fatal, Keep, Key, run_in_threads

_EXIT_SECONDS = 2.0
_DEFAULT_WORKERS = min(os.cpu_count() or 1, 4)
_LOAD_SECONDS = 120.0

Load = Callable[[], Callable[[Any], Any]]


class WorkerPool(AbstractContextManager["WorkerPool"]):
    """Processes that each call the function that `load()` returns. They start when first needed.

    `load` must pickle: a module's function, or a `partial` of one. If it fails, an InputError
    about `name` is raised. A call that raises, exits or outlasts the timeout gives a CallFailure.
    """

    def __init__(
        self, load: Load, *, name: object, timeout: float, workers: int | None = None
    ) -> None:
        self.workers = [Worker(load, name, timeout) for _ in range(workers or _DEFAULT_WORKERS)]

    def call(self, jobs: Iterable[tuple[Key, Any]], keep: Keep[Key], *, largest_chunk: int) -> None:
        """Pass keyed results to `keep` as they arrive. After an error the pool cannot be used."""
        callers = [worker.answer for worker in self.workers]
        run_in_threads(callers, jobs, keep, largest_chunk=largest_chunk)

    def __exit__(self, error_type: object, *_: object) -> None:
        self.close(patience=0 if error_type else _EXIT_SECONDS)

    def close(self, patience: float = 0) -> None:
        for worker in self.workers:
            worker.close(patience)


def check_loads(load: Load, name: object) -> None:
    """Raise now the InputError that the first call would."""
    with WorkerPool(load, name=name, timeout=_LOAD_SECONDS, workers=1) as pool:
        pool.workers[0].start()


class Worker:
    def __init__(self, load: Load, name: object, timeout: float) -> None:
        self.load, self.name, self.timeout = load, name, timeout
        self.process: subprocess.Popen[bytes] | None = None
        self.closed = False
        self.lock = Lock()  # so that no process starts while another thread closes the worker

    def answer(self, questions: list[Any]) -> Iterator[Any]:
        """Where the process dies, a new one takes the questions that are left."""
        while questions:
            process = self.process or self.start()
            for answer in self._exchange(process, questions, len(questions), self.timeout):
                questions = questions[1:]
                yield answer

    def start(self) -> "subprocess.Popen[bytes]":
        with self.lock:
            if self.closed:
                raise RuntimeError("the run is over")
            process = self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "gradetui.judging.worker_main"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # so that whatever it starts can be ended with it
            )
        patience = max(self.timeout, _LOAD_SECONDS)
        [fault] = self._exchange(process, (self.load, patience, self.timeout), 1, patience)
        if fault:
            remedy = "Mend it, or install what it needs beside gradetui."
            raise InputError(f"it cannot be loaded, as it {fault}.", remedy, file=self.name)
        return process

    def _exchange(
        self, process: "subprocess.Popen[bytes]", message: object, answers: int, timeout: float
    ) -> Iterator[Any]:
        """Send a message, and yield so many answers. If the process dies, the last says why."""
        assert process.stdin and process.stdout
        began = time.monotonic()
        try:
            process.stdin.write(pickle.dumps(message))
            process.stdin.flush()
            for _ in range(answers):
                if isinstance(answer := pickle.load(process.stdout), Fatal):
                    raise InputError(*answer.args, file=self.name)
                yield answer
                began = time.monotonic()
        except (EOFError, OSError, pickle.UnpicklingError):
            is_late = time.monotonic() - began >= timeout
            self._kill()
            died = f"ended its process with code {process.returncode}"
            yield CallFailure(f"took over {timeout:g} s" if is_late else died)

    def close(self, patience: float) -> None:
        """Give it time to exit by itself, so that the user's code can flush its logs."""
        self.closed = True
        with suppress(OSError, subprocess.TimeoutExpired):
            if patience and (process := self.process) and process.stdin:
                process.stdin.close()
                process.wait(patience)
        self._kill()

    def _kill(self) -> None:
        with self.lock:
            process, self.process = self.process, None
        if process:
            with suppress(OSError), process:
                if sys.platform == "win32":
                    process.kill()
                else:
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
