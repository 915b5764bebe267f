"""How far people have come on one rubric of a session. Nothing here depends on a verdict."""

from collections.abc import Container, Sequence
from functools import cached_property

from gradetui.ledger.history import RubricHistory
from gradetui.ledger.old_rules import SealedLabels, excess_unsure
from gradetui.ledger.pool import PooledLabels
from gradetui.ledger.pooling import example_keys, text_keys
from gradetui.ledger.project_history import ProjectHistory
from gradetui.model.consensus import final_labels
from gradetui.model.project import CALIBRATIONS
from gradetui.store.labels import current_answers
from gradetui.store.rubrics import SessionRubric
from gradetui.store.tallies import cards_wanting_labels


class LabelProgress:
    def __init__(self, session_rubric: SessionRubric, history: RubricHistory) -> None:
        self.session, self.session_rubric, self.history = (
            session_rubric.session,
            session_rubric,
            history,
        )
        with session_rubric.session.read():
            self.answers = current_answers(session_rubric, ("sample", "resolve"))
            self.text_keys = text_keys(session_rubric)
            self.wanting_labels = cards_wanting_labels(session_rubric)
        self.consensus = final_labels(self.answers)
        openings = PooledLabels(text_keys=self.text_keys).openings(history)
        answered = {answer.content_hash for answer in self.answers} if openings else set()
        # By content hash: the labels here that were opened anywhere in the project.
        self.opened = {
            key: opening for key in answered if (opening := openings.get(self.text_key(key)))
        }

    def text_key(self, content_hash: str) -> str:
        return self.text_keys.get(content_hash, content_hash)

    @cached_property
    def countable(self) -> set[str]:
        """The content hashes that have a final label and are not among the rubric's examples."""
        examples = example_keys(self.session_rubric.rubric)
        examples |= {key for key, text_key in self.text_keys.items() if text_key in examples}
        return self.consensus.final.keys() - examples

    @cached_property
    def sealed(self) -> SealedLabels:
        return sealed_among([self])

    @property
    def needs_resolving(self) -> bool:
        unsure = excess_unsure(len(self.consensus.unsure), self.consensus.answered)
        return bool(self.consensus.conflicts or unsure)


def sealed_among(pooled: Sequence[LabelProgress], also: Container[str] = ()) -> SealedLabels:
    """The sealed final labels of one rubric in several sessions, each text once.

    `also` has the content hashes of opened labels to count as well.
    """
    labels = {
        one.text_keys.get(key, key): final.label
        for one in pooled
        for key, final in one.consensus.final.items()
        if key in one.countable and (key not in one.opened or key in also)
    }
    fails = list(labels.values()).count("fail")
    return SealedLabels(
        len(labels) - fails, fails, pooled[0].session_rubric.rubric.calibration.min_labels
    )


def sealed_labels(pooled: Sequence[SessionRubric]) -> SealedLabels:
    """What these sessions' labels on one rubric amount to. `lacking()` says how many more."""
    sessions = [rubric.session for rubric in pooled]
    history = ProjectHistory(sessions[0].project / CALIBRATIONS, sessions).of(pooled[0].rubric)
    return sealed_among([LabelProgress(rubric, history) for rubric in pooled])
