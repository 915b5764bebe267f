"""Whether the judge is kinder than people to some outputs."""

from gradetui.calibration.bias import bias_tests
from gradetui.reports.review import toned
from gradetui.reports.review_words import basis_words, bias_claim, bias_grounds, bias_method
from gradetui.reports.terminal import Line, paragraph
from gradetui.tui.review.tab import Sitting, TextTab


class BiasTab(TextTab):
    title = "Bias"

    def __init__(self, sitting: Sitting) -> None:
        super().__init__(sitting)
        self.empty = self.lacking_score()
        if self.judge and not self.empty:
            basis, scored = self.review.scored_items(self.judge)
            self._basis, self._tests = basis_words(basis, len(scored)), bias_tests(scored)

    def lines(self, width: int) -> list[Line]:
        lines = [*paragraph(self._basis, "  "), ""]
        for test in self._tests:
            mark = "  ! " if test.supported else "  · "
            lines += toned(bias_claim(test), "unsure" if test.supported else "strong", mark)
            lines += [*paragraph(bias_grounds(test), "    "), ""]
        return [*lines, *toned(bias_method(self._tests), "dim")]
