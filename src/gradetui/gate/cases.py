"""Pinned cases: reading them, their hashes, and whether a run's output answers one."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from heapq import nsmallest
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError, suggest
from gradetui.files.reading import ReadOptions, read_items
from gradetui.gate.checks.asserts import assertion_files, file_contents
from gradetui.gate.checks.values import RUN_KEYS, RUN_STEPS, STEP_COLUMNS, run_steps
from gradetui.gate.criteria import CriteriaFile, id_key
from gradetui.gate.spool import ItemSpool
from gradetui.judging.grader_source import find_file
from gradetui.model.chat.envelopes import without_envelope
from gradetui.model.chat.replies import question_in
from gradetui.model.hashing import digest, short_digest
from gradetui.model.items import Content, Item, as_text
from gradetui.model.text import one_line

REGRESSION = "regression"  # the group of a case that triage added, and its field of notes
_FIRST_VERSION = Path("cases/v1.jsonl")
_HOLDOUT_MARKS = 32
_SPLITS = {"": False, "dev": False, "development": False, "holdout": True, "heldout": True}
_QUESTION = ("input", "context", "expected")


class CaseMarks(Struct, kw_only=True):
    """What a later gate needs to know of pinned cases, as hashes."""

    original: str  # of all but the regression cases that triage added
    regressions: list[str]
    repeats: int
    holdout: list[str]  # the lowest few, enough to recognise it after some cases have changed
    files: str | None = None  # of those that the cases' assertions name
    repeats_stated: bool = False  # part of what 0.2 signed


class Pinned(Struct, kw_only=True, dict=True):
    path: str
    version: str
    sha256: str
    cases: Mapping[str, Item]
    holdout: set[str]
    repeats: int | None
    columns: set[str]  # every metadata key of the cases, case-folded
    files: str | None = None  # the hash of those that the cases' assertions name

    def decides(self, name: str) -> bool:
        return not self.holdout or name in self.holdout

    def merge(self, item: Item, case: Item) -> Item:
        """The run gives the answer, its calls and what it retrieved. The case gives the rest."""
        given = self.columns - RUN_KEYS
        metadata = {key: v for key, v in item.metadata.items() if key.casefold() not in given}
        metadata |= {key: v for key, v in case.metadata.items() if key.casefold() in given}
        if not given.isdisjoint(STEP_COLUMNS):
            metadata[RUN_STEPS] = run_steps(item)
        question = {
            name: value
            for name in _QUESTION
            if (value := getattr(case, name)) is not None
            if not (name == "context" and "case_context" in item.metadata)
        }
        return replace(
            item, group=case.group, criteria=case.criteria, metadata=metadata, **question
        )

    @cached_property
    def marks(self) -> CaseMarks:
        added = {name for name, case in self.cases.items() if origin_of(case)}
        added -= self.holdout  # a holdout decides alone, so adding to it needs approval
        original = (case for name, case in self.cases.items() if name not in added)
        holdout_cases = (self.cases[name] for name in self.holdout)
        questions = {
            short_digest(as_text(c.input or c.case), as_text(c.context)) for c in holdout_cases
        }
        return CaseMarks(
            original=pinned_hash(original) if added else self.sha256,
            regressions=sorted(pinned_hash([self.cases[name]])[:16] for name in added),
            repeats=self.repeats or 1,
            holdout=[mark[:12] for mark in nsmallest(_HOLDOUT_MARKS, questions)],
            files=self.files,
            repeats_stated=self.repeats is not None,
        )


def origin_of(case: Item) -> dict[str, object] | None:
    """The output that a regression case was made from, if triage added it."""
    notes = case.metadata.get(REGRESSION)
    origin = notes.get("origin") if isinstance(notes, dict) else None
    return origin if isinstance(origin, dict) else None


def is_holdout(case: Item) -> bool | None:
    """None if its `split` is neither development nor holdout."""
    return _SPLITS.get(re.sub(r"[-_\s]", "", as_text(case.field("split")).casefold()))


def pinned_hash(cases: Iterable[Item]) -> str:
    """Of all that the cases say, in any order."""
    fields = ("case", *_QUESTION, "group", "criteria", "metadata")
    return digest(sorted(digest([getattr(case, name) for name in fields]) for case in cases))


def failed_before(case: Item) -> tuple[str, ...] | None:
    """For a regression case, the criteria that it is known to have failed. Otherwise None."""
    if origin_of(case):
        failed = case.metadata[REGRESSION].get("failed")
        return tuple(map(as_text, failed)) if isinstance(failed, list) else ()
    return () if (case.group or "").strip().casefold().removesuffix("s") == REGRESSION else None


def gap_of(item: Item, case: Item) -> str | None:
    """Why an item cannot be assessed, if it answers another question than its pinned case."""
    for name in _QUESTION:
        given, pinned = _asked(item, name), _asked(case, name)
        differs = given and pinned and given != pinned
        if differs and _content_hash(name, given) != _content_hash(name, pinned):
            return f"the run's {name} is not the pinned case's"
    return None


def question_hash(item: Item) -> str:
    """Hashes of the input and of the expectation, around a dot. An absent field has none."""
    asked = _content_hash("input", _asked(item, "input"))
    return f"{asked}.{_content_hash('expected', item.expected)}"


def output_hash(item: Item) -> str:
    return short_digest(as_text(item.output))[:8]


def _asked(item: Item, name: str) -> Content | None:
    """The case's own field, where a prompt template or a retriever has replaced it."""
    asked: Content | None = item.metadata.get(f"case_{name}", getattr(item, name))
    return asked


def _content_hash(name: str, content: Content | None) -> str:
    """JSON is the same in a spreadsheet cell, and text whatever its white space."""
    if not content:
        return ""
    value: object = content
    if not isinstance(content, str) or content.lstrip()[:1] in ("[", "{"):
        value = question_in(content) if name == "input" else without_envelope(content)
        with suppress(msgspec.DecodeError, RecursionError):
            value = msgspec.json.decode(value) if isinstance(value, str) else value
    return digest(" ".join(value.split()) if isinstance(value, str) else value)[:8]


def read_pinned(criteria: CriteriaFile) -> Pinned | None:
    if (named := criteria.written.case_set) is None:
        return None
    path = find_file(named.file, [criteria.folder])
    cases, holdout, columns, files = ItemSpool(), set[str](), set[str](), set[str]()
    for case in read_items(path, ReadOptions(map=named.map), need_output=False):
        if case.case not in cases:
            cases[case.case] = case
        elif pinned_hash([cases[case.case]]) != pinned_hash([case]):
            cause = f"the case '{one_line(case.case)}' is given twice, and differently."
            raise InputError(cause, "Give each case one row, with its own id.", file=path)
        if (held_out := is_holdout(case)) is None:
            split = one_line(as_text(case.field("split")))
            cause = f"the case '{one_line(case.case)}' has the split '{split}'."
            raise InputError(cause, "Write development or holdout, or leave it blank.", file=path)
        if held_out:
            holdout.add(case.case)
        columns.update(map(str.casefold, case.metadata))
        files.update(assertion_files(case))
        refuse_unknown_tags(case, criteria, path)
    if not (sha256 := pinned_hash(cases.values())).startswith(named.sha256 or ""):
        remedy = "Restore the file. To change the cases, give them a new version and sha256."
        cause = f"its cases have the hash {sha256[:12]}, not the one that {criteria.path} pins."
        raise InputError(cause, remedy, file=path)
    # A script or word list that an assertion names sets a bar, just as the assertion does.
    are_run = any(c.check and c.check.asserts for c in criteria.written.criteria)
    folders = [path.parent, criteria.folder]
    contents = [file_contents(file, folders) for file in sorted(files) if are_run]
    return Pinned(
        path=str(path),
        version=named.version or path.stem,
        sha256=sha256,
        cases=cases,
        holdout=holdout,
        repeats=named.repeats,
        columns=columns,
        files=digest(contents)[:24] if contents else None,
    )


def refuse_unknown_tags(case: Item, criteria: CriteriaFile, file: object) -> None:
    for tag in case.criteria:
        if id_key(tag) not in criteria.ids:
            raise InputError(
                f"it names the criterion '{one_line(tag)}', which {criteria.path} lacks.",
                f"Correct the name, or add that criterion. {suggest(tag, criteria.ids.values())}",
                file=file,
                place=f"case {one_line(case.case)}",
            )


def next_version(path: Path) -> Path:
    """`v9.csv` is followed by `v10.jsonl`, and `cases.yaml` by `cases-v2.jsonl`."""
    stem = Path(path.name.removesuffix(".gz")).stem
    if numbered := re.fullmatch(r"((?:.*[\W_])?v?)(\d{1,3})", stem, re.IGNORECASE):
        start, number = numbered.groups()
        return path.with_name(f"{start}{int(number) + 1:0{len(number)}}.jsonl")
    return path.with_name(f"{stem}-v2.jsonl")


def newest_cases(criteria: CriteriaFile) -> Path:
    """The newest version of the cases, where `review` adds to them. There may be none yet."""
    named = criteria.written.case_set
    path = criteria.folder / (named.file if named else _FIRST_VERSION)
    while (following := next_version(path)).is_file():
        path = following
    return path


def added_regressions(criteria: CriteriaFile, pinned: Pinned | None) -> dict[str, Item]:
    """The cases that `review` has added and nobody has pinned yet. They are in force already."""
    path, named = newest_cases(criteria), criteria.written.case_set
    if not path.is_file() or (pinned and path.samefile(pinned.path)):
        return {}
    cases = read_items(path, ReadOptions(map=named.map if named else {}), need_output=False)
    added = filter(origin_of, cases)
    if pinned:
        return {case.case: case for case in added if case.case not in pinned.cases}
    # The usual place may hold the cases of another criteria file.
    return {c.case: c for c in added if criteria.ids.keys() & map(id_key, failed_before(c) or ())}
