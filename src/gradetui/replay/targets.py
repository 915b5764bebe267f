"""The system under test, as a Python function or a command. Both are called in workers."""

import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import msgspec

from gradetui.errors import InputError
from gradetui.judging.threads import CallFailure
from gradetui.judging.user_code import function_in, load_file, storable
from gradetui.judging.workers import Load
from gradetui.model.items import Content, as_content
from gradetui.model.text import one_line

_SHELL_WORDS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}
_STDERR_BYTES = 2000

Case = dict[str, Any]


class Output(NamedTuple):
    content: Content
    latency_ms: float


def function_target(written: str) -> Load:
    """For `package.module:function` or `path/to/file.py:function`, with either slash."""
    where, _, function = written.replace("\\", "/").rpartition(":")
    if not where or not function.isidentifier():
        remedy = "Write it as module:function, or as path/to/file.py:function."
        raise InputError(f"--target '{written}' names no function.", remedy)
    if "/" in where:
        where = f"{where.removesuffix('.py')}.py"
    return partial(_load_function, where, function)


def command_target(written: str, most_bytes: int) -> Load:
    """Split as a shell would, but run without one. A case travels on stdin alone."""
    try:
        words = split_command(written, windows=sys.platform == "win32")
    except ValueError as error:
        raise InputError(f"--command cannot be split: {error}.", "Check its quotes.") from None
    use_a_shell = "For pipes, redirections or variables, write it as: sh -c '…'"
    if shell_words := _SHELL_WORDS.intersection(words, written.split()):
        raise InputError(f"--command has {min(shell_words)}, but no shell runs it.", use_a_shell)
    if not words or not (program := shutil.which(words[0])):
        remedy = f"Give a program on the PATH, or the path of an executable file. {use_a_shell}"
        raise InputError(f"there is no program '{''.join(words[:1])}' to run.", remedy)
    # Windows itself would not find `npx`, which is npx.cmd there.
    return partial(_load_command, [program, *words[1:]], most_bytes)


def split_command(written: str, windows: bool) -> list[str]:
    """On Windows a backslash is part of a path, and escapes nothing."""
    lexer = shlex.shlex(written, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if windows:
        lexer.escape = ""
    return list(lexer)


def _load_function(where: str, name: str) -> Callable[[Case], Output | CallFailure]:
    sys.path.insert(0, str(Path.cwd()))
    sys.dont_write_bytecode = True  # a cache can outlive an edit made within the same second
    module = load_file(Path(where)) if where.endswith(".py") else import_module(where)
    function = function_in(module, name)

    def call(case: Case) -> Output | CallFailure:
        began = time.perf_counter()
        result = function(case)
        latency_ms = _milliseconds_since(began)
        content = _checked_result(result)
        return content if isinstance(content, CallFailure) else Output(content, latency_ms)

    return call


def _checked_result(result: object) -> Content | CallFailure:
    if isinstance(result, str):
        return storable(result)
    if result is None or isinstance(result, bytes):
        return CallFailure(f"returned {'None' if result is None else 'bytes'}, not text or JSON")
    try:
        value = msgspec.json.decode(msgspec.json.encode(result, enc_hook=_dump_model))
    except (TypeError, ValueError, RecursionError) as error:
        return CallFailure(
            f"returned {type(result).__name__}, not text or JSON", one_line(str(error))
        )
    return as_content(value)


def _dump_model(value: Any) -> Any:
    """The messages and responses of the SDKs and of LangChain are Pydantic models."""
    if not hasattr(value, "model_dump"):
        raise TypeError(f"it holds {type(value).__name__}")
    return value.model_dump()


def _load_command(words: list[str], most_bytes: int) -> Callable[[Case], Output | CallFailure]:
    return partial(_run_command, words, most_bytes)


def _run_command(words: list[str], most_bytes: int, case: Case) -> Output | CallFailure:
    # With files for the other two streams, one pipe can be read without fear of deadlock.
    with TemporaryFile() as stdin, TemporaryFile() as stderr:
        stdin.write(msgspec.json.encode(case) + b"\n")
        stdin.seek(0)
        began = time.perf_counter()
        with subprocess.Popen(words, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr) as process:
            assert process.stdout is not None
            printed = process.stdout.read(most_bytes + 1)
            if len(printed) > most_bytes:
                process.kill()
                return CallFailure(f"printed over {most_bytes:,} bytes")
        latency_ms = _milliseconds_since(began)
        if process.returncode:
            stderr.seek(max(0, stderr.seek(0, 2) - _STDERR_BYTES))
            last_line = stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
            return CallFailure(f"exited with code {process.returncode}", one_line(last_line, 300))
    try:
        text = printed.decode("utf-8-sig")
    except UnicodeDecodeError:
        return CallFailure("printed something other than UTF-8 text")
    return Output(text.removesuffix("\n").removesuffix("\r"), latency_ms)


def _milliseconds_since(began: float) -> float:
    return round((time.perf_counter() - began) * 1000, 3)
