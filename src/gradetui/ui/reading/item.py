"""An item's boxes, with the reading aids that follow from the shown text alone."""

from functools import cached_property

from gradetui.model.items import Shown
from gradetui.ui.reading.contents import document_of, source_of, word_count
from gradetui.ui.reading.document import Document, Span
from gradetui.ui.reading.evidence import EvidenceIndex, is_result, sentences
from gradetui.ui.reading.unmatched import Mentions

_READING_ORDER = ("Input", "Context", "Output", "Expected")
_LONG_EXPECTED = 400  # characters
_LONGEST_COMPARED = 20_000
_HEADINGS = ("heading", "lead", "strong")
_CLOSE = 0.6  # the share of words in common from which differences are worth marking


class ReadableItem:
    """`boxes` are in reading order, by title. The slower aids are made when first asked for."""

    def __init__(self, shown: Shown, *, as_source: bool = False) -> None:
        self.shown = shown
        boxes = {
            name.title(): source_of(content) if as_source else document_of(content, name)
            for name, content in shown.sections()
        }
        if shown.context == "":
            boxes["Context"] = document_of([], "context")
        boxes.setdefault("Output", Document([]))
        self.boxes = {name: boxes[name] for name in _READING_ORDER if name in boxes}
        self.differences = self._differences()
        expected = self.boxes.get("Expected")
        competes = bool(shown.context) and not as_source
        if expected and competes and len(expected.text) > _LONG_EXPECTED:
            fold = word_count(expected.text)
            for line in expected.lines:
                line.fold = fold
            expected.has_folds = True

    def _differences(self) -> dict[str, list[Span]]:
        output, expected = self.boxes["Output"], self.boxes.get("Expected")
        if not expected or max(len(output.text), len(expected.text)) > _LONGEST_COMPARED:
            return {}
        from gradetui.model.diff import word_diff  # late, as it loads rapidfuzz

        diff = word_diff(expected.text, output.text)
        return {"Expected": diff.removed, "Output": diff.added} if diff.similarity >= _CLOSE else {}

    @cached_property
    def mentions(self) -> Mentions | None:
        """None if there is nothing but the output to compare with."""
        texts = [box.text for name, box in self.boxes.items() if name != "Output"]
        lines = self.boxes["Output"].lines
        texts += [line.text[line.result_from :] for line in lines if line.result_from is not None]
        return Mentions("\n".join(texts)) if texts else None

    @cached_property
    def claims(self) -> list[Span]:
        """The output's own sentences, without its headings and what its tools returned."""
        output = self.boxes["Output"]
        own = [span for span in sentences(output) if not is_result(output, span)]
        styles = [output.lines[output.line_at(start)].style for start, _ in own]
        said = [span for span, style in zip(own, styles, strict=True) if style not in _HEADINGS]
        return said or own

    @cached_property
    def evidence(self) -> EvidenceIndex:
        """Of the context where there is one, and else of the rest of the item."""
        if self.shown.context:
            return EvidenceIndex({name: self.boxes[name] for name in ("Context", "Output")})
        return EvidenceIndex(self.boxes)
