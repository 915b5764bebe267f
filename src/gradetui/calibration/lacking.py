"""What people must still label before a judge can be decided on. It depends on no verdict."""

from msgspec import Struct

from gradetui.calibration.policy import (
    CLASS_SIZE,
    FLAWLESS_CLASS_SIZE,
    labels_for_class,
    small_class_words,
)
from gradetui.labels import PassFail


class SealedLabels(Struct, frozen=True):
    passes: int
    fails: int
    min_labels: int

    @property
    def total(self) -> int:
        return self.passes + self.fails

    @property
    def rare_class(self) -> tuple[PassFail, int] | None:
        """The answer that is too rare, and its count, once there are enough labels to tell."""
        size = min(self.passes, self.fails)
        if self.total < self.min_labels or size >= CLASS_SIZE:
            return None
        return "fail" if size == self.fails else "pass", size

    @property
    def may_be_enough(self) -> bool:
        """Whether a judge that makes no mistake could be certified on them."""
        return self.total >= self.min_labels and min(self.passes, self.fails) >= FLAWLESS_CLASS_SIZE

    def lacking(self) -> int:
        """About how many more labels are needed. With an empty class, the minimum again."""
        if rare := self.rare_class:
            return labels_for_class(rare[1], self.total) or self.min_labels
        return max(0, self.min_labels - self.total)

    def words(self) -> str:
        """What is lacking, or nothing."""
        if rare := self.rare_class:
            words = small_class_words(*rare, self.total)
            if self.may_be_enough:
                words += f" A judge that gets all {rare[1]} right needs no more."
            return words
        return f"Label {self.lacking():,} more." if self.lacking() else ""
