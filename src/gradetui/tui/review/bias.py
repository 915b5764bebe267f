"""The Bias tab: whether the judge is more lenient or stricter than people toward some outputs."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from gradetui.calibration.bias import bias_tests
from gradetui.reports.review_words import basis_words, bias_claim, bias_grounds, bias_method
from gradetui.tui.review.tab import JUDGE_KEYS, ReviewTab
from gradetui.tui.widgets.inert import inert


class BiasTab(ReviewTab):
    HEADING = "Bias"
    BINDINGS: ClassVar[list[BindingType]] = JUDGE_KEYS

    def compose_body(self) -> ComposeResult:
        self._tests, self._method = Static(), Static(classes="card muted")
        self._box = VerticalScroll(self._tests, id="bias", classes="box")
        yield self._box
        yield self._method

    def main_widget(self) -> Widget:
        return self._box

    def fill(self) -> str:
        judge = self.state.judge
        if (why := self.state.why_no_score(judge)) or judge is None:
            return why
        basis, scored = self.review.scored_items(judge)
        if not (tests := bias_tests(scored)):
            return bias_method(tests)
        paragraphs = []
        for test in tests:
            mark, style = ("! ", "bold $warning") if test.supported else ("", "bold")
            claim = inert(f"{mark}{bias_claim(test)}\n", style)
            paragraphs.append(claim + inert(bias_grounds(test)))
        self._box.border_title = inert(basis_words(basis, len(scored)))
        self._tests.update(Content("\n\n").join(paragraphs))
        self._method.update(inert(bias_method(tests)))
        return ""
