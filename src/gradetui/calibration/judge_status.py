"""Each judge of a session's rubric: whether it counts, and what it lacks. It holds no score."""

from functools import cached_property
from pathlib import Path

from gradetui.calibration.certificates import Certificates, Verification
from gradetui.judging.source_files import ChangedFile, changed_judge, changed_rubric, find_source
from gradetui.ledger.history import JudgeHistory
from gradetui.ledger.label_progress import LabelProgress, sealed_among
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.rules import SealedLabels
from gradetui.model.project import CALIBRATIONS
from gradetui.model.verdicts import same_model
from gradetui.store.rubrics import SessionRubric
from gradetui.store.tallies import answered_without_verdict, cards_by_model
from gradetui.store.verdicts import StoredJudge, named_judges


class RubricState:
    """One rubric of an open session, as `status`, `review`, home and the next step all see it."""

    def __init__(
        self, session_rubric: SessionRubric, certificates: Certificates | None = None
    ) -> None:
        self.session, self.session_rubric = session_rubric.session, session_rubric
        self.certificates = certificates or Certificates(
            session_rubric.session.project / CALIBRATIONS, [session_rubric.session]
        )
        self.history = self.certificates.history.of(session_rubric.rubric)
        self.labels = LabelProgress(session_rubric, self.history)

    @cached_property
    def changed_file(self) -> ChangedFile | None:
        return (
            None
            if self.session.is_pack
            else changed_rubric(self.session, self.session_rubric.rubric)
        )

    @cached_property
    def judges(self) -> list["JudgeState"]:
        return [JudgeState(self, one) for one in named_judges(self.session_rubric).values()]

    @cached_property
    def cards_by_model(self) -> dict[str | None, int]:
        return cards_by_model(self.session_rubric)


class JudgeState:
    def __init__(self, rubric: RubricState, stored: StoredJudge) -> None:
        self.rubric, self.stored_judge, self.judge = rubric, stored, stored.judge
        self.history = JudgeHistory(rubric.history, JudgeFacts.of(self.judge))

    @cached_property
    def verification(self) -> Verification:
        """A certificate is held to the rubric as its file has it today, as it is in the gate."""
        changed = self.rubric.changed_file
        rubric = (changed and changed.rubric) or self.rubric.session_rubric.rubric
        return self.rubric.certificates.check(rubric, self.judge)

    @cached_property
    def file(self) -> Path | None:
        session = self.rubric.session
        return find_source("judge", self.judge.name, [session], [session.project])

    @cached_property
    def changed_file(self) -> ChangedFile | None:
        session, rubric = self.rubric.session, self.rubric.session_rubric.rubric
        return changed_judge(self.history.judge, rubric, [session], [session.project])

    @cached_property
    def labelled_without_verdict(self) -> int:
        state = self.rubric
        lacking = answered_without_verdict(state.session_rubric, self.stored_judge)
        return sum(
            key in state.labels.countable and not same_model(model, self.judge.model)
            for key, model in lacking.items()
        )

    @cached_property
    def usable_labels(self) -> SealedLabels:
        """The sealed labels, and the opened ones that this judge may still be decided on."""
        labels = self.rubric.labels
        usable = {row.item for row in self.history.usable_when_opened()} if labels.opened else set()
        return sealed_among([labels], usable) if usable else labels.sealed

    @property
    def is_tested_model(self) -> bool:
        """Whether its own model wrote so many of the outputs that the rest cannot certify it."""
        by_model = self.rubric.cards_by_model if self.judge.model else {}
        own = sum(n for model, n in by_model.items() if same_model(model, self.judge.model))
        policy = self.rubric.session_rubric.rubric.calibration
        return own > 0 and sum(by_model.values()) - own < policy.min_labels

    @cached_property
    def newer_labels(self) -> int:
        """Sealed final labels here that came, changed or were taken back since its decision."""
        record, labels = self.history.latest, self.rubric.labels
        if record is None:
            return 0
        decided_at, final = record.created_at.timestamp(), labels.consensus.final
        touched = {answer.content_hash for answer in labels.answers if answer.at > decided_at}
        if not touched:
            return 0
        then = {row.item: row.human for row in record.evidence if not row.carried}
        return sum(
            then.get(key) != (final[key].label if key in final else None)
            for key in touched - labels.opened.keys()
            if key in labels.countable or key in then
        )
