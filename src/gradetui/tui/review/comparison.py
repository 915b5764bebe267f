"""The chosen judge beside another, and the opened items on which they part."""

from gradetui.reports.review import comparison_lines, toned
from gradetui.reports.terminal import Line
from gradetui.text import one_line, plural
from gradetui.tui.page import Hint
from gradetui.tui.presses import Press
from gradetui.tui.review.browser import Browser
from gradetui.tui.review.dialogs import turn_to
from gradetui.tui.review.tab import Sitting, TextTab
from gradetui.tui.rows import BAD, GOOD, STRONG, Row, fit, span
from gradetui.workflows.reviewing.disagreements import compare_judges, flips
from gradetui.workflows.reviewing.review import JudgeRevision


class ComparisonTab(TextTab):
    title = "Compare"

    def __init__(self, sitting: Sitting) -> None:
        super().__init__(sitting)
        self._others = [judge for judge in self.review.judges if judge is not self.judge]
        self._others.sort(key=lambda judge: not self.review.is_scored(judge))
        self._flips: dict[str, bool] = {}  # whether it was the chosen judge that was right
        self.empty = self.lacking_score()
        if self.judge and not self.empty:
            self._compare(self.judge)

    def _compare(self, judge: JudgeRevision) -> None:
        if not self._others:
            self.empty = "There is no other judge in this session to compare it with."
            return
        other = self.sitting.rival if self.sitting.rival in self._others else self._others[0]
        self.sitting.rival = other
        self._both = compare_judges(self.review, judge, other)
        won, lost = flips(self.review, judge, other)
        self._flips = {a.item: False for a, _ in lost} | {a.item: True for a, _ in won}
        if self._both is None:
            self.empty = self.lacking_score(other) or (
                f"{judge.name} and {other.name} have not been scored on the same labels. Open some "
                "that both have judged."
            )

    def lines(self, width: int) -> list[Line]:
        assert self._both  # or the tab would be empty
        if self._flips:
            flipped = f"{plural(len(self._flips), 'opened item')} flipped. Press Enter to read."
        elif self.stock.opened:
            flipped = "No opened item flipped."
        else:
            flipped = "Which items flipped is shown for opened labels only. Press o to open some."
        bar = self.review.stored.rubric.calibration.agreement
        return [*comparison_lines(self._both, bar, width), "", *toned(flipped, "strong")]

    def to_practise(self) -> JudgeRevision | None:
        rival = self.sitting.rival
        waiting = rival if rival and not self.review.is_scored(rival) else None
        return super().to_practise() or waiting

    def own_hints(self) -> list[Hint]:
        read, other = Hint("Enter", "Read the flips", need=6), Hint("v", "Other rival", need=5)
        return [read] * bool(self._flips) + [other] * (len(self._others) > 1)

    def command(self, press: Press) -> None:
        rival = self.sitting.rival
        if press.command == "v" and rival in self._others:
            self.sitting.rival = self._others[(self._others.index(rival) + 1) % len(self._others)]
            self.redo()
        elif press.key == "enter" and self._flips and self.judge and rival:
            turn_to(self, FlipsPage(self, [self.judge, rival], self._flips))
        else:
            super().command(press)


class FlipsPage(Browser):
    title = ComparisonTab.title

    def __init__(
        self, back: ComparisonTab, judges: list[JudgeRevision], flips: dict[str, bool]
    ) -> None:
        super().__init__(back.sitting, judges)
        self._back, self._flips = back, flips
        self.show(list(flips))

    def summary(self, width: int) -> Row:
        won = sum(self._flips.values())
        first, second = (judge.name for judge in self.judges)
        return [span(f" Right alone: {second} {len(self._flips) - won:,}, {first} {won:,}", STRONG)]

    def lead(self, content: str) -> Row:
        won = self._flips[content]
        return fit([span(f"✓ {one_line(self.judges[not won].name)}", GOOD if won else BAD)], 20)

    def own_hints(self) -> list[Hint]:
        return [Hint("Esc", "Back", need=7, key="escape"), *super().own_hints()]

    def command(self, press: Press) -> None:
        if press.key == "escape":
            turn_to(self, self._back)
        else:
            super().command(press)
