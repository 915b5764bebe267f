"""Criteria files, with the rubrics, judges, graders and schemas that they name."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from gradetui.errors import InputError, suggest
from gradetui.formats.judge_file import JUDGES_FOLDER, LoadedJudge, read_judge
from gradetui.formats.rubric_file import read_rubric, rubric_path
from gradetui.formats.yaml_nodes import entries, is_blank, line_of, plain, read_nodes
from gradetui.formats.yaml_structs import field_name, read_struct
from gradetui.gate.check import Check
from gradetui.gate.criteria import HUMAN, Criteria, Criterion, id_key
from gradetui.hashing import digest
from gradetui.items import Item
from gradetui.judges.checks.runner import LoadedCheck
from gradetui.judges.checks.schemas import schema_field, validator
from gradetui.judges.grader_source import Grader, find_file, find_grader
from gradetui.rubric import Rubric

_YAML = (".yaml", ".yml")
_LISTS = ("allowed_tools", "contains", "forbidden", "cites")


class LoadedCriterion(Struct, kw_only=True):
    criterion: Criterion
    rubric: Rubric | None = None
    check: LoadedCheck | None = None
    judge_file: LoadedJudge | None = None
    judge_name: str | None = None  # a judge of this name in the run comes before the file

    def covers(self, case: Item) -> bool:
        return self.criterion.covers(case) and (not self.rubric or self.rubric.covers(case))

    @property
    def covers_all(self) -> bool:
        return self.criterion.applies_to == "all" and not (self.rubric and self.rubric.applies_to)

    def terms(self) -> dict[str, str]:
        """A hash of each thing that sets its bar. Wording, paths and approval do not."""
        criterion, rubric, file = self.criterion, self.rubric, self.judge_file
        bars = ("required", "applies_to", "every_slice", "max_drop", "spot_check", "heuristic")
        terms = {name: getattr(criterion, name) for name in bars} | {
            "threshold": criterion.bar,
            "check": self.check and self.check.identity("").fingerprint,
            "list of examples": (criterion.check and criterion.check.examples) or None,
            "rubric": rubric and [rubric.sha256, rubric.applies_to, rubric.calibration],
            "judge": self.judge_name or (file.name if file else criterion.judge and HUMAN),
        }
        given = {
            name: term for name, term in terms.items() if term is not None and term is not False
        }
        return {name: digest(term)[:24] for name, term in given.items()}


class LoadedCriteria(Struct, dict=True):
    path: Path
    written: Criteria
    criteria: list[LoadedCriterion]
    files: list[Path]  # every file that was read

    @cached_property
    def terms(self) -> dict[str, dict[str, str]]:
        return {one.criterion.id: one.terms() for one in self.criteria}

    @property
    def sha256(self) -> str:
        """Judges and cases have hashes of their own, so only the outputs owed are in this."""
        cases = self.written.case_set
        return digest([self.terms, cases and cases.repeats])


def read_criteria(name: str | Path) -> LoadedCriteria:
    path = Path(name)
    if not path.is_file():
        remedy = "Give a criteria file first, then the run. `gradetui init` writes an example."
        raise InputError("there is no such file.", remedy, file=path)
    root = read_nodes(path)
    written = read_struct(path, Criteria, root)
    nodes = _under(root, "criteria", path)
    lines = list(map(line_of, nodes))
    _refuse_bad_ids(written, lines, list(map(line_of, _under(root, "exceptions", path))), path)
    _refuse_bare_lists(nodes, path)
    _refuse_slips(root, nodes, path)
    loaded = LoadedCriteria(path, written, [], [path])
    for criterion, line in zip(written.criteria, lines, strict=True):
        try:
            loaded.criteria.append(_load(criterion, path.parent, loaded.files))
        except InputError as error:
            where = ", ".join(str(part) for part in (error.file, error.place) if part)
            cause = f"in {criterion.id}, {where}: {error.cause}"
            raise InputError(cause, error.remedy, file=path, place=line) from None
    return loaded


def _keyed(node: Node, path: Path) -> dict[str, Node]:
    pairs = entries(node, path) if isinstance(node, MappingNode) else {}
    return {field_name(key): value for key, (_, value) in pairs.items() if not is_blank(value)}


def _under(node: Node, key: str, path: Path) -> list[Node]:
    """The entries of a key's list, or its one value."""
    value = _keyed(node, path).get(key)
    return list(value.value if isinstance(value, SequenceNode) else filter(None, [value]))


def _refuse_bare_lists(criteria: list[Node], path: Path) -> None:
    """Read as one phrase, `forbidden: paid, settled` would pass nearly everything."""
    checks = [check for node in criteria for check in _under(node, "check", path)]
    for written, value in (pair for check in checks for pair in _keyed(check, path).items()):
        if not (written in _LISTS and isinstance(value, ScalarNode)):
            continue
        if "\n" in value.value.strip() or (not value.style and re.search("[,;]", value.value)):
            raise InputError(
                f"'{written}' may be one phrase or a list.",
                "Write a list as [first, second], or put one phrase in quotes.",
                file=path,
                place=line_of(value),
            )


def _refuse_slips(root: Node, criteria: list[Node], path: Path) -> None:
    """Each of these reads as valid, and asks for far less than was meant."""
    for key, (name, value) in entries(root, path).items() if isinstance(root, MappingNode) else ():
        if field_name(key) == "cases" and is_blank(value):
            remedy = "Name the file of cases, or remove the line."
            raise InputError("'cases' is empty.", remedy, file=path, place=line_of(name))
    for value in (found for node in criteria for found in _under(node, "threshold", path)):
        if re.fullmatch(r"0?[.,]\d+\s*%", value.value):
            cause = f"the threshold {value.value} is under one in a hundred."
            raise InputError(cause, "Write 0.95 or 95%.", file=path, place=line_of(value))


def _refuse_bad_ids(written: Criteria, lines: list[int], waivers: list[int], path: Path) -> None:
    seen: dict[str, int] = {}
    for criterion, line in zip(written.criteria, lines, strict=True):
        if (key := id_key(criterion.id)) in seen:
            cause = f"the id '{criterion.id}' is repeated; the first is on line {seen[key]}."
            raise InputError(cause, "Give each criterion its own id.", file=path, place=line)
        seen[key] = line
    for waiver, line in zip(written.exceptions, waivers, strict=True):
        if id_key(waiver.criterion) not in seen:
            cause = f"an exception names '{waiver.criterion}', which is not a criterion."
            remedy = suggest(waiver.criterion, [criterion.id for criterion in written.criteria])
            raise InputError(cause, remedy, file=path, place=line)


def _load(criterion: Criterion, folder: Path, files: list[Path]) -> LoadedCriterion:
    loaded = LoadedCriterion(criterion=criterion)
    if criterion.rubric:
        files.append(rubric_path(criterion.rubric, folder))
        loaded.rubric = read_rubric(criterion.rubric, folder)
    if criterion.check:
        loaded.check = _load_check(criterion.check, folder, files)
    judge = (criterion.judge or HUMAN).strip()
    if judge.casefold() == HUMAN:
        return loaded
    if Path(judge).suffix.lower() in (*_YAML, ".py"):
        file: Path | None = find_file(judge, [folder])
    else:
        loaded.judge_name = judge
        usual = (folder / JUDGES_FOLDER / f"{judge}{suffix}" for suffix in _YAML)
        file = next(filter(Path.is_file, usual), None)
    if file:
        loaded.judge_file = read_judge(file)
        engine = loaded.judge_file.engine
        files += [file, *(_files_of(engine) if isinstance(engine, Grader) else ())]
    return loaded


def _load_check(check: Check, folder: Path, files: list[Path]) -> LoadedCheck:
    if check.python:
        grader = msgspec.structs.replace(
            find_grader(check.python, [folder]),
            config=check.config or {},
            files={name: find_file(name, [folder]) for name in sorted(check.files or [])},
        )
        files += _files_of(grader)
        return LoadedCheck(check, grader)
    schema: Any = check.json_schema
    if schema is None or schema_field(schema):
        return LoadedCheck(check)
    source: object = "json_schema"
    if isinstance(schema, str):
        files.append(source := find_file(schema, [folder]))
        schema = _read_schema(source)
    try:
        validator(schema)
    except ValueError as error:
        cause = f"this is not a JSON Schema: {error}."
        raise InputError(cause, "Correct the schema.", file=source) from None
    return LoadedCheck(msgspec.structs.replace(check, json_schema=schema))


def _read_schema(file: Path) -> Any:
    if file.suffix.lower() in _YAML:
        return plain(read_nodes(file), file)
    try:
        return msgspec.json.decode(file.read_text("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"this is not JSON: {error}.", "Correct the schema.", file=file) from None


def _files_of(grader: Grader) -> list[Path]:
    return [*grader.sources(), *grader.files.values()]
