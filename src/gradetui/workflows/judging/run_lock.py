"""Letting one run at a time make a judge's calls for a session, so that none is paid for twice."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from gradetui.workflows.judging.plan import Plan
from gradetui.workflows.progress import Progress

_POLL_SECONDS = 0.1


@contextmanager
def run_lock(plan: Plan, progress: Progress | None) -> Iterator[None]:
    """Wait for any other run of this judge and rubric. The lock dies with its process."""
    if plan.session.path is None:
        yield
        return
    session = plan.session.path.resolve()
    path = session.with_name(f".{session.name}.{plan.label}.lock")
    lock = FileLock(path, mode=0o666)  # colleagues may share the folder
    with suppress(OSError):  # where nothing can be saved, the session says why
        while not _acquire(lock):
            if progress:
                progress(0, len(plan.groups), "waiting for another run of this judge")
    try:
        yield
    finally:
        if lock.is_locked:
            with suppress(OSError):
                path.unlink()
            lock.release()


def _acquire(lock: FileLock) -> bool:
    try:
        lock.acquire(timeout=_POLL_SECONDS)
    except Timeout:
        return False
    return True
