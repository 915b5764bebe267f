"""The file in which an expert answers the questions that a rubric leaves open.

It is plain text, so that it can be mailed and filled in anywhere. It shows the items behind each
question, with no label or verdict, and so lies beside the session and out of git.
"""

import codecs
import re
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

from gradetui.align.scoring import Cases
from gradetui.align.writer import field_texts, tidied
from gradetui.errors import InputError
from gradetui.judging.llm.judge import ExpertAnswer
from gradetui.model.files import write_atomically
from gradetui.model.project import relative
from gradetui.model.rubric import Rubric
from gradetui.model.text import visible

_MOST_EXAMPLES = 3
_MOST_BYTES = 16 * 2**20
_QUOTED = "  | "  # before every line that we did not write, so that none can pass for an answer
_QUESTION = re.compile(r"^Question \d+:(.*)$", re.MULTILINE)
_ANSWER = re.compile(r"^[ \t]*Answer:", re.MULTILINE | re.IGNORECASE)


def write_questions(session_file: Path, rubric: Rubric, questions: Mapping[str, Cases]) -> Path:
    """Never over a file that differs, which may hold someone's answers."""
    content = "\n".join(_lines(rubric, questions)).encode()
    endings = (f"-{number}" if number > 1 else "" for number in count(1))
    paths = (session_file.with_name(f"{session_file.stem}-questions{end}.txt") for end in endings)
    path = next(path for path in paths if not path.exists() or path.read_bytes() == content)
    write_atomically(path, content)
    return relative(path)


def _lines(rubric: Rubric, questions: Mapping[str, Cases]) -> Iterator[str]:
    yield from ("Outputs are graded pass or fail on this:", "")
    yield from _quoted(rubric.question)
    for verdict, guidance in (("Pass", rubric.pass_when), ("Fail", rubric.fail_when)):
        yield from _quoted(guidance and f"{verdict}: {guidance}")
    yield ""
    yield 'That leaves some cases open. After each "Answer:", give the general rule in a sentence'
    yield "or two, without quoting an example. Leave blank any that you cannot settle."
    for number, (question, cases) in enumerate(questions.items(), start=1):
        yield from ("", "", f"Question {number}: {question}")
        for example, case in enumerate(cases[:_MOST_EXAMPLES], start=1):
            yield from ("", f"  Example {example}")
            texts, expected = field_texts(case.shown), case.shown.expected
            if isinstance(expected, list) and set(map(type, expected)) == {str}:
                texts["expected"] = "".join(f"\n- {text}" for text in expected)
            for name, text in texts.items():
                yield from _quoted(f"{name.capitalize()}: {text}")
        yield from ("", "Answer: ")
    yield ""


def _quoted(text: str) -> list[str]:
    return [_QUOTED + line for line in visible(text.replace("\r\n", "\n")).splitlines()]


def read_answers(path: Path) -> list[ExpertAnswer]:
    _, *parts = _QUESTION.split(_text_of(path))
    if not parts:
        remedy = "Give the file of questions that `gradetui align` wrote, saved as plain text."
        raise InputError("it holds no questions.", remedy, file=path)
    answers = []
    for question, body in zip(parts[::2], parts[1::2], strict=True):
        _, *written = _ANSWER.split(body)
        if answer := tidied(" ".join(written)):
            answers.append(ExpertAnswer(visible(question.strip()), visible(answer)))
    if not answers:
        remedy = 'Have an expert write after "Answer:", and give the file that they saved.'
        raise InputError("none of its questions is answered.", remedy, file=path)
    return answers


def _text_of(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise InputError("it is over 16 MB.", "Check that this is the file you meant.", file=path)
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return "\n".join(content.decode("utf-16" if is_utf16 else "utf-8-sig").splitlines())
    except UnicodeDecodeError:
        remedy = "Save it as plain text, in UTF-8."
        raise InputError("this is not UTF-8 text.", remedy, file=path) from None
