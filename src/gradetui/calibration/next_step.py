"""What a session needs next, as one command and the reason for it.

`rubric_step` picks by the judge's outcome. Under it, the first piece of advice that applies wins,
and a function that may return None is one such piece.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace

from gradetui.calibration.rubric_state import JudgeState, RubricState, rubric_states
from gradetui.errors import GradetuiError
from gradetui.judging.source_files import find_source
from gradetui.labelling.packs.sending import SentPack, packs_out, sent_packs
from gradetui.labelling.target import LabelTarget, session_judges, target_for_new_judge
from gradetui.ledger import rules
from gradetui.ledger.diagnosis import Diagnosis
from gradetui.ledger.labels import SessionRef
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.session_steps import session_ref
from gradetui.ledger.standing import sealed_labels
from gradetui.model.files import next_free_name
from gradetui.model.labels import Queue
from gradetui.model.project import relative
from gradetui.model.text import command_line, plural
from gradetui.model.verdicts import same_model
from gradetui.store.cards import coverage
from gradetui.store.connect import open_session, session_path
from gradetui.store.rubric_edits import has_answers_to_reconfirm
from gradetui.store.rubrics import SessionRubric, active_rubrics
from gradetui.store.session import Session
from gradetui.store.tallies import cards_by_model, cards_wanting_labels, unjudged_models
from gradetui.store.verdicts import all_judges
from gradetui.ui.output import Alternative, NextStep, SessionNext, StepKind

_USUAL_JUDGE = "claude.yaml"  # the one that `init` writes
_VERDICTS_A_LABEL = 2  # judged ahead, so that a sitting that runs long is still covered
_COVER_ALL_RUBRICS = {"init", "judge", "calibrate", "label", "pack", "merge", "resolve"}
_RARE_FAILS = 0.08  # a share under which it is quicker to add known ones


def step_after(command: SessionNext) -> NextStep:
    """For a command whose work is saved, and which must not fail now."""
    step = _step_of_sessions(command)
    if not command.blind or not step.command:
        return step
    is_neutral = command.to_gate or step.command[0] in ("calibrate", "label", "resolve", "status")
    if is_neutral and {"--judge", "--where", "--second-look"}.isdisjoint(step.command):
        return NextStep(step.step, "", step.command)
    return NextStep("status", "", ["status", str(command.session)])


def _step_of_sessions(command: SessionNext) -> NextStep:
    names = {session_path(name).resolve(): name for name in (command.session, *command.others)}
    try:
        with ExitStack() as stack:
            sessions = [stack.enter_context(open_session(name)) for name in names.values()]
            if command.to_gate:
                return NextStep("gate", "", _gate_words(sessions[0]))
            return next_step(sessions[0], rubric_states(sessions), command.rubric, command.judge)
    except GradetuiError:  # `status` will report it
        is_lost = not session_path(command.session).is_file()
        return NextStep("status", "", ["status", "SESSION" if is_lost else str(command.session)])


def next_step(
    session: Session,
    states: Sequence[RubricState],
    rubric: str | None = None,
    judge: str | None = None,
) -> NextStep:
    """The step of the rubric in hand until that is done, and then the most pressing of any."""
    if not states:
        why = "It has no rubric yet. Read some outputs to find what to ask."
        return NextStep("explore", why, ["explore", session.name])
    steps = {state.rubric.id: rubric_step(state, state.judge(judge)) for state in states}
    if rubric is None or rubric not in steps or steps[rubric].step == "gate":
        rubric = min(steps, key=lambda name: get_args(StepKind).index(steps[name].step))
    step = steps[rubric]
    if len(steps) == 1 or step.step in ("gate", "send back"):
        return step
    commands = {tuple(_without(each.command, "--rubric", "--coming")) for each in steps.values()}
    if len(commands) == 1 and _COVER_ALL_RUBRICS.intersection(step.command[:1]):
        # One command serves them all, so it asks for as much as any of them needs.
        rubric = max(steps, key=lambda name: steps[name].labels)
        step = replace(steps[rubric], command=_without(steps[rubric].command, "--rubric"))
        if step.instead:
            step.instead.command = _without(step.instead.command, "--rubric")
        if len({each.why for each in steps.values()}) == 1:
            return step
    return replace(step, why=f"On {rubric}: {step.why}") if step.why else step


def rubric_step(
    state: RubricState, judge: JudgeState | None, *, in_review: bool = False
) -> NextStep:
    """`in_review` says that the lead has just been reading, so it is time to revise."""
    session = state.session
    if session.is_pack:
        if cards_wanting_labels(state.copies[0]):
            return NextStep("label", "", ["label", session.name])
        return NextStep("send back", f"send {session.name} back to whoever gave it to you", [])
    if changed := state.changed_file:
        words = ["import", "rubric", session.name, str(changed.path)]
        return NextStep("update rubric", changed.reason, words)
    if judge is None:
        return _with_no_judge(state)
    if changed := judge.changed_file:
        return verdicts_step(judge, changed.reason)
    if judge.is_tested_model and judge.outcome != "certified":
        why = (
            f"Judge '{judge.name}' is {judge.facts.model}, which wrote these outputs. A model "
            "cannot be certified on its own outputs: use another model as the judge."
        )
        return NextStep("revise", why, ["judge", session.name, "--judge", "judges/OTHER.yaml"])
    if judge.outcome == "certified":
        return _renewal_here(judge) or _toward_gate(judge)
    if judge.outcome in ("rejected", "revoked"):
        step = _after_failure(judge, in_review)
        return replace(step, why=_joined(_failure_news(judge), step.why))
    onward = _toward_decision(judge)
    if (in_review or judge.facts.kind == "llm") and _falls_short_in_practice(judge):
        why = "It falls short on the opened labels, so it would probably be rejected."
        instead = Alternative("Or, if it is those labels that are wrong:", onward.command)
        return replace(_revise_step(judge, why), instead=instead if onward.command else None)
    return onward


def _failure_news(judge: JudgeState) -> str:
    """Any command that brings labels can revoke a judge, and says nothing else of it."""
    if judge.outcome == "revoked":
        return f"Judge '{judge.name}' is revoked."
    if judge.assessment.outcome == "insufficient":
        return f"Judge '{judge.name}' stays rejected while the new evidence is insufficient."
    return ""


def _falls_short_in_practice(judge: JudgeState) -> bool:
    cells = Counter[Any](judge.on_opened().values())
    shortfalls = rules.shortfalls(cells, judge.state.rubric.calibration)
    return cells.total() >= rules.CLASS_SIZE and bool(shortfalls)


# Before a decision.


def _with_no_judge(state: RubricState) -> NextStep:
    """Verdicts are cheaper than people, so they come first wherever it is plain whose to get."""
    files = sorted(map(relative, (state.session.project / "judges").glob("*.y*ml")))
    target = state.target(None)
    if target.counted < state.rubric.calibration.min_labels:
        if len(files) == 1 and target.more and not _packs_out(state, "sample"):
            return _judge_ahead(state.copies[0], files[0], target)
        return _labels_step(state, target)
    if not files:
        return NextStep("judge", "There is no judge yet.", ["init", state.session.name])
    usual = [file for file in files if file.name == _USUAL_JUDGE] or files
    file = usual[0] if len(usual) == 1 else "judges/JUDGE.yaml"
    words = ["judge", *picking(state.copies[0]), "--judge", str(file), "--labelled"]
    return NextStep("judge", "", words)


def _toward_decision(judge: JudgeState) -> NextStep:
    state, assessment = judge.state, judge.assessment
    target, policy = state.target(judge), state.rubric.calibration
    if assessment.unjudged and target.counted >= policy.min_labels:
        why = f"Judge '{judge.name}' has no verdict on {plural(assessment.unjudged, 'label')}."
        return verdicts_step(judge, why)
    if not state.judges and not judge.file:  # the sessions must have its verdicts to name it
        return verdicts_step(judge, "")
    if assessment.outcome != "insufficient":
        if assessment.earning and state.label_counts["conflict"]:
            return _resolve_step(state)
        # A newer session may hold known failures, which it must not be spared.
        newer = session_ref(state.session).created_at
        return _judge_elsewhere(judge, since=newer) or _calibrate_step(judge)
    if assessment.need == "verdicts" and (step := _fresh_verdicts_step(judge)):
        return step
    if assessment.need == "second look" and judge.second_look.texts:
        return _second_look_step(judge)
    if assessment.need in ("unsure", "conflicts", "second look") and (step := _settle_step(judge)):
        return step
    if step := _judge_elsewhere(judge):
        return step
    home = None if target.left else _main_session(judge)
    if home and home not in [session.name for session in state.sessions]:
        return NextStep("status", f"Most of its labels are in {home}.", ["status", home])
    if judge.file and not _packs_out(state, "sample"):
        for copy in state.copies:
            if _count_unjudged(copy, judge.facts, coming=target.more) > target.more / 2:
                return _judge_ahead(copy, judge.file, target)
    return _labels_step(state, target)


def _judge_elsewhere(judge: JudgeState, since: datetime | None = None) -> NextStep | None:
    """Get its verdicts in the session with the most sealed labels, of those it has not judged."""
    state, scoring = judge.state, judge.assessment.scoring
    if not judge.file or scoring.labels.keys() <= scoring.verdicts.keys():
        return None
    judged = {label.session for label, _ in scoring.groups}
    waiting = Counter(
        label.session
        for text, label in sealed_labels(state.evidence).items()
        if label.session not in judged and text not in state.labels
        if since is None or label.session.created_at > since
    )
    if name := _largest_at_hand(state, waiting):
        why = f"The labels in {name} count too, once it has judged them."
        return verdicts_step(judge, why, name)
    return None


def _main_session(judge: JudgeState, judged_by: datetime | None = None) -> str | None:
    """The session that holds most of its labels, or most of those judged by that time."""
    held = Counter[SessionRef]()
    for (label, judged), (_, n) in judge.assessment.scoring.groups.items():
        if judged_by is None or (judged and judged.at <= judged_by):
            held[label.session] += n
    return _largest_at_hand(judge.state, held)


def _largest_at_hand(state: RubricState, sessions: Counter[SessionRef]) -> str | None:
    """The name of the session with the highest count, of those on this machine."""
    names = (state.name_of(session) for session, _ in sessions.most_common())
    return next(filter(None, names), None)


def _judge_ahead(copy: SessionRubric, file: Path, target: LabelTarget) -> NextStep:
    coming = min(_VERDICTS_A_LABEL * target.more, target.left)
    why = (
        f"It should take about {plural(target.needed, 'more label')}. Have the judge go first, so "
        "that the expert can stop as soon as there are enough."
    )
    if target.needed > target.left:
        why += f" Only {plural(target.left, 'item is', 'items are')} left, so add outputs."
    words = ["judge", *picking(copy), "--judge", str(file), "--coming", str(coming)]
    return NextStep("judge", why, words, labels=target.more)


def verdicts_step(judge: JudgeState, why: str, name: str = "", version: str = "") -> NextStep:
    """Get its verdicts in the named session, or else the first that has labels with none."""
    state = judge.state
    lacking = (copy for copy in state.copies if _count_unjudged(copy, judge.facts))
    first, *rubric = picking(next(lacking, state.copies[0]))
    first = name or first
    if judge.facts.kind == "imported":
        words = ["import", "verdicts", first, "FILE", *rubric, *_import_options(judge, version)]
    else:
        file = str(judge.file or f"judges/{judge.name}.yaml")
        words = ["judge", first, *rubric, "--judge", file, "--labelled"]
    return NextStep("judge", why, words)


def _import_options(judge: JudgeState, version: str) -> list[str]:
    """The options that make imported verdicts this judge's. The ledger knows only which it had."""
    stored = (all_judges(copy).get(judge.fingerprint) for copy in judge.state.copies)
    parts = next((known.judge.parts for known in stored if known), None)
    if parts is None:
        parts = {part: part.upper() for part in ("version", "pass_if") if part in judge.facts.parts}
    options = [
        ("--judge", judge.name),
        ("--model", judge.facts.model),
        ("--judge-version", version or parts.get("version")),
        ("--pass-if", parts.get("pass_if")),
        *(("--word", f"{word}={meaning}") for word, meaning in parts.get("words", {}).items()),
    ]
    return [str(word) for option in options if option[1] for word in option]


def _count_unjudged(copy: SessionRubric, judge: JudgeFacts, coming: int | None = None) -> int:
    models = unjudged_models(copy, judge.fingerprint, coming)
    return sum(not same_model(model, judge.model) for model in models)


def _calibrate_step(judge: JudgeState, why: str = "") -> NextStep:
    """It names only sessions in which the judge's name means this revision."""
    state = judge.state
    copies = [copy for copy in state.copies if judge.facts in session_judges([copy])]
    if not copies:
        return verdicts_step(judge, why)
    first, *rubric = picking(copies[0])
    others = [copy.session.name for copy in copies[1:]]
    return NextStep("calibrate", why, ["calibrate", first, *others, *rubric, *_judge_option(judge)])


def _judge_option(judge: JudgeState) -> list[str]:
    names = {known.name for known in judge.state.evidence.judges.values()}
    names.update(known.name for known in judge.state.judges)
    return ["--judge", judge.name] if len(names) > 1 else []


# Asking people.


def _labels_step(state: RubricState, target: LabelTarget) -> NextStep:
    session, unsettled = state.session, state.label_counts
    if not target.left:
        if unsettled["conflict"] or unsettled["unsure"]:
            return _resolve_step(state)
        if session.setting("replayed") and coverage(state.copies[0]).no_output:
            return NextStep("add items", "get the missing outputs, by the same `gradetui run`", [])
        more = plural(target.needed, "more label")
        why = f"Every item is labelled. Testing a judge should take about {more}, so add outputs."
        words = ["import", "items", session.name, "FILE"]
        return NextStep("add items", why + _rare_fails_advice(state), words)
    if has_answers_to_reconfirm(state.copies[0]):
        why = "The rubric was reworded. Reviewers can keep each earlier answer with one key."
        return NextStep("label", why, ["label", *_picking_all(state), "--reconfirm"])
    labels = plural(target.more, "more label" if target.counted else "label")
    why = f"Ask an expert for about {labels}."
    if target.needed > target.left:
        why = (
            f"Ask an expert for the {plural(target.left, 'item')} still to label. "
            "A judge may need more outputs than that, so add any that you have first."
        )
    return _ask_step(
        state, _picking_all(state), "sample", why + _rare_fails_advice(state), target.more
    )


def _rare_fails_advice(state: RubricState) -> str:
    fails = state.label_counts["fail"]
    labels = fails + state.label_counts["pass"]
    is_rare = fails < min(rules.CLASS_SIZE, _RARE_FAILS * labels)
    if labels < state.rubric.calibration.min_labels or not is_rare:
        return ""
    name = state.session.name
    known = f"{Path(name).stem}-known"
    new = command_line("new", known, "FAILURES.csv", "--like", name)
    return (
        f" People failed only {fails} of {labels:,}, so it is quicker to add about 15 outputs "
        f"that you know to fail:\n  {new}\n  {command_line('label', name, known)}"
    )


def _ask_step(
    state: RubricState, where: list[str], queue: Queue, why: str, labels: int
) -> NextStep:
    """Ask for labels in the way that the last ones came: in the terminal, or in a pack."""
    kind: StepKind = "label" if queue == "sample" else "second look"
    if out := _packs_out(state, queue):
        return _merge_step(state, kind, out[0])
    words = where if queue == "sample" else [*where, f"--{queue}"]
    pack = _pack_words(state, words, same_reviewer=queue == "sample")
    if _last_pack_back(state):
        return NextStep(kind, why, pack, labels=labels)
    instead = Alternative("If they have no terminal, send a page that opens in any browser:", pack)
    return NextStep(kind, why, ["label", *words], instead, labels)


def _pack_words(state: RubricState, words: list[str], *, same_reviewer: bool = False) -> list[str]:
    """Like the last pack that came back, in a file that does not exist yet."""
    reviewer, file = "NAME", Path("pack.html")
    if (last := _last_pack_back(state)) and same_reviewer:
        reviewer, file = last.reviewer, next_free_name(last.file)
    elif last:
        file = file.with_suffix(last.file.suffix)
    out = next_free_name(file) if file.exists() else file
    return ["pack", *words, "--reviewer", reviewer, "--out", str(out)]


def _last_pack_back(state: RubricState) -> SentPack | None:
    newest_first = reversed(sent_packs(state.session, state.rubric))
    return next((sent for sent in newest_first if sent.is_back), None)


def _merge_step(state: RubricState, kind: StepKind, sent: SentPack) -> NextStep:
    why = f"{sent.reviewer} has {sent.file}. Merge the answers when they are back."
    return NextStep(kind, why, ["merge", state.session.name, sent.returns_as])


def _packs_out(state: RubricState, queue: Queue) -> list[SentPack]:
    return [sent for sent in packs_out(state.session, state.rubric) if sent.queue == queue]


def _resolve_step(state: RubricState, why: str = "", others: Iterable[str] = ()) -> NextStep:
    counts = state.label_counts
    if counts["conflict"] and (out := _packs_out(state, "second-look")):
        return _merge_step(state, "resolve", out[0])
    what = "tied or unsure" if counts["unsure"] else "tied"
    unsettled = counts["conflict"] + counts["unsure"]
    ask = (
        f"People are {what} on {plural(unsettled, 'item') if unsettled else 'some items'}. Have "
        "a third person decide, or one of them on another day."
    )
    where, instead = _picking_all(state, others), None
    if counts["conflict"] and state.judges and (judge := state.judge()):
        pack = _pack_words(state, [*where, *_judge_option(judge), "--second-look"])
        instead = Alternative("If they have no terminal, a second-look pack holds the ties:", pack)
    return NextStep("resolve", _joined(why, ask), ["resolve", *where], instead)


def _settle_step(judge: JudgeState, why: str = "") -> NextStep | None:
    """Resolve the conflicts among the labels that score a judge, wherever they were given."""
    state, scoring = judge.state, judge.assessment.scoring
    sessions = {label.session for label, _ in scoring.groups if label.final == "conflict"}
    names = _session_names(state, sessions)
    is_too_unsure = judge.assessment.need == "unsure" and state.label_counts["unsure"]
    if names or state.label_counts["conflict"] or is_too_unsure:
        return _resolve_step(state, why, names)
    return None


def _second_look_step(judge: JudgeState, why: str = "") -> NextStep:
    state, look = judge.state, judge.second_look
    where = [*_picking_all(state, _session_names(state, look.sessions)), *_judge_option(judge)]
    labels = plural(len(look.texts), "label")
    ask = f"A second look takes {labels}, from another person or on another day."
    return _ask_step(state, where, "second-look", _joined(why, ask), len(look.texts))


# After a rejection or a revocation.


def _after_failure(judge: JudgeState, in_review: bool) -> NextStep:
    """The labels are checked first, then the question, and only then is the judge revised."""
    assessment, diagnosis = judge.assessment, judge.diagnosis
    if assessment.outcome == "certified":
        return _calibrate_step(judge, "There are more labels than it was decided on.")
    assert diagnosis
    look, cause, why = judge.second_look, diagnosis.cause, diagnosis.reason
    if look.texts and (_second_look_is_begun(judge) or assessment.need == "second look"):
        return _second_look_step(judge)
    if look.texts and (cause == "labels" or (look.could_reverse and cause != "question")):
        return _check_labels_step(judge, diagnosis)
    if _ties_could_save(judge) and (step := _settle_step(judge, why if cause else "")):
        return step
    if step := _more_agreements_step(judge):
        return step
    has_read_misses = _has_opened_miss(judge)
    if cause is None and not has_read_misses:
        why += " Reading the disagreements is the cheapest way to find out."
    can_open = not has_read_misses and _has_sealed_miss(judge)
    step = open_step(judge, why) if can_open else _revise_step(judge, why)
    if cause == "question":
        instead = Alternative("Or leave the question, and work on the judge:", step.command)
        return replace(_clarify_step(judge.state, why, in_review), instead=instead)
    return step


def _check_labels_step(judge: JudgeState, diagnosis: Diagnosis) -> NextStep:
    if _has_opened_miss(judge):  # the lead has chosen to read its misses first
        command = _second_look_step(judge).command
        instead = Alternative("Or, if it is the labels that are wrong:", command)
        return replace(_revise_step(judge, ""), instead=instead)
    advice = {
        "labels": "If they are wrong wholesale, see `calibrate --withdraw`.",
        None: "Checking the labels is the cheapest way to find out, and could reverse it.",
    }
    return _second_look_step(judge, _joined(diagnosis.reason, advice.get(diagnosis.cause)))


def _more_agreements_step(judge: JudgeState) -> NextStep | None:
    """For a second look that has cleared the judge, and ran out as some sessions are lost."""
    state, pairs = judge.state, judge.assessment.scoring.tally
    policy = state.rubric.calibration
    if rules.decide(pairs, policy).need != "second look" or rules.is_even_handed(pairs, policy):
        return None
    why = "Its second look must cover more agreements, and no more are in the sessions here."
    if judge.assessment.unjudged:
        return verdicts_step(judge, why)
    looked, _ = rules.looked_again(pairs, agreed=True)
    left = sum(map(cards_wanting_labels, state.copies))
    step = _labels_step(state, LabelTarget(pairs.total(), policy.min_labels - looked, left))
    return replace(step, why=f"{why} {step.why}")


def _ties_could_save(judge: JudgeState) -> bool:
    """Whether it would escape rejection if every tie went its way."""
    hoped: rules.Pairs = Counter()
    for pair, n in judge.assessment.scoring.tally.items():
        if pair.final == "conflict" and pair.verdict != "unknown":
            pair = pair._replace(final=pair.verdict, looked_again=True)
        hoped[pair] += n
    ruling = rules.decide(hoped, judge.state.rubric.calibration, unsure=judge.assessment.unsure)
    return ruling.outcome != "rejected"


def _second_look_is_begun(judge: JudgeState) -> bool:
    """Whether a second look has started since the rejection. It counts only once finished."""
    labels = (label for label, _ in judge.standing.scoring.groups)
    votes = (vote for label in labels for vote in label.votes)
    looks = (vote.step for vote in votes if vote.queue == "second-look")
    return judge.outcome == "rejected" and max(looks, default=-1) > judge.standing.step


def _has_opened_miss(judge: JudgeState) -> bool:
    return any(row.miss for row in judge.on_opened().values())


def _has_sealed_miss(judge: JudgeState) -> bool:
    sealed = filter(None, map(judge.standing.scoring.pairs.get, judge.state.sealed))
    return any(pair.final != pair.verdict for pair in sealed)


def open_step(judge: JudgeState, why: str) -> NextStep:
    state, count = judge.state, judge.labels_to_open
    cost = opening_cost(state, count)
    why = f"{why} Open {plural(count, 'label')} to read where it went wrong. {cost}"
    return NextStep("open", why, ["review", *picking(state.copies[0]), "--open", str(count)])


def opening_cost(state: RubricState, count: int) -> str:
    """What people must do before a revised judge can be decided on, once so many are opened."""
    after = target_for_new_judge(state.copies, state.evidence, state.sealed[:count])
    if after.enough:
        return f"The {after.counted:,} that stay sealed should be enough to test a revised judge."
    if after.needed > after.left:
        left = f"the {plural(after.left, 'item')} left to label" if after.left else "there are here"
        return f"Testing a revised judge may then take more outputs than {left}."
    return f"Testing a revised judge will then take about {plural(after.more, 'new label')}."


def _clarify_step(state: RubricState, why: str, in_review: bool) -> NextStep:
    if not in_review:
        why += " Read the items on which they split."
        return NextStep("revise", why, ["review", *picking(state.copies[0])])
    file = find_source("rubric", state.rubric.id, state.sessions, [state.session.project])
    file = file or Path("rubrics", f"{state.rubric.id}.yaml")
    why = f"{why} Say in the guidance of {file} how to answer the items on which they split."
    return NextStep("update rubric", why, ["import", "rubric", state.session.name, str(file)])


def _revise_step(judge: JudgeState, why: str) -> NextStep:
    parts, file = judge.facts.parts, judge.file
    align = ["align", *picking(judge.state.copies[0]), "--judge"]
    has_read_misses = _has_opened_miss(judge)
    if has_read_misses and file and (judge.facts.kind == "llm" or "threshold" in parts):
        advice, words = "Have it learn from the opened labels.", [*align, str(file)]
    elif has_read_misses and "pass_if" in parts:
        advice, words = "Fit its cut-off to the opened labels.", [*align, judge.name]
    else:
        advice = "Revise the judge, then get its verdicts."
        words = verdicts_step(judge, why, version="NEW").command
    return NextStep("revise", _joined(why, advice), words)


# With a certificate.


def _renewal_here(judge: JudgeState) -> NextStep | None:
    """A release's session is not held up for new verdicts while the certificate lasts."""
    current = judge.standing
    if not (current.renewal_due and current.expires_at):
        return None
    why, renewed = " ".join(current.warnings), judge.assessment.expires_at
    if renewed and renewed.date() > current.expires_at.date() and not judge.assessment.need:
        return _calibrate_step(judge, "Its new verdicts can renew the certificate.")
    step = _fresh_verdicts_step(judge)
    return replace(step, why=why) if step and _earned_here(judge) else None


def _fresh_verdicts_step(judge: JudgeState) -> NextStep | None:
    """In the session that holds the most labels whose verdicts are due to be asked for again."""
    policy = judge.state.rubric.calibration
    due = datetime.now(UTC) - timedelta(days=policy.valid_days) + rules.renewal_window(policy)
    if name := _main_session(judge, due):
        why = "Its verdicts are too old. New ones are enough: it needs no new labels."
        return verdicts_step(judge, why, name)
    return None


def _earned_here(judge: JudgeState) -> bool:
    """Whether this is the session that certified it, and so probably no release."""
    uuid = judge.state.session.settings.uuid
    labels = judge.decided_on.groups if judge.decided_on else {}
    return any(label.session.uuid == uuid for label, _ in labels)


def _toward_gate(judge: JudgeState) -> NextStep:
    state, session, why = judge.state, judge.state.session, " ".join(judge.standing.warnings)
    if not (session.project / "criteria.yaml").exists():
        return NextStep("gate", "Now write what a release must meet.", ["init", session.name])
    gate = _gate_words(session)
    if _count_unjudged(state.copies[0], judge.facts, coming=cards_wanting_labels(state.copies[0])):
        if judge.file is None and not _earned_here(judge):
            why = f"Judge '{judge.name}' is certified, and lacks verdicts here."
            return verdicts_step(judge, why)
        gate += ["--run-judges"] if judge.file else []
    if _earned_here(judge):
        why = f"Judge '{judge.name}' is certified. Now bring in the outputs that you want to ship."
        instead = Alternative("If they are the ones here:", gate)
        return NextStep("gate", why, ["new", "RELEASE", "FILE", "--like", session.name], instead)
    # Any command that brings labels spends the budget, and is silent on it.
    if any(pair.final != pair.verdict for pair in judge.later_pairs):
        why = _joined(
            f"Judge '{judge.name}' still counts.", judge.since_certified, judge.budget, why
        )
    return NextStep("gate", why, gate)


def _gate_words(session: Session) -> list[str]:
    """The gate takes one model's outputs at a time."""
    models = {model for copy in active_rubrics(session) for model in cards_by_model(copy)}
    named = sorted(filter(None, models))
    where = ["--where", f"model={named[0]}"] if len(named) > 1 else []
    return ["gate", str(relative(session.project / "criteria.yaml")), session.name, *where]


# The words of reasons and commands.


def _joined(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))


def _without(words: list[str], *options: str) -> list[str]:
    """A command, less these options and their values."""
    pairs = pairwise(["", *words])
    return [word for before, word in pairs if word not in options and before not in options]


def picking(session_rubric: SessionRubric) -> list[str]:
    """The words that pick this session and rubric."""
    session = session_rubric.session
    if len(active_rubrics(session)) > 1:
        return [session.name, "--rubric", session_rubric.rubric.id]
    return [session.name]


def _picking_all(state: RubricState, others: Iterable[str] = ()) -> list[str]:
    names = dict.fromkeys([*(session.name for session in state.sessions), *others])
    return [*names, *picking(state.copies[0])[1:]]


def _session_names(state: RubricState, sessions: Iterable[SessionRef]) -> list[str]:
    return sorted(filter(None, map(state.name_of, sessions)))
