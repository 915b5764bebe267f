"""`approve`: writing the approver and the hash of the bars into the criteria file."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from itertools import pairwise
from math import floor
from pathlib import Path

import yaml
from msgspec import Struct
from msgspec.structs import asdict
from yaml import MappingNode, Node, ScalarNode

from gradetui.errors import InputError, suggest
from gradetui.gate import criteria_file
from gradetui.gate.criteria import Approval, bar_text, exactly, id_key
from gradetui.gate.criteria_file import CriteriaSource, LoadedCriteria, LoadedCriterion
from gradetui.gate.estimate import chance_closed_by_noise
from gradetui.gate.evidence import CriterionEvidence, false_alarm_rate
from gradetui.gate.falls import Release, compare
from gradetui.gate.kept_decisions import AFTER, NONE_YET, KeptDecisions
from gradetui.gate.outcomes import PASSED
from gradetui.gate.rows import RowMaker
from gradetui.ledger.files import read_ledger
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.standing import Standing, standing
from gradetui.model.files import write_atomically
from gradetui.model.project import CALIBRATIONS
from gradetui.model.text import plural, short_repr
from gradetui.model.yaml_files import compose, entries, field_name

_BOM = "\ufeff"
_USUAL_CASES = 100
_NOISE_WORTH_SAYING = 0.05


class ApprovedCriteria(Struct):
    path: str
    approval: Approval
    criteria: list[str]  # their ids
    notes: list[str]  # what the approver should know of these bars

    __repr__ = short_repr


def approve(
    criteria: CriteriaSource,
    *,
    by: str,
    reference: str | None = None,
    version: str | None = None,
    afresh: Collection[str] = (),
) -> ApprovedCriteria:
    """Write the approval into a criteria file, or a dict. With `version`, write that too.

    The criteria named in `afresh` are no longer held to any earlier release.
    """
    for option, value in (("--by", by), ("--version", version)):
        if value is not None and not value.strip():
            raise InputError(f"{option} is empty.", f"Give {option} a value.")
    if by == "NAME":  # pasted from a Next line
        raise InputError("NAME stands for who approves.", "Put their name after --by.")
    loaded = criteria_file.read_criteria(criteria)
    review = _BarReview(loaded, [afresh] if isinstance(afresh, str) else afresh)
    approval = Approval(
        by=" ".join(by.split()),
        date=datetime.now(UTC).date(),
        reference=" ".join((reference or "").split()) or None,
        version=version or loaded.written.version,
        first_release=review.first_releases,
    )
    approval.sha256 = criteria_file.approval_hash(approval, loaded.terms, loaded.marks)
    written = {name: value for name, value in asdict(approval).items() if value}
    keys = ({"version": version} if version else {}) | {"approved": written}
    if isinstance(criteria, dict):
        criteria.update(keys)
    else:
        _write(loaded.path, keys)
    return ApprovedCriteria(str(loaded.path), approval, list(loaded.terms), review.notes)


class _BarReview:
    """Works out each criterion's first release, and what the approver should be told."""

    def __init__(self, criteria: LoadedCriteria, afresh: Collection[str]) -> None:
        self._criteria, self._afresh = criteria, set(map(id_key, afresh))
        watched = [c.id for c in criteria.written.criteria if c.max_drop is not None]
        for name in afresh:
            if id_key(name) not in map(id_key, watched):
                cause = f"no criterion '{name}' has a max_drop."
                remedy = suggest(name, watched) if watched else "Leave out --afresh."
                raise InputError(cause, remedy, file=criteria.path)
        self._kept = KeptDecisions(criteria)
        maker = RowMaker(criteria.criteria, hash_cases=True)
        self._rows = maker.missing([], criteria.pinned, {})
        self.first_releases: dict[str, str] = {}
        self.notes = [*self._kept.warnings]
        for loaded in criteria.criteria:
            judge = self._judge(loaded)
            if loaded.criterion.max_drop is not None:
                self.first_releases[loaded.id] = self._first_release(loaded, judge)
            self.notes += self._weaknesses(loaded, judge)

    def _judge(self, loaded: LoadedCriterion) -> Standing | None:
        """Of its judge's file, or else of the newest certified judge of that name."""
        rubric, file = loaded.rubric, loaded.judge_file
        if not (rubric and (file or loaded.judge_name)):
            return None
        recorded = read_ledger(self._criteria.folder / CALIBRATIONS).of(rubric)
        if file:
            return standing(recorded, JudgeFacts.of(file.identity(rubric)))
        newest_first = reversed(recorded.judges.values())
        named = (standing(recorded, j) for j in newest_first if j.name == loaded.judge_name)
        return next((judge for judge in named if judge.counts_today), None)

    def _first_release(self, loaded: LoadedCriterion, judge: Standing | None) -> str:
        id, earlier = loaded.id, self._criteria.written.approved
        note = (earlier and earlier.first_release.get(id)) or NONE_YET
        passed = self._kept.passed_since(note, id)
        why = "decisions/ lacks the release that was noted" if passed is None else ""
        if passed and id_key(id) in self._afresh:
            why = "you asked for that"
        elif passed:
            why = "; ".join(self._mismatches(loaded, judge, self._kept.release(passed[-1])))
        if why:
            self.notes.append(f"{id} starts afresh, from its next release: {why}.")
            releases = self._kept.releases
            return AFTER + self._kept.all[releases[-1]].id if releases else NONE_YET
        if passed:
            return self._kept.all[passed[0]].id
        if not self._criteria.written.names_baseline:
            self.notes.append(f"{id}'s max_drop starts from the first release that is kept.")
        return note

    def _mismatches(
        self, loaded: LoadedCriterion, judge: Standing | None, old: Release
    ) -> list[str]:
        """Why no run under these criteria could be compared with a release."""
        instruments = loaded.instruments(judge.judge.fingerprint if judge else None)
        then = old.results.criteria.get(loaded.id)
        if loaded.judge_name and not judge and then:  # only a run can say which judge that is
            instruments["judge"] = then.instruments.get("judge")
        if not self._criteria.pinned:
            return old.other_instruments(loaded.id, instruments)
        rows = [row for row in self._rows if loaded.id in row.criteria]
        run = CriterionEvidence(rows=rows, outcomes=[PASSED] * len(rows), instruments=instruments)
        return compare(loaded.id, run, old).reasons

    def _weaknesses(self, loaded: LoadedCriterion, judge: Standing | None) -> Iterator[str]:
        criterion, id, check = loaded.criterion, loaded.id, loaded.criterion.check
        if check and check.python and all(example.label != "fail" for example in check.examples):
            yield f"{id}'s Python check has no failing example, so nothing shows that it can fail."
        last = self._kept.own[-1].criterion(id) if self._kept.own else None
        known = last.total if last else 0  # how many cases it has
        if self._criteria.pinned:
            known = len({row.case for row in self._rows if row.decides and id in row.criteria})
        max_drop = None if criterion.max_drop is None else exactly(criterion.max_drop)
        if known and max_drop and (cases := floor(max_drop * known)) < 2:
            fails = "two newly failing cases break" if cases else "one newly failing case breaks"
            limit = bar_text(float(max_drop))
            yield f"{id} has {plural(known, 'case')}, so {fails} its max_drop of {limit}."
        decision = judge.decision if judge and judge.counts_today else None
        if criterion.required and decision and decision.counts:
            size, rate = known or _USUAL_CASES, false_alarm_rate([decision.counts])
            chance = chance_closed_by_noise(size, rate, exactly(criterion.bar), max_drop)
            if chance >= _NOISE_WORTH_SAYING:
                yield (
                    f"{id}'s judge fails about {rate:.0%} of sound outputs. That alone would close "
                    f"the gate on {round(chance * 20)} in 20 flawless runs of {size:,} cases. "
                    "An expert clears those with `gate --pack`."
                )


def _write(path: Path, keys: Mapping[str, object]) -> None:
    """Set these top-level keys, and leave every other byte as it was."""
    try:
        original = path.read_bytes().decode()
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text.", "Save it as UTF-8.", file=path) from None
    text = original.removeprefix(_BOM)
    for key, value in keys.items():
        text = _with_key(text, key, value, path)
    compose(text, path)  # an alias of the old approval would now point nowhere
    write_atomically(path, text.encode("utf-8-sig" if original.startswith(_BOM) else "utf-8"))


def _with_key(text: str, key: str, value: object, file: Path) -> str:
    """The text with `key: value` on one line: in its old place, or else above `criteria`."""
    root = compose(text, file)
    assert isinstance(root, MappingNode)
    pairs = {field_name(name): pair for name, pair in entries(root, file).items()}
    flow = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=sys.maxsize
    )
    entry = f"{key}: {flow.strip()[1:-1]}"
    name, old = pairs.get(key) or pairs["criteria"]
    start = name.start_mark.index
    new_line = ("\r\n" if "\r\n" in text else "\n") + " " * name.start_mark.column
    if key not in pairs:
        return text[:start] + entry + (", " if root.flow_style else new_line) + text[start:]
    end = _end_of(old)
    if end < start:
        cause = f"'{key}' is an alias of another entry."
        raise InputError(cause, "Remove that line, and run this again.", file=file)
    comments = "".join(comment + new_line for comment in _comments(text, name, old))
    return text[:start] + comments + entry + text[end:]


def _end_of(node: Node) -> int:
    """Where a value's own text ends. A block mapping's end mark lies past the comments below it."""
    if isinstance(node, MappingNode) and not node.flow_style:
        return _end_of(node.value[-1][1])
    end: int = node.end_mark.index
    if isinstance(node, ScalarNode) and node.style in ("|", ">") and node.end_mark.column == 0:
        return end - 1  # its last line break
    return end


def _comments(text: str, name: Node, value: Node) -> list[str]:
    """The comments that lie between the keys and values of an entry."""
    nodes = [name, value]
    if isinstance(value, MappingNode):
        nodes = [name, *(node for pair in value.value for node in pair)]
    gaps = (text[a.end_mark.index : b.start_mark.index] for a, b in pairwise(nodes))
    return [comment for gap in gaps for comment in re.findall(r"#[^\r\n]*", gap)]
