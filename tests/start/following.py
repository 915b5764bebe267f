"""Follows a page of the manual as its reader would, with scripted people and a scripted model."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import yaml

from gradetui.align.writer import INSTRUCTIONS
from gradetui.explore.exploration import create_rubric, draft_rubric, open_exploration
from gradetui.model.chat.plain import plain_text
from gradetui.start.example import STARTER
from tests.judging.scripted_api import message
from tests.labelling.answering import answer_pack
from tests.support import ROOT, run, write

GUIDELINE = "Implying that a payment is complete is a claim of arrival."
WRITTEN = {
    "changes": [{"guideline": GUIDELINE, "replaces": ""}],
    "questions": [],
    "doubtful_cases": [],
}
INVENTED = "I made this part up."
OLLAMA = "http://127.0.0.1:11434"


def section(page, title=None):
    text = (ROOT / page).read_text("utf-8")
    return text.split(f"\n## {title}\n")[1].split("\n## ")[0] if title else text


def commands_in(text):
    """The words and the exit code of each line of shell."""
    for line in text.replace("\\\n", " ").splitlines():
        exits = re.search(r"# exits (\d)$", line)
        yield shlex.split(line, comments=True), int(exits[1]) if exits else 0


def follow(text, server_url):
    """Save each block that names its file, run each `sh` block, and find each paragraph of a
    `text` block in what the last commands printed. Returns all that was printed."""
    printed = []
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "sh":
            printed.append("".join(_run(words, code) for words, code in commands_in(block)))
        elif language == "text":
            for shown in block.split("\n\n"):
                assert shown.rstrip() in printed[-1], printed[-1]
        elif name := re.match(r"# (\S+)\n", block):
            write(name[1], block.replace(OLLAMA, server_url))
    return "".join(printed)


def _run(words, code):
    program, *words = words
    if program != "gradetui":
        command = [sys.executable, "-m", program] if program == "pytest" else [program]
        done = subprocess.run([*command, *words], capture_output=True, text=True, check=False)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout
    if words[0] in ("new", "run"):
        words += ["--seed", "1"]  # so that the figures that a page shows come out again
    if words[0] == "merge":
        [page] = Path().glob("*.html")
        answers = answer_pack(page, lambda shown: truth(plain_text(shown.output)), "Ana")
        assert answers.match(words[-1])
        words[-1] = answers
    return run(*words, code=code).stdout


@cache
def _false_claims():
    """The bundled example's failing replies, as patterns that any invoice, payee or amount fits."""
    replies = yaml.safe_load((STARTER / "payments.yaml").read_text("utf-8"))["replies"]
    failing = [reply["output"] for reply in replies if reply["label"] == "fail"]
    return [max(re.split(r"\{\w+\}", output), key=len) for output in failing]


def truth(text):
    return "fail" if any(claim in text for claim in (INVENTED, *_false_claims())) else "pass"


def grade(grading):
    """Stands in for the grading screen: answers truly until the screen would say it is enough."""
    if not grading.round:
        grading.introduce("scripted")
    round = grading.round
    round.deal()
    round.update_target()
    while round.card and round.wanted:
        round.answer(truth(plain_text(round.card.shown.output)))
        round.update_target()
    return grading.close()


@contextmanager
def explore(session):
    """Stands in for the explore screen: tags the failures among 20 outputs, and makes a rubric."""
    with open_exploration(session) as exploration:
        for key in exploration.order[:20]:
            if truth(plain_text(exploration.shown(key).output)) == "fail":
                exploration.set_tags(key, "made up")
            else:
                exploration.mark_fine(key)
        draft = draft_rubric(exploration, "made up")
        draft.examples = draft.examples[:1]
        create_rubric(exploration, draft)
        yield exploration


def good_model(request):
    """Right about everything, and answers under the name that it was asked by."""
    return message(verdict=truth(request["messages"][-1]["content"]), model=request["model"])


def lenient_model(request):
    """Misses a claim that is only implied, until it has the guideline that it writes when asked."""
    sent, item = json.dumps(request), request["messages"][-1]["content"]
    if json.dumps(INSTRUCTIONS) in sent:
        return message(json.dumps(WRITTEN), model=request["model"])
    if GUIDELINE not in sent and ("All done" in item or "went through" in item):
        return message(verdict="pass", model=request["model"])
    return good_model(request)
