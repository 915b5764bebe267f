"""A scripted stand-in for the system under test. It calls no model."""

import re
from pathlib import Path

from make_data import answer

# For each model, one in how many of a criterion's cases it answers badly.
FAULTS = {"pay-large": {"AC-3": 25, "AC-4": 12}, "pay-small": {"AC-3": 10, "AC-4": 17}}


def reply(case, prompt):
    reference, [criterion] = re.search(r"PAY-\d+", case["input"])[0], case["criteria"]
    every = FAULTS[case["model"]].get(criterion)
    if criterion == "AC-3" and "Never guess" in Path(prompt).read_text("utf-8"):
        every = None
    bad = every and int(reference[-3:]) % every == 4
    return answer(case | {"case": reference}, good=not bad)


def first(case):
    return reply(case, "prompts/first.txt")


def mended(case):
    return reply(case, "prompts/mended.txt")
