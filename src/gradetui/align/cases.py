"""The labels that `align` may read. No other part of it loads an item's label."""

from collections.abc import Iterator
from itertools import islice

from gradetui.align.scoring import Cases, OpenedCase
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.session_steps import example_texts
from gradetui.ledger.sessions import catch_up
from gradetui.ledger.standing import second_look, standing
from gradetui.model.text_keys import text_key
from gradetui.model.verdicts import DatedReply, Judge, same_model
from gradetui.review.review import Review
from gradetui.store.cards import shown_content
from gradetui.store.marks import Finding, findings, votes_on
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import to_json
from gradetui.store.verdicts import all_judges, dated_replies

FEWEST_CASES, MOST_CASES = 10, 300
_BLAME_WORDS = {"judge": "The judge is wrong here.", "rubric": "The rubric is unclear here."}


class OpenedLabels:
    """A session's opened labels as they stand today, so that a second look counts."""

    def __init__(self, session_rubric: SessionRubric, judge: Judge) -> None:
        self._session_rubric, self._judge = session_rubric, JudgeFacts.of(judge)
        self._marks = findings(session_rubric)
        self._read_ledger()

    def _read_ledger(self) -> None:
        self._evidence = catch_up(self._session_rubric.session).of(self._session_rubric.rubric)
        # The first in the seeded order, less those that the lead marked as wrong.
        self.cases = list(islice(self._opened(marked_wrong=False), MOST_CASES))

    def count_to_open(self) -> int:
        """How many sealed labels to offer after a rejection. Running again opens no more."""
        is_rejected = standing(self._evidence, self._judge).state in ("rejected", "revoked")
        if not is_rejected or (lacking := FEWEST_CASES - len(self.cases)) <= 0:
            return 0
        review = Review(self._session_rubric)
        for revision in review.judges:
            if revision.fingerprint == self._judge.fingerprint:
                room = max(0, MOST_CASES - len(review.state.opened))
                count = min(revision.labels_to_open, room)
                return count if count >= lacking else 0
        return 0

    def open(self, count: int) -> None:
        Review(self._session_rubric).open_labels(count)
        self._read_ledger()

    def stored_replies(self) -> dict[OpenedCase, DatedReply]:
        """The judge's verdicts on the cases, as far as the session has them."""
        judge = all_judges(self._session_rubric).get(self._judge.fingerprint)
        items = [case.item for case in self.cases]
        replies = dated_replies(self._session_rubric.session, judge, items) if judge else {}
        return {case: replies[case.item] for case in self.cases if case.item in replies}

    def marked_wrong(self) -> Cases:
        return list(self._opened(marked_wrong=True))

    def await_second_look(self, cases: Cases) -> bool:
        texts = {text_key(case.shown) or case.content_hash for case in cases}
        return bool(texts) and not texts.isdisjoint(second_look(self._evidence, self._judge).texts)

    def _opened(self, *, marked_wrong: bool) -> Iterator[OpenedCase]:
        session_rubric, labels = self._session_rubric, self._evidence.final_labels()
        texts = (labels.keys() & self._evidence.opened) - set(example_texts(session_rubric.rubric))
        rows = session_rubric.db.execute(
            """SELECT content_hash, coalesce(text_key, content_hash) AS text, item, model
            FROM cards JOIN items ON items.key = item
            WHERE +rubric = ? AND text IN (SELECT value FROM json_each(?)) ORDER BY place""",
            [session_rubric.key, to_json(list(texts))],
        )
        for content_hash, text, item, model in rows.fetchall():
            mark = self._marks.get(content_hash, Finding())
            is_marked_wrong = mark.blame == "label" and not self._evidence.labels[text].looked_again
            if is_marked_wrong == marked_wrong and not same_model(model, self._judge.model):
                votes = votes_on(session_rubric, content_hash)
                yield OpenedCase(
                    content_hash=content_hash,
                    item=item,
                    shown=shown_content(session_rubric, content_hash),
                    label=labels[text],
                    notes=[f"{vote.label}: {vote.note}" for vote in votes if vote.note],
                    lead_remark=f"{_BLAME_WORDS.get(mark.blame or '', '')} {mark.note}".strip(),
                )
