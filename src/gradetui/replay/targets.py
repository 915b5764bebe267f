"""The system under test: a named function or a command in workers, or any function in threads."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from contextvars import copy_context
from copy import deepcopy
from functools import cache, partial
from importlib import import_module
from inspect import iscode
from pathlib import Path
from tempfile import TemporaryFile
from threading import Thread
from typing import Any, NamedTuple

import msgspec

from gradetui.errors import InputError
from gradetui.judging.threads import CallFailure, Key, run_in_threads
from gradetui.judging.user_code import function_in, load_file
from gradetui.judging.worker_main import failure_of
from gradetui.judging.workers import Load, WorkerPool, check_loads
from gradetui.model.items import Content, as_content
from gradetui.model.limits import MAX_ITEM_CHARS
from gradetui.model.text import one_line, storable

_SHELL_WORDS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}
_STDERR_BYTES = 2000
# Quick calls go to a worker several at a time. If they turn slow, those behind must wait, so a
# chunk is never more than a small share of a worker's cases.
_CHUNKS_PER_WORKER = 50
_LARGEST_CHUNK = 128

Case = dict[str, Any]
Function = Callable[[Case], object]


class Output(NamedTuple):
    content: Content
    latency_ms: float
    is_printed: bool = False


Result = Output | CallFailure


class Target:
    """A function or a command. A resumed run must have one of the same `name`."""

    def __init__(self, target: str | Function | None, command: str | None) -> None:
        if (target is None) == (command is None):
            remedy = "Give --target module:function or --command 'program arguments', and not both."
            raise InputError("a run needs one system to test.", remedy)
        self._target = target
        if callable(target):
            self.name = _function_name(target)
        else:
            self.name = target or command or ""
            self._load = function_target(self.name) if command is None else command_target(command)

    def check(self) -> None:
        """Raise an InputError unless it loads."""
        if not callable(self._target):
            check_loads(self._load, self._target)

    def call(
        self,
        jobs: Iterable[tuple[Key, Case]],
        keep: Callable[[list[tuple[Key, Result]]], object],
        *,
        count: int,
        workers: int,
        timeout: float,
    ) -> None:
        if callable(self._target):
            caller = partial(map, _in_this_process(self._target, timeout))
            run_in_threads([caller] * workers, jobs, keep)
            return
        chunk = min(count // (workers * _CHUNKS_PER_WORKER) + 1, _LARGEST_CHUNK)
        with WorkerPool(self._load, name=self._target, timeout=timeout, workers=workers) as pool:
            pool.call(jobs, keep, largest_chunk=chunk)


def function_target(written: str) -> Load:
    """For `package.module:function` or `path/to/file.py:function`, with either slash."""
    where, _, function = written.replace("\\", "/").rpartition(":")
    if not where or not function.isidentifier():
        remedy = "Write it as module:function, or as path/to/file.py:function."
        raise InputError(f"--target '{written}' names no function.", remedy)
    if "/" in where:
        where = f"{where.removesuffix('.py')}.py"
    return partial(_load_function, where, function)


def command_target(written: str) -> Load:
    """Split as a shell would, but run without one. A case travels on stdin alone."""
    try:
        words = split_command(written, windows=sys.platform == "win32")
    except ValueError as error:
        raise InputError(f"--command cannot be split: {error}.", "Check its quotes.") from None
    shell = 'cmd /c "…"' if sys.platform == "win32" else "sh -c '…'"
    use_a_shell = f"For pipes, redirections or variables, write it as: {shell}"
    if shell_words := _SHELL_WORDS.intersection(words, written.split()):
        raise InputError(f"--command has {min(shell_words)}, but no shell runs it.", use_a_shell)
    if not words or not (program := shutil.which(words[0])):
        remedy = f"Give a program on the PATH, or the path of an executable file. {use_a_shell}"
        raise InputError(f"there is no program '{''.join(words[:1])}' to run.", remedy)
    # Windows itself would not find `npx`, which is npx.cmd there.
    return partial(_load_command, [program, *words[1:]])


def split_command(written: str, windows: bool) -> list[str]:
    """On Windows a backslash is part of a path, and escapes nothing."""
    lexer = shlex.shlex(written, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if windows:
        lexer.escape = ""
    return list(lexer)


def _load_function(where: str, name: str) -> Callable[[Case], Result]:
    sys.path.insert(0, str(Path.cwd()))
    sys.dont_write_bytecode = True  # a cache can outlive an edit made within the same second
    module = load_file(Path(where)) if where.endswith(".py") else import_module(where)
    return partial(_call_function, function_in(module, name))


def _call_function(function: Function, case: Case) -> Result:
    began = time.perf_counter()
    result = function(case)
    latency_ms = _milliseconds_since(began)
    if isinstance(result, str):
        return Output(storable(result), latency_ms)
    wrong = f"returned {'None' if result is None else type(result).__name__}, not text or JSON"
    if result is None or isinstance(result, bytes):
        return CallFailure(wrong)
    try:
        value = msgspec.json.decode(msgspec.json.encode(result, enc_hook=_dump_model))
    except (TypeError, ValueError, RecursionError) as error:
        return CallFailure(wrong, one_line(str(error)))
    return Output(as_content(value), latency_ms)


def _function_name(function: Function) -> str:
    """A lambda has only its code to go by."""
    while isinstance(function, partial):
        function = function.func
    named = function if hasattr(function, "__qualname__") else type(function)
    name = f"{named.__module__}:{named.__qualname__}"
    if name.endswith("<lambda>"):
        code = function.__code__
        constants = [value for value in code.co_consts if not iscode(value)]
        return f"{name} {code.co_code.hex()} {code.co_names} {constants}"
    return name


def _in_this_process(function: Function, timeout: float) -> Callable[[Case], Result]:
    """Call a function in this process, where its closure, clients and notebook's state are.

    A thread cannot be killed, so a call that outlasts the timeout is left behind.
    """
    context, wait_for = copy_context(), _event_loop()

    def awaited(case: Case) -> object:
        result = function(deepcopy(case))
        return wait_for(result) if isinstance(result, Awaitable) else result

    def settle(outcome: Future[Result], case: Case) -> None:
        try:
            outcome.set_result(context.copy().run(_call_function, awaited, case))
        except BaseException as error:
            outcome.set_result(failure_of(error))

    def call(case: Case) -> Result:
        outcome: Future[Result] = Future()
        Thread(target=settle, args=[outcome, case], daemon=True).start()
        try:
            return outcome.result(timeout)
        except TimeoutError:
            return CallFailure(f"took over {timeout:g} s")

    return call


@cache
def _event_loop() -> Callable[[Awaitable[object]], object]:
    """A function that awaits on one loop, as an async client is tied to the first that it meets."""
    import asyncio  # late, as every worker loads this module

    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return lambda job: asyncio.run_coroutine_threadsafe(asyncio.wait_for(job, None), loop).result()


def _dump_model(value: Any) -> Any:
    """The messages and responses of the SDKs and of LangChain are Pydantic models."""
    if not hasattr(value, "model_dump"):
        raise TypeError(f"it holds {type(value).__name__}")
    return value.model_dump()


def _load_command(words: list[str]) -> Callable[[Case], Result]:
    os.environ.setdefault("PYTHONIOENCODING", "utf-8")  # on Windows, Python's pipes are cp1252
    return partial(_run_command, words)


def _run_command(words: list[str], case: Case) -> Result:
    line = msgspec.json.encode(case)
    if sys.platform == "win32":  # all ASCII, which a program reads whatever its code page
        line = json.dumps(json.loads(line)).encode()
    # With files for the other two streams, one pipe can be read without fear of deadlock.
    with TemporaryFile() as stdin, TemporaryFile() as stderr:
        stdin.write(line + b"\n")
        stdin.seek(0)
        began = time.perf_counter()
        with subprocess.Popen(words, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr) as process:
            assert process.stdout is not None
            printed = process.stdout.read(MAX_ITEM_CHARS + 1)
            if len(printed) > MAX_ITEM_CHARS:
                process.kill()
                return CallFailure(f"printed over {MAX_ITEM_CHARS:,} bytes")
        latency_ms = _milliseconds_since(began)
        if process.returncode:
            stderr.seek(max(0, stderr.seek(0, 2) - _STDERR_BYTES))
            last_line = stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
            return CallFailure(f"exited with code {process.returncode}", one_line(last_line, 300))
    try:
        text = printed.decode("utf-8-sig")
    except UnicodeDecodeError:
        return CallFailure("printed something other than UTF-8 text", "have it write UTF-8")
    return Output(text.removesuffix("\n").removesuffix("\r"), latency_ms, is_printed=True)


def _milliseconds_since(began: float) -> float:
    return round((time.perf_counter() - began) * 1000, 3)
