"""How many calls may be under way, and when to stop trying."""

import time
from threading import Condition

_LONGEST_PAUSE_SECONDS = 120
_PAUSES_IN_A_ROW = 8
_LEAST_PATIENCE_SECONDS = 10
FAILURES_IN_A_ROW = 20
_REJECTIONS_IN_A_ROW = 200  # more, as these come back at once and are often one item's fault


class GaveUp(Exception):
    """The service is not answering, so what is left waits for the next run."""


class Throttle:
    """Halves the calls under way at a rate limit, and wins them back one at a time."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.limit = float(most)
        self._changed = Condition()
        self._active = self._round = self._pauses = self._failures = 0
        self._resume_at = self._paused_since = 0.0
        self._stopped = ""
        self.next_goes_alone = False  # the other calls wait until it has ended

    def enter(self) -> int:
        """Wait for a turn. The ticket goes back to `slow_down`."""
        with self._changed:
            while not self._stopped:
                pause = self._resume_at - time.monotonic()
                if pause <= 0 and self._active < (1 if self.next_goes_alone else int(self.limit)):
                    self._active += 1
                    return self._round
                self._changed.wait(pause if pause > 0 else None)
            raise GaveUp(self._stopped)

    def leave(self) -> None:
        with self._changed:
            self._active -= 1
            self.next_goes_alone = False
            self._changed.notify_all()

    def wait(self, seconds: float) -> None:
        """Sleep before a retry, but not past the end of the run."""
        with self._changed:
            self._changed.wait_for(lambda: self._stopped, min(seconds, _LONGEST_PAUSE_SECONDS))

    def slow_down(self, ticket: int, pause: float) -> None:
        """Halve the limit and pause all calls. Calls that were turned away together count once."""
        with self._changed:
            now = time.monotonic()
            self._resume_at = max(self._resume_at, now + pause)
            if ticket == self._round:
                self._round += 1
                self.limit = max(1.0, self.limit / 2)
                self._paused_since = self._paused_since if self._pauses else now
                if pause > 0:
                    self._pauses += 1
            waited = now - self._paused_since
            if pause > _LONGEST_PAUSE_SECONDS:
                self.stop(f"the service asks for a wait of {pause:,.0f} s")
            elif self._pauses >= _PAUSES_IN_A_ROW and waited >= _LEAST_PATIENCE_SECONDS:
                self.stop(f"the service turned every call away for {waited:.0f} s")
            if self._stopped:
                raise GaveUp(self._stopped)

    def answered(self) -> None:
        with self._changed:
            self._pauses = self._failures = 0
            self.limit = min(self.most, self.limit + 1 / self.limit)

    def unanswered(self, *, rejected: bool) -> None:
        """A call was rejected, or has used up its retries."""
        with self._changed:
            self._failures += 1
            if self._failures >= (_REJECTIONS_IN_A_ROW if rejected else FAILURES_IN_A_ROW):
                self.stop(f"{self._failures} calls in a row got no reply")

    def stop(self, why: str) -> None:
        with self._changed:
            self._stopped = self._stopped or why
            self._changed.notify_all()
