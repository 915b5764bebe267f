"""One reviewer's queues in one or more sessions, dealt from as if they were one."""

import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from gradetui.labels import Given
from gradetui.store.queue import CardQueue


class MixedQueues:
    def __init__(self, pools: Sequence[CardQueue]) -> None:
        self.pools = pools
        # Everyone locks the files in one order, so that two reviewers cannot wait for each other.
        self._in_lock_order = sorted(pools, key=lambda pool: pool.session.settings.uuid)

    @contextmanager
    def write(self) -> Iterator[None]:
        with ExitStack() as stack:
            for pool in self._in_lock_order:
                stack.enter_context(pool.session.write())
            yield

    @contextmanager
    def read(self) -> Iterator[None]:
        with ExitStack() as stack:
            for pool in self._in_lock_order:
                stack.enter_context(pool.session.read())
            yield

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """For upkeep, which is dropped if a file is locked or cannot be written."""
        with ExitStack() as stack:
            for pool in self.pools:
                stack.enter_context(pool.briefly())
            yield

    def holding(self, content_hash: str) -> list[CardQueue]:
        """The queues that have this card. The same text may be in several sessions."""
        if len(self.pools) == 1:
            return list(self.pools)
        return [pool for pool in self.pools if pool.has_card(content_hash)]

    def given(self) -> dict[str, Given]:
        """The reviewer's answers, oldest first, so that their order tells no session apart."""
        timed = [entry for pool in self.pools for entry in pool.timed_answers()]
        return {key: given for _, key, given in sorted(timed, key=lambda entry: entry[0])}

    def count_left(self) -> int:
        return sum(pool.count_left() for pool in self.pools)

    def claim(self, content_hash: str | None) -> None:
        holders = self.holding(content_hash) if content_hash else []
        for pool in self.pools:
            pool.claim(content_hash if pool in holders else None)

    def first_free(self, *, even_if_claimed: bool = False, besides: str = "") -> str | None:
        for pool in self._in_turn():
            if found := pool.first_free(even_if_claimed=even_if_claimed, besides=besides):
                return found
        return None

    def _in_turn(self) -> Sequence[CardQueue]:
        """A random session first, which is the same until the reviewer answers.

        No session weighs more than a check needs of it. So a few known failures are spread over
        the first labels, and are not lost among thousands of other items.
        """
        if len(self.pools) == 1:
            return self.pools
        needed = self.pools[0].stored.rubric.calibration.min_labels
        counts = [len(pool.given()) for pool in self.pools]
        weights = [
            min(pool.count_left(), max(needed - count, needed // 10))
            for pool, count in zip(self.pools, counts, strict=True)
        ]
        if not any(weights):
            return self.pools
        chance = random.Random(f"{self.pools[0].session.settings.seed} {sum(counts)}")
        return [*chance.choices(self.pools, weights), *self.pools]
