"""Whose fault a rejection is, and how many labels to ask for."""

import random
import re
from collections import Counter
from statistics import mean

import pytest

from benchmarks.scripted_ledger import ScriptedLedger
from benchmarks.simulate_advice import diagnoses, diagnosis_of, retry
from gradetui.calibration.report import ceiling_words
from gradetui.ledger.diagnosis import Panel
from gradetui.ledger.labels_needed import Tally, labels_needed
from gradetui.ledger.rules import Pair
from gradetui.model.rubric import Policy


def test_a_planted_cause_is_named_half_the_time_and_is_right_nine_times_in_ten():
    results = diagnoses(10)
    total = sum(results.values(), Counter())
    named = total.total() - total[None]
    assert named >= total.total() / 2
    assert sum(said[cause] for (cause, _), said in results.items()) >= 0.9 * named


def rejected(wrong):
    """Ana's 200 labels, and a judge that differs on the first few."""
    ledger = ScriptedLedger()
    labels = {f"{n:03}": "pass" if n % 3 else "fail" for n in range(200)}
    other = {"pass": "fail", "fail": "pass"}
    verdicts = {text: other[a] if int(text) < wrong else a for text, a in labels.items()}
    ledger.label(labels, "Ana")
    ledger.judge(verdicts)
    assert ledger.calibrate().outcome == "rejected"
    return ledger, labels, verdicts


def test_one_look_cannot_tell_unless_the_judge_is_far_off():
    assert diagnosis_of(rejected(30)[0]).cause is None
    assert diagnosis_of(rejected(80)[0]).cause == "judge"


def test_a_second_look_does_not_understate_how_far_people_agree():
    """It takes all 30 disagreements and 50 of 170 agreements. People differ on 15 of the 200."""
    ledger, labels, verdicts = rejected(30)
    again = {
        text: (verdicts if int(text) < 15 else labels)[text] for text in ledger.second_look().texts
    }
    ledger.label(again, "Ben", "second-look")
    ceiling = Panel.of_scoring(ledger.standing().scoring, {}).ceiling()
    assert (ceiling.items, ceiling.people) == (80, pytest.approx(185 / 200))
    assert re.search(r"65/80 \(81.\d%\).* all items the estimate is 92.5%", ceiling_words(ceiling))


def test_a_strict_rater_is_told_apart_on_their_own_items():
    ledger = ScriptedLedger()
    truth = {f"{n:03}": "pass" if n % 3 else "fail" for n in range(200)}
    ledger.label({text: a for text, a in truth.items() if int(text) >= 100}, "Ana")
    ledger.label({t: "fail" if int(t) < 40 else a for t, a in truth.items() if int(t) < 100}, "Ben")
    ledger.judge(truth)
    ledger.calibrate()
    diagnosis = diagnosis_of(ledger)
    assert diagnosis.cause == "labels"
    assert "agrees with Ben on 74/100 (74%), and with the others on 100/100" in diagnosis.reason


@pytest.mark.parametrize("failing", [0.1, 0.2, 0.4])
def test_the_number_asked_for_suffices_four_times_in_five_and_is_not_lavish(failing):
    chance = random.Random(0)
    assert 0.8 <= mean(retry(failing, chance)[1] for _ in range(200)) <= 0.95


def test_the_number_counts_down_as_labels_come():
    def needed(labels):
        have = Tally(labels, labels // 3)
        return labels_needed(
            Policy(), setbacks=1, unscored=have, seen=Tally(60 + labels, 20 + have.fails)
        )

    assert [needed(labels) for labels in (0, 1, 37, 109, 110)] == [110, 109, 73, 1, 0]


def test_the_first_labels_do_not_move_the_total():
    def needed(have):
        return labels_needed(Policy(), unscored=have, seen=have)

    assert [needed(Tally(*have)) for have in ((0, 0), (1, 1), (3, 0), (49, 30))] == [60, 59, 57, 11]


def test_misses_so_far_raise_the_number():
    def needed(misses):
        cells = {("pass", "pass"): 40 - misses, ("pass", "fail"): misses, ("fail", "fail"): 20}
        scored = Counter({Pair(0, a, a, verdict): n for (a, verdict), n in cells.items()})
        return labels_needed(Policy(), setbacks=1, scored=scored, seen=Tally(60, 20), at_least=1)

    assert 0 < needed(4) < needed(6)


@pytest.mark.parametrize(("passed", "cause"), [(0, "question"), (8, "question"), (30, "judge")])
def test_a_vague_question_does_not_excuse_misses_on_which_people_agree(passed, cause):
    """Both fail the first 40, and split on the next 40. The judge passes some of the first 40."""
    ledger, texts = ScriptedLedger(), range(200)
    for who, side in (("Ana", 0), ("Ben", 1)):
        fails = {n for n in texts if n < 40 or (n < 80 and n % 2 == side)}
        ledger.label({f"{n:03}": "fail" if n in fails else "pass" for n in texts}, who)
    fails = {n for n in texts if passed <= n < 60 or n >= 180}
    ledger.judge({f"{n:03}": "fail" if n in fails else "pass" for n in texts})
    assert ledger.calibrate().outcome == "rejected"
    diagnosis = diagnosis_of(ledger)
    assert diagnosis.cause == cause
    assert ("passed 30 outputs that two people both failed" in diagnosis.reason) is (passed == 30)
