"""`gate`: does a run meet the criteria?"""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.new_session import is_session
from gradetui.files.reading import ReadOptions
from gradetui.files.registry import Source
from gradetui.gate import findings, rules
from gradetui.gate.baselines import Baselines
from gradetui.gate.criteria_file import CriteriaSource, read_criteria
from gradetui.gate.decision import CriteriaFacts, Decision
from gradetui.gate.evaluator import gather_evidence
from gradetui.gate.falls import case_results
from gradetui.gate.kept_decisions import KeptDecisions
from gradetui.gate.reports.files import ReportFiles, clear_the_way, write_reports
from gradetui.gate.run import Run
from gradetui.gate.source import open_source
from gradetui.judging.threads import Progress
from gradetui.model.text import plural
from gradetui.model.verdicts import same_model


def gate(
    criteria: CriteriaSource,
    run: Source,
    options: ReadOptions | None = None,
    *,
    baseline: str | Path | None = None,
    baseline_where: Mapping[str, str] | None = None,
    baseline_outputs: str | Path | None = None,
    candidate: str | None = None,
    tested_model: str | None = None,
    run_judges: bool = False,
    keep: bool = False,
    reports: ReportFiles | None = None,
    pack: str | Path | None = None,
    text: bool = True,
    progress: Progress | None = None,
) -> Decision:
    """Decide on a run, which is a session, any file of outputs, or rows in memory.

    Without `run_judges`, no session is changed and no model is called. The baseline is read with
    the run's options, except that `baseline_where` takes the place of their `where`.
    Without `text`, nothing quotes an input or an output, and no pack is written.
    """
    began, options, reports = time.monotonic(), options or ReadOptions(), reports or ReportFiles()
    clear_the_way(reports, pack)
    loaded = read_criteria(criteria)
    kept = KeptDecisions(loaded)
    baseline_options = replace(options, where=dict(baseline_where or options.where))
    baselines = Baselines(kept, baseline, baseline_options, baseline_outputs)
    if baseline_where and not baselines.runs_named:
        raise InputError("--baseline-where has no run to filter.", "Add --baseline RUN.")
    only_sessions = all(map(is_session, (run, *baselines.runs_named)))
    if only_sessions and replace(options, where={}) != ReadOptions():
        remedy = "Leave them out. The criteria file names each judge."
        raise InputError(f"{run} is a session, so no reading option but --where applies.", remedy)
    with open_source(run, options, loaded) as source:
        current = Run(source, loaded, hash_cases=keep or baselines.exist)
        _name_run(current, candidate, tested_model)
        baselines.read_for(current)
        warnings = [*baselines.warnings]
        if run_judges:
            from gradetui.gate.run_judges import fetch_verdicts  # loads the judges' code

            warnings += fetch_verdicts(current, progress)
        evidence = gather_evidence(current)
        decision = _decide(current, evidence, baselines, warnings, text)
        if pack and text:
            decision.pack = findings.write_disputed_pack(Path(pack), decision, evidence, current)
    with ExitStack() as stack:  # so that a report that cannot be written keeps no decision
        if keep:
            results = case_results(current.rows, evidence)
            decision.kept = str(stack.enter_context(kept.keeping(decision, results)))
        decision.seconds = round(time.monotonic() - began, 3)
        write_reports(decision, reports)
    return decision


def _name_run(run: Run, candidate: str | None, model: str | None) -> None:
    facts, model = run.facts, (model or "").strip()
    if model and facts.model and not same_model(model, facts.model):
        cause = f"its outputs are from {facts.model}, not {model}."
        raise InputError(cause, "Leave out --tested-model.", file=run.source.file)
    facts.model = facts.model or model or None
    facts.candidate = (candidate or "").strip() or facts.candidate


def _decide(
    run: Run, evidence: findings.Evidence, baselines: Baselines, warnings: list[str], text: bool
) -> Decision:
    now, criteria, kept = datetime.now(UTC).replace(microsecond=0), run.criteria, baselines.kept
    written, unapproved = criteria.written, criteria.why_unapproved()
    veto = unapproved or " ".join(_unmet_requirements(run)) or None
    causes = {key: tag if text else rules.unquoted_cause(tag) for key, tag in run.causes.items()}
    context = rules.RunContext(written, now.date(), veto, not unapproved, causes)
    results = [
        rules.assess(criterion, own, baselines.of(criterion, own), context)
        for criterion, own in zip(written.criteria, evidence.values(), strict=True)
    ]
    warnings = warnings + [warning for own in evidence.values() for warning in own.warnings]
    failed = {row.key or 0 for own in evidence.values() for row, _ in own.failures}
    status, reason = rules.gate_ruling(results, veto)
    baseline = baselines.last.run if baselines.last else None
    decision = Decision(
        format="gradetui.decision/1",
        open=status == "pass",
        status=status,
        reason=reason,
        statement="",
        created_at=now,
        run=run.facts,
        baseline=baseline,
        baseline_kept=baselines.last.kept if baselines.last else None,
        criteria_file=CriteriaFacts(
            path=str(criteria.path),
            version=written.version,
            sha256=criteria.sha256,
            approved=written.approved,
            baseline=written.baseline,
            lowered=kept.lowered,
            changed=kept.changed,
            monitoring=written.monitoring,
            rollback=written.rollback,
        ),
        cases=replace(run.cases, holdout_runs=kept.holdout_runs(run.facts, baseline)),
        criteria=results,
        warnings=list(dict.fromkeys([*warnings, *findings.warnings_on_cases(results, run)])),
        quoted=findings.quote(results, evidence, run, baselines, text),
        failure_causes=rules.by_cause(sorted(failed), causes),
        regressions=sorted({case for result in results for case in result.regressions}),
        uncovered=sum(not row.criteria and row.key is not None for row in run.rows),
        case_ids=findings.case_ids(results, run.rows),
    )
    decision.statement = findings.statement(decision, run.unjudged)
    return decision


def _unmet_requirements(run: Run) -> Iterator[str]:
    """What the criteria ask of the run as a whole, and it lacks."""
    criteria = run.criteria.written
    for name, given, remedy in (
        ("candidate", run.facts.candidate, "name it with --candidate"),
        ("model", run.facts.model, "name it with --tested-model"),
        ("prompt", run.facts.prompt_sha256, "give `run` its --prompt"),
        ("cases", criteria.cases, "pin them with `cases:`"),
    ):
        if name in criteria.require and not given:
            yield f"The criteria require the run's {name}: {remedy}."
    rows = run.rows if criteria.regressions_must_pass else ()
    uncovered = {row.case for row in rows if row.failed_before is not None and not row.criteria}
    if uncovered:
        cases = plural(len(uncovered), "regression case")
        yield f"No criterion covers {cases}, and each must pass: correct the tags or `applies_to`."
