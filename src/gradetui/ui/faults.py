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
    if isinstance(error, MemoryError):
        error = InputError("there is not enough memory.", "Free some, or use a smaller file.")
    match error:
        case BrokenPipeError():
            code, message = Exit.CLOSED_PIPE, ""
        case KeyboardInterrupt() | click.Abort():
            code, message = Exit.INTERRUPTED, "Stopped. Whatever was saved is kept."
        case OSError(strerror=str()):
            code, message = Exit.BAD_INPUT, f"Error: {from_os_error(error)}"
        case GradetuiError():
            code, message = Exit.BAD_INPUT, f"Error: {error}"
        case _:
            code, message = Exit.OUR_FAULT, _crash_report(error)
    with suppress(OSError):  # the terminal may be what went away
        click.echo(visible(message), err=True, nl=bool(message))
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, complain, and change the exit code.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return code


def _crash_report(error: BaseException) -> str:
    """Names places in the code only: an exception's message may quote an item."""
    places = [
        f"  {'/'.join(Path(frame.filename).parts[-3:])}:{frame.lineno} in {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)[-6:]
    ]
    what = f"gradetui hit a fault of its own ({type(error).__name__}). Saved labels are safe."
    request = "Please report it with these lines, which hold none of your data:"
    return "\n".join([what, request, *places])
