"""The part of `gradetui review` that lists and marks failed outputs with no screen."""

from collections.abc import Sequence

from gradetui.cli.output import finish
from gradetui.gate.rules import causes_text
from gradetui.reports.terminal import Line, paragraph, styled, table
from gradetui.text import command_line, one_line, plural
from gradetui.workflows.reviewing.regressions import NewCases, add_regressions
from gradetui.workflows.reviewing.triage import Triage

_FAILURES_SHOWN = 50


def mark_failures(
    triage: Triage, ids: Sequence[str], cause: str | None, reason: str | None, as_json: bool
) -> None:
    """List the failures, or mark those that are named."""
    keys = triage.keys_of(ids)
    made = None
    if keys:
        with triage.session.write():  # if the cases cannot be written, nothing is marked
            if cause:
                triage.give_cause(keys, cause)
            if reason:
                triage.want_regression(keys, reason)
                made = add_regressions(triage)
    rows = [
        {"item": one.row.item.id, "cause": triage.mark(key).cause, "failed": one.faults}
        for key, one in triage.failures.items()
        if not keys or key in keys
    ]
    result = {"failures": rows, "causes": triage.causes(), "new_cases": made}
    lines = _failure_lines(triage, keys or list(triage.failures))
    lines += ["", *new_cases_lines(made, triage)] if made else []
    step = step_after_triage(triage, made)
    if rows and not ids:
        words = ["--criteria", triage.criteria.path, "--item", rows[0]["item"], "--cause", "CAUSE"]
        step = command_line("review", triage.session.name, *words)
    finish(result, lines, step, as_json)


def _failure_lines(triage: Triage, keys: list[int]) -> list[Line]:
    title = f"{plural(len(triage.failures), 'failed output')} under {triage.criteria.path}"
    lines: list[Line] = [[styled(triage.session.name, "strong"), f"  {title}"]]
    if causes := triage.causes():
        lines += paragraph(f"By cause: {causes_text(causes)}.")
    rows = [
        [
            fault.criterion,
            one_line(triage.failures[key].row.item.id, 60),
            triage.mark(key).cause or "–",
            one_line(fault.reason, 120),
        ]
        for key in keys[:_FAILURES_SHOWN]
        for fault in triage.failures[key].faults
    ]
    lines += ["", *table(rows)] if rows else []
    if len(keys) > _FAILURES_SHOWN:
        lines.append(f"  and {len(keys) - _FAILURES_SHOWN:,} more, which --json lists")
    return [*lines, "", *paragraph(caveat, "! ")] if (caveat := triage.caveat()) else lines


def new_cases_lines(made: NewCases, triage: Triage) -> list[Line]:
    if not made.added:
        return [f"{made.path} has those regression cases already."]
    added = f"{plural(len(made.added), 'regression case')} ({one_line(', '.join(made.added))})"
    text = f"Wrote {made.path}: {plural(made.cases, 'case')}, with {added}."
    if made.development:
        text += " They are development cases, so the holdout still decides alone."
    pin = f"Pin it under `cases:` in {triage.criteria.path}. Its hash is {made.sha256[:12]}."
    return [*paragraph(text), *paragraph(pin)]


def step_after_triage(triage: Triage, made: NewCases | None) -> str:
    name = triage.session.name
    if made:
        return command_line("run", "SESSION", made.path, "--like", name, "--target", "TARGET")
    return command_line("gate", triage.criteria.path, name)
