"""Reading and editing rubric files."""

from pathlib import Path
from textwrap import indent

import msgspec
import yaml
from yaml import MappingNode, Node, SequenceNode

from gradetui.errors import InputError, suggest
from gradetui.model.files import write_atomically
from gradetui.model.rubric import Example, Rubric
from gradetui.model.yaml_files import compose, field_name, line_of, read_nodes, read_struct


def shipped_rubrics() -> dict[str, Path]:
    """A wheel has them inside the package, and a checkout at its top."""
    package = Path(__file__).parents[1]
    folder = package / "rubrics"
    if not folder.is_dir():
        folder = package.parents[1] / "rubrics"
    return {file.stem: file for file in sorted(folder.glob("*.yaml"))}


def rubric_path(name: str | Path, folder: Path = Path()) -> Path:
    """The file that a path or an id means. The user's own rubrics come before the shipped ones."""
    shipped = shipped_rubrics()
    for path in (folder / name, folder / "rubrics" / f"{name}.yaml", shipped.get(str(name))):
        if path and path.is_file():
            return path
    remedy = f"Give a rubric file, or a shipped rubric. {suggest(Path(name).stem, shipped)}"
    raise InputError("there is no such rubric.", remedy, file=folder / name)


def read_rubric(name: str | Path, folder: Path = Path()) -> Rubric:
    path = rubric_path(name, folder)
    root = read_nodes(path)
    if line := _line_of_several_questions(root):
        cause = "a rubric asks one question, and this has several."
        remedy = "Put each question in a file of its own, and repeat --rubric."
        raise InputError(cause, remedy, file=path, place=line)
    return read_struct(path, Rubric, root)


def _line_of_several_questions(root: Node) -> int | None:
    asked = 0
    for key, value in root.value if isinstance(root, MappingNode) else ():
        if (name := field_name(str(key.value))) == "question":
            asked += len(value.value) if isinstance(value, SequenceNode) else 1
        if name == "questions" or asked > 1:
            return line_of(key)
    return line_of(root) if isinstance(root, SequenceNode) else None


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # YAML takes the last three for line ends, unless they are escaped.
        odd = any(mark in data for mark in "\x85\u2028\u2029")
        style = '"' if odd else "|" if "\n" in data and not data.endswith("\n") else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def yaml_text(value: object) -> str:
    plain = msgspec.to_builtins(value)
    return yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=96)


def write_rubric(path: Path, rubric: Rubric) -> None:
    fields = msgspec.to_builtins(rubric)
    unset = msgspec.to_builtins(Rubric(id="unset", question="unset"))
    kept = {name: value for name, value in fields.items() if value != unset[name]}
    write_atomically(path, yaml_text({"id": rubric.id, **kept}).encode())


def append_example(path: Path, example: Example) -> Rubric:
    """No other line changes. The edit is saved only if it reads back as just this addition."""
    before = read_rubric(path)
    if example in before.examples:
        return before
    wanted = msgspec.structs.replace(before, examples=[*before.examples, example])
    try:
        edited = _with_example(path.read_bytes().decode(), example, path)
        if read_struct(path, Rubric, compose(edited, path)) != wanted:
            raise ValueError("the edit changed something else")
    except (ValueError, InputError):
        cause = "it is not laid out as a list that an example can be added to."
        raise InputError(cause, file=path) from None
    write_atomically(path.resolve(), edited.encode())
    return wanted


def _with_example(text: str, example: Example, path: Path) -> str:
    root = compose(text, path)
    assert isinstance(root, MappingNode)  # it has just been read as a rubric
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = text.removesuffix(newline).split(newline)
    keys = [key for key, _ in root.value]
    at = next((at for at, key in enumerate(keys) if field_name(key.value) == "examples"), None)
    margin = keys[0].start_mark.column + 2
    if at is None:
        lines.append(" " * (margin - 2) + "examples:")
        end = len(lines)
    else:
        listed, first = root.value[at][1], line_of(keys[at]) - 1
        if isinstance(listed, SequenceNode) and listed.value:
            margin = listed.start_mark.column
        else:
            lines[first] = lines[first].replace(" []", "", 1)
        end = line_of(keys[at + 1]) - 1 if at + 1 < len(keys) else len(lines)
        # Blank lines and outer comments belong to whatever comes next.
        while not lines[end - 1].strip() or lines[end - 1][: margin + 1].lstrip().startswith("#"):
            end -= 1
    lines[end:end] = indent(yaml_text([example]), " " * margin).removesuffix("\n").split("\n")
    return newline.join(lines) + newline
