"""What a judge and people say of a run's outputs, as far as the gate may count it."""

from collections.abc import Sequence
from typing import NamedTuple

from gradetui.calibration.consensus import final_labels
from gradetui.calibration.statistics import Counts
from gradetui.gate.correction import corrected_rate
from gradetui.gate.decision import Certificate, JudgeUsed
from gradetui.gate.outcomes import Outcome, RunRow
from gradetui.labels import PassFail
from gradetui.rubric import Rubric
from gradetui.store.cards import hashes_by_item
from gradetui.store.labels import current_answers
from gradetui.store.openings import openings
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session
from gradetui.verdicts import Judge
from gradetui.workflows.certificates import Certificates

UNCERTIFIED = Outcome("unknown", "the judge has no certificate that holds", by="judge")
NO_VERDICT = Outcome("unknown", "the judge has given no verdict", by="judge")
OWN_MODEL = Outcome("unknown", "the judge's own model wrote the output", by="judge")
NO_METRIC = Outcome("unknown", "the results file has no such metric for the item", by="judge")
NO_LABEL = Outcome("unknown", "people have given no final label", by="people")
BY_PEOPLE = {
    "pass": Outcome("pass", by="people"),
    "fail": Outcome("fail", "a person failed it", by="people"),
}


class HumanLabel(NamedTuple):
    label: PassFail | None  # None where people are split or unsure
    disputed: bool
    sealed: bool


def human_labels(session: Session, stored: StoredRubric) -> dict[int, HumanLabel]:
    """What people have said of each item key that they answered, in any queue."""
    answers = current_answers(session, stored)
    if not answers:
        return {}
    # An `unsure` in a later queue must not take back the same person's earlier `fail`.
    decided = [answer for answer in answers if answer.label != "unsure"]
    labels = {
        content_hash: final.label for content_hash, final in final_labels(decided).final.items()
    }
    disputed = {answer.content_hash for answer in decided if answer.queue == "disputed"}
    sealed = {answer.content_hash for answer in answers if answer.queue in ("sample", "resolve")}
    sealed -= openings(session, stored).keys()
    return {
        key: HumanLabel(labels.get(content_hash), content_hash in disputed, content_hash in sealed)
        for key, content_hash in hashes_by_item(session, stored).items()
        if content_hash in labels or content_hash in sealed
    }


class JudgeCertificate:
    """Whether a judge may be counted on a rubric."""

    def __init__(self, certificates: Certificates, rubric: Rubric, judge: Judge) -> None:
        self.judge = judge
        self.verification = certificates.check(rubric, judge)
        self.certified = self.verification.valid

    def report(self, rows: Sequence[RunRow], outcomes: Sequence[Outcome]) -> JudgeUsed:
        """`outcomes` are the judge's own, before any person's label."""
        judge, record = self.judge, self.verification.record
        used = JudgeUsed(
            name=judge.name, kind=judge.kind, model=judge.model, fingerprint=judge.fingerprint
        )
        if not (self.certified and record and record.counts):
            lead = f"'{judge.name}' has no certificate that holds."
            used.problems = [lead, *self.verification.reasons]
            used.corrected_undefined = "the judge has no certificate that holds"
            return used
        used.certificate = Certificate(
            path=str(self.verification.path),
            checksum=record.checksum,
            agree=record.counts.agree,
            n=record.counts.n,
            expires_at=record.expires_at,
        )
        given = [
            outcome.verdict
            for row, outcome in zip(rows, outcomes, strict=True)
            if row.decides and not row.gap and outcome not in (NO_VERDICT, OWN_MODEL, NO_METRIC)
        ]
        used.corrected = corrected_rate((given.count("pass"), len(given)), *_recalls(record.counts))
        if used.corrected is None:
            used.corrected_undefined = "the judge has given no verdicts"
        return used


def _recalls(counts: Counts) -> tuple[tuple[int, int], tuple[int, int]]:
    """As a test of passing, an unknown verdict is one more that is not a pass."""
    return (counts.tp, counts.human_pass), (counts.human_fail - counts.fp, counts.human_fail)
