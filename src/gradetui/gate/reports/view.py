"""What every report of a decision says, before it is laid out."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.text import Text

from gradetui.gate.criteria import Approval, bar_text
from gradetui.gate.decision import CriterionResult, Decision, Finding, JudgeUsed, RunFacts
from gradetui.gate.kept_decisions import KeptCriterion
from gradetui.gate.rules import causes_text
from gradetui.gate.slices import slice_key
from gradetui.model.text import milliseconds, one_line, percent, plural, share
from gradetui.model.verdicts import Verdict
from gradetui.ui.terminal import Tone, styled

_MARKS: dict[Verdict, tuple[str, Tone]] = {
    "pass": ("✓", "good"),
    "fail": ("✗", "bad"),
    "unknown": ("?", "unsure"),
}
_NAMES_SHOWN = 10
_GROUPS_SHOWN = 12
FLAGGED_TITLE = "Flagged by an uncertified judge, which decides nothing"


class Grid(NamedTuple):
    head: list[str]
    rows: list[list[Text]]
    align: str  # an `r` for each column of numbers


def marked(status: Verdict, text: str = "") -> Text:
    mark, tone = _MARKS[status]
    return styled(f"{mark} {text or status}", tone)


def badge(decision: Decision) -> Text:
    return marked(decision.status, "GATE OPEN" if decision.open else "GATE CLOSED")


def subject(decision: Decision) -> str:
    return f"{run_name(decision.run)} under criteria {decision.criteria_file.version}"


def regressions(found: Decision | CriterionResult) -> str:
    """The first thing that every report says, where there is one."""
    cases = found.regressions
    return f"Failed again: {_named(cases, 'regression case')}." if cases else ""


def run_name(run: RunFacts) -> str:
    return (run.candidate or run.name) + (f" ({run.model})" if run.model else "")


def _plain(*texts: str) -> list[Text]:
    return [styled(text, "plain") for text in texts]


def needs(result: CriterionResult | KeptCriterion) -> str:
    limit = result.latency_limit_ms
    return f"p95 ≤ {limit / 1000:g} s" if limit else bar_text(result.threshold)


def rate(result: CriterionResult) -> str:
    if result.latency_p95_ms is not None:
        return milliseconds(result.latency_p95_ms)
    if result.unknown == result.total:
        return "–"
    passed = percent(result.passed, result.total)
    return f"≥ {passed}" if result.unknown else passed


def status_of(result: CriterionResult) -> Text:
    excepted = result.exception and not result.exception.expired
    remark = ", advisory" if not result.required else ", excepted" if excepted else ""
    return marked(result.status, result.status + remark)


def summary(decision: Decision, *, behaviours: bool = True) -> Grid:
    head = ["Criterion", "Behaviour", "Status", "Passed", "Failed", "Unknown", "Result", "Needs"]
    rows = [
        [
            styled(result.id, "strong"),
            *_plain(result.behaviour),
            status_of(result),
            *_plain(f"{result.passed:,}", f"{result.failed:,}", f"{result.unknown:,}"),
            *_plain(rate(result), needs(result)),
        ]
        for result in decision.criteria
    ]
    if behaviours:
        return Grid(head, rows, "lllrrrrr")
    return Grid([head[0], *head[2:]], [[row[0], *row[2:]] for row in rows], "llrrrrr")


def slices(decision: Decision) -> list[Grid]:
    """A table for each field that the run is sliced by."""
    fields = dict.fromkeys(one.field for result in decision.criteria for one in result.slices)
    return [_slices_by(field, decision) for field in fields]


def _slices_by(field: str, decision: Decision) -> Grid:
    """Passed out of all, by criterion and value. Where values are many, the weakest are shown."""
    columns: dict[str, dict[str, Text]] = {}
    names: dict[str, str] = {}
    lowest: dict[str, float] = {}
    for result in decision.criteria:
        for one in (one for one in result.slices if one.field == field):
            key, text = slice_key(one.group), f"{one.passed}/{one.total}"
            names.setdefault(key, one.group or f"(no {field})")
            lowest[key] = min(lowest.get(key, 1), one.passed / one.total)
            cell = styled(text, "plain") if one.status == "pass" else marked(one.status, text)
            columns.setdefault(result.id, {})[key] = cell
    weakest = set(sorted(lowest, key=lowest.__getitem__)[:_GROUPS_SHOWN])
    rows = [
        [
            *_plain(one_line(name, 30)),
            *(cells.get(key, styled("–", "dim")) for cells in columns.values()),
        ]
        for key, name in names.items()
        if key in weakest
    ]
    title = field.capitalize()
    if len(rows) < len(names):
        title += f", weakest {len(rows)} of {len(names):,}"
    return Grid([title, *columns], rows, "l" + "r" * len(columns))


def findings(found: list[Finding]) -> Grid:
    rows = [_plain(one.criterion, one_line(one.item, 60), one.by, one.reason) for one in found]
    return Grid(["Criterion", "Item", "By", "Reason"], rows, "llll")


def failures_title(decision: Decision, shown: int) -> str:
    total = sum(one.failed for one in decision.criteria)
    return "Failures" if shown >= total else f"Top {shown} of {total:,} failures"


def failure_causes(decision: Decision) -> str:
    causes = decision.failure_causes
    return f"Failed outputs by cause: {causes_text(causes)}." if causes else ""


def notes(result: CriterionResult, decision: Decision) -> Iterator[tuple[str, str]]:
    """Titled sentences on what a criterion's status rests on."""
    if exception := result.exception:
        term = "Expired on" if exception.expired else "Until"
        yield (
            "Exception",
            f"{term} {exception.expires}, by {exception.approver}: {exception.reason}",
        )
    if result.approved and result.approved != decision.criteria_file.approved:
        yield "Approved", _approval(result.approved)
    for judge in result.judges:
        yield from _judge_notes(judge)
    if result.false_alarm:
        yield "Judge", result.false_alarm.summary
    if result.to_check:
        yield "To check", f"{_named(result.to_check, 'output')}."
    if said := result.uncertified:
        yield (
            "Uncertified",
            f"Its judge passed {share(said.passed, said.total)}, which does not count.",
        )
    if result.labelled:
        yield "People", _people(result)
    if result.unknown and result.status != "unknown":
        yield "Unknown", f"{causes_text(result.unknown_causes)}."
    if result.failure_causes:
        yield "Causes", f"{causes_text(result.failure_causes)}."
    if result.flagged:
        yield "Flagged", f"{_named(result.flagged, 'output')}. This signal decides nothing."
    if result.flaky:
        yield "Flaky", f"Repeats disagree on {_named_cases(result.flaky, decision)}."
    if tried := result.development:
        yield "Dev cases", f"{share(tried.passed, tried.total)} passed. They do not decide."
    yield from _baseline_notes(result, decision)


def _judge_notes(judge: JudgeUsed) -> Iterator[tuple[str, str]]:
    name = judge.name + (f" ({judge.model})" if judge.model and judge.model != judge.name else "")
    if stored := judge.certificate:
        certified = (
            f"certified at {share(stored.agree, stored.n)} until {stored.expires_at:%Y-%m-%d}"
        )
        yield "Judge", f"{name}, {certified} by {stored.path}"
    else:
        yield "Judge", f"{name}, not counted."
    if seen := judge.spot_checks:
        which = "this run's among them" if seen.this_run else "none on this run"
        checks = plural(seen.checks, "check")
        yield "Spot checks", f"{share(seen.agree, seen.n)} agreed in {checks}, {which}."
    if found := judge.corrected:
        low, high = map(percent, found.interval)
        interval = "" if low == high else f" (95% interval {low} to {high})"
        figures = f"{percent(found.rate)}{interval} of the outputs that it judged"
        basis = f"this run's {plural(found.labels, 'label')}" if found.labels else "its certificate"
        yield (
            "True rate",
            f"About {figures}, by {basis}. The judge passed {percent(found.observed)}.",
        )


def _people(result: CriterionResult) -> str:
    labelled = plural(result.labelled, "output has", "outputs have")
    text = f"{labelled} a final label, which overrides any verdict."
    for label in ("pass", "fail"):
        if items := [one.item for one in result.overrides if one.label == label]:
            text += f" Overridden to {label}: {_named(items, 'output')}."
    if disputed := sum(one.disputed for one in result.overrides):
        text += f" {plural(disputed, 'override')} came from the disputed queue."
    return text


def _baseline_notes(result: CriterionResult, decision: Decision) -> Iterator[tuple[str, str]]:
    if (compared := result.baseline) is None:
        return
    if (before := compared.before) is None:
        yield "Baseline", f"Not comparable: {'; '.join(compared.reasons)}."
        return
    text = f"{share(before.passed, before.total)} passed"
    text += f" and {before.unknown:,} unknown" if before.unknown else ""
    moved = compared.newly_failing or compared.newly_passing
    if moved:
        text += f"; exact McNemar p = {compared.mcnemar_p:.3g}."
    elif before.unknown or (compared.after and compared.after.unknown):
        text += "; no case is known to have flipped."
    else:
        text += "; no case flipped."
    if compared.new_cases:
        text += f" It lacks {plural(compared.new_cases, 'newer case')}, which went uncompared."
    yield "Baseline", text
    for title, cases in (
        ("Now fails", compared.newly_failing),
        ("Now passes", compared.newly_passing),
    ):
        if cases:
            yield title, _named_cases(cases, decision)


def _named_cases(cases: list[str], decision: Decision) -> str:
    return _named([decision.case_ids.get(case, case) for case in cases])


def _named(names: list[str], noun: str = "case") -> str:
    shown = ", ".join(one_line(name, 40) for name in names[:_NAMES_SHOWN])
    return f"{plural(len(names), noun)} ({shown}{', …' if len(names) > _NAMES_SHOWN else ''})"


def _approval(approval: Approval) -> str:
    reference = f", {approval.reference}" if approval.reference else ""
    return f"{approval.by} on {approval.date}{reference}"


def provenance(decision: Decision) -> Iterator[tuple[str, str]]:
    criteria, cases = decision.criteria_file, decision.cases
    for title, run in (("Run", decision.run), ("Baseline", decision.baseline)):
        if run:
            parts: list[str | None] = [run.name]
            if run.candidate and run.candidate != run.name:
                parts.append(f"candidate {run.candidate}")
            parts += [plural(run.items, "output"), run.model, *run.where]
            parts.append(run.prompt_sha256 and f"prompt {run.prompt_sha256[:12]}")
            if run is decision.baseline and decision.baseline_kept:
                parts.append(f"kept in {decision.baseline_kept}")
            yield title, ", ".join(filter(None, parts))
    yield "Criteria", f"{criteria.path}, version {criteria.version}, hash {criteria.sha256[:12]}"
    if criteria.approved:
        yield "Approved", _approval(criteria.approved)
    for title, plan in (("Monitoring", criteria.monitoring), ("Rollback", criteria.rollback)):
        if plan:
            yield title, plan
    source = (
        f"in {cases.path}, version {cases.version}" if cases.path else "from the run, not pinned"
    )
    holdout = f"; the {cases.holdout:,} held out decide" if cases.holdout else ""
    yield "Cases", f"{cases.count:,} {source}, hash {cases.sha256[:12]}{holdout}"
    if cases.owner:
        yield "Owner", cases.owner
    if cases.limitations:
        yield "Limitations", cases.limitations
    if cases.holdout:
        used = plural(cases.holdout_runs, "run")
        yield "Holdout", f"used on {used}, counting this gate and the kept decisions"
    yield "Decided", f"{decision.created_at:%Y-%m-%d %H:%M} UTC"
    if decision.kept:
        yield "Kept", decision.kept
