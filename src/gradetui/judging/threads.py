"""Concurrent calls, with their progress and failures.

Jobs are drawn and results are kept on the calling thread, which may therefore use a session, and a
slow disk never holds up a call that is under way.
"""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct

Key = TypeVar("Key")
# Gives one result for each question, in order. An exception ends the whole run.
Caller = Callable[[list[Any]], Iterator[Any]]
Progress = Callable[[int, int, str], object]  # told the calls done, the total and a remark

_TICK_SECONDS = 0.1
# Results gather for this many times as long as the last were in keeping, which leaves the
# session file free for reviewers most of the time.
_REST_FACTOR = 3
_LONGEST_REST_SECONDS = 0.5
_MOST_GATHERED = 2000  # results, so that quick calls with long answers do not fill the memory
_CHUNK_SECONDS = 0.01  # which also keeps a chunk of long items small
_LONGEST_BACKOFF_SECONDS = 8.0


class CallFailure(NamedTuple):
    """A call that gave no result. The cause never quotes an item, though the detail may."""

    cause: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}" if self.detail else self.cause


class Fatal(NamedTuple):
    """What a worker process answers to end the whole run, with an InputError in these words."""

    cause: str
    remedy: str


class FailureCount(Struct):
    cause: str
    calls: int
    example: str = ""


class FailureCounter:
    def __init__(self) -> None:
        self.by_cause: dict[str, FailureCount] = {}

    def add(self, failure: CallFailure, calls: int = 1) -> None:
        count = self.by_cause.setdefault(
            failure.cause, FailureCount(failure.cause, 0, failure.detail)
        )
        count.calls += calls

    def commonest(self) -> list[FailureCount]:
        return sorted(self.by_cause.values(), key=lambda failure: (-failure.calls, failure.cause))


def backoff_seconds(tries: int) -> float:
    """How long to wait after so many earlier retries. The jitter keeps callers out of step."""
    return min(0.5 * 2.0**tries, _LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1)


def run_in_threads(
    callers: Sequence[Caller],
    jobs: Iterable[tuple[Key, Any]],
    keep: Callable[[list[tuple[Key, Any]]], object],
    *,
    largest_chunk: int = 1,
) -> None:
    """Answer keyed questions, and pass keyed results to `keep`.

    While none arrives, `keep` is called with an empty list, so that it can show progress.
    On Ctrl-C or an error, whatever has arrived is kept first. `keep` may then see a result twice.
    """
    run = _ThreadPool[Key](callers, largest_chunk)
    try:
        run.drive(iter(jobs), keep)
    except BaseException:
        run.stop()
        run.gather(0)
        if run.results:
            keep(run.results)
        raise
    run.stop()


class _ThreadPool(Generic[Key]):
    def __init__(self, callers: Sequence[Caller], largest_chunk: int) -> None:
        self.callers = callers
        self.largest_chunk = largest_chunk
        self.chunk = 1
        self.started = self.unanswered = 0
        self.stopped = Event()
        self.inbox: SimpleQueue[list[tuple[Key, Any]] | None] = SimpleQueue()
        self.outbox: SimpleQueue[tuple[Key, Any] | BaseException] = SimpleQueue()
        self.results: list[tuple[Key, Any]] = []
        self.error: BaseException | None = None

    def drive(
        self, jobs: Iterator[tuple[Key, Any]], keep: Callable[[list[tuple[Key, Any]]], object]
    ) -> None:
        keep_at = 0.0
        self.feed(jobs)
        while self.unanswered:
            rest = keep_at - time.monotonic() if self.results else _TICK_SECONDS
            self.gather(min(max(rest, 0), _TICK_SECONDS))
            if self.error:
                raise self.error
            self.feed(jobs)
            began = time.monotonic()
            if began >= keep_at or not self.unanswered or len(self.results) >= _MOST_GATHERED:
                keep(self.results)
                self.results = []
                ended = time.monotonic()
                keep_at = ended + min(_REST_FACTOR * (ended - began), _LONGEST_REST_SECONDS)

    def feed(self, jobs: Iterator[tuple[Key, Any]]) -> None:
        """Keep a chunk waiting for each thread, and no more, so that memory stays flat."""
        while self.inbox.qsize() < len(self.callers) and (chunk := list(islice(jobs, self.chunk))):
            self.unanswered += len(chunk)
            self.inbox.put(chunk)
            if self.started < len(self.callers):
                Thread(target=self.serve, args=[self.callers[self.started]], daemon=True).start()
                self.started += 1

    def gather(self, wait: float) -> None:
        try:
            while True:
                arrived = self.outbox.get(timeout=wait)
                wait = 0
                if isinstance(arrived, BaseException):
                    self.error = self.error or arrived
                else:
                    self.results.append(arrived)
                    self.unanswered -= 1
        except Empty:
            return

    def serve(self, caller: Caller) -> None:
        try:
            while (chunk := self.inbox.get()) and not self.stopped.is_set():
                began = time.monotonic()
                answers = caller([question for _, question in chunk])
                for (key, _), answer in zip(chunk, answers, strict=True):
                    self.outbox.put((key, answer))
                quick = time.monotonic() - began < _CHUNK_SECONDS
                size = 2 * len(chunk) if quick else len(chunk) // 2
                self.chunk = max(1, min(size, self.largest_chunk))
        except BaseException as error:
            self.outbox.put(error)
            self.stopped.set()

    def stop(self) -> None:
        self.stopped.set()
        for _ in self.callers:
            self.inbox.put(None)
