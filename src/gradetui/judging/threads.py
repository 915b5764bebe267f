"""Concurrent calls, with their progress and failures.

Jobs are drawn and results are kept on the calling thread, which may therefore use a session, and a
slow disk never holds up a call that is under way.
"""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct

Key = TypeVar("Key")
# Gives one result for each question, in order. An exception ends the whole run.
Caller = Callable[[list[Any]], Iterator[Any]]
Keep = Callable[[list[tuple[Key, Any]]], object]
Progress = Callable[[int, int, str], object]  # told the calls done, the total and a remark

_GATHER_SECONDS = 0.2  # between saves, which leaves the session file free for reviewers
_MOST_GATHERED = 2000  # results, so that quick calls with long answers do not fill the memory
_CHUNK_SECONDS = 0.01  # which also keeps a chunk of long items small
_LONGEST_BACKOFF_SECONDS = 8.0


class CallFailure(NamedTuple):
    """A call that gave no result. The cause never quotes an item, though the detail may."""

    cause: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}" if self.detail else self.cause


class Fatal(Exception):
    """Raised in a worker process, with a cause and a remedy, to end the whole run."""


class FailureCount(Struct):
    cause: str
    calls: int
    example: str = ""


class FailureCounter:
    def __init__(self) -> None:
        self.by_cause: dict[str, FailureCount] = {}

    def add(self, failure: CallFailure, calls: int = 1) -> None:
        cause, example = failure
        self.by_cause.setdefault(cause, FailureCount(cause, 0, example)).calls += calls

    def commonest(self) -> list[FailureCount]:
        return sorted(self.by_cause.values(), key=lambda failure: (-failure.calls, failure.cause))


def backoff_seconds(tries: int) -> float:
    """How long to wait after so many earlier retries. The jitter keeps callers out of step."""
    return min(0.5 * 2.0**tries, _LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1)


def run_in_threads(
    callers: Sequence[Caller],
    jobs: Iterable[tuple[Key, Any]],
    keep: Keep[Key],
    *,
    largest_chunk: int = 1,
) -> None:
    """Answer keyed questions, and pass keyed results to `keep`.

    While none arrives, `keep` is called with an empty list, so that it can show progress.
    On Ctrl-C or an error, whatever has arrived is kept first. If Ctrl-C interrupts `keep`, it is
    given those results again.
    """
    pool = _ThreadPool(callers, iter(jobs), largest_chunk)
    try:
        while pool.gather():
            arrived, pool.results = pool.results, []
            try:
                keep(arrived)
            except KeyboardInterrupt:
                pool.results = arrived
                raise
    finally:
        pool.stop()
        if pool.results:
            keep(pool.results)


class _ThreadPool(Generic[Key]):
    def __init__(
        self, callers: Sequence[Caller], jobs: Iterator[tuple[Key, Any]], largest_chunk: int
    ) -> None:
        self.callers, self.jobs, self.largest_chunk = callers, jobs, largest_chunk
        self.chunk_size, self.began = 1, time.monotonic()
        self.started = self.unanswered = 0
        self.stopped = False
        self.inbox: SimpleQueue[list[tuple[Key, Any]]] = SimpleQueue()
        self.outbox: SimpleQueue[tuple[Key, Any] | BaseException] = SimpleQueue()
        self.results: list[tuple[Key, Any]] = []

    def gather(self) -> bool:
        """Hand out jobs and take in results for a moment. Returns False once all is done."""
        now = time.monotonic()
        until = now + min(now - self.began, _GATHER_SECONDS)  # a faulty set-up is noticed early
        self.feed()
        with suppress(Empty):
            while self.unanswered and len(self.results) < _MOST_GATHERED:
                arrived = self.outbox.get(timeout=max(until - time.monotonic(), 0))
                if isinstance(arrived, BaseException):
                    raise arrived
                self.results.append(arrived)
                self.unanswered -= 1
                self.feed()
        return bool(self.unanswered or self.results)

    def feed(self) -> None:
        """Keep a chunk waiting for each thread, and no more, so that memory stays flat."""
        threads = len(self.callers)
        while self.inbox.qsize() < threads:
            if not (chunk := list(islice(self.jobs, self.chunk_size))):
                break
            self.unanswered += len(chunk)
            self.inbox.put(chunk)
            if self.started < threads:
                Thread(target=self.serve, args=[self.callers[self.started]], daemon=True).start()
                self.started += 1

    def serve(self, caller: Caller) -> None:
        try:
            while (chunk := self.inbox.get()) and not self.stopped:
                began = time.monotonic()
                answers = caller([question for _, question in chunk])
                for (key, _), answer in zip(chunk, answers, strict=True):
                    self.outbox.put((key, answer))
                quick = time.monotonic() - began < _CHUNK_SECONDS
                size = 2 * len(chunk) if quick else len(chunk) // 2
                self.chunk_size = max(1, min(size, self.largest_chunk))
        except BaseException as error:
            self.stopped = True
            self.outbox.put(error)

    def stop(self) -> None:
        """End each thread after its call, and take in the results that have already arrived."""
        self.stopped = True
        for _ in self.callers:
            self.inbox.put([])
        while not self.outbox.empty():
            if not isinstance(arrived := self.outbox.get(), BaseException):
                self.results.append(arrived)
