"""One judge's disagreements as a list to filter, with the lead's mark and note on each."""

from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from gradetui.calibration.summary import Miss, miss_of
from gradetui.labels import PassFail
from gradetui.store.findings import Blame, Finding, findings, save_finding
from gradetui.workflows.reviewing.disagreements import OpenedItem, disagreements, opened_item
from gradetui.workflows.reviewing.review import JudgeRevision, Review

__all__ = ["UNMARKED", "Blame", "DisagreementList", "ListFilter"]
UNMARKED = "unmarked"


class ListFilter(Struct):
    kind: Miss | None = None
    mark: str | None = None  # a blame, or UNMARKED
    search: str = ""


class DisagreementList:
    """Items are known by their content hashes. No mark changes a label or a decision."""

    def __init__(self, review: Review, judge: JudgeRevision) -> None:
        self._review, self._judge = review, judge
        rows = disagreements(review, judge)
        self.kinds = {row.item: kind for row in rows if (kind := miss_of(row))}
        self.examples = review.examples()
        self._findings = findings(review.session, review.stored)

    def item(self, content_hash: str) -> OpenedItem:
        return opened_item(self._review, content_hash, [self._judge])

    def finding(self, content_hash: str) -> Finding:
        return self._findings.get(content_hash, Finding())

    def kind_counts(self) -> Counter[Miss]:
        return Counter(self.kinds.values())

    def blame_counts(self) -> Counter[Blame]:
        return Counter(blame for key in self.kinds if (blame := self.finding(key).blame))

    def filtered(self, chosen: ListFilter) -> list[str]:
        return [key for key in self.kinds if self._fits(key, chosen)]

    def _fits(self, content_hash: str, chosen: ListFilter) -> bool:
        finding = self.finding(content_hash)
        return (
            chosen.kind in (None, self.kinds[content_hash])
            and chosen.mark in (None, finding.blame or UNMARKED)
            and (
                chosen.search.casefold() in finding.note.casefold()
                or self.item(content_hash).mentions(chosen.search)
            )
        )

    def blame(self, content_hash: str, blame: Blame | None) -> None:
        self._save(content_hash, replace(self.finding(content_hash), blame=blame))

    def note(self, content_hash: str, note: str) -> None:
        self._save(content_hash, replace(self.finding(content_hash), note=note))

    def _save(self, content_hash: str, finding: Finding) -> None:
        save_finding(self._review.session, self._review.stored, content_hash, finding)
        self._findings[content_hash] = finding

    def example_label(self, content_hash: str) -> PassFail:
        """People's label, or its opposite if the lead has marked that label as wrong."""
        label = self._review.opened[content_hash].label
        if self.finding(content_hash).blame == "label":
            return "fail" if label == "pass" else "pass"
        return label
