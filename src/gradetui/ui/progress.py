"""A progress bar on stderr, for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Protocol

_QUIET_SECONDS = 0.7


class Advance(Protocol):
    def __call__(self, done: int, total: int | None = None, detail: str = "") -> None: ...


@contextmanager
def progress_bar(title: str) -> Iterator[Advance]:
    """Yield a function to call with how much is done. Nothing is drawn without a terminal."""
    show_at = time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else float("inf")
    update: Callable[..., None] | None = None

    def advance(done: int, total: int | None = None, detail: str = "") -> None:
        nonlocal update
        if update is None and time.monotonic() >= show_at:
            update = _start_bar(title, stack)
        if update:
            update(completed=done, total=total, detail=detail)

    with ExitStack() as stack:
        yield advance


def _start_bar(title: str, stack: ExitStack) -> Callable[..., None]:
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(title, total=None, detail="")
    stack.enter_context(bar)
    return partial(bar.update, task)
