"""A progress bar on stderr, for work that turns out to be long."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.7


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Yield a function to call with how much is done, the total and a remark."""
    if not sys.stderr.isatty():
        yield lambda *_, **__: None
        return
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

    def advance(done: int, total: int | None = None, detail: str = "") -> None:
        bar.update(task, completed=done, total=total, detail=detail)
        if (bar.tasks[task].elapsed or 0) >= _QUIET_SECONDS:
            bar.start()

    try:
        yield advance
    finally:
        bar.live.stop()
