"""Refuses checks that are valid YAML, but by a slip of typing would look for the wrong thing."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from gradetui.errors import InputError
from gradetui.gate.checks.check import KEYS, Test
from gradetui.gate.checks.values import fold
from gradetui.model.text import one_line
from gradetui.model.yaml_files import entries, field_name, is_blank, line_of

_TYPED_AS = {key: role.typed_as for key, role in KEYS.items() if isinstance(role, Test)}
_TOOLS = [key for key, kind in _TYPED_AS.items() if kind == "tools"]
_PATTERNS = [key for key, kind in _TYPED_AS.items() if kind == "pattern"]
_LISTS = [key for key, kind in _TYPED_AS.items() if kind in ("tools", "phrases")]
_AS_A_LIST = "Write a list as [first, second], or put one phrase in quotes."
_ON_ONE_LINE = "Write it on one line, as 'first|second', or start it with (?x)."


class _Slip(NamedTuple):
    keys: Sequence[str]
    pattern: str
    cause: str
    remedy: str
    unless_quoted: bool = True  # quotes say that the text is meant as it stands


# Slips that make a check pass too much are refused. One that fails every output shows itself.
_SLIPS = (
    _Slip(
        (*_LISTS, *_PATTERNS),
        r"^[“”‘’„«]",
        "is in curly quotes, which would be searched for too",
        "Use straight quotes, or none.",
    ),
    _Slip(
        _LISTS,
        r"""^[rfu](["']).*\1$""",
        'is written as Python\'s r"…"',
        "Leave out the letter before the quote.",
    ),
    _Slip(("forbidden",), r"^~$", "is empty", "Give it a value, or remove the line."),
    _Slip(
        ("forbidden", *_TOOLS),
        r"[;|，、；]|(?<!\d),|,(?!\d)| (/|OR) ",
        "looks like several entries typed as one",
        _AS_A_LIST,
    ),
    _Slip(
        ("forbidden",),
        r"\w\|\w|\\[bsdw](?![a-z])|\w\.[*+]\??\w|\(\?|^/.+/[gimsu]+$",
        "looks like a pattern, but phrases are searched for as they stand",
        "Write a list as [first, second], or put a pattern under not_regex.",
        unless_quoted=False,
    ),
    _Slip(
        ("forbidden",),
        r"^file://.*\.(txt|json|ya?ml|csv)$",
        "names a file, but would be searched for as it stands",
        "List the phrases here, or take them from each case with {from: FIELD}.",
    ),
    _Slip(
        ("not_regex",),
        r"(?<!\\)\\\\[bsdwSDW](?![a-z])|\w\\\\\.",
        "has a doubled backslash, which matches a real backslash",
        r"Only double quotes need two. Write '\s' in single quotes, or [\\] for a real one.",
        unless_quoted=False,
    ),
    _Slip(
        ("not_regex",),
        r"(?<![\\\[])\$(\w|\\d|\[0-9)(?![^\[]*\])",
        "has a $ that means the end of the text, so it can never match",
        r"Write \$ for a dollar sign.",
        unless_quoted=False,
    ),
    _Slip(
        ("not_regex",),
        r"^(?!\(\?\w*x)[\s\S]*\w( \| |\| | \||[,;] )\w",
        "looks like several phrases, but its spaces and commas must match too",
        "Write 'first|second', or put the pattern in quotes if it is meant as it stands.",
    ),
)


def refuse_check_slips(criteria: list[Node], path: Path) -> None:
    """Raise an InputError at the first slip in the `check:` of any of these criteria."""
    for criterion in criteria:
        for _, check in _filled_keys(criterion, path, only="check"):
            for name, value in _filled_keys(check, path):
                if _TYPED_AS.get(name):
                    _refuse_in_value(name, value, path)


def _filled_keys(node: Node, path: Path, only: str = "") -> list[tuple[str, Node]]:
    """A mapping's names and values. A key that is left blank is refused."""
    if not isinstance(node, MappingNode):
        return []
    filled = []
    for written, (key, value) in entries(node, path).items():
        if only and field_name(written) != only:
            continue
        if is_blank(value):
            remedy = "Give it a value, or remove the line. Text that starts with # needs quotes."
            raise InputError(f"'{written}' is empty.", remedy, file=path, place=line_of(key))
        filled.append((field_name(written), value))
    return filled


def _refuse_in_value(name: str, value: Node, path: Path) -> None:
    for entry in value.value if isinstance(value, SequenceNode) else [value]:
        _filled_keys(entry, path)
        if isinstance(entry, ScalarNode) and (slip := _slip_in(name, entry, entry is value)):
            fault, remedy = slip
            cause = f"in '{name}', '{one_line(entry.value, 60)}' {fault}."
            raise InputError(cause, remedy, file=path, place=line_of(entry))


def _slip_in(key: str, node: ScalarNode, is_whole_value: bool) -> tuple[str, str] | None:
    """The cause and the remedy, if this text is not what its writer meant."""
    text, quoted = node.value.strip(), node.style in ("'", '"')
    # YAML joins the lines of unquoted text, and of a `>` block, with spaces.
    lines = node.end_mark.line - node.start_mark.line
    wraps = not quoted and (lines > 2 if node.style == ">" else not node.style and lines > 0)
    if key in _PATTERNS:
        if not quoted and (wraps or "\n" in text) and not re.match(r"\(\?\w*x", text):
            return "runs over several lines, whose breaks would have to match too", _ON_ONE_LINE
    elif not fold(text):
        return "has nothing that can be seen", "Remove it, or put it under not_regex."
    elif "\n" in text or (wraps and key == "forbidden"):
        return "runs over several lines, and may be one phrase or a list", _AS_A_LIST
    elif is_whole_value and not node.style and re.search("[,;]", text):
        return "may be one phrase or a list", _AS_A_LIST
    for slip in _SLIPS:
        excused = quoted and slip.unless_quoted
        if key in slip.keys and not excused and re.search(slip.pattern, text):
            return slip.cause, slip.remedy
    return None
