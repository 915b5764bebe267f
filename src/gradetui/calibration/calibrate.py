"""`calibrate`: decide on a judge, add the decision to the ledger, and write the record."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.judging.source_files import changed_judge, changed_rubric
from gradetui.ledger.diagnosis import Ceiling, Panel
from gradetui.ledger.entries import Decision, Entry
from gradetui.ledger.files import next_step, write_steps
from gradetui.ledger.record import (
    JudgeFacts,
    NotARecord,
    Record,
    RubricFacts,
    read_record,
    record_heads,
    record_path,
)
from gradetui.ledger.record_writer import build_record, record_of, sample_of, writing_record
from gradetui.ledger.session_steps import session_ref
from gradetui.ledger.sessions import assess_sessions, catch_up, open_sessions
from gradetui.ledger.standing import Assessment, Standing, standing
from gradetui.model.project import relative
from gradetui.model.rubric import Rubric
from gradetui.model.text import command_line
from gradetui.model.verdicts import Judge
from gradetui.store.cards import coverage
from gradetui.store.rubrics import (
    SessionRubric,
    SourceKind,
    pick_rubric,
    require_rubrics,
    rubric_by_wording,
    rubric_copies,
    source_file,
)
from gradetui.store.session import Session
from gradetui.store.verdicts import named_judges, pick_judge


class Calibration(Struct):
    record: Record
    assessment: Assessment
    sessions: list[str]  # their names
    path: Path | None = None  # None where nothing was written
    set_aside: Path | None = None  # where another revision's record was moved to
    ceiling: Ceiling | None = None  # after a second look, which the record's agreement leaves out

    def __bool__(self) -> bool:
        return self.record.outcome == "certified"

    def __repr__(self) -> str:
        return f"<Calibration of {self.record.judge.name}: {self.record.outcome}>"


def calibrate(
    *sessions: str | Path,
    rubric: str | None = None,
    judge: str | None = None,
    out: str | Path | None = None,
    by: str | None = None,
) -> Calibration:
    """Decide on a judge of one rubric, on all the project's labels that score it.

    Every label in the sessions named needs a verdict. A copy of the record goes to `out`.
    """
    with open_sessions(sessions) as opened:
        return calibrate_each(opened, [pick_rubric(opened[0], rubric)], judge, out, by)[0]


def judged_rubrics(sessions: Sequence[Session], judge: str | None) -> list[SessionRubric]:
    """The first session's that the judge has judged, or else its first, for the error to name."""
    rubrics = require_rubrics(sessions[0])
    return [each for each in rubrics if _with_judge(sessions, each.rubric, judge)] or rubrics[:1]


def calibrate_each(
    sessions: Sequence[Session],
    rubrics: Sequence[SessionRubric],
    judge_name: str | None,
    out: str | Path | None,
    by: str | None,
) -> list[Calibration]:
    if out and len(rubrics) > 1:
        names = ", ".join(wanted.rubric.id for wanted in rubrics)
        raise InputError("--out holds one record.", f"Add --rubric with one of: {names}.")
    copy = _checked_out_path(out)
    # All are checked first, so that a refusal leaves nothing decided.
    judges = [checked_judge(sessions, wanted, judge_name) for wanted in rubrics]
    return [
        _decide(sessions, wanted.rubric, judge, copy, by)
        for wanted, judge in zip(rubrics, judges, strict=True)
    ]


def _decide(
    sessions: Sequence[Session], rubric: Rubric, judge: Judge, copy: Path | None, by: str | None
) -> Calibration:
    ledger, facts = catch_up(*sessions), JudgeFacts.of(judge)
    evidence, names = ledger.of(rubric), [session.name for session in sessions]
    assessment = assess_sessions(ledger, sessions, rubric, facts)
    decision = _as_decision(assessment, rubric_copies(sessions, rubric), facts, by)
    scored, outcome = assessment.scoring, assessment.outcome
    if outcome == "insufficient":
        return Calibration(build_record(evidence, decision, scored, outcome), assessment, names)
    if ledger.unsaved:
        remedy = "Check that the folder can be written to and has room."
        raise InputError("the ledger cannot be written.", remedy, file=ledger.folder)
    current, steps = standing(evidence, facts), []
    record = None if _is_news(current, decision, assessment) else record_of(evidence, current)
    if record is None:
        entry = Entry(rubric=rubric.id, wording_key=rubric.wording_key, decisions=[decision])
        steps = [next_step(ledger, [entry])]
        expires_at = assessment.expires_at if outcome == "certified" else None
        record = build_record(evidence, decision, scored, outcome, expires_at)
    path = record_path(ledger.folder, rubric.id, record.judge.name)
    # If any of them cannot be written, none is: an error costs no attempt, and shows no outcome.
    with (
        writing_record(record, copy) if copy else nullcontext(),
        writing_record(record, path, also=record_heads(ledger.folder)) as set_aside,
    ):
        write_steps(ledger, steps)
    looked_again = any(pair.looked_again for pair in scored.tally)
    ceiling = Panel.of_scoring(scored, {}).ceiling() if looked_again else None
    return Calibration(record, assessment, names, copy or path, set_aside, ceiling)


def _as_decision(
    assessment: Assessment, copies: Sequence[SessionRubric], judge: JudgeFacts, by: str | None
) -> Decision:
    rubric, sample = copies[0].rubric, sample_of(assessment.scoring)
    left_out = assessment.left_out.copy()
    for covered in map(coverage, copies):
        left_out.update(
            no_output=covered.no_output, not_covered=covered.not_covered, repeated=covered.repeated
        )
    return Decision(
        outcome=assessment.outcome,
        reasons=assessment.reasons,
        rubric=RubricFacts.of(rubric),
        judge=judge,
        policy=rubric.calibration,
        scope=assessment.scope,
        renewal=not assessment.earning,
        counts=assessment.scoring.counts,
        sample=replace(
            sample,
            labels=sample.labels + assessment.unjudged,
            answered=sample.labels + sample.conflicts + assessment.unjudged + assessment.unsure,
            unsure=assessment.unsure,
            without_verdict=assessment.unjudged,
            left_out=dict(sorted((+left_out).items())),
            earlier_rejections=assessment.setbacks,
        ),
        sessions=[session_ref(copy.session) for copy in copies],
        files=_source_files(copies, judge),
        by=by,
        at=datetime.now(UTC),
    )


def _source_files(copies: Sequence[SessionRubric], judge: JudgeFacts) -> dict[SourceKind, str]:
    """Where `verify` will look for edits, as it opens no session."""
    names: dict[SourceKind, str] = {"rubric": copies[0].rubric.id, "judge": judge.name}
    return {
        kind: relative(path, copies[0].session.project).as_posix()
        for copy in reversed(copies)
        for kind, name in names.items()
        if (path := source_file(copy.session, kind, name))
    }


def _is_news(current: Standing, decision: Decision, assessment: Assessment) -> bool:
    """Calibrating again with nothing changed is no new attempt."""
    if not (last := current.decision) or current.state != decision.outcome:
        return True
    if (last.counts, last.scope, last.policy) != (decision.counts, decision.scope, decision.policy):
        return True
    before, after = current.expires_at, assessment.expires_at
    is_later = before is not None and after is not None and after.date() > before.date()
    is_from_record = last.texts is not None  # it names no reviewer and no file
    is_signed = decision.by not in (None, last.by)
    return decision.outcome == "certified" and (is_later or is_from_record or is_signed)


def _with_judge(
    sessions: Sequence[Session], rubric: Rubric, name: str | None
) -> list[SessionRubric]:
    copies = rubric_copies(sessions, rubric)
    return [copy for copy in copies if (name in named_judges(copy) if name else named_judges(copy))]


def checked_judge(sessions: Sequence[Session], wanted: SessionRubric, name: str | None) -> Judge:
    """The judge that the name means, once sure that the sessions and files agree on it all."""
    for session in sessions:
        _refuse_other_rubric(session, wanted)
    judged = _with_judge(sessions, wanted.rubric, name) or [wanted]
    judge, *others = [pick_judge(copy, name).judge for copy in judged]
    for copy, other in zip(judged[1:], others, strict=True):
        if other.fingerprint != judge.fingerprint:
            raise InputError(
                f"its judge '{other.name}' is not the same as '{judge.name}' "
                f"in {judged[0].session.name}.",
                "Get verdicts from one revision of the judge for every session, with "
                "`gradetui judge SESSION --judge FILE --labelled` or `gradetui import verdicts`.",
                file=copy.session.path,
            )
    first, facts = sessions[0], JudgeFacts.of(judge)
    if changed := changed_judge(facts, wanted.rubric, sessions, [first.project]):
        command = command_line("judge", first.name, "--judge", changed.path, "--labelled")
        raise InputError(changed.reason, f"Get its verdicts first: {command}")
    return judge


def _refuse_other_rubric(session: Session, wanted: SessionRubric) -> None:
    rubric, origin = wanted.rubric, wanted.session.name
    if (copy := rubric_by_wording(session, rubric)) is None:
        raise InputError(
            f"it lacks rubric '{rubric.id}' as {origin} words it.",
            "Name only sessions that ask the same question with the same guidance.",
            file=session.path,
        )
    if (copy.rubric.calibration, copy.rubric.applies_to) != (rubric.calibration, rubric.applies_to):
        raise InputError(
            f"its '{rubric.id}' has other calibration settings or applies_to than {origin}.",
            "Bring the same rubric file into both with `gradetui import rubric`.",
            file=session.path,
        )
    if changed := changed_rubric(session, copy.rubric):
        command = command_line("import", "rubric", session.name, changed.path)
        raise InputError(changed.reason, f"Bring it in first: {command}")


def _checked_out_path(out: str | Path | None) -> Path | None:
    if out and Path(out).exists():
        try:
            read_record(Path(out))
        except NotARecord:
            cause = "it exists, and is not a record."
            raise InputError(cause, "Choose another path for --out.", file=out) from None
    return Path(out) if out else None
