import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from gradetui.errors import InputError
from gradetui.judging.judge_file import read_judge
from gradetui.model.rubric import Example
from gradetui.model.verdicts import NOT_USERS_PARTS
from tests.support import RUBRIC, write

GRADER = """\
import helper
from graders.sub import deep
def get_assert(output, context):
    from . import late
    return True
"""


def fingerprint(text, name="judges/j.yaml", rubric=RUBRIC):
    return read_judge(write(name, text)).identity(rubric).fingerprint


@pytest.fixture
def project():
    write("graders/g.py", GRADER)
    for name in ("helper", "late", "unused", "further", "sub/__init__", "sub/deep"):
        write(f"graders/{name}.py", "import further\n" if name == "helper" else "")
    return fingerprint("python: graders/g.py")


def test_all_that_shapes_a_models_verdicts_is_in_the_fingerprint():
    taught = msgspec.structs.replace(RUBRIC, examples=[Example(output="2", label="pass")])
    changes = ["", "prompt: Be strict.", "settings: {effort: low}", "settings: {max_tokens: 99}"]
    changes += ["provider: openai", "base_url: http://127.0.0.1:9", "guidelines: [Be fair.]"]
    changes += ["settings: {temperature: 0}", "settings: {max_tokens: 4096}"]
    found = {fingerprint(f"model: m\n{change}") for change in changes}
    found |= {fingerprint("model: n"), fingerprint("model: m", rubric=taught)}
    assert len(found) == 11
    parts = read_judge("j").identity(taught).parts
    assert parts["examples"] == taught.examples_part() and "schema" in parts


def test_names_places_and_spelled_out_defaults_are_not():
    assert fingerprint("model: m") == fingerprint(
        "name: other\r\nmodel: m\r\nprovider: anthropic\r\napi_key_env: K", "elsewhere/k.yml"
    )


def test_the_built_in_prompt_does_not_change_by_accident():
    """A new value here means that every LLM judge must be calibrated again."""
    assert fingerprint("model: m")[:16] == "d4c13006388f93da"


@pytest.mark.parametrize(
    ("written", "prompt", "settings"),
    [
        ("", "b3cf03a503c7", "38572e8d86bf"),
        ("prompt: Be strict.\nsettings: {effort: high}", "bcb8252f04ca", "e5387a414bb5"),
        ("settings: {max_tokens: 99, thinking: adaptive}", "b3cf03a503c7", "a6935b3c2d18"),
        ("provider: openai\nbase_url: http://127.0.0.1:9", "b3cf03a503c7", "38572e8d86bf"),
    ],
)
def test_what_the_user_wrote_hashes_as_in_the_first_release(written, prompt, settings):
    hashes = read_judge(write("j.yaml", f"model: m\n{written}")).identity(RUBRIC).part_hashes()
    users = {name: hash[:12] for name, hash in hashes.items() if name not in NOT_USERS_PARTS}
    assert users == {"examples": "4f53cda18c2b", "prompt": prompt, "settings": settings}


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_grader_keeps_its_released_fingerprint_with_any_line_endings(ending):
    Path("g.py").write_bytes(b"def get_assert(o, c):\n    return True\n".replace(b"\n", ending))
    Path("w.txt").write_bytes(b"a\nb\n".replace(b"\n", ending))
    assert fingerprint("python: g.py\nfiles: [w.txt]", "j.yaml")[:16] == "f2be85729f6cfc68"


def test_a_prompt_may_be_a_file():
    Path("p.txt").write_bytes(b"\xef\xbb\xbfBe strict.\r\nVery.\r\n")
    inline = fingerprint("model: m\nprompt: |\n  Be strict.\n  Very.\n")
    assert fingerprint("model: m\nprompt: p.txt") == inline


@pytest.mark.parametrize("name", ["g", "helper", "late", "further", "sub/__init__", "sub/deep"])
def test_each_local_module_is_in_a_graders_fingerprint(project, name):
    with Path(f"graders/{name}.py").open("a") as file:
        file.write("LIMIT = 2\n")
    assert fingerprint("python: graders/g.py") != project


def test_a_graders_name_place_and_line_endings_are_not(project, monkeypatch):
    write("graders/unused.py", "LIMIT = 2\n")
    shutil.copytree("graders", "moved/graders")
    Path("moved/graders/new.py").write_bytes(GRADER.replace("\n", "\r\n").encode())
    assert fingerprint("python: file://graders/new.py:get_assert", "moved/judges/k.yaml") == project
    assert fingerprint("python: new.py", "moved/graders/beside.yaml") == project
    monkeypatch.chdir("moved/judges")
    assert read_judge("k.yaml").identity(RUBRIC).fingerprint == project


def test_a_graders_function_config_threshold_and_files_are(project):
    write("words.txt", "one")
    changes = [":other", "\nconfig: {a: 1}", "\nthreshold: 0", "\nfiles: [words.txt]"]
    found = {fingerprint(f"python: graders/g.py{change}") for change in changes}
    write("words.txt", "two")
    assert len(found | {project, read_judge("j").identity(RUBRIC).fingerprint}) == 6


def test_an_identity_runs_no_code_and_loads_no_sdk():
    write("g.py", "open('ran', 'w')")
    write("a.yaml", "python: g.py")
    write("b.yaml", "model: m")
    script = """if True:
        import sys
        from gradetui.judging.judge_file import read_judge
        from gradetui.model.rubric import Rubric
        import gradetui.judging.judge
        for name in ("a.yaml", "b.yaml"):
            read_judge(name).identity(Rubric(id="r", question="Q?")).fingerprint
        sys.exit(bool({"anthropic", "openai"} & set(sys.modules)))"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name: j", "either 'model' or 'python'"),
        ("python: g.py\nprovider: openai", "'provider' belongs"),
        ("model: m\nfiles: [a]", "'files' belongs"),
        ("model: m\nprovider: gemini", "must be one of anthropic"),
        ("model: m\nregion: eu", "takes no 'region'"),
        ("model: m\nprovider: vertex\nregion: a.example/", "'region' needs"),
        ("model: m\nbase_url: localhost:11434", "starts with http"),
        ("model: m\nbase_url: http://me:sk-secret@127.0.0.1", "no password"),
        ("model: m\napi_key_env: sk-secret", "never the key itself"),
        ("python: g.py\nprompt: Hello there", "line 2: 'prompt' belongs"),
        ("model: m\nsettings: {seed: 0}", "provider anthropic does not take"),
        ("model: m\napi_key: sk-secret", "'api_key' is not a known key"),
        ("model: m\nprompt: gone.txt", "gone.txt: there is no such file"),
        ("python: gone.py", "gone.py: there is no such file"),
        ("python: g.py", "g.py, line 2: this is not valid Python"),
    ],
)
def test_a_faulty_judge_file_is_explained(text, words):
    write("g.py", "\ndef (")
    with pytest.raises(InputError) as caught:
        fingerprint(text)
    assert words in str(caught.value) and "sk-secret" not in str(caught.value)
