"""The cards that people could not settle. No verdict has a say in which they are."""

from gradetui.calibration.consensus import final_labels
from gradetui.hashing import place_in_order
from gradetui.store.labels import current_answers
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session
from gradetui.workflows.labelling.grading import Grading, rubrics_to_grade


def split_hashes(session: Session, stored: StoredRubric) -> list[str]:
    """Conflicts and unsure cards in the seeded order, with those settled so far among them."""
    consensus = final_labels(current_answers(session, stored, ["sample"]))
    seed = session.settings.seed
    return sorted(consensus.conflicts | consensus.unsure, key=lambda at: place_in_order(seed, at))


def resolving(
    session: Session, reviewer: str | None = None, rubric_id: str | None = None
) -> Grading:
    session.refuse_if_pack()
    work = [
        (stored, split_hashes(session, stored)) for stored in rubrics_to_grade(session, rubric_id)
    ]
    return Grading(session, work, "resolve", reviewer)
