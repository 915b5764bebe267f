"""`approve`: writing the approver and the criteria's hash into the criteria file."""

import re
import sys
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import yaml
from msgspec import Struct
from msgspec.structs import asdict
from yaml import MappingNode, Node, ScalarNode

from gradetui.errors import InputError
from gradetui.gate.approval import ApprovalCheck, approval_hash
from gradetui.gate.criteria import Approval
from gradetui.gate.criteria_file import read_criteria
from gradetui.gate.kept_decisions import DECISIONS_FOLDER, read_kept
from gradetui.gate.source import read_pinned
from gradetui.model.files import write_atomically
from gradetui.model.yaml_files import compose, entries, field_name

# Setting one top-level key of a criteria file, and leaving every other byte as it was.


def with_key(text: str, key: str, value: object, file: Path) -> str:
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


# `approve`: record who approved the criteria, with the hash of what they approved.

_BOM = "\ufeff"


class ApprovedCriteria(Struct, kw_only=True):
    path: str
    approval: Approval
    criteria: list[str]  # the ids of those that are now approved
    unapproved: dict[str, str]  # criteria whose own `approved` does not count, and why


def approve(
    criteria: str | Path, *, by: str, reference: str | None = None, version: str | None = None
) -> ApprovedCriteria:
    """Write the approval into a criteria file. With `version`, give the file that version too."""
    for option, value in (("--by", by), ("--version", version)):
        if value is not None and not value.strip():
            raise InputError(f"{option} is empty.", f"Give {option} a value.")
    if by == "NAME":  # pasted from a Next line
        raise InputError("NAME stands for who approves.", "Put their name after --by.")
    loaded = read_criteria(criteria)
    written = loaded.written
    written.version = version or written.version
    pinned = read_pinned(loaded)
    marks = pinned.marks if pinned else None
    kept = list(read_kept(loaded.path.parent / DECISIONS_FOLDER).values())
    if changes := loaded.changes(kept, marks):
        raise InputError(
            f"a decision was kept under version {written.version}, and since then "
            f"{'; '.join(changes)}.",
            "Changed criteria need a new version: add --version with its name.",
            file=loaded.path,
        )
    today = datetime.now(UTC).date()
    written.approved = approval = Approval(
        by=" ".join(by.split()),
        date=today,
        reference=" ".join((reference or "").split()) or None,
        version=written.version,
        sha256=approval_hash(written.version, loaded.terms, marks, written.is_first_release),
    )
    _write(loaded.path, approval, version)
    facts = loaded.facts(changed=[])
    check = ApprovalCheck(written, facts, loaded.terms, marks, kept, today)
    problems = {one.id: check.problem(one) for one in written.criteria}
    return ApprovedCriteria(
        path=facts.path,
        approval=approval,
        criteria=[id for id, problem in problems.items() if not problem],
        unapproved={id: problem for id, problem in problems.items() if problem},
    )


def _write(path: Path, approval: Approval, version: str | None) -> None:
    try:
        original = path.read_bytes().decode()
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text.", "Save it as UTF-8.", file=path) from None
    text = original.removeprefix(_BOM)
    if version:
        text = with_key(text, "version", version, path)
    given = {name: value for name, value in asdict(approval).items() if value is not None}
    text = with_key(text, "approved", given, path)
    compose(text, path)  # an alias of the old approval would now point nowhere
    write_atomically(path, text.encode("utf-8-sig" if original.startswith(_BOM) else "utf-8"))
