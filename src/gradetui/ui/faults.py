"""The one place where a failure becomes a message and an exit code."""

import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import click

from gradetui.errors import Exit, GradetuiError, InputError, from_os_error
from gradetui.model.text import visible


def report_fault(error: BaseException) -> Exit:
    code = _report(error)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, complain, and change the exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return code


def _report(error: BaseException) -> Exit:
    if isinstance(error, BrokenPipeError):
        return Exit.CLOSED_PIPE
    if isinstance(error, MemoryError):
        error = InputError("there is not enough memory.", "Free some, or use a smaller file.")
    if isinstance(error, KeyboardInterrupt | click.Abort):
        return _tell("Stopped. Whatever was saved is kept.", Exit.INTERRUPTED)
    if isinstance(error, OSError) and error.strerror:
        error = from_os_error(error)
    if isinstance(error, GradetuiError):
        return _tell(f"Error: {error}", Exit.BAD_INPUT)
    return _tell(_crash_report(error), Exit.OUR_FAULT)


def _tell(message: str, code: Exit) -> Exit:
    with suppress(OSError):  # the terminal may be what went away
        click.echo(visible(message), err=True)
    return code


def _crash_report(error: BaseException) -> str:
    """Names places in the code only: an exception's message may quote an item."""
    places = [
        f"  {'/'.join(Path(frame.filename).parts[-3:])}:{frame.lineno} in {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)[-6:]
    ]
    return "\n".join(
        [
            f"gradetui hit a fault of its own ({type(error).__name__}). Saved labels are safe.",
            "Please report it with these lines, which hold none of your data:",
            *places,
        ]
    )
