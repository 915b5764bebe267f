"""What every report of a decision says, before it is laid out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import floor
from pathlib import PurePath
from typing import NamedTuple

from rich.text import Text

from gradetui.gate.criteria import bar_text
from gradetui.gate.decision import CriterionResult, CriterionSummary, Decision, JudgeUsed, RunFacts
from gradetui.gate.falls import fell_with_labels
from gradetui.gate.outcomes import slice_key
from gradetui.gate.rules import causes_text
from gradetui.model.text import milliseconds, one_line, percent, plural, share
from gradetui.model.verdicts import Verdict
from gradetui.ui.terminal import Tone, styled

_MARKS: dict[Verdict, tuple[str, Tone]] = {
    "pass": ("✓", "good"),
    "fail": ("✗", "bad"),
    "unknown": ("?", "unsure"),
}
_PLANS = ("Monitoring", "Rollback")  # which matter most as a release goes out
NOTHING = "–"
_NAMES_SHOWN = 10
_SLICES_SHOWN = 12


class Note(NamedTuple):
    title: str
    text: str


class Grid(NamedTuple):
    head: list[str]
    rows: list[list[Text]]
    align: str  # an `r` for each column of numbers


class Section(NamedTuple):
    """A part of what is folded away, or printed only with --verbose."""

    title: str
    notes: Sequence[Note] = ()
    grid: Grid | None = None


def marked(status: Verdict, text: str) -> Text:
    mark, tone = _MARKS[status]
    return styled(f"{mark} {text}", tone)


def badge(decision: Decision) -> Text:
    return marked(decision.status, "GATE OPEN" if decision.open else "GATE CLOSED")


def subject(decision: Decision) -> str:
    run, version = decision.run, decision.criteria_file.version
    model = f" ({run.model})" if run.model else ""
    return f"{run.title}{model} under criteria {version}"


def headline(decision: Decision) -> str:
    """Why the gate is as it is, unless every required criterion passed."""
    is_plain = decision.open and all(r.status == "pass" for r in decision.criteria if r.required)
    return f"{regressions(decision)} {'' if is_plain else decision.reason}".strip()


def regressions(result: Decision | CriterionResult) -> str:
    cases = result.regressions
    return f"Failed again: {_named(cases, 'regression case')}." if cases else ""


def needs(result: CriterionSummary) -> str:
    limit = result.latency_limit_ms
    return f"p95 ≤ {limit / 1000:g} s" if limit else bar_text(result.threshold)


def more_failures(decision: Decision, shown: int, folded: int) -> str:
    """For example `15 of the 40 other failed outputs`."""
    failed = {item for result in decision.criteria for item in (*result.failing, *result.flagged)}
    left = len(failed) - shown
    others = plural(left, "other failed output" if shown else "failed output")
    return f"{folded} of the {others}" if folded < left else others


def _result(result: CriterionResult) -> str:
    """With unknowns, from the least that it could be to the most."""
    if result.latency_p95_ms is not None:
        return milliseconds(result.latency_p95_ms)
    if counts := result.uncertified:
        return f"{percent(counts.passed, counts.total)} uncertified"
    if result.rate is None or result.unknown == result.total:
        return NOTHING
    return " to ".join(map(percent, result.rate if result.unknown else result.rate[:1]))


def change(rise: float | None) -> Text:
    if not rise:
        return styled(NOTHING if rise is None else "0", "dim")
    # Rounded against the run, as the reasons round a fall.
    tenths = abs(floor(round(rise * 1000, 6)))
    points = f"{tenths / 10:.1f}" if tenths else "<0.1"
    return styled(f"▲ {points}", "good") if rise > 0 else styled(f"▼ {points}", "bad")


def grid(rows: list[dict[str, Text]], *left: str) -> Grid:
    """From each row's cells by title. Empty columns go, and only those named are set `left`."""
    head = [title for title in rows[0] if any(row[title].plain != NOTHING for row in rows)]
    align = "".join("l" if title in left else "r" for title in head)
    return Grid(head, [[row[title] for title in head] for row in rows], align)


def summary(decision: Decision) -> Grid:
    return grid(list(map(_summary_row, decision.criteria)), "Criterion")


def _summary_row(result: CriterionResult) -> dict[str, Text]:
    counts, allowed = result.uncertified or result, result.max_drop if result.baseline else None
    return {
        "Criterion": marked(result.status, result.name),
        "Passed": styled(f"{counts.passed:,}/{counts.total:,}"),
        "Unknown": styled(f"{counts.unknown:,}" if counts.unknown else NOTHING),
        "Result": styled(_result(result)),
        "Needs": styled(needs(result)),
        "Change": change(result.baseline.change if result.baseline else None),
        "May fall": styled(NOTHING if allowed is None else f"{round(allowed * 100, 4):g}"),
    }


def explanations(decision: Decision) -> Iterator[Note]:
    """What must be read beside the table: why a required criterion did not pass, and warnings."""
    first_said: dict[str, str] = {}  # the criterion, by its explanation
    for result in sorted(decision.criteria, key=lambda result: not result.blocks):
        # What holds for the whole gate, such as a missing approval, is said once, in the headline.
        why = explanation(result).removeprefix(decision.reason).strip()
        if result.required and result.status != "pass" and why:
            first = first_said.setdefault(why, result.id)
            yield Note(result.id, why if first == result.id else f"As for {first}.")
            if result.false_alarm and result.false_alarm.likely:
                yield Note("To check", f"{_named(result.to_check, 'output')}.")
        elif cases := result.newly_failing:
            yield Note(result.id, f"Newly failing: {_named_cases(cases, decision)}.")
        if result.status == "pass":
            yield from (Note(result.id, doubt) for doubt in _doubts_on_pass(result))
        if labels := Counter(override.label for override in result.overrides):
            changes = " and ".join(f"{plural(n, 'verdict')} to {to}" for to, n in labels.items())
            yield Note(result.id, f"People overruled the judge, changing {changes}.")
    if changed := decision.criteria_file.changed:
        yield Note("Changed", f"Since an earlier kept decision: {'; '.join(changed)}.")
    yield from (Note("Note", warning) for warning in decision.warnings)
    if decision.open:
        yield from (note for note in provenance(decision) if note.title in _PLANS)


def _doubts_on_pass(result: CriterionResult) -> Iterator[str]:
    """What people's labels say against a criterion that passed by the rules."""
    if fell_with_labels(result.baseline, result.max_drop):
        yield result.reason
    for estimate in filter(None, (judge.corrected for judge in result.judges)):
        found_misses = result.passed < round(estimate.observed * result.total)
        if estimate.labels and found_misses and estimate.rate < result.threshold:
            yield (
                f"People's {estimate.labels:,} labels on this run suggest that only about "
                f"{percent(estimate.rate)} truly pass. More labels would tell."
            )


def explanation(result: CriterionResult) -> str:
    text = result.reason + (f" {result.false_alarm.summary}" if result.false_alarm else "")
    if exception := result.exception:
        term = "Its exception expired on" if exception.expired else "Excepted until"
        text += f" {term} {exception.expires}, by {exception.approver}: {exception.reason}"
    return text


def details(decision: Decision) -> Iterator[Section]:
    if unknowns := decision.quoted.unknowns:
        rows = [[*map(styled, (f.criterion, one_line(f.item, 40), f.reason))] for f in unknowns]
        head = ["Criterion", "Item", "Reason"]
        yield Section("Unknown, one of each kind", grid=Grid(head, rows, "lll"))
    for result in decision.criteria:
        title = ": ".join(filter(None, [marked(result.status, result.id).plain, result.behaviour]))
        yield Section(title, [Note("Result", result.reason), *notes(result, decision)])
    fields = [part.field for result in decision.criteria for part in result.slices]
    for field in dict.fromkeys(fields):
        yield Section(f"Passed, by {field}", grid=_slices(field, decision))
    yield Section("What this rests on", list(provenance(decision)))


def _slices(field: str, decision: Decision) -> Grid:
    """By criterion and value. Where values are many, the weakest are shown."""
    columns: dict[str, dict[str, Text]] = {}
    names: dict[str, str] = {}
    lowest: dict[str, float] = {}
    for result in decision.criteria:
        for part in (part for part in result.slices if part.field == field):
            key, text = slice_key(part.group), f"{part.passed}/{part.total}"
            names.setdefault(key, one_line(part.group or f"(no {field})", 30))
            lowest[key] = min(lowest.get(key, 1), part.passed / part.total)
            cell = styled(text) if part.status == "pass" else marked(part.status, text)
            columns.setdefault(result.id, {})[key] = cell
    weakest = set(sorted(lowest, key=lowest.__getitem__)[:_SLICES_SHOWN])
    rows = [
        [styled(name), *(cells.get(key, styled(NOTHING, "dim")) for cells in columns.values())]
        for key, name in names.items()
        if key in weakest
    ]
    cut = f", weakest {len(rows)} of {len(names):,}" if len(rows) < len(names) else ""
    return Grid([field.capitalize() + cut, *columns], rows, "l" + "r" * len(columns))


def notes(result: CriterionResult, decision: Decision) -> Iterator[Note]:
    """What a criterion's status rests on."""
    for judge in result.judges:
        yield from _judge_notes(judge)
    if result.labelled:
        labelled = plural(result.labelled, "output has", "outputs have")
        yield Note("People", f"{labelled} a label, which counts in place of any verdict.")
    for label in ("pass", "fail"):
        if changed := [override for override in result.overrides if override.label == label]:
            text = f"To {label}: {_named([override.item for override in changed], 'output')}."
            if disputed := sum(override.disputed for override in changed):
                text += f" People saw {disputed:,} of these because of the verdict, not at random."
            yield Note("Overruled", text)
    if result.unknown and result.status != "unknown":
        yield Note("Unknown", f"{causes_text(result.unknown_causes)}.")
    if result.failure_causes:
        yield Note("Causes", f"{causes_text(result.failure_causes)}.")
    if result.flaky:
        yield Note("Flaky", f"Repeats disagree on {_named_cases(result.flaky, decision)}.")
    if tried := result.development:
        yield Note("Dev cases", f"{share(tried.passed, tried.total)} passed. They do not decide.")
    yield from _baseline_notes(result, decision)


def _judge_notes(judge: JudgeUsed) -> Iterator[Note]:
    name = judge.name + (f" ({judge.model})" if judge.model and judge.model != judge.name else "")
    if certificate := judge.certificate:
        terms = f"{share(certificate.agree, certificate.n)} until {certificate.expires_at:%Y-%m-%d}"
        yield Note("Judge", f"{name}, certified at {terms} by {certificate.path}")
    else:
        yield Note("Judge", f"{name}, not counted.")
    if checks := judge.spot_checks:
        which = "this run's among them" if checks.this_run else "none on this run"
        count = plural(checks.checks, "check")
        yield Note("Spot checks", f"{share(checks.agree, checks.n)} agreed in {count}, {which}.")
    if estimate := judge.corrected:
        low, high = map(percent, estimate.interval)
        interval = "" if low == high else f" (95% interval {low} to {high})"
        labels = plural(estimate.labels, "label")
        basis = f"this run's {labels}" if estimate.labels else "its certificate"
        yield Note(
            "True rate",
            f"About {percent(estimate.rate)}{interval} of the outputs that it judged, by {basis}. "
            f"The judge passed {percent(estimate.observed)}.",
        )


def _baseline_notes(result: CriterionResult, decision: Decision) -> Iterator[Note]:
    if (compared := result.baseline) is None:
        return
    if (before := compared.before) is None:
        yield Note("Baseline", f"Not comparable: {'; '.join(compared.reasons)}.")
        return
    text = f"{share(before.passed, before.total)} passed in {compared.name}"
    text += f", and {before.unknown:,} unknown" if before.unknown else ""
    is_moved = compared.newly_failing or compared.newly_passing
    text += f"; exact McNemar p = {compared.mcnemar_p:.3g}." if is_moved else "."
    if compared.new_cases:
        text += f" It lacks {plural(compared.new_cases, 'newer case')}, which went uncompared."
    yield Note("Baseline", text)
    if compared.newly_failing:
        yield Note("Now fails", _named_cases(compared.newly_failing, decision))
    if compared.newly_passing:
        yield Note("Now passes", _named_cases(compared.newly_passing, decision))


def _named_cases(cases: list[str], decision: Decision) -> str:
    return _named([decision.case_ids.get(case, case) for case in cases])


def _named(names: list[str], noun: str = "case") -> str:
    shown = ", ".join(one_line(name, 40) for name in names[:_NAMES_SHOWN])
    return f"{plural(len(names), noun)} ({shown}{', …' if len(names) > _NAMES_SHOWN else ''})"


def _run_facts(run: RunFacts) -> str:
    candidate = run.candidate and run.candidate != run.name and f"candidate {run.candidate}"
    prompt = run.prompt_sha256 and f"prompt {run.prompt_sha256[:12]}"
    return _listed(run.name, candidate, plural(run.items, "output"), run.model, *run.where, prompt)


def _listed(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def provenance(decision: Decision) -> Iterator[Note]:
    criteria, cases = decision.criteria_file, decision.cases
    approval = criteria.approved
    baseline = decision.baseline and _run_facts(decision.baseline)
    if decision.baseline_kept:
        baseline = f"{baseline}, kept in {decision.baseline_kept}"
    source = f"in {cases.path}" if cases.path else "not pinned"
    if cases.path and cases.version != PurePath(cases.path).stem:
        source += f", version {cases.version}"
    used = f"used on {plural(cases.holdout_runs, 'run')}"
    facts = {
        "Run": _run_facts(decision.run),
        "Baseline": baseline,
        "Criteria": f"{criteria.path}, version {criteria.version}, hash {criteria.sha256[:12]}",
        "Approved": approval and _listed(f"{approval.by} on {approval.date}", approval.reference),
        "Cases": f"{cases.count:,} {source}, hash {cases.sha256[:12]}",
        "Holdout": cases.holdout and f"the {cases.holdout:,} held out decide; {used} so far",
        "Owner": cases.owner,
        "Limitations": cases.limitations,
        "Monitoring": criteria.monitoring,
        "Rollback": criteria.rollback,
        "Causes": decision.failure_causes and f"{causes_text(decision.failure_causes)}.",
        "Decided": f"{decision.created_at:%Y-%m-%d %H:%M} UTC",
        "Kept": decision.kept,
    }
    yield from (Note(title, text) for title, text in facts.items() if text)
