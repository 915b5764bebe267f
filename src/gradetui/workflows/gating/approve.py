"""`approve`: record who approved the criteria, with the hash of what they approved."""

from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from gradetui.atomic import write_atomically
from gradetui.errors import InputError
from gradetui.formats.criteria_edit import with_key
from gradetui.formats.criteria_file import read_criteria
from gradetui.formats.kept_file import DECISIONS_FOLDER, read_kept
from gradetui.formats.yaml_nodes import compose
from gradetui.gate.approval import ApprovalCheck, approval_hash
from gradetui.gate.criteria import Approval
from gradetui.workflows.gating.pinned import read_pinned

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
