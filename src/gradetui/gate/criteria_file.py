"""Reading a criteria file with all that it names, and the hashes of the bars that it sets.

A field enters a hash only when it is set, so a new optional field changes no stored hash.
"""

import json
import os
import re
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import NODEFAULT, Struct
from msgspec.structs import fields, replace
from yaml import MappingNode, Node

from gradetui.errors import InputError, suggest
from gradetui.files.tables.table import EXPECTATION_RUBRIC
from gradetui.gate.cases import CaseMarks, Pinned, read_pinned
from gradetui.gate.checks.asserts import is_code_only
from gradetui.gate.checks.check import Check
from gradetui.gate.checks.json_schema import schema_field, validator
from gradetui.gate.checks.mistakes import refuse_check_slips
from gradetui.gate.checks.runner import LoadedCheck
from gradetui.gate.criteria import HUMAN, Approval, Criteria, CriteriaFile, Criterion, id_key
from gradetui.judging.grader_source import find_file, find_files, find_grader
from gradetui.judging.judge_file import JUDGES_FOLDER, LoadedJudge, read_judge
from gradetui.model import yaml_files
from gradetui.model.hashing import digest
from gradetui.model.items import Item
from gradetui.model.rubric import Rubric
from gradetui.model.rubric_file import read_rubric
from gradetui.model.yaml_files import line_of, nodes_under, read_nodes

_YAML = (".yaml", ".yml")
_ALWAYS_OF_POLICY = ("agreement", "min_labels", "strict", "valid_days")
_NOT_BARS = ("id", "behaviour", "approved")
CriteriaSource = str | Path | dict[str, Any]  # a file, or what one would hold
Terms = dict[str, dict[str, str]]  # for each criterion, a hash of each thing that sets its bar


class LoadedCriterion(Struct):
    criterion: Criterion
    rubric: Rubric | None = None
    check: LoadedCheck | None = None
    judge_file: LoadedJudge | None = None
    judge_name: str | None = None  # a judge of this name in the run comes before the file

    @property
    def id(self) -> str:
        return self.criterion.id

    def covers(self, case: Item) -> bool:
        if self._judges_expectations and is_code_only(case):
            return False
        parts = (self.criterion, self.rubric, self.check)
        return all(part.covers(case) for part in parts if part)

    @property
    def covers_all(self) -> bool:
        filtered = self.criterion.applies_to != "all" or (self.rubric and self.rubric.applies_to)
        runs_assertions = self.check and self.check.check.asserts
        return not (filtered or runs_assertions or self._judges_expectations)

    @property
    def _judges_expectations(self) -> bool:
        return self.rubric is not None and self.rubric.id == EXPECTATION_RUBRIC

    def instruments(self, judge_fingerprint: str | None = None) -> dict[str, str | None]:
        """What gives its results. Two runs compare only where these are equal."""
        check = self.check.identity("").fingerprint if self.check else None
        wording = self.rubric.wording_key if self.rubric and self.criterion.judge else None
        return {"check": check, "rubric": wording, "judge": judge_fingerprint}

    def terms(self, criteria: Criteria, exact_wording: bool = False) -> dict[str, str]:
        """A hash of each thing that sets the bar. `behaviour`, paths and approval do not.

        Nor does white space in the rubric, except with `exact_wording`, as 0.1 kept them.
        """
        criterion, rubric, file = self.criterion, self.rubric, self.judge_file
        wording = rubric and (rubric.sha256 if exact_wording else rubric.wording_key)
        policy = rubric and _set_fields(rubric.calibration, _ALWAYS_OF_POLICY)
        terms = _set_fields(criterion, ("required", "applies_to")) | {
            "heuristic": criterion.heuristic,
            "threshold": criterion.bar,
            "check": self.instruments()["check"],
            "list of examples": (criterion.check and criterion.check.examples) or None,
            "rubric": rubric and [wording, rubric.applies_to, policy],
            "judge": self.judge_name or (file.name if file else criterion.judge and HUMAN),
            "slice_by": criterion.slice_by if criterion.every_slice else None,
            "regressions": criteria.regressions if criteria.regressions_must_pass else None,
            "require": sorted(set(criteria.require)) or None,
        }
        return {
            name: digest(term)[:24]
            for name, term in terms.items()
            if name not in _NOT_BARS and term is not None and term is not False
        }


def _set_fields(struct: Struct, always: tuple[str, ...]) -> dict[str, Any]:
    """The fields that differ from their defaults, and those that 0.1 `always` hashed."""
    given = {}
    for field in fields(struct):
        value = getattr(struct, field.name)
        default = field.default if field.default_factory is NODEFAULT else field.default_factory()
        if field.name in always or value != default:
            given[field.name] = value
    return given


class LoadedCriteria(CriteriaFile):
    criteria: list[LoadedCriterion]
    pinned: Pinned | None

    @cached_property
    def terms(self) -> Terms:
        return {loaded.id: loaded.terms(self.written) for loaded in self.criteria}

    @cached_property
    def exact_terms(self) -> Terms:
        return {loaded.id: loaded.terms(self.written, True) for loaded in self.criteria}

    @property
    def marks(self) -> CaseMarks | None:
        return self.pinned.marks if self.pinned else None

    @property
    def sha256(self) -> str:
        """Of every bar. Judges and cases have hashes of their own."""
        return digest([self.exact_terms, self.pinned and (self.pinned.repeats or 1)])

    def why_unapproved(self) -> str | None:
        """Rule 8."""
        if (approval := self.written.approved) is None:
            return "Nobody has approved the criteria."
        if not approval.sha256:
            return f"The approval by {approval.by} was typed, so nothing ties it to these bars."
        signed = partial(approval_hash, approval, self.terms, self.marks)
        if approval.sha256 not in (signed(), signed(self.written.no_baseline)):
            return f"The criteria have changed since {approval.by} approved them."
        return None


def approval_hash(
    approval: Approval, terms: Terms, cases: CaseMarks | None, no_baseline: bool = True
) -> str:
    """What `approve` signs: every bar, the pinned cases, and what the approval itself notes.

    0.2 signed `no_baseline` as false unless the criteria said `baseline: none`.
    """
    pinned = cases and [cases.original, cases.repeats, cases.repeats_stated, cases.files]
    notes = [approval.first_release] if approval.first_release else []
    return digest([approval.version, terms, pinned, no_baseline, *notes])[:16]


def read_criteria(source: CriteriaSource) -> LoadedCriteria:
    """A dict stands for a file in the working folder."""
    if not isinstance(source, dict):
        if not Path(source).is_file():
            remedy = (
                "Give a criteria file first, then the run. "
                "`gradetui init SESSION` writes one, once the session's judge is certified."
            )
            raise InputError("there is no such file.", remedy, file=source)
        return _read(read_nodes(Path(source)), Path(source))
    path = Path("criteria")
    try:
        # As JSON, every text is in quotes, so none is taken for a slip of typing.
        as_plain = partial(msgspec.to_builtins, enc_hook=os.fspath)
        text = json.dumps(source, default=as_plain, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        remedy = "Give only text, numbers, paths, lists and dicts, as its file would hold."
        raise InputError("it holds a value that no file could.", remedy, file=path) from None
    try:
        return _read(yaml_files.compose(text, path), path)
    except InputError as error:
        place = None if error.file == path else error.place  # a dict has no lines to point at
        raise InputError(error.cause, error.remedy, file=error.file, place=place) from None


def _read(root: Node, path: Path) -> LoadedCriteria:
    written = yaml_files.read_struct(path, Criteria, root)
    nodes = nodes_under(root, "criteria", path)
    refuse_check_slips(nodes, path)
    _refuse_slips(root, CriteriaFile(path, written))
    criteria = []
    for criterion, node in zip(written.criteria, nodes, strict=True):
        try:
            criteria.append(_load(criterion, path.parent))
        except InputError as error:
            where = ", ".join(str(part) for part in (error.file, error.place) if part)
            cause = f"in {criterion.id}, {where}: {error.cause}"
            raise InputError(cause, error.remedy, file=path, place=line_of(node)) from None
    return LoadedCriteria(path, written, criteria, read_pinned(CriteriaFile(path, written)))


def _refuse_slips(root: Node, file: CriteriaFile) -> None:
    """What reads as valid, and cannot be what was meant."""
    path, written, lines = file.path, file.written, dict[str, int]()
    error = partial(InputError, file=path)
    for criterion, node in zip(written.criteria, nodes_under(root, "criteria", path), strict=True):
        if (key := id_key(criterion.id)) in lines:
            cause = f"the id '{criterion.id}' is repeated; the first is on line {lines[key]}."
            raise error(cause, "Give each criterion its own id.", place=line_of(node))
        lines[key] = line_of(node)
        for value in nodes_under(node, "threshold", path):
            if re.fullmatch(r"0?[.,]\d+\s*%", value.value):
                cause = f"the threshold {value.value} is under one in a hundred."
                raise error(cause, "Write 0.95 or 95%.", place=line_of(value))
    for waiver, node in zip(written.exceptions, nodes_under(root, "exceptions", path), strict=True):
        if id_key(waiver.criterion) not in lines:
            cause = f"an exception names '{waiver.criterion}', which is not a criterion."
            raise error(cause, suggest(waiver.criterion, file.ids.values()), place=line_of(node))
    assert isinstance(root, MappingNode)
    for key, (name, value) in yaml_files.entries(root, path).items():
        is_needed = yaml_files.field_name(key) in ("cases", "baseline", "regressions", "require")
        if is_needed and yaml_files.is_blank(value):
            remedy = "Give it a value, or remove the line."
            raise error(f"'{key}' is empty.", remedy, place=line_of(name))


def _load(criterion: Criterion, folder: Path) -> LoadedCriterion:
    rubric = read_rubric(criterion.rubric, folder) if criterion.rubric else None
    check = _load_check(criterion.check, folder) if criterion.check else None
    judge, name, path = (criterion.judge or HUMAN).strip(), None, None
    if Path(judge).suffix.lower() in (*_YAML, ".py"):
        path = find_file(judge, [folder])
    elif judge.casefold() != HUMAN:
        usual = (folder / JUDGES_FOLDER / f"{judge}{suffix}" for suffix in _YAML)
        name, path = judge, next(filter(Path.is_file, usual), None)
    return LoadedCriterion(criterion, rubric, check, read_judge(path) if path else None, name)


def _load_check(check: Check, folder: Path) -> LoadedCheck:
    """Find its grader or read its schema."""
    if check.python:
        grader, files = find_grader(check.python, [folder]), find_files(check.files or [], [folder])
        return LoadedCheck(check, replace(grader, config=check.config or {}, files=files))
    schema: Any = check.json_schema
    if schema is None or schema_field(schema):
        return LoadedCheck(check, folder=folder)
    source: object = "json_schema"
    if isinstance(schema, str):
        schema = _read_schema(source := find_file(schema, [folder]))
    try:
        validator(schema)
    except ValueError as error:
        cause = f"this is not a JSON Schema: {error}."
        raise InputError(cause, "Correct the schema.", file=source) from None
    return LoadedCheck(replace(check, json_schema=schema))


def _read_schema(file: Path) -> Any:
    if file.suffix.lower() in _YAML:
        return yaml_files.plain(read_nodes(file), file)
    try:
        return msgspec.json.decode(file.read_text("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"this is not JSON: {error}.", "Correct the schema.", file=file) from None
