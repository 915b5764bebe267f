"""All that some sessions hold about one rubric and one judge."""

from typing import NamedTuple

from msgspec import Struct

from gradetui.ledger.history import OpenedLabel, RubricHistory
from gradetui.ledger.record import Evidence, SessionFile
from gradetui.model.consensus import FinalLabel
from gradetui.model.labels import Answer
from gradetui.model.verdicts import Verdict, same_model


class AnsweredCard(Struct, gc=False):
    """Some shown text that people have answered, with the judge's recent verdict if it has one."""

    key: str  # the hash of its normalised text
    content_hash: str
    model: str | None = None
    has_metric: bool = True
    verdict: Verdict | None = None
    verdict_at: float = 0
    answered_by: str | None = None
    session: int = 0  # its place among the pool's sessions

    def evidence(self, final: FinalLabel, verdict: Verdict) -> Evidence:
        text_key = None if self.key == self.content_hash else self.key
        return Evidence(self.content_hash, final.label, verdict, final.blind, text_key=text_key)


class SessionFacts(NamedTuple):
    name: str
    file: SessionFile
    unlabelled_fails: int = 0  # the judge's fails on items that nobody has answered
    unlabelled_others: int = 0


class PastOpening(NamedTuple):
    label: FinalLabel | None  # as it stood; None if it was given under another wording
    at: float


class PooledLabels(Struct, kw_only=True):
    """Cards and answers go by text key, so copies that differ only in form are one item."""

    sessions: list[SessionFacts] = []
    cards: dict[str, AnsweredCard] = {}  # in the seeded order
    answers: list[Answer] = []
    text_keys: dict[str, str] = {}  # by content hash, where the two differ
    examples: set[str] = set()
    never_asked: dict[str, int] = {}  # items without a card of their own, by reason

    def key_of(self, row: Evidence | OpenedLabel) -> str:
        """Format 1 records have no text keys, so the sessions' own are looked at too."""
        return row.text_key or self.text_keys.get(row.item, row.item)

    def openings(self, history: RubricHistory) -> dict[str, PastOpening]:
        found: dict[str, PastOpening] = {}
        for row, same_wording in history.opened_labels():
            label = FinalLabel(row.label, row.blind) if same_wording else None
            found.setdefault(self.key_of(row), PastOpening(label, row.at))
        return found

    def barred(self, card: AnsweredCard, judge_model: str | None) -> str | None:
        """Why this judge can never be scored on a card, if it cannot."""
        if not card.has_metric:
            return "no_metric"
        if card.key in self.examples:
            return "example"
        # A deployment's name may hide the model, which then shows only in who answered.
        if card.model and any(same_model(card.model, m) for m in (judge_model, card.answered_by)):
            return "own_model"
        return None
