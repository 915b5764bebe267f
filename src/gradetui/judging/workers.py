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
from contextlib import closing, suppress
from threading import Lock
from typing import IO, Any, Self, cast

from gradetui.errors import InputError
from gradetui.judging.threads import CallFailure, Fatal, Key, run_in_threads

_EXIT_SECONDS = 2.0
DEFAULT_WORKERS = min(os.cpu_count() or 1, 4)
_LOAD_SECONDS = 120.0
_GONE = (EOFError, OSError, pickle.UnpicklingError)

Load = Callable[[], Callable[[Any], Any]]


class WorkerPool:
    """Processes that each call the function that `load()` returns. They start when first needed.

    `load` must pickle: a module's function, or a `partial` of one. If it fails, an InputError
    about `name` is raised. A call that raises, exits or outlasts the timeout gives a CallFailure.
    """

    def __init__(
        self, load: Load, *, name: object, timeout: float, workers: int | None = None
    ) -> None:
        self._workers = [_Worker(load, name, timeout) for _ in range(workers or DEFAULT_WORKERS)]

    def call(
        self,
        jobs: Iterable[tuple[Key, Any]],
        keep: Callable[[list[tuple[Key, Any]]], object],
        *,
        largest_chunk: int,
    ) -> None:
        """Pass keyed results to `keep` as they arrive. After an error the pool cannot be used."""
        try:
            callers = [worker.answer for worker in self._workers]
            run_in_threads(callers, jobs, keep, largest_chunk=largest_chunk)
        except BaseException:
            self._kill()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for worker in self._workers:
                worker.finish()
        finally:
            self._kill()

    def _kill(self) -> None:
        for worker in self._workers:
            worker.close()


def check_loads(load: Load, name: object) -> None:
    """Raise now the InputError that the first call would."""
    with closing(_Worker(load, name, _LOAD_SECONDS)) as worker:
        worker.start()
        worker.finish()


class _Worker:
    def __init__(self, load: Load, name: object, timeout: float) -> None:
        self.load, self.name, self.timeout = load, name, timeout
        self.process: subprocess.Popen[bytes] | None = None
        self.closed = False
        self.lock = Lock()

    def answer(self, questions: list[Any]) -> Iterator[Any]:
        done = 0
        while done < len(questions):
            process = self.process or self.start()
            began = time.monotonic()
            try:
                _send(process, questions[done:])
                while done < len(questions):
                    yield self.receive(process)
                    done, began = done + 1, time.monotonic()
            except _GONE:
                yield CallFailure(self.kill_and_explain(process, began, self.timeout))
                done += 1

    def start(self) -> "subprocess.Popen[bytes]":
        with self.lock:
            self.refuse_if_closed()
            process = self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "gradetui.judging.worker_main"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # so that whatever it starts can be ended with it
            )
        began, patience = time.monotonic(), max(self.timeout, _LOAD_SECONDS)
        try:
            _send(process, (self.load, patience, self.timeout))
            fault = self.receive(process)
        except _GONE:
            fault = CallFailure(self.kill_and_explain(process, began, patience))
        if isinstance(fault, CallFailure):
            remedy = "Mend it, or install what it needs beside gradetui."
            raise InputError(f"it cannot be loaded, as it {fault}.", remedy, file=self.name)
        return process

    def receive(self, process: "subprocess.Popen[bytes]") -> Any:
        answer = pickle.load(cast(IO[bytes], process.stdout))
        if isinstance(answer, Fatal):
            raise InputError(*answer, file=self.name)
        return answer

    def kill_and_explain(
        self, process: "subprocess.Popen[bytes]", began: float, timeout: float
    ) -> str:
        """Clear up after a worker that died, and say why it did."""
        late = time.monotonic() - began >= timeout
        with self.lock:
            self.refuse_if_closed()
            self.end()
        if late:
            return f"took over {timeout:g} s"
        return f"ended its process with code {process.returncode}"

    def refuse_if_closed(self) -> None:
        if self.closed:
            raise RuntimeError("the run is over")  # a call that we cut short has no result

    def finish(self) -> None:
        """Let an idle worker exit by itself, so that the user's code can flush its logs."""
        if self.process:
            with suppress(OSError, subprocess.TimeoutExpired):
                cast(IO[bytes], self.process.stdin).close()
                self.process.wait(_EXIT_SECONDS)

    def close(self) -> None:
        with self.lock:
            self.closed = True
            self.end()

    def end(self) -> None:
        process, self.process = self.process, None
        if process is None:
            return
        with suppress(OSError), process:
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _send(process: "subprocess.Popen[bytes]", value: object) -> None:
    pipe = cast(IO[bytes], process.stdin)
    pipe.write(pickle.dumps(value))
    pipe.flush()
