"""One rubric of the sessions in hand, as `status`, `review`, `init` and the next step see it."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, reduce
from math import ceil
from operator import attrgetter, or_
from pathlib import Path
from typing import Literal, NamedTuple

from gradetui.calibration.report import budget_words
from gradetui.calibration.verify import recorded_file
from gradetui.judging.source_files import ChangedFile, changed_judge, changed_rubric, find_source
from gradetui.labelling.target import LabelTarget, on_trial, session_judges, target_for
from gradetui.ledger.diagnosis import Diagnosis, Panel, diagnose
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.labels import SessionRef, TextLabel
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.rules import Pair, looked_again
from gradetui.ledger.session_steps import session_ref
from gradetui.ledger.sessions import assess_sessions, catch_up
from gradetui.ledger.standing import (
    Assessment,
    Scoring,
    SecondLook,
    Standing,
    is_own_output,
    scoring,
    second_look,
    standing,
)
from gradetui.model.items import Item
from gradetui.model.labels import PassFail
from gradetui.model.project import relative
from gradetui.model.text import share
from gradetui.model.verdicts import Verdict, same_model
from gradetui.store.connect import session_path
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import SessionRubric, active_rubrics, rubric_copies
from gradetui.store.session import Session
from gradetui.store.tallies import answered_texts, cards_by_model, item_of
from gradetui.store.verdicts import all_judges

# `insufficient` is any other reason for which a certificate does not count, such as its age.
Outcome = Literal["certified", "rejected", "revoked", "insufficient", "undecided"]
# The labels under a figure: those that the judge was decided on, or the opened ones.
Basis = Literal["decision", "practice"]
Miss = Literal["missed failure", "false alarm", "no answer"]
# With few misses to learn from, a slip or two among them hides what would help.
_FEWEST_MISSES, _AMPLE_MISSES = 6, 10


class Scored(NamedTuple):
    """People's label on a text, beside a judge's verdict."""

    label: PassFail
    verdict: Verdict

    @property
    def miss(self) -> Miss | None:
        if self.verdict == self.label:
            return None
        if self.verdict == "unknown":
            return "no answer"
        return "missed failure" if self.verdict == "pass" else "false alarm"


Scores = dict[str, Scored]  # by text


def right_alone(own: Scores, other: Scores) -> list[str]:
    """The texts that the first judge got right, and the other wrong."""
    return [text for text, row in own.items() if not row.miss and other.get(text, row).miss]


def rubric_states(sessions: Sequence[Session], *, write: bool = True) -> list["RubricState"]:
    """One for each rubric of the first session."""
    ledger, (first, *others) = catch_up(*sessions, write=write), sessions
    return [
        RubricState([own, *rubric_copies(others, own.rubric)], ledger)
        for own in active_rubrics(first)
    ]


class RubricState:
    def __init__(self, copies: Sequence[SessionRubric], ledger: Ledger | None = None) -> None:
        self.copies, self.sessions = copies, [copy.session for copy in copies]
        self.session, self.rubric = copies[0].session, copies[0].rubric
        self.ledger = ledger or catch_up(*self.sessions)
        self.evidence = self.ledger.of(self.rubric)

    def reload(self) -> None:
        """After labels were opened."""
        self.ledger = catch_up(*self.sessions)
        self.evidence = self.ledger.of(self.rubric)
        for name in ("content_hashes", "labels", "label_counts", "sealed", "opened"):
            self.__dict__.pop(name, None)

    @cached_property
    def changed_file(self) -> ChangedFile | None:
        return None if self.session.is_pack else changed_rubric(self.session, self.rubric)

    @cached_property
    def content_hashes(self) -> dict[str, str]:
        """Of each text that was answered in these sessions, in the seeded order."""
        return reduce(or_, map(answered_texts, self.copies))

    @cached_property
    def labels(self) -> dict[str, TextLabel]:
        """The project's labels on those texts."""
        known = self.evidence.labels
        return {text: known[text] for text in self.content_hashes if text in known}

    @cached_property
    def label_counts(self) -> Counter[str | None]:
        """How many texts are a pass, a fail, in conflict, or unsure."""
        return Counter(map(attrgetter("final"), self.labels.values()))

    @cached_property
    def sealed(self) -> list[str]:
        """The texts here whose pass or fail has not been opened."""
        final = (text for text, label in self.labels.items() if label.final in ("pass", "fail"))
        return [text for text in final if text not in self.evidence.opened]

    @cached_property
    def opened(self) -> dict[str, PassFail]:
        opened = self.evidence.opened
        return {
            text: label.final
            for text, label in (self.labels.items() if opened else ())
            if text in opened and (label.final == "pass" or label.final == "fail")
        }

    def item(self, text: str) -> Item:
        """The first here that has this answered text."""
        keys = ((copy, item_of(copy, self.content_hashes[text])) for copy in self.copies)
        return next(item_by_key(copy.session, key) for copy, key in keys if key)

    def panel(self, judge: "JudgeState | None") -> Panel:
        """People's answers, beside the judge's verdicts only where it was decided on them."""
        if judge and judge.decided_on:
            return Panel.of_scoring(judge.decided_on, self.evidence.reviewer_names)
        return Panel.of_labels(self.labels, self.evidence.reviewer_names)

    @cached_property
    def revisions(self) -> list["JudgeState"]:
        """Today's judges and those whose name has passed to a later one, oldest first."""
        stored = {key: row.judge for copy in self.copies for key, row in all_judges(copy).items()}
        revisions = []
        for key, judge in stored.items():
            named = [today for today in self.judges if today.fingerprint == key]
            if judge.kind != "check":
                revisions += named or [JudgeState(self, JudgeFacts.of(judge), is_current=False)]
        return revisions

    @cached_property
    def judges(self) -> list["JudgeState"]:
        """Those with verdicts here, oldest first."""
        return [JudgeState(self, judge) for judge in session_judges(self.copies)]

    def judge(self, name: str | None = None) -> "JudgeState | None":
        """The one of this name, or the one on trial here, or else one from other sessions."""
        judges = [judge for judge in self.judges if judge.name == name]
        judges = judges or [judge for judge in self.judges if not judge.is_tested_model]
        judges = judges or self.judges or self._known_elsewhere()
        chosen = on_trial(self.evidence, [judge.facts for judge in judges])
        return next((judge for judge in judges if judge.facts is chosen), None)

    def _known_elsewhere(self) -> list["JudgeState"]:
        """The project's certified judges, or else its latest, if that is still as it was."""
        known = [JudgeState(self, judge) for judge in self.evidence.judges.values()]
        judges = [judge for judge in known if judge.facts.kind != "check"]
        certified = [judge for judge in judges if judge.outcome == "certified"]
        return certified or [judge for judge in judges[-1:] if not judge.changed_file]

    def target(self, judge: "JudgeState | None") -> LabelTarget:
        return target_for(self.copies, self.evidence, judge.facts if judge else None)

    def name_of(self, wanted: SessionRef) -> str | None:
        """What to call a session of the ledger in a command. None if it is not on this machine."""
        for session in self.sessions:
            own = session_ref(session)
            if own.uuid == wanted.uuid or own.name == wanted.name:
                return session.name if own.uuid == wanted.uuid else None
        path = self.session.project / wanted.path
        if not (wanted.name and path.is_file()):
            return None
        is_found_by_name = session_path(wanted.name).resolve() == path.resolve()
        return wanted.name if is_found_by_name else str(relative(path))


class JudgeState:
    def __init__(self, state: RubricState, facts: JudgeFacts, *, is_current: bool = True) -> None:
        self.state, self.facts, self.fingerprint = state, facts, facts.fingerprint
        self.is_current = is_current
        self.name = facts.name if is_current else f"{facts.name}@{facts.fingerprint[:6]}"

    @cached_property
    def standing(self) -> Standing:
        return standing(self.state.evidence, self.facts)

    @cached_property
    def assessment(self) -> Assessment:
        """What `calibrate` would say. Which way it would go must not be shown."""
        state = self.state
        return assess_sessions(state.ledger, state.sessions, state.rubric, self.facts)

    @cached_property
    def file(self) -> Path | None:
        if self.facts.kind == "imported":
            return None
        state, recorded = self.state, recorded_file(self.state.evidence, self.facts, "judge")
        return find_source("judge", self.name, state.sessions, [state.session.project], recorded)

    @cached_property
    def changed_file(self) -> ChangedFile | None:
        if not (self.is_current and self.file):
            return None
        return changed_judge(self.facts, self.state.rubric, [], [], self.file)

    @cached_property
    def _lapses(self) -> list[str]:
        """Why its certificate does not count, with the files as they are today, as in the gate."""
        changed, today = self.state.changed_file, self.standing
        if changed and changed.rubric:
            today = standing(self.state.ledger.of(changed.rubric), self.facts)
        reasons = [changed.reason] if changed and not today.counts_today else today.reasons
        return [*reasons, *([self.changed_file.reason] if self.changed_file else [])]

    @property
    def outcome(self) -> Outcome:
        state = self.standing.state
        if state == "rejected" or state == "revoked" or state == "undecided":
            return state
        return "insufficient" if self._lapses else "certified"

    @property
    def reasons(self) -> list[str]:
        """Why a judge that was decided on does not count."""
        if self.fingerprint not in self.state.evidence.decisions:
            return []
        return self._lapses if self.outcome == "insufficient" else self.standing.reasons

    @cached_property
    def decided_on(self) -> Scoring | None:
        """The labels behind its rejection or certificate. A revocation rests on later ones too."""
        current = self.standing
        if current.decision is None or current.state == "undecided":
            return None
        if current.state == "revoked":
            return current.scoring
        return scoring(self.state.evidence, self.facts, current.decision.scope, until=current.step)

    @cached_property
    def later_pairs(self) -> list[Pair]:
        """Of the labels that have come to score it since it was decided on."""
        pairs = self.standing.scoring.tally.elements() if self.decided_on else ()
        return [pair for pair in pairs if pair.step > self.standing.step]

    @property
    def since_certified(self) -> str | None:
        """How it has done on those, which a certificate's budget tells anyway."""
        if not (self.later_pairs and self.standing.expires_at):
            return None
        agreed = [pair for pair in self.later_pairs if pair.final == pair.verdict]
        since = share(len(agreed), len(self.later_pairs))
        if overturned := sum(pair.disagreed for pair in agreed):
            since += f", {overturned:,} of them only after a second look"
        return f"Since it was certified it has agreed on {since}."

    @property
    def budget(self) -> str | None:
        return budget_words(self.standing) if self.outcome == "certified" else None

    @cached_property
    def on_decided(self) -> Scores:
        """The labels and verdicts that it was decided on. Nothing may name their items."""
        pairs = self.decided_on.pairs if self.decided_on else {}
        return {
            text: Scored(pair.final, pair.verdict)
            for text, pair in pairs.items()
            if pair.final != "conflict"
        }

    def on_opened(self, *, examples: bool = False) -> Scores:
        """Its verdicts beside the opened labels, which is all that may be seen of them by item."""
        evidence = self.state.evidence
        verdicts = evidence.verdicts(self.fingerprint)
        return {
            text: Scored(label, judged.verdict)
            for text, label in self.state.opened.items()
            if (judged := verdicts.get(text)) and (examples or text not in evidence.examples)
            if not is_own_output(self.facts, judged.written_by, judged.answered_by)
        }

    @property
    def scored(self) -> Scores:
        """What its figures may be worked out from."""
        return self.on_decided or self.on_opened()

    @property
    def basis(self) -> Basis:
        return "decision" if self.on_decided else "practice"

    @cached_property
    def is_tested_model(self) -> bool:
        """Whether its own model wrote so many of the outputs that the rest cannot certify it."""
        is_own: Counter[bool] = Counter()
        for copy in self.state.copies if self.facts.model else []:
            for author, n in cards_by_model(copy).items():
                is_own[same_model(author, self.facts.model)] += n
        return is_own[True] > 0 and is_own[False] < self.state.rubric.calibration.min_labels

    @cached_property
    def second_look(self) -> SecondLook:
        """As far as it can be served: a text whose session is lost keeps its label."""
        state, labels = self.state, self.state.evidence.labels
        sessions = {label.session for label in set(labels.values())}
        present = {session for session in sessions if state.name_of(session)}
        at_hand = {text for text, label in labels.items() if label.session in present}
        return second_look(state.evidence, self.facts, at_hand | state.labels.keys())

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        if self.outcome not in ("rejected", "revoked") or self.decided_on is None:
            return None
        panel, bar = self.state.panel(self), self.state.rubric.calibration.agreement
        looked, misses = looked_again(self.decided_on.tally, agreed=False)
        could_reverse = looked < misses and self.second_look.could_reverse
        return diagnose(panel, self.decided_on, bar, could_reverse=could_reverse)

    @property
    def labels_to_open(self) -> int:
        """How many more should show enough of its misses to learn from, at the rate that it misses.

        Which labels hold them is not read, or those that stay sealed would flatter it.
        """
        state, counts = self.state, self.decided_on.counts if self.decided_on else None
        wanted = state.rubric.calibration.min_labels
        if counts and counts.agree < counts.n:
            per_miss = counts.n / (counts.n - counts.agree)
            labels = max(_FEWEST_MISSES * per_miss, min(_AMPLE_MISSES * per_miss, wanted))
            wanted = 10 * ceil(labels / 10)
        return min(wanted, len(state.sealed))
