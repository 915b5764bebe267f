"""Rule 1, and who may change a label (rule 4): from people's answers on a text to its label."""

from collections.abc import Sequence
from datetime import date, datetime
from pathlib import PurePath
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from gradetui.model.labels import Label, Queue
from gradetui.model.project import SESSIONS

Time = Annotated[datetime, Meta(tz=True)]
Consensus = Literal["pass", "fail", "conflict", "unsure"]
DECIDED = ("pass", "fail", "conflict")
_IN_RANDOM_ORDER = ("sample", "spot-check")
_ASKING_AGAIN = ("second-look", "spot-check")
_PEOPLE_TO_CHANGE_OPENED = 2


class SessionRef(Struct, frozen=True):
    """A session, wherever it now is. Labels that came with none have an empty UUID and name."""

    uuid: str
    name: str  # as typed in the project's folder
    created_at: Time

    @property
    def path(self) -> str:
        """From the project's folder."""
        return self.name if self.name.endswith(".db") else f"{SESSIONS}/{self.name}.db"


def session_name(path: PurePath) -> str:
    """From its path in the project's folder."""
    return path.stem if path.parent == PurePath(SESSIONS) else path.as_posix()


class Answer(Struct, frozen=True):
    reviewer: str  # a reviewer_key; empty for a label that is known only from a record
    label: Label | None  # None takes the last one back
    queue: Queue
    blind: bool
    day: date
    step: int
    session: SessionRef


class AsOpened(Struct, frozen=True):
    """A label when the lead saw it beside a verdict, and the people who had given it."""

    label: Consensus | None
    reviewers: frozenset[str]


class TextLabel(Struct, frozen=True, eq=False, kw_only=True):
    """All that people have said of a text. Texts with the same history share one of these."""

    step: int  # the one that first labelled it
    session: SessionRef  # where that was
    first: Consensus | None = None
    final: Consensus | None = None  # None once every answer is taken back
    votes: tuple[Answer, ...] = ()
    resolution: Answer | None = None
    looked_again: bool = False
    picked: bool = False  # by verdict, and its turn in the random order has not come
    uncorrected: tuple[Answer, ...] = ()  # the votes, less corrections made after a judge's score
    as_opened: AsOpened | None = None

    @property
    def answers(self) -> tuple[Answer, ...]:
        return (*self.votes, self.resolution) if self.resolution else self.votes

    @property
    def blind(self) -> bool:
        deciding = [self.resolution] if self.resolution else self.votes
        return all(answer.blind for answer in deciding if answer.label != "unsure")

    def may_look_again(self, reviewer: str, today: date) -> bool:
        """Whether this person's answer today, on a screen or a pack, would be a second look."""
        return all(answer.day < today for answer in self.answers if answer.reviewer == reviewer)

    def readings(self) -> list[Consensus | None]:
        """The final label, and what it was before any change that may not help a judge."""
        readings = [self.final, consensus(self.uncorrected, self.resolution)]
        if self.as_opened:
            agreeing = {answer.reviewer for answer in self.answers if answer.label == self.final}
            if len(agreeing - self.as_opened.reviewers) < _PEOPLE_TO_CHANGE_OPENED:
                readings.append(self.as_opened.label)
        return readings


def consensus(votes: Sequence[Answer], resolution: Answer | None = None) -> Consensus | None:
    """The resolver's label, or else the majority's. A tie is a conflict."""
    if resolution and resolution.label != "unsure":
        return resolution.label
    labels = [vote.label for vote in votes]
    passes, fails = labels.count("pass"), labels.count("fail")
    if passes != fails:
        return "pass" if passes > fails else "fail"
    if passes:
        return "conflict"
    return "unsure" if labels or resolution else None


def add_answer(known: TextLabel | None, answer: Answer, *, scored: bool, opened: bool) -> TextLabel:
    """The label after one more answer. `scored` says that it has already scored a judge."""
    label = known or TextLabel(
        step=answer.step, session=answer.session, picked=answer.queue == "disputed"
    )
    if answer.reviewer and answer.queue in _IN_RANDOM_ORDER:
        label = draw(label, answer.step)
    is_settled = label.first in DECIDED and label.step < answer.step
    if opened and is_settled and not label.as_opened:
        reviewers = frozenset(given.reviewer for given in label.answers)
        label = replace(label, as_opened=AsOpened(label.final, reviewers))
    if stands_in_for(label, answer):
        label, scored = _replace_recorded(label, answer), True
    elif answer.queue == "resolve":
        label = _resolve(label, answer)
    else:
        label = _add_vote(label, answer, scored and is_settled)
    label = replace(label, final=consensus(label.votes, label.resolution))
    return label if scored and is_settled else _with_first_label(label)


def draw(label: TextLabel, step: int) -> TextLabel:
    """A picked label starts to score when its text's turn comes."""
    return replace(label, picked=False, step=step) if label.picked else label


def stands_in_for(label: TextLabel, answer: Answer) -> bool:
    """Whether the label is only a record's summary of answers, and this is one of those."""
    is_recorded = bool(label.votes) and not any(given.reviewer for given in label.answers)
    is_older = answer.session.created_at <= label.session.created_at
    return is_recorded and (is_older or not answer.reviewer)


def _replace_recorded(label: TextLabel, answer: Answer) -> TextLabel:
    if answer.reviewer:
        label = replace(label, session=answer.session, votes=(), uncorrected=())
        if answer.queue == "resolve":
            return replace(label, resolution=answer)
        return _add_vote(label, answer, scored=False)
    # A later record took a changed label only if it was given blind.
    if answer.label == label.final:
        return label
    return replace(label, votes=(answer,), uncorrected=(answer,), looked_again=answer.blind)


def _resolve(label: TextLabel, answer: Answer) -> TextLabel:
    """It is a second look too, where only other people had answered."""
    if answer.label is None:
        return replace(label, resolution=None)
    earlier = {vote.reviewer for vote in label.votes if vote.step < answer.step}
    is_another_person = bool(earlier) and answer.reviewer not in earlier
    return replace(label, resolution=answer, looked_again=label.looked_again or is_another_person)


def _add_vote(label: TextLabel, answer: Answer, scored: bool) -> TextLabel:
    """A vote of its own for a new person or a second look. Anything else is a correction."""
    own = [vote for vote in label.votes if vote.reviewer == answer.reviewer]
    if answer.label and (not own or _is_fresh_look(own[-1], answer)):
        looked_again = label.looked_again or any(vote.step < answer.step for vote in label.votes)
        votes, uncorrected = (*label.votes, answer), (*label.uncorrected, answer)
        return replace(label, votes=votes, uncorrected=uncorrected, looked_again=looked_again)
    if answer.label is None:
        own = [vote for vote in own if _is_revisit(vote, answer)]
    if not own or answer.day < own[-1].day or answer.label == own[-1].label:
        return label
    old = own[-1]
    corrected = answer if old.label == "unsure" else replace(answer, step=old.step)
    votes = tuple(corrected if vote is old else vote for vote in label.votes)
    votes = tuple(vote for vote in votes if vote.label)
    return replace(label, votes=votes, uncorrected=label.uncorrected if scored else votes)


def _is_fresh_look(earlier: Answer, answer: Answer) -> bool:
    return answer.blind and answer.day > earlier.day and not _is_revisit(earlier, answer)


def _is_revisit(earlier: Answer, answer: Answer) -> bool:
    """Whether the reviewer went back to an answer that they could see."""
    is_same_queue = (earlier.queue, earlier.session.uuid) == (answer.queue, answer.session.uuid)
    return is_same_queue and (answer.day == earlier.day or answer.queue not in _ASKING_AGAIN)


def _with_first_label(label: TextLabel) -> TextLabel:
    """Work out the first label afresh, as it is not fixed until it has scored a judge."""
    decided = [answer for answer in label.answers if answer.label != "unsure"]
    if not decided:
        return replace(label, first=label.final, looked_again=False)
    opening = min(decided, key=lambda answer: answer.step)
    votes = [vote for vote in label.votes if vote.step <= opening.step]
    resolution = label.resolution
    is_resolved_later = resolution is not None and resolution.step > opening.step
    return replace(
        label,
        first=consensus(votes, None if is_resolved_later else resolution),
        step=max(label.step, opening.step),
        session=opening.session,
        looked_again=label.looked_again and (len(votes) < len(label.votes) or is_resolved_later),
    )
