"""Where the judge does worst."""

from gradetui.calibration.slices import FEWEST_NAMED, slice_columns
from gradetui.reports.review import slice_lines
from gradetui.reports.review_words import basis_words
from gradetui.reports.terminal import Line, paragraph
from gradetui.tui.review.tab import Sitting, TextTab


class SlicesTab(TextTab):
    title = "Slices"

    def __init__(self, sitting: Sitting) -> None:
        super().__init__(sitting)
        self.empty = self.lacking_score()
        if self.judge and not self.empty:
            basis, scored = self.review.scored_items(self.judge)
            self._basis, self._columns = basis_words(basis, len(scored)), slice_columns(scored)
            if not self._columns:
                self.empty = (
                    "There is nothing to slice by. No group, model, length or metadata value sets "
                    f"{FEWEST_NAMED} of this judge's labels apart from the rest."
                )

    def lines(self, width: int) -> list[Line]:
        bar = self.review.stored.rubric.calibration.agreement
        return [*paragraph(self._basis, "  "), "", *slice_lines(self._columns, bar, width)]
