"""Kept decisions: the files in decisions/, and how today's criteria differ from the last one's.

Item ids, groups, reasons and warnings are never kept, as any of them may quote an item.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any, Final, Literal

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.gate.cases import CaseMarks
from gradetui.gate.criteria import Criterion, bar_text
from gradetui.gate.criteria_file import LoadedCriteria
from gradetui.gate.decision import (
    CriterionResult,
    CriterionSummary,
    Decision,
    DecisionSummary,
    RunFacts,
)
from gradetui.gate.falls import CaseResults, Release
from gradetui.gate.outcomes import NO_CAUSE, USUAL_CAUSES
from gradetui.model.files import atomic_path
from gradetui.model.hashing import digest
from gradetui.model.text import plural

KEPT_FORMAT: Final = "gradetui.kept-decision/1"
DECISIONS_FOLDER = Path("decisions")
# An approval notes a criterion's first release by its id, or else one of these.
NONE_YET = "next"
AFTER = "after "  # and the id of the last release that no longer counts
_ONLY_RAISE_A_BAR = ("max_drop", "every_slice", "spot_check", "regressions", "require")


class KeptCriterion(CriterionSummary, kw_only=True):
    own_approval: bool = False  # of 0.2, where a criterion could have one
    overridden: int
    terms: dict[str, str]


class KeptDecision(DecisionSummary, kw_only=True):
    """What `gradetui gate --keep` writes."""

    format: Literal["gradetui.kept-decision/1"]
    number: int = 0  # one over the highest that it saw. 0.1 and 0.2 wrote none.
    case_marks: CaseMarks | None
    criteria: list[KeptCriterion]
    case_results: CaseResults | UnsetType = UNSET  # large, so read only for a baseline
    checksum: str = ""

    @property
    def id(self) -> str:
        """As its file's name ends, and as an approval names it."""
        return self.checksum[:8]

    def criterion(self, criterion_id: str) -> KeptCriterion | None:
        return next((result for result in self.criteria if result.id == criterion_id), None)


class KeptDecisions:
    """Those beside one criteria file, oldest first. A release is one that opened the gate.

    Several files may share the folder, and a file may be renamed. So another file's decisions on
    the same criteria serve as its own until it has a release.
    """

    def __init__(self, criteria: LoadedCriteria) -> None:
        self.criteria, self._folder = criteria, criteria.folder / DECISIONS_FOLDER
        self.all = read_kept(self._folder)
        self.related = {
            path: kept
            for path, kept in self.all.items()
            if any(map(kept.criterion, criteria.terms))
        }
        own = {  # a Windows path reads either kind of slash
            path
            for path, kept in self.all.items()
            if PureWindowsPath(kept.criteria_file.path).name == criteria.path.name
        }
        if not any(self.all[path].open for path in own):
            own.update(self.related)
        self.own = [kept for path, kept in self.all.items() if path in own]
        self.releases = [path for path, kept in self.all.items() if path in own and kept.open]
        self.release = lru_cache(2)(read_release)  # the first and the last serve most criteria

    def passed_since(self, note: str, criterion_id: str) -> list[Path] | None:
        """The releases in which a criterion passed, from where an approval's note says.

        None if the note names a decision that is not here.
        """
        named, ids = note.removeprefix(AFTER), [kept.id for kept in self.all.values()]
        if note != NONE_YET and named not in ids:
            return None
        start = 0 if note == NONE_YET else ids.index(named) + note.startswith(AFTER)
        releases = set(self.releases)
        return [
            path
            for path, kept in list(self.all.items())[start:]
            if path in releases or kept.id == note  # which may be from before the file was renamed
            if (result := kept.criterion(criterion_id)) and result.status == "pass"
        ]

    def lowered_bars(self) -> list[str]:
        return self._differences(_lowered_bars)

    def other_changes(self) -> list[str]:
        """Those that may have moved a bar either way."""
        return self._differences(_other_changes)

    def _differences(self, find: Callable[[KeptDecision, LoadedCriteria], list[str]]) -> list[str]:
        """From the last release too, as a closed run under the new criteria may have been kept."""
        earlier = [self.all[self.releases[-1]]] if self.releases else self.own[:1]
        differences = (find(kept, self.criteria) for kept in earlier + self.own[-1:])
        return list(dict.fromkeys(chain.from_iterable(differences)))

    def holdout_runs(self, run: RunFacts, baseline: RunFacts | None) -> int:
        """How many runs the holdout has been used on, under any version of cases or criteria."""
        if not (holdout := set(self.criteria.marks.holdout if self.criteria.marks else ())):
            return 0
        kept = self.all.values()
        sharing = [d for d in kept if d.case_marks and holdout & set(d.case_marks.holdout)]
        baselines = {facts.id for facts in (baseline, *(d.baseline for d in sharing)) if facts}
        baselines -= {decision.run.id for decision in kept}  # those say so themselves
        return len({run.id, *baselines, *(decision.run.id for decision in sharing)})

    @contextmanager
    def keeping(self, decision: Decision, results: CaseResults) -> Iterator[Path]:
        """Its file appears if the block ends well. No two share a name, so branches merge."""
        terms = self.criteria.terms
        kept = KeptDecision(
            format=KEPT_FORMAT,
            number=1 + max((earlier.number for earlier in self.all.values()), default=0),
            open=decision.open,
            status=decision.status,
            reason=decision.reason,
            created_at=datetime.now(UTC),
            run=_unquoted(decision.run),
            baseline=decision.baseline and _unquoted(decision.baseline),
            criteria_file=decision.criteria_file,
            cases=decision.cases,
            case_marks=self.criteria.marks,
            case_results=results,
            criteria=[_kept_criterion(result, terms[result.id]) for result in decision.criteria],
        )
        written = msgspec.to_builtins(kept)
        written["checksum"] = checksum = digest(written)
        run = re.sub(r"[^\w.-]+", "-", Path(kept.run.name).name, flags=re.ASCII)[:60]
        path = self._folder / f"{kept.created_at:%Y-%m-%d-%H%M%S}.{run}.{checksum[:8]}.json"
        with atomic_path(path, overwrite=False) as temporary:
            temporary.write_bytes(msgspec.json.format(msgspec.json.encode(written)) + b"\n")
            yield path


def _unquoted(run: RunFacts) -> RunFacts:
    return replace(run, where=[f"{test.partition('=')[0]}=…" for test in run.where])


def without_own_tags(causes: Mapping[str, int]) -> dict[str, int]:
    """A tag in the lead's own words may quote an item, so those are counted as `other`."""
    kept: Counter[str] = Counter()
    for cause, count in causes.items():
        kept[cause if cause in (*USUAL_CAUSES, NO_CAUSE) else "other"] += count
    return dict(kept)


def _kept_criterion(result: CriterionResult, terms: dict[str, str]) -> KeptCriterion:
    values: dict[str, Any] = {
        name: getattr(result, name) for name in CriterionSummary.__struct_fields__
    } | {
        "judges": [replace(judge, problems=[], remedy=None) for judge in result.judges],
        "failure_causes": without_own_tags(result.failure_causes),
    }
    return KeptCriterion(**values, overridden=len(result.overrides), terms=terms)


def read_kept(folder: Path) -> dict[Path, KeptDecision]:
    """Oldest first, without their cases' results. One that cannot be read may be the baseline.

    The order is by number and then by hash, so that a wrong clock cannot change it.
    """
    paths = (path for path in folder.glob("*.json") if not path.name.startswith("."))
    kept = {path: replace(_read_decision(path), case_results=UNSET) for path in paths}

    def order(path: Path) -> tuple[int, str]:
        decision = kept[path]
        return decision.number, decision.checksum if decision.number else str(decision.created_at)

    return {path: kept[path] for path in sorted(kept, key=order)}


def is_kept_file(path: Path) -> bool:
    if path.suffix.lower() != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        return KEPT_FORMAT.encode() in file.read(100)


def _read_decision(path: Path) -> KeptDecision:
    remedy = "Restore it from version control. Only `gate --keep` should put JSON in this folder."
    try:
        written = msgspec.json.decode(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        kept = msgspec.convert(written, KeptDecision)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OSError) as error:
        cause = f"it cannot be read as a kept decision: {error}."
        raise InputError(cause, remedy, file=path) from None
    if kept.checksum != digest(written | {"checksum": ""}):
        raise InputError("it has been edited since it was kept.", remedy, file=path)
    return kept


def read_release(path: Path) -> Release:
    kept = _read_decision(path)
    return Release(kept.run, None if kept.case_results is UNSET else kept.case_results, str(path))


def _lowered_bars(was: KeptDecision, criteria: LoadedCriteria) -> list[str]:
    now, marks = (
        {criterion.id: criterion for criterion in criteria.written.criteria},
        criteria.marks,
    )
    lowered: list[str] = []
    for before in (result for result in was.criteria if result.required):
        if before.id in now:
            lowered += _lowered(before, now[before.id], criteria.terms[before.id])
        else:
            lowered.append(f"{before.id} was dropped")
    if was.case_marks and not marks:
        lowered.append("the cases are no longer pinned")
    elif was.case_marks and marks:
        if marks.repeats < was.case_marks.repeats:
            lowered.append(f"repeats was {was.case_marks.repeats}")
        if lost := len(set(was.case_marks.regressions) - set(marks.regressions)):
            lowered.append(f"{plural(lost, 'regression case is', 'regression cases are')} gone")
    return lowered


def _other_changes(was: KeptDecision, criteria: LoadedCriteria) -> list[str]:
    terms, then, marks = criteria.terms, was.case_marks, criteria.marks
    changes = [
        f"{before.id} has another {name}"
        for before in was.criteria
        if before.id in terms
        for name in ("check", "rubric", "judge", "applies_to")
        if before.terms.get(name) != terms[before.id].get(name)
        if before.terms.get(name) != criteria.exact_terms[before.id].get(name)
    ]
    if then and marks and (then.original, then.files) != (marks.original, marks.files):
        changes.append("the pinned cases differ")
    return changes


def lowered_note(lowered: list[str]) -> list[str]:
    return [f"Lower than in an earlier kept decision: {'; '.join(lowered)}."] if lowered else []


def _lowered(before: KeptCriterion, now: Criterion, terms: dict[str, str]) -> Iterator[str]:
    if not now.required:
        yield f"{now.id} is now advisory"
    if now.bar < before.threshold:
        yield f"{now.id} needs {bar_text(now.bar)}, down from {bar_text(before.threshold)}"
    if now.max_drop is not None and before.max_drop is not None and now.max_drop > before.max_drop:
        yield f"{now.id} may fall {bar_text(now.max_drop)}, up from {bar_text(before.max_drop)}"
    limit = now.check and now.check.latency_p95_ms
    if limit and before.latency_limit_ms and limit > before.latency_limit_ms:
        yield f"{now.id} allows {limit:,g} ms, up from {before.latency_limit_ms:,g}"
    for name in _ONLY_RAISE_A_BAR:
        if name in before.terms and name not in terms:
            yield f"{now.id} no longer has {name}"
