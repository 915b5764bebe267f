"""Files past the limits, and damaged ones: a result or an InputError, and nothing else."""

import gzip
import io
import json
import os
import zipfile
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gradetui.errors import InputError
from gradetui.files.import_answers import import_answers
from gradetui.files.new_session import open_run
from gradetui.files.reading import ReadOptions
from gradetui.files.tables.writer import write_table
from gradetui.model import limits
from gradetui.model.rubric_file import read_rubric
from tests.files import samples
from tests.files.helpers import new, small_session
from tests.support import RUBRIC, write

# FUZZ_EXAMPLES=5000 gives the long form.
fuzzing = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "15")), suppress_health_check=list(HealthCheck)
)
CHAT = [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]
JUDGED = {"judge": "j", "judge_model": "m", "judge_kind": "llm", "judge_parts": {"prompt": "p"}}
DOCUMENTS = {
    "rows": [{"id": "a", "messages": CHAT, "criteria": ["A"], "repeat": 1, "latency_ms": 2}],
    "promptfoo": [samples.promptfoo_row(n, [samples.llm_rubric(f"Say {n}")]) for n in range(2)],
    "promptfoo tests": [{"description": "d", "vars": {"question": "Q", "record": "{}"}}],
    "inspect": samples.inspect_log("C", 0.5),
    "deepeval": samples.deepeval_run(),
    "label studio": [samples.label_studio_task("A1", {"correct": "yes"}, {"correct": "no"})],
    "flat label studio": [{"id": 1, "annotation_id": 1, "annotator": 1, "answer": "A", "q": "no"}],
}
ANSWERS = [{"id": "a", "label": "pass", "queue": "resolve", "verdict": 1, "score": 1, **JUDGED}]
TEXTS = {
    "a.csv": b'Title\nid,input,output,latency_ms\na,"[""Q""]","A, ""B""",1\nb,Q,,2\n',
    "a.jsonl": b'{"id": "a", "output": "\\ud83d", "x": [NaN, 1e5]}\n{"id": 2}\n',
    "a.yaml": b"- &a {id: a, output: 'A'}\n- <<: *a\n  id: b\n  input: [1.10, ~]\n",
}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def alias_bomb():
    levels = [f"- &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    return "\n".join(["- &a0 [lol]", *levels]).encode()


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.yaml", alias_bomb, "aliases add over"),
        ("a.yaml", lambda: b"[" * 150 + b"]" * 150, "100 levels"),
        ("a.json", lambda: b"[" * 200_000, "100 levels"),
        ("a.jsonl", lambda: b'{"output": ' + b"[" * 150 + b"]" * 150 + b"}", "100 levels"),
        ("a.csv", lambda: b"output\n" + b"x" * (17 * limits.MB), "line 2: this row is over"),
        ("a.json", lambda: b'{"output": "%s"}' % (b"x" * 17 * limits.MB), "this row is over"),
        ("a.csv.gz", lambda: gzip.compress(b"0" * 4 * limits.MB), "expands"),
        ("a.xlsx", lambda: zipped({"xl/workbook.xml": "0" * 4 * limits.MB}), "expands"),
        ("a.eval", lambda: zipped({"header.json": "0" * 4 * limits.MB}), "expands"),
        ("a.csv.gz", lambda: gzip.compress(b"output\nx\n")[:-6], "cut short"),
    ],
)
def test_past_a_limit_a_file_is_refused(name, content, said, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", limits.MB)
    Path(name).write_bytes(content())
    assert said in new(name, code=2).stderr


def changed_bytes(data, content):
    for _ in range(data.draw(st.integers(1, 3))):
        at, cut = data.draw(st.integers(0, len(content))), data.draw(st.integers(0, 3))
        patch = data.draw(st.binary(max_size=2) | st.sampled_from([b'"', b"\n", b"[", b"9" * 30]))
        content = content[:at] + patch + content[at + cut :]
    return content


def places_in(value):
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    for key in keys:
        yield value, key
        yield from places_in(value[key])


def changed_document(data, document):
    document = deepcopy(document)
    places = list(places_in(document))
    holder, key = places[data.draw(st.integers(0, len(places) - 1))]
    if data.draw(st.booleans()):
        holder[key] = data.draw(JSON_VALUES)
    else:
        del holder[key]
    return write("a.json", json.dumps(document))


def reads_or_refuses(name, content=None):
    if content is not None:
        Path(name).write_bytes(content)
    try:
        with open_run(name, [RUBRIC], ReadOptions()) as session:
            return session.setting("mapping") is not None
    except InputError as error:
        return bool(error.remedy)


@pytest.mark.parametrize("kind", DOCUMENTS)
@fuzzing
@given(st.data())
def test_fuzzed_documents(kind, data):
    assert reads_or_refuses(changed_document(data, DOCUMENTS[kind]))


@pytest.mark.parametrize("name", TEXTS)
@fuzzing
@given(st.data())
def test_fuzzed_texts(name, data):
    assert reads_or_refuses(name, changed_bytes(data, TEXTS[name]))


@pytest.mark.parametrize("name", ["a.xlsx", "a.eval"])
def test_fuzzed_archives(name):
    log = samples.inspect_log("C")
    members = {"header.json": log, "samples/0_epoch_1.json": log["samples"][0]}
    members = {part: json.dumps(value).encode() for part, value in members.items()}
    if name == "a.xlsx":
        write_table(Path(name), ["id"], [{"id": 1, "output": "A"}])
        with zipfile.ZipFile(name) as book:
            members = {part: book.read(part) for part in book.namelist()}

    @fuzzing
    @given(st.data(), st.sampled_from([None, *members]))
    def check(data, part):
        changed = {part: changed_bytes(data, members[part])} if part else {}
        content = zipped(members | changed)
        assert reads_or_refuses(name, content if part else changed_bytes(data, content))

    check()


def test_fuzzed_labels_and_verdicts():
    small_session()

    @fuzzing
    @given(st.data(), st.sampled_from(["label", "verdict"]))
    def check(data, kind):
        with suppress(InputError):
            path = changed_document(data, ANSWERS)
            assert import_answers(kind, "s", path, ReadOptions()).session == "s"

    check()


@fuzzing
@given(st.data())
def test_fuzzed_rubrics(data):
    text = (
        b"id: a\nquestion: Q?\nexamples: [{output: A, label: no}]\ncalibration: {min_labels: 60}\n"
    )
    Path("r.yaml").write_bytes(changed_bytes(data, text))
    with suppress(InputError):
        assert read_rubric("r.yaml").sha256
