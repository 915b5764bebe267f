"""Rubric files, and the rubrics that come with gradetui."""

from pathlib import Path

from yaml import MappingNode, Node, SequenceNode

from gradetui.errors import InputError, suggest
from gradetui.formats.yaml_nodes import line_of, read_nodes
from gradetui.formats.yaml_structs import field_name, read_struct
from gradetui.rubric import Rubric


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
    if several := _several_questions(root):
        raise InputError(
            "a rubric asks one question, and this has several.",
            "Put each question in a file of its own, and repeat --rubric.",
            file=path,
            place=line_of(several),
        )
    return read_struct(path, Rubric, root)


def _several_questions(root: Node) -> Node | None:
    if not isinstance(root, MappingNode):
        return root if isinstance(root, SequenceNode) else None
    asked = False
    for key, value in root.value:
        name = field_name(str(key.value))
        if name == "questions" or (name == "question" and (asked or _is_list(value))):
            found: Node = key
            return found
        asked = asked or name == "question"
    return None


def _is_list(node: Node) -> bool:
    return isinstance(node, SequenceNode) and len(node.value) > 1
