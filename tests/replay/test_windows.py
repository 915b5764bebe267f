"""What differs on Windows, as far as another system can show it."""

import json
import sys

import pytest

from gradetui.model.text import command_line
from gradetui.replay.targets import command_target

ECHO = "import sys; print(sys.stdin.buffer.read().decode('cp1252'))"


@pytest.mark.parametrize(
    ("word", "pasted"),
    [
        (r"judges\j.yaml", r"judges\j.yaml"),
        (">=4", '">=4"'),
        ("it's", '"it\'s"'),
        ('say "a" & go', '"say ""a"" & go"'),
        ("my folder\\", '"my folder\\\\"'),
        ("", '""'),
    ],
)
def test_a_pasted_command_is_quoted_for_cmd(monkeypatch, word, pasted):
    monkeypatch.setattr(sys, "platform", "win32")
    assert command_line(word) == f"gradetui {pasted}"


def test_a_command_reads_its_case_whatever_its_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    load = command_target(f'"{sys.executable}" -c "{ECHO}"')
    call, case = load(), {"input": "café € 日本"}
    monkeypatch.setattr(sys, "platform", "win32")
    assert json.loads(call(case).content) == case
