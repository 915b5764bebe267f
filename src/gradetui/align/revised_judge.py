"""Writing a copy of a judge file with new guidelines or a new threshold."""

from pathlib import Path

import msgspec

from gradetui.errors import InputError
from gradetui.judging.judge_file import JudgeFile, LoadedJudge, read_judge
from gradetui.judging.llm.judge import Llm
from gradetui.model.files import atomic_path
from gradetui.model.rubric import Rubric
from gradetui.model.rubric_file import yaml_text
from gradetui.model.yaml_files import read_struct

_HEADER = "# Revised by `gradetui align`. Edit it freely, then run `judge` and `calibrate`.\n"


def write_revised_judge(original: Path, revised: LoadedJudge, rubric: Rubric) -> None:
    """The file appears only if it reads back as the very judge that was tested."""
    fields = msgspec.to_builtins(read_struct(original, JudgeFile))
    fields |= {"name": revised.name, "prompt": (fields["prompt"] or "").strip() or None}
    if isinstance(revised.engine, Llm):
        fields["guidelines"] = list(revised.engine.guidelines) or None
    else:
        fields["threshold"] = revised.engine.threshold
    text = _HEADER + yaml_text({key: value for key, value in fields.items() if value is not None})
    with atomic_path(revised.path, overwrite=False) as draft:
        draft.write_bytes(text.encode())
        try:
            is_same = read_judge(draft).identity(rubric) == revised.identity(rubric)
        except InputError:
            is_same = False
        if not is_same:
            raise InputError(
                f"from there, the paths in {original} would not lead to the same files.",
                f"Give --out a name in {original.parent}. No call will be paid for twice.",
                file=revised.path,
            )
