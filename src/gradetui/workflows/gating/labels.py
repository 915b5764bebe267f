"""What people have said of a run's outputs."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from gradetui.calibration.consensus import final_labels
from gradetui.calibration.record import Record
from gradetui.errors import GradetuiError
from gradetui.gate.outcomes import Outcome
from gradetui.labels import Answer, PassFail
from gradetui.store.cards import hashes_by_item
from gradetui.store.carried import hashes_with_text_keys
from gradetui.store.connect import open_session
from gradetui.store.labelled_cards import text_keys as answered_text_keys
from gradetui.store.labels import current_answers
from gradetui.store.rubrics import StoredRubric, rubric_by_wording
from gradetui.store.session import Session
from gradetui.workflows.certificates import Certificates
from gradetui.workflows.label_progress import LabelProgress
from gradetui.workflows.project_history import OTHERS_LOCK_WAIT

NO_LABEL = Outcome("unknown", "people have given no final label", by="people")
CONFLICT = Outcome("unknown", "people's labels are in an unresolved conflict", by="people")
UNSURE = Outcome("unknown", "people were unsure of it", by="people")
DISPUTE_TIED = Outcome("unknown", "people are tied on it, and one more must grade it", by="people")
FAILED_ELSEWHERE = Outcome("fail", "a person failed this output in another session", by="people")
TIED_ELSEWHERE = Outcome("unknown", "people are tied on it in another session", by="people")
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


def objections_elsewhere(
    session: Session, stored: StoredRubric, certificates: Certificates, records: Sequence[Record]
) -> dict[int, Outcome]:
    """By item key, the outputs that people failed or are tied on in the project's other sessions.

    Labels that the `records` rest on are left out: they measured the judge, and its misses there
    are in its certificate.
    """
    answers: list[Answer] = []
    for path in certificates.history.other_sessions([session]):
        # One that cannot be read stops the certificate from counting.
        with suppress(GradetuiError), open_session(path, OTHERS_LOCK_WAIT) as other:
            answers += _decided_by_text(other, stored)
    measured = {one for r in records for row in r.evidence for one in (row.item, row.text_key)}
    consensus = final_labels(one for one in answers if one.content_hash not in measured)
    found = dict.fromkeys(consensus.conflicts, TIED_ELSEWHERE)
    found |= {key: FAILED_ELSEWHERE for key, one in consensus.final.items() if one.label == "fail"}
    ours = hashes_with_text_keys(session, stored) if found else ()
    by_hash = {content_hash: found[key] for content_hash, key in ours if key in found}
    items = hashes_by_item(session, stored) if by_hash else {}
    return {key: by_hash[one] for key, one in items.items() if one in by_hash}


def _decided_by_text(session: Session, like: StoredRubric) -> list[Answer]:
    """Its passes and fails under that wording, each with a text key in place of its hash."""
    stored = rubric_by_wording(session, like.rubric)
    if stored is None or session.is_pack:
        return []
    keys = answered_text_keys(session, stored)
    answers = [one for one in current_answers(session, stored) if one.label != "unsure"]
    for answer in answers:
        answer.content_hash = keys.get(answer.content_hash, answer.content_hash)
    return answers
