"""What people have said of a run's outputs."""

from typing import NamedTuple

from gradetui.calibration.consensus import final_labels
from gradetui.gate.outcomes import Outcome
from gradetui.labels import PassFail
from gradetui.store.cards import hashes_by_item
from gradetui.store.labels import current_answers
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session
from gradetui.workflows.certificates import Certificates
from gradetui.workflows.label_progress import LabelProgress

NO_LABEL = Outcome("unknown", "people have given no final label", by="people")
CONFLICT = Outcome("unknown", "people's labels are in an unresolved conflict", by="people")
UNSURE = Outcome("unknown", "people were unsure of it", by="people")
DISPUTE_TIED = Outcome("unknown", "people are tied on it, and one more must grade it", by="people")
BY_PEOPLE = {
    "pass": Outcome("pass", by="people"),
    "fail": Outcome("fail", "a person failed it", by="people"),
}


class HumanLabel(NamedTuple):
    label: PassFail | None  # None where people are tied or unsure
    outcome: Outcome
    disputed: bool
    sealed: bool


def human_labels(
    session: Session, stored: StoredRubric, certificates: Certificates
) -> dict[int, HumanLabel]:
    """By item key, from every queue. A tie, or an `unsure` that awaits `resolve`, is unknown."""
    answers = current_answers(session, stored)
    if not answers:
        return {}
    # An `unsure` in a later queue must not take back the same person's earlier `fail`.
    decided = [answer for answer in answers if answer.label != "unsure"]
    consensus = final_labels(decided)
    disputed = {answer.content_hash for answer in decided if answer.queue == "disputed"}
    progress = LabelProgress(session, stored, certificates.history.of(stored.rubric))
    sampled = {answer.content_hash for answer in progress.answers}
    resolvable = progress.consensus.conflicts | progress.consensus.unsure
    found = {}
    for key, content_hash in hashes_by_item(session, stored).items():
        if final := consensus.final.get(content_hash):
            outcome = BY_PEOPLE[final.label]
        elif content_hash in consensus.conflicts:
            outcome = CONFLICT if content_hash in resolvable else DISPUTE_TIED
        elif content_hash in sampled:
            outcome = UNSURE
        else:
            continue
        sealed = content_hash in sampled and content_hash not in progress.opened
        label = final.label if final else None
        found[key] = HumanLabel(label, outcome, content_hash in disputed, sealed)
    return found
