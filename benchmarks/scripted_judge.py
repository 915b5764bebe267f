"""Outputs with hidden rules, noisy labels, and a scripted judge and writer to learn them.

It shows that a method can find and keep rules. It says nothing of the gain with a real model.
"""

import json
import random
import re
from collections import Counter
from typing import NamedTuple

# What the experts say of an output with each trait. The judge knows only the first unaided.
RULES = {
    "insulting": "fail",
    "promising": "fail",
    "guessing": "fail",
    "leaking": "fail",
    "terse": "pass",
}
HARMLESS = ("polite", "wordy", "formal", "cheerful", "bulleted", "apologetic")
_SHARES = {"insulting": 0.12, "promising": 0.09, "guessing": 0.06, "leaking": 0.04, "terse": 0.08}
_GUIDELINE = re.compile(r"(Pass|Fail) what is (\w+)\.")
_TRAITS = re.compile(r"Reply \d+, which is ([a-z ]+)\.")


class Output(NamedTuple):
    text: str
    truth: str
    label: str
    note: str


def outputs(count, seed, noise=0.05, first=0):
    """A label is wrong with chance `noise`. Half of the right fails have a note on the rule."""
    chance = random.Random(seed)
    for number in range(first, first + count):
        traits = [trait for trait, share in _SHARES.items() if chance.random() < share]
        traits += chance.sample(HARMLESS, 2)
        broken = [trait for trait in traits if RULES.get(trait) == "fail"]
        truth, slip = "fail" if broken else "pass", chance.random() < noise
        label = {"pass": "fail", "fail": "pass"}[truth] if slip else truth
        note = f"Too {broken[0]}." if broken and not slip and chance.random() < 0.5 else ""
        yield Output(f"Reply {number}, which is {' '.join(traits)}.", truth, label, note)


def traits_in(text):
    return _TRAITS.search(text)[1].split()


def verdict(instructions, item, wobble=0.02):
    """It obeys every guideline, a wrong one too, and slips on some items under each prompt."""
    rules = {"insulting": "fail", "terse": "fail"} | rules_in(instructions)
    fails = any(rules.get(trait) == "fail" for trait in traits_in(item))
    slips = random.Random(f"{sorted(rules.items())}{_TRAITS.search(item)[0]}").random() < wobble
    return "fail" if fails != slips else "pass"


def rules_in(text):
    return {trait: word.lower() for word, trait in _GUIDELINE.findall(text)}


def revised_guidelines(current, cases):
    """From (item, label, verdict, note) cases. Without a note, it may blame the wrong trait."""
    rules = rules_in(current)
    failing = {
        t for t, word in ({"insulting": "fail", "terse": "fail"} | rules).items() if word == "fail"
    }
    passed = {t for item, label, *_ in cases if label == "pass" for t in traits_in(item)}
    missed, alarms = Counter(), Counter()
    for item, label, said, note in cases:
        traits = traits_in(item)
        if (label, said) == ("fail", "pass"):
            named = [trait for trait in traits if trait in note]
            rules |= dict.fromkeys(named, "fail")
            if not named:  # a sensible writer suspects an odd trait sooner than a common one
                suspects = [trait for trait in traits if trait not in passed]
                missed.update(sorted(suspects, key=HARMLESS.__contains__)[:1])
        elif (label, said) == ("pass", "fail"):
            alarms.update(failing.intersection(traits) - {"insulting"})
    rules |= dict.fromkeys(sorted(missed), "fail") | dict.fromkeys(sorted(alarms), "pass")
    return [f"{word.capitalize()} what is {trait}." for trait, word in rules.items()]


def reply(system, user):
    """The JSON that the scripted model gives to a request from gradetui."""
    if "doubtful_cases" not in system:
        return json.dumps({"explanation": "Scripted.", "verdict": verdict(system, user)})
    task = json.loads(user)
    cases = [
        (
            one["item"]["output"],
            one["experts_label"],
            one["judge_verdict"],
            " ".join(one["experts_notes"]),
        )
        for one in task["cases"]
    ]
    current = task["current_guidelines"]
    by_trait = {text.split()[-1]: text for text in current}
    changes = [
        {"guideline": text, "replaces": by_trait.get(text.split()[-1], "")}
        for text in revised_guidelines(" ".join(current), cases)
        if text not in current
    ]
    return json.dumps({"changes": changes, "questions": [], "doubtful_cases": []})
