"""The text of the few outputs that a report shows."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from gradetui.files.reading import ReadOptions
from gradetui.gate.baselines import BaselineFinder
from gradetui.gate.criteria_file import LoadedCriteria
from gradetui.gate.decision import BaselineComparison, CriterionEvidence, Decision, Excerpt
from gradetui.gate.falls import compare
from gradetui.gate.kept_decisions import DECISIONS_FOLDER, read_kept
from gradetui.gate.run import Run
from gradetui.gate.source import RunSource
from gradetui.model.chat import plain_text
from gradetui.model.items import Content, Item


def excerpts(decision: Decision, run: Run, baseline: RunSource | None) -> dict[str, Excerpt]:
    """By item id."""
    quoted = decision.quoted
    wanted = {one.item for one in (*quoted.failures, *quoted.newly_failing, *quoted.flagged)}
    items = [
        run.with_case(run.source.item(row.key))[0]
        for row in run.rows
        if row.id in wanted and row.key is not None
    ]
    newly_failing = _newly_failing(result.baseline for result in decision.criteria)
    old = _old_outputs(baseline, newly_failing.intersection(item.case for item in items))
    return {
        item.id: Excerpt(
            _text(item.input),
            _text(item.output),
            _text(old[item.case].output) if item.case in old else None,
        )
        for item in items
    }


def outputs_before_failing(
    criteria: LoadedCriteria,
    run: Run,
    evidence: Mapping[str, CriterionEvidence],
    baseline: str | Path | None,
) -> dict[str, Item]:
    """The baseline's output for each case that newly fails, as far as its text is at hand."""
    kept = read_kept(criteria.path.parent / DECISIONS_FOLDER)
    with ExitStack() as stack:
        finder = BaselineFinder(criteria, kept, run, stack, keep_text=True)
        earlier = finder.find(baseline, ReadOptions())
        compared = (compare(id, now, earlier, bool(run.pinned)) for id, now in evidence.items())
        return _old_outputs(finder.source, _newly_failing(compared))


def _newly_failing(compared: Iterable[BaselineComparison | None]) -> set[str]:
    return {case for one in compared if one for case in one.newly_failing}


def _old_outputs(baseline: RunSource | None, cases: Collection[str]) -> dict[str, Item]:
    """The baseline's first output for each of these cases."""
    found: dict[str, Item] = {}
    for item in baseline.items_again() if baseline and cases else ():
        if item.case in cases:
            found.setdefault(item.case, item)
            if len(found) == len(cases):
                break
    return found


def _text(content: Content | None) -> str:
    return "" if content is None else plain_text(content)
