"""One reviewer's queues in one or more sessions, dealt from as if they were one."""

import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from gradetui.labels import Given
from gradetui.store.queue import CardQueue


class MixedQueues:
    def __init__(self, pools: Sequence[CardQueue]) -> None:
        self.pools = pools
        # Everyone locks the files in one order, so that two reviewers cannot wait for each other.
        self._in_lock_order = sorted(pools, key=lambda pool: pool.session.settings.uuid)

    def write(self) -> AbstractContextManager[None]:
        return _all_of(pool.session.write() for pool in self._in_lock_order)

    def read(self) -> AbstractContextManager[None]:
        return _all_of(pool.session.read() for pool in self._in_lock_order)

    def briefly(self) -> AbstractContextManager[None]:
        """For upkeep, which is dropped if a file is locked or cannot be written."""
        return _all_of(pool.briefly() for pool in self.pools)

    def with_card(self, content_hash: str) -> list[CardQueue]:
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
        holders = self.with_card(content_hash) if content_hash else []
        for pool in self.pools:
            pool.claim(content_hash if pool in holders else None)

    def first_free(self, *, even_if_claimed: bool = False, besides: str = "") -> str | None:
        for pool in self._in_dealing_order():
            if found := pool.first_free(even_if_claimed=even_if_claimed, besides=besides):
                return found
        return None

    def _in_dealing_order(self) -> Sequence[CardQueue]:
        """A random session first, which is the same until the reviewer answers.

        A session's chance is capped by the labels that calibration still needs from it. So a few
        known failures are spread over the first labels, and are not lost among thousands of items.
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


@contextmanager
def _all_of(managers: Iterable[AbstractContextManager[object]]) -> Iterator[None]:
    with ExitStack() as stack:
        for manager in managers:
            stack.enter_context(manager)
        yield
