"""The next step on a session's way to a certificate, as one command."""

import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Literal

from msgspec import Struct

from gradetui.calibration.certificates import Certificates, Verification
from gradetui.calibration.judge_status import JudgeState, RubricState
from gradetui.errors import GradetuiError, InputError
from gradetui.judging.source_files import changed_judge, changed_rubric, find_source
from gradetui.labelling.packs.sending import packs_out, sent_packs
from gradetui.labelling.queue import RubricCards
from gradetui.ledger.pooling import PooledSession
from gradetui.ledger.record import JudgeFacts, Record
from gradetui.ledger.rules import SealedLabels, excess_unsure, reaches_bar
from gradetui.ledger.statistics import Counts
from gradetui.model.project import CALIBRATIONS, SESSIONS, find_project, relative
from gradetui.model.text import command_line
from gradetui.model.verdicts import Judge
from gradetui.store.cards import coverage
from gradetui.store.connect import open_session
from gradetui.store.rubric_edits import has_answers_to_reconfirm
from gradetui.store.rubrics import SessionRubric, active_rubrics, pick_rubric, rubric_by_wording
from gradetui.store.session import Session
from gradetui.store.tallies import answered_without_verdict, cards_by_model, cards_wanting_labels
from gradetui.store.verdicts import named_judges
from gradetui.ui.output import SessionNext

# The steps that a user can be sent to, each with its command. `next_step` chooses among them.

USUAL_BLOCK = 50  # of labels to open
Step = Literal[
    "explore", "label", "resolve", "add items", "update rubric", "judge", "calibrate",
    "open", "revise", "gate", "send back",
]  # fmt: skip


class NextStep(Struct):
    step: Step
    why: str
    command: list[str]  # the words after `gradetui`; none where no command does it

    def __str__(self) -> str:
        """The command to paste, or else what to do."""
        return command_line(*self.command) if self.command else self.why


def open_step(session_rubric: SessionRubric, why: str) -> NextStep:
    return NextStep("open", why, ["review", *picking(session_rubric), "--open", str(USUAL_BLOCK)])


def get_verdicts(
    session_rubric: SessionRubric, judge: Judge | JudgeFacts | None, why: str
) -> NextStep:
    if judge and judge.kind == "imported":
        name, *rubric = picking(session_rubric)
        model = ["--model", judge.model] if judge.model else []
        words = ["import", "verdicts", name, "FILE", *rubric, "--judge", judge.name, *model]
        return NextStep("judge", why, words)
    if judge:
        file = find_source(
            "judge", judge.name, [session_rubric.session], [session_rubric.session.project]
        )
    else:
        usual = relative(
            session_rubric.session.project / "judges" / "claude.yaml"
        )  # the one that `init` writes
        files = project_judge_files(session_rubric.session) or [usual]
        file = usual if usual in files else files[0] if len(files) == 1 else None
    named = str(file or f"judges/{judge.name if judge else 'JUDGE'}.yaml")
    return NextStep(
        "judge", why, ["judge", *picking(session_rubric), "--judge", named, "--labelled"]
    )


def another_judge_step(session: Session, judge: Judge) -> NextStep:
    why = (
        f"Judge '{judge.name}' is {judge.model}, which wrote these outputs. A model cannot be "
        "certified on its own outputs, and more labels cannot help: use another model as the judge."
    )
    return NextStep("revise", why, ["judge", session.name, "--judge", "judges/OTHER.yaml"])


def update_rubric_step(session: Session, path: Path, why: str) -> NextStep:
    return NextStep("update rubric", why, ["import", "rubric", session.name, str(path)])


def gate_step(session: Session) -> NextStep:
    if not (session.project / "criteria.yaml").exists():
        why = "Its certificate counts. Now write what a release must meet."
        return NextStep("gate", why, ["init", session.name])
    why = "Its certificate counts."
    if _one_model(session):
        why += " Several models wrote these outputs, and the gate takes one at a time."
    return NextStep("gate", why, gate_words(session))


def gate_words(session: Session, criteria: Path | None = None) -> list[str]:
    criteria = criteria or relative(session.project / "criteria.yaml")
    return ["gate", str(criteria), session.name, *_one_model(session)]


def _one_model(session: Session) -> list[str]:
    """The option that picks the first model, where the gate would refuse a mix."""
    models = {model for one in active_rubrics(session) for model in cards_by_model(one)}
    named = sorted(filter(None, models))
    return ["--where", f"model={named[0]}"] if len(named) > 1 else []


def project_judge_files(session: Session) -> list[Path]:
    return [relative(file) for file in sorted((session.project / "judges").glob("*.y*ml"))]


def revised_path(file: Path) -> Path:
    """The first free name of j-2.yaml, j-3.yaml and so on."""
    stem = re.sub(r"-[2-9]$", "", file.stem)
    paths = (file.with_stem(f"{stem}-{number}") for number in count(2))
    return next(path for path in paths if not path.exists())


def calibrate_words(
    session_rubric: SessionRubric, judge: Judge | None, pooled: Sequence[str]
) -> list[str]:
    name, *rubric = picking(session_rubric)
    choice = ["--judge", judge.name] if judge and len(named_judges(session_rubric)) > 1 else []
    return ["calibrate", *dict.fromkeys([name, *pooled]), *rubric, *choice]


def picking(session_rubric: SessionRubric) -> list[str]:
    """The words that pick this session and rubric in a command."""
    if len(active_rubrics(session_rubric.session)) > 1:
        return [session_rubric.session.name, "--rubric", session_rubric.rubric.id]
    return [session_rubric.session.name]


# How a session gets more labels: the way that it got the last ones, keeping earlier work.


def label_step(session_rubric: SessionRubric, why: str) -> NextStep:
    where = picking(session_rubric)
    if step := _workbook_step(session_rubric, why):
        return step
    if has_answers_to_reconfirm(session_rubric):
        why = "The rubric was reworded. Reviewers can keep each earlier answer with one key."
        return NextStep("label", why, ["label", *where, "--reconfirm"])
    return NextStep("label", why, ["label", *where])


def _workbook_step(session_rubric: SessionRubric, why: str) -> NextStep | None:
    """Merge a workbook that is out, or send the last expert another."""
    session, rubric = session_rubric.session, session_rubric.rubric
    for sent in packs_out(session, rubric):
        why = f"{sent.reviewer} has {sent.file}. Merge it when it is back."
        return NextStep("label", why, ["merge", session.name, sent.returns_as])
    for sent in reversed(sent_packs(session, rubric)):
        if sent.is_back and RubricCards(session_rubric).to_pack(sent.reviewer, "needed"):
            options = ["--reviewer", sent.reviewer, "--out", str(revised_path(sent.file))]
            return NextStep("label", why, ["pack", *picking(session_rubric), *options])
    return None


# What to do next with a session, as one command. Every command that says so asks here.


def next_step(session: Session, states: Sequence[RubricState] | None = None) -> NextStep:
    """The step of the first rubric that is not finished."""
    if states is None:
        certificates = Certificates(session.project / CALIBRATIONS, [session])
        states = [RubricState(one, certificates) for one in active_rubrics(session)]
    if not states:
        why = "It has no rubric yet. Read some outputs to find what to ask."
        return NextStep("explore", why, ["explore", session.name])
    steps = [rubric_step(state) for state in states]
    return next((one for one in steps if one.step not in ("gate", "send back")), steps[0])


def next_command(wanted: SessionNext) -> str:
    """The Next line for a command whose work is saved, and which must not fail now."""
    try:
        with ExitStack() as stack:
            names = [wanted.session, *wanted.others]
            sessions = [stack.enter_context(open_session(name)) for name in names]
            if wanted.to_gate:
                return command_line(*gate_words(sessions[0]))
            if wanted.others:
                return after_labelling_together(sessions, wanted.rubric)
            return str(next_step(sessions[0]))
    except GradetuiError:  # `status` will report it
        return command_line("status", wanted.session)


def after_approval(criteria: Path) -> str:
    """The gate, on the project's session if it has only one."""
    project = relative(find_project(criteria))
    files = list((project / SESSIONS).glob("*.db"))
    words = ["gate", str(criteria), "RUN"]
    if len(files) == 1:
        name = files[0].stem if project == Path() else files[0]
        with suppress(GradetuiError), open_session(name) as session:
            words = gate_words(session, criteria)
    return command_line(*words)


def rubric_step(
    state: RubricState, chosen: JudgeState | None = None, practice: Counts | None = None
) -> NextStep:
    """For the chosen judge, or else the most promising. `practice` is its practice score."""
    session, labels = state.session, state.labels
    if session.is_pack:
        if labels.wanting_labels:
            return NextStep("label", "Some items are still to grade.", ["label", session.name])
        return NextStep("send back", f"send {session.name} back to whoever gave it to you", [])
    if changed := state.changed_file:
        return update_rubric_step(session, changed.path, changed.reason)
    judges = [one for one in state.judges if one.judge.kind != "check"]
    judge = chosen or min(judges, key=_promise, default=None)
    if judge and (step := _judge_step(judge, practice)):
        return step
    if not (judge or labels.answers) and (step := _use_certified_judge(state)):
        return step
    if step := _labelling_step(state, judge.usable_labels if judge else labels.sealed):
        return step
    if judge is None and not project_judge_files(session):
        return NextStep("judge", "There is no judge yet.", ["init", session.name])
    if judge is None:
        return get_verdicts(state.session_rubric, None, "There are no verdicts yet.")
    if judge.labelled_without_verdict:
        return get_verdicts(state.session_rubric, judge.judge, "Some labels have no verdict.")
    return NextStep(
        "calibrate", "The labels and verdicts are in. Decide on the judge.", _calibrate(judge)
    )


def _use_certified_judge(state: RubricState) -> NextStep | None:
    """A later run needs no labels where the project already has a judge for its rubric."""
    session, rubric, certificates = state.session, state.session_rubric.rubric, state.certificates
    for filed in certificates.history.filed:
        record, judge = filed.record, filed.record.judge
        if record.outcome != "certified" or record.rubric.wording_key != rubric.wording_key:
            continue
        if not certificates.check_record(filed, rubric, judge).valid:
            continue
        if judge.kind == "imported":
            why = f"Judge '{judge.name}' is certified, and has no verdicts here yet."
            return get_verdicts(state.session_rubric, judge, why)
        why = f"Judge '{judge.name}' is certified, so the gate can ask it."
        return NextStep("gate", why, [*gate_words(session), "--run-judges"])
    return None


def _promise(judge: JudgeState) -> tuple[int, int]:
    """A judge that counts comes first, and one that has failed last. Then the newest."""
    rank = {"certified": 0, "rejected": 2, "revoked": 3}.get(judge.verification.state, 1)
    return 4 if judge.is_tested_model else rank, -judge.stored_judge.key


def _judge_step(judge: JudgeState, practice: Counts | None) -> NextStep | None:
    """The step where the judge's own state decides it, whatever people have still to label."""
    state, verification = judge.rubric, judge.verification
    session, where = state.session, picking(state.session_rubric)
    if changed := judge.changed_file:
        return get_verdicts(state.session_rubric, judge.judge, changed.reason)
    if judge.is_tested_model:
        return another_judge_step(session, judge.judge)
    if verification.state == "certified":
        if judge.newer_labels and state.session.name in verification.sessions:
            if judge.labelled_without_verdict:
                return get_verdicts(state.session_rubric, judge.judge, "It has newer labels.")
            return NextStep("calibrate", "Decide again, with the newer labels.", _calibrate(judge))
        return gate_step(session)
    if verification.state == "revoked":
        return NextStep("revise", "It failed its spot checks. Revise it.", ["review", *where])
    if verification.state == "rejected" and not judge.newer_labels:
        return _revise(judge)
    if verification.state == "insufficient":
        return _mend_certificate(judge)
    if practice and not reaches_bar(
        practice.agree, practice.n, state.session_rubric.rubric.calibration
    ):
        return NextStep("revise", "It falls short even in practice.", ["review", *where])
    return None


def _revise(judge: JudgeState) -> NextStep:
    state = judge.rubric
    where = picking(state.session_rubric)
    if not state.labels.opened:
        why = (
            "Open some labels, to read where it went wrong. Those that stay sealed can then "
            "test a revised judge."
        )
        return open_step(state.session_rubric, why)
    why, parts = "Have it learn from the opened labels.", judge.judge.parts
    if judge.file and (judge.judge.kind == "llm" or "threshold" in parts):
        files = ["--judge", str(judge.file), "--out", str(revised_path(judge.file))]
        return NextStep("revise", why, ["align", *where, *files])
    if "pass_if" in parts:
        return NextStep("revise", why, ["align", *where, "--judge", judge.judge.name])
    why = "Revise the judge where it disagrees with people. Then get its verdicts."
    command = get_verdicts(state.session_rubric, judge.judge, why).command
    if judge.judge.kind == "imported":
        command += ["--judge-version", "NEW"]
    return NextStep("revise", why, command)


def _mend_certificate(judge: JudgeState) -> NextStep | None:
    state, verification = judge.rubric, judge.verification
    why = " ".join(verification.reasons)
    if state.session.name not in verification.sessions and verification.sessions:
        return after_verification(verification)
    if judge.labelled_without_verdict:
        return get_verdicts(state.session_rubric, judge.judge, why)
    if verification.remedy == "resolve" or state.labels.needs_resolving:
        return NextStep("resolve", why, ["resolve", *picking(state.session_rubric)])
    if verification.remedy == "label" and not judge.newer_labels:
        return more_labels(state.session_rubric, why)
    return NextStep("calibrate", why, _calibrate(judge))


def _labelling_step(state: RubricState, usable: SealedLabels) -> NextStep | None:
    labels, session_rubric = state.labels, state.session_rubric
    lacking = not usable.may_be_enough
    if lacking and labels.wanting_labels:
        return more_labels(session_rubric, usable.words())
    if labels.needs_resolving or (lacking and labels.consensus.unsure):
        why = "People are split or unsure on some items."
        return NextStep("resolve", why, ["resolve", *picking(session_rubric)])
    return more_labels(session_rubric, usable.words()) if lacking else None


def more_labels(session_rubric: SessionRubric, why: str) -> NextStep:
    if cards_wanting_labels(session_rubric):
        return label_step(session_rubric, why)
    if session_rubric.session.setting("replayed") and coverage(session_rubric).no_output:
        return NextStep("add items", "get the missing outputs, by the same `gradetui run`", [])
    why = f"{why} Every item here is labelled, so add more."
    return NextStep(
        "add items", why.strip(), ["import", "items", session_rubric.session.name, "FILE"]
    )


def _calibrate(judge: JudgeState) -> list[str]:
    state = judge.rubric
    return calibrate_words(state.session_rubric, judge.judge, judge.verification.sessions)


def known_failures_route(state: RubricState) -> list[str]:
    """The commands that pool a session of known failures with this one."""
    name, *rubric = picking(state.session_rubric)
    known = f"{Path(name).stem}-known"
    judge = next((one.judge for one in state.judges if one.judge.kind != "check"), None)
    verdicts = get_verdicts(state.session_rubric, judge, "").command
    commands = [
        ["new", known, "FAILURES.csv", "--like", name],
        ["label", name, known, *rubric],
        *([] if judge or project_judge_files(state.session) else [["init", name]]),
        verdicts,
        [known if word == name else word for word in verdicts],
        ["calibrate", name, known, *rubric],
    ]
    return [command_line(*words) for words in commands]


def after_labelling_together(sessions: Sequence[Session], rubric_id: str | None) -> str:
    """All the commands up to their joint decision, as no session alone knows of the others."""
    first = pick_rubric(sessions[0], rubric_id) if rubric_id else active_rubrics(sessions[0])[0]
    copies = [(one, rubric_by_wording(one, first.rubric)) for one in sessions]
    states = [RubricState(session_rubric) for session, session_rubric in copies if session_rubric]
    judges = [one for state in states for one in state.judges if one.judge.kind != "check"]
    judge = min(judges, key=_promise).judge if judges else None
    commands = []
    for state in states:
        here = next((one for one in state.judges if one.judge == judge), None)
        if here is None or here.labelled_without_verdict:
            commands.append(get_verdicts(state.session_rubric, judge, "").command)
    commands.append(calibrate_words(first, judge, [one.name for one in sessions]))
    return " && ".join(command_line(*words) for words in commands)


def after_calibration(
    record: Record, sources: Sequence[PooledSession], judge: Judge, further: Sequence[str]
) -> NextStep:
    """`further` names other sessions whose labels the decision must take in."""
    session, session_rubric, _ = sources[0]
    sample, why = record.sample, " ".join(record.reasons)
    if record.outcome == "certified":
        return gate_step(session)
    if record.outcome == "rejected":
        return NextStep("revise", "Read where it went wrong.", ["review", *picking(session_rubric)])
    if further:
        pooled = [*(source.session.name for source in sources), *further]
        return NextStep("calibrate", why, calibrate_words(session_rubric, judge, pooled))
    if sample.left_out.get("own_model") and not sample.labels:
        return another_judge_step(session, judge)
    if sample.without_verdict:
        lacking = next((one for one in sources if _lacks_verdicts(one)), sources[0])
        return get_verdicts(lacking.session_rubric, judge, why)
    if sample.conflicts or excess_unsure(sample.unsure, sample.answered):
        return NextStep("resolve", why, ["resolve", *picking(session_rubric)])
    return more_labels(session_rubric, why)


def _lacks_verdicts(source: PooledSession) -> bool:
    _, session_rubric, judge = source
    return judge is None or bool(answered_without_verdict(session_rubric, judge))


def after_verification(
    verification: Verification, rubric_file: str | None = None, judge_file: str | None = None
) -> NextStep:
    """The step for a record, with no session in hand. The files are those it was held to."""
    why, record = " ".join(verification.reasons), verification.record
    if verification.valid:
        criteria = relative(find_project(verification.path) / "criteria.yaml")
        return NextStep("gate", "Its certificate counts.", ["gate", str(criteria), "RUN"])
    sessions = verification.sessions or ["SESSION"]
    rubric = ["--rubric", record.rubric.id] if record else []
    if verification.remedy == "revise":
        return NextStep("revise", why, ["review", sessions[0], *rubric])
    if verification.remedy in ("label", "resolve"):
        return NextStep(verification.remedy, why, [verification.remedy, sessions[0], *rubric])
    if verification.remedy == "update rubric" and rubric_file:
        return NextStep("update rubric", why, ["import", "rubric", sessions[0], rubric_file])
    if verification.remedy == "judge" and (file := judge_file or verification.judge_file):
        return NextStep("judge", why, ["judge", sessions[0], "--judge", str(file), "--labelled"])
    if verification.remedy != "calibrate":  # `status` knows the session's files
        return NextStep(verification.remedy, why, ["status", sessions[0]])
    judge = ["--judge", record.judge.name] if record else []
    return NextStep("calibrate", why, ["calibrate", *sessions, *rubric, *judge])


def refuse_changed_files(sources: Sequence[PooledSession], judge: Judge) -> None:
    """Stop with the command to run, if a rubric's or the judge's file is not what was measured."""
    for session, session_rubric, _ in sources:
        if changed := changed_rubric(session, session_rubric.rubric):
            step = update_rubric_step(session, changed.path, changed.reason)
            raise InputError(changed.reason, f"Bring it in first: {step}")
    session, session_rubric, _ = sources[0]
    sessions = [source.session for source in sources]
    if changed := changed_judge(
        JudgeFacts.of(judge), session_rubric.rubric, sessions, [session.project]
    ):
        step = get_verdicts(session_rubric, judge, changed.reason)
        raise InputError(changed.reason, f"Get its verdicts first: {step}")
