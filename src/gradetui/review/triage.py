"""A run's failed outputs, and the cause that the lead gives to each."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError, suggest
from gradetui.files.reading import ReadOptions
from gradetui.gate.baselines import Baselines
from gradetui.gate.criteria_file import read_criteria
from gradetui.gate.evaluator import gather_evidence
from gradetui.gate.falls import compare
from gradetui.gate.kept_decisions import KeptDecisions
from gradetui.gate.outcomes import Source
from gradetui.gate.rules import USUAL_CAUSES, by_cause
from gradetui.gate.run import Run
from gradetui.gate.source import RunSource
from gradetui.model.items import Item
from gradetui.model.tags import parse_tag
from gradetui.model.text import one_line
from gradetui.store.marks import Mark, marks, observations, save_marks
from gradetui.store.session import Session

USUAL_CRITERIA = Path("criteria.yaml")


def usual_criteria(session: Session) -> Path:
    """criteria.yaml in the working folder, or else in the session's project. It may not exist."""
    return USUAL_CRITERIA if USUAL_CRITERIA.is_file() else session.project / USUAL_CRITERIA


class FailedCriterion(Struct):
    criterion: str
    by: Source
    reason: str


class FailedOutput(Struct):
    item: Item  # with whatever its pinned case says
    faults: list[FailedCriterion]
    before: Item | None  # the baseline's output, where its case newly fails


class Triage:
    """The outputs that fail the criteria by the gate's rules, unpinned ones included.

    `baseline` is a run or a kept decision, in place of the criteria's own.
    """

    def __init__(
        self,
        session: Session,
        criteria: str | Path | None = None,
        baseline: str | Path | None = None,
    ) -> None:
        path = criteria or usual_criteria(session)
        self.session, self.criteria = session, read_criteria(path)
        if not criteria and any(c.check and c.check.grader for c in self.criteria.criteria):
            raise InputError(
                "its checks run Python code, which happens only for a file that you name.",
                f"Run `gradetui review` with --criteria {path}.",
                file=path,
            )
        source = RunSource(session.name, ReadOptions(), session)
        self.run = Run(source, self.criteria, where_option=None, hash_cases=True)
        self.marks = marks(session)
        self._not_known: list[str] = []
        baselines = Baselines(KeptDecisions(self.criteria), baseline)
        newly_failing: dict[str, str] = {}
        faults: defaultdict[int, list[FailedCriterion]] = defaultdict(list)
        baselines.read_for(self.run)
        gathered = gather_evidence(self.run)
        for criterion in self.criteria.written.criteria:
            id, evidence = criterion.id, gathered[criterion.id]
            for row, outcome in evidence.results():
                if row.key is not None and outcome.verdict == "fail":
                    faults[row.key].append(FailedCriterion(id, outcome.by, outcome.reason))
            if evidence.counts.unknown:
                self._not_known.append(id)
            if baselines.runs_named and (last := baselines.of(criterion, evidence).last):
                newly_failing |= dict.fromkeys(compare(id, evidence, last).newly_failing, id)
        old = baselines.old_outputs(newly_failing)
        items = {key: self.run.with_case(self.run.source.item(key)) for key in faults}
        self.failures = {  # by item key, in the order of the criteria
            key: FailedOutput(item, faults[key], old.get(item.case)) for key, item in items.items()
        }

    def mark(self, key: int) -> Mark:
        return self.marks.get(key, Mark())

    def causes(self) -> dict[str, int]:
        given = {key: mark.cause for key, mark in self.marks.items() if mark.cause}
        return by_cause(self.failures, given)

    def known_causes(self) -> list[str]:
        """The tags from `explore`, the causes given so far, and the usual ones."""
        explored = [tag for noted in observations(self.session).values() for tag in noted.tags]
        given = [mark.cause for mark in self.marks.values() if mark.cause]
        return list(dict.fromkeys([*explored, *given, *USUAL_CAUSES]))

    def caveat(self) -> str:
        ids = one_line(", ".join(self._not_known))
        return f"Some outputs are unknown under {ids}, so more may have failed." if ids else ""

    def keys_of(self, names: Sequence[str]) -> list[int]:
        """A name is an item's id, or else a case, which stands for each of its failed outputs."""
        by_case: dict[str, list[int]] = {}
        for key, failure in self.failures.items():
            by_case.setdefault(failure.item.case, []).append(key)
        keys = by_case | {failure.item.id: [key] for key, failure in self.failures.items()}
        for name in names:
            if name not in keys:
                remedy = suggest(name, by_case) if keys else "Nothing failed under these criteria."
                cause = f"'{one_line(name)}' is not among its failed outputs."
                raise InputError(cause, remedy, file=self.session.path)
        return list(dict.fromkeys(key for name in names for key in keys[name]))

    def give_cause(self, keys: Sequence[int], typed: str) -> None:
        self.update(keys, cause=parse_tag(typed, self.known_causes()))

    def update(self, keys: Sequence[int], **fields: str | None) -> None:
        """Change these fields of the outputs' marks. None takes one back."""
        changed = {key: replace(self.mark(key), **fields) for key in keys}
        save_marks(self.session, changed)
        self.marks |= changed

    def waiting(self) -> list[int]:
        return sorted(k for k, mark in self.marks.items() if mark.regression and k in self.failures)
