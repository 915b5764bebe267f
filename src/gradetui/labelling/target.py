"""How many labels to ask for, and when there are enough. Every command and screen asks here."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from gradetui.labelling.queue import RubricCards, grouped
from gradetui.ledger.evidence import RubricLedger
from gradetui.ledger.files import read_ledger
from gradetui.ledger.labels import TextLabel
from gradetui.ledger.labels_needed import Tally, labels_needed
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.rules import Pairs
from gradetui.ledger.sessions import assess_sessions, catch_up
from gradetui.ledger.standing import Assessment, sealed_labels, setbacks, standing
from gradetui.store.rubrics import SessionRubric
from gradetui.store.tallies import answered_texts, cards_wanting_labels
from gradetui.store.verdicts import named_judges

FAILED = ("rejected", "revoked")


class LabelTarget(Struct):
    counted: int
    needed: int  # how many more suffice four times in five
    left: int  # items that still want a label

    @property
    def enough(self) -> bool:
        """With a verdict on every label, exactly when `calibrate` can decide."""
        return not self.needed

    @property
    def more(self) -> int:
        """The number to ask for."""
        return min(self.needed, self.left)


def label_target(copies: Sequence[SessionRubric]) -> LabelTarget:
    """For these sessions' copies of one rubric, and the judge that is on trial."""
    evidence = catch_up(*(copy.session for copy in copies), write=False).of(copies[0].rubric)
    return target_for(copies, evidence, on_trial(evidence, session_judges(copies)))


def label_targets(sources: Iterable[RubricCards]) -> dict[str, LabelTarget]:
    """For each rubric, by its wording."""
    groups = grouped(sources, lambda source: source.wording).items()
    return {key: label_target([each.session_rubric for each in group]) for key, group in groups}


def session_judges(copies: Sequence[SessionRubric]) -> list[JudgeFacts]:
    """What each name means today, oldest first. Another tool's exact checks are no judges."""
    judges: dict[str, JudgeFacts] = {}
    for copy in copies:
        for stored in sorted(named_judges(copy).values(), key=lambda stored: stored.key):
            if stored.judge.kind != "check":
                judges.setdefault(stored.judge.name, JudgeFacts.of(stored.judge))
    return list(judges.values())


def on_trial(evidence: RubricLedger, judges: Sequence[JudgeFacts]) -> JudgeFacts | None:
    """The newest judge that has not failed, or else the newest."""
    return min(
        reversed(judges), key=lambda judge: standing(evidence, judge).state in FAILED, default=None
    )


def target_for(
    copies: Sequence[SessionRubric], evidence: RubricLedger, judge: JudgeFacts | None
) -> LabelTarget:
    state = standing(evidence, judge).state if judge else None
    if judge is None or state in FAILED:
        return target_for_new_judge(copies, evidence)
    sessions = [copy.session for copy in copies]
    assessment = assess_sessions(evidence.ledger, sessions, evidence.rubric, judge)
    can_decide = state == "certified" or assessment.outcome != "insufficient"
    return LabelTarget(
        assessment.scoring.counts.n + assessment.unjudged,
        0 if can_decide else _needed_to_decide(copies, evidence, assessment),
        sum(map(cards_wanting_labels, copies)),
    )


def target_for_new_judge(
    copies: Sequence[SessionRubric], evidence: RubricLedger, opening: Iterable[str] = ()
) -> LabelTarget:
    """`opening` names texts that are about to be opened."""
    at_hand = _answered(copies).difference(opening)
    usable = _tally(label for text, label in sealed_labels(evidence).items() if text in at_hand)
    needed = labels_needed(
        evidence.rubric.calibration,
        setbacks=len(setbacks(evidence)),
        unscored=usable,
        seen=_tally(evidence.labels.values()),
    )
    return LabelTarget(usable.labels, needed, sum(map(cards_wanting_labels, copies)))


def _needed_to_decide(
    copies: Sequence[SessionRubric], evidence: RubricLedger, assessment: Assessment
) -> int:
    """Earlier misses can raise the number that was promised, but earlier hits never lower it.

    A sitting's own verdicts are not read: a number that jumped would give one away.
    """
    ledger, scoring, policy = evidence.ledger, assessment.scoring, evidence.rubric.calibration
    saved = len((read_ledger(ledger.folder) if ledger.unsaved else ledger).steps)
    earlier = Counter({pair: n for pair, n in scoring.tally.items() if pair.step < saved})
    waiting = (_answered(copies) - scoring.verdicts.keys()) if assessment.unjudged else set()
    waiting_fails = _tally(scoring.labels[text] for text in waiting & scoring.labels.keys()).fails
    cutoff = datetime.now(UTC) - timedelta(days=policy.valid_days)
    recent = sum(n for at, n in scoring.verdict_times().items() if at > cutoff)
    seen = _tally(evidence.labels.values())

    def needed(scored: Pairs) -> int:
        unread = Counter(pair.final for pair in (scoring.tally - scored).elements())
        return labels_needed(
            policy,
            setbacks=assessment.setbacks if assessment.earning else 0,
            scored=scored,
            unscored=Tally(
                unread["pass"] + unread["fail"] + assessment.unjudged,
                unread["fail"] + min(waiting_fails, assessment.unjudged),
            ),
            seen=seen,
            at_least=0 if assessment.unjudged else max(1, policy.min_labels - recent),
        )

    return max(needed(earlier), needed(Counter()))


def _answered(copies: Sequence[SessionRubric]) -> set[str]:
    return set().union(*map(answered_texts, copies))


def _tally(labels: Iterable[TextLabel]) -> Tally:
    """Labels picked by verdict say nothing of how often outputs fail."""
    finals: Counter[str | None] = Counter()
    for label, n in Counter(labels).items():
        finals[label.final] += 0 if label.picked else n
    return Tally(finals["pass"] + finals["fail"], finals["fail"])
