"""The seven rules, on ledgers in memory."""

from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

from benchmarks.scripted_ledger import JUDGE, RUBRIC, ScriptedLedger
from gradetui.ledger.evidence import Ledger, rubric_stem
from gradetui.ledger.files import with_record, with_unsaved_steps
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.record_writer import record_of
from gradetui.ledger.rules import Pair, decide
from gradetui.ledger.standing import sealed_labels, setbacks, standing
from gradetui.model.items import Item
from gradetui.model.rubric import Policy
from gradetui.model.verdicts import Judge
from tests.calibration.scenes import CELLS

REVISED = JudgeFacts.of(Judge(name="revised", kind="imported", model="judge-2"))


@pytest.fixture
def ledger():
    return ScriptedLedger()


def add(ledger, judge=JUDGE, **cells):
    """Label and judge new texts. Returns them by cell."""
    texts = {
        cell: [f"{len(ledger.steps)}-{cell}-{n}" for n in range(cells[cell])] for cell in cells
    }
    ledger.label({text: CELLS[cell][0] for cell in texts for text in texts[cell]})
    ledger.judge({text: CELLS[cell][1] for cell in texts for text in texts[cell]}, judge)
    return texts


def agree_again(ledger, texts, reviewer="second"):
    labels = ledger.evidence.final_labels()
    ledger.label({text: labels[text] for text in texts}, reviewer, "second-look")


def overturn(ledger, texts, label):
    for reviewer in ("second", "third"):
        ledger.label(dict.fromkeys(texts, label), reviewer, "second-look")


@pytest.fixture
def rejected(ledger):
    texts = add(ledger, tp=45, tn=17, fn=8)
    assert ledger.calibrate().outcome == "rejected"
    return texts


@pytest.fixture
def certified(ledger):
    texts = add(ledger, tp=45, tn=15)
    assert ledger.calibrate().outcome == "certified"
    return texts


# 1. Labels


@pytest.mark.parametrize(
    ("votes", "resolution", "final"),
    [
        ("pass", None, "pass"),
        ("pass fail", None, "conflict"),
        ("pass fail fail", None, "fail"),
        ("unsure fail", None, "fail"),
        ("unsure", None, "unsure"),
        ("fail fail", "pass", "pass"),
    ],
)
def test_the_final_label_is_the_resolvers_or_the_majoritys(ledger, votes, resolution, final):
    for reviewer, vote in enumerate(votes.split()):
        ledger.label({"text": vote}, str(reviewer))
    if resolution:
        ledger.label({"text": resolution}, "lead", "resolve")
    assert ledger.evidence.labels["text"].final == final


def test_the_same_answer_twice_is_one_vote_and_can_be_taken_back(ledger):
    for answer in ("pass", "pass"):
        ledger.label({"text": answer})
    assert len(ledger.evidence.labels["text"].votes) == 1
    ledger.label({"text": "undone"})
    assert ledger.evidence.final_labels() == {}


@pytest.mark.parametrize("turn", ["drawn", "spot-check"])
def test_a_label_picked_by_verdict_scores_only_once_its_turn_comes(ledger, turn):
    ledger.label({"text": "pass"}, queue="disputed")
    ledger.judge({"text": "fail"})
    assert ledger.evidence.final_labels() == {"text": "pass"}
    assert ledger.assess().left_out == {"chosen_by_verdict": 1}
    if turn == "drawn":
        ledger.add(drawn=["text"])
    else:
        ledger.label({"text": "pass"}, queue="spot-check")
    assert ledger.assess().scoring.pairs == {"text": Pair(2, "pass", "pass", "fail")}


def test_a_text_that_an_old_record_names_by_its_content_hash_scores_once(ledger, certified):
    record, text = record_of(ledger.evidence, ledger.standing()), certified["tp"][0]
    old, later = with_record(Ledger(Path(), []), record), ScriptedLedger()
    later.label({"key": "pass"})
    later.add(content_hashes={"key": text})
    joined = standing(with_unsaved_steps(old, later.steps).of(RUBRIC), JUDGE)
    assert (joined.state, len(joined.scoring.labels)) == ("certified", 60)
    assert "key" in joined.scoring.pairs and "key" in joined.decision.texts
    assert text in old.of(RUBRIC).labels


def test_the_newest_verdict_on_a_text_wins(ledger):
    [text] = add(ledger, fn=1)["fn"]
    ledger.judge({text: "pass"})
    assert ledger.assess().scoring.counts.agree == 1


# 2. Independence


@pytest.mark.parametrize(
    "models", [{"written_by": "Vendor:Judge-1"}, {"written_by": "m-2", "answered_by": "m-2"}]
)
def test_a_judge_is_not_scored_on_its_own_models_outputs(ledger, models):
    ledger.label({"text": "pass"})
    ledger.judge({"text": "pass"}, **models)
    assert ledger.assess().left_out == {"own_model": 1}


def test_opened_texts_score_only_the_judges_that_were_there_before(ledger):
    texts = add(ledger, tp=5)["tp"]
    ledger.add(opened=texts[:2])
    ledger.judge(dict.fromkeys(texts, "pass"), REVISED)
    assert [ledger.assess(judge).scoring.counts.n for judge in (JUDGE, REVISED)] == [5, 3]
    assert list(sealed_labels(ledger.evidence)) == texts[2:]


@pytest.mark.parametrize(("prompt", "labels"), [("Be strict.", 60), ("Be kind.", 0)])
def test_a_certified_prompt_on_another_model_appeared_with_it(ledger, prompt, labels):
    def llm(model, prompt):
        return JudgeFacts.of(Judge(name=model, kind="llm", model=model, parts={"prompt": prompt}))

    add(ledger, llm("old", "Be strict."), tp=45, tn=15)
    ledger.calibrate(llm("old", "Be strict."))
    ledger.add(opened=list(ledger.evidence.labels))
    ledger.judge(ledger.evidence.final_labels(), llm("new", prompt))
    assert ledger.assess(llm("new", prompt)).scoring.counts.n == labels


def test_an_example_scores_no_new_judge_and_hides_no_miss(ledger, rejected):
    ledger.add(examples=rejected["fn"])
    ledger.judge(ledger.evidence.final_labels(), REVISED)
    assert ledger.assess().outcome == "rejected"
    assert ledger.assess(REVISED).left_out == {"example": 8}


@pytest.mark.parametrize(
    ("edit", "is_same"),
    [
        ({"id": "other"}, True),
        ({"question": "Right?"}, True),
        ({"id": "correct-v2", "question": "Right?"}, True),
        ({"id": "Correct_3", "question": "Right?"}, True),
        ({"id": "other", "question": "Right?"}, False),
    ],
)
def test_setbacks_and_openings_follow_the_wording_or_the_id(ledger, rejected, edit, is_same):
    ledger.add(opened=rejected["fn"])
    ledger.rubric = replace(RUBRIC, **edit)
    assert bool(setbacks(ledger.evidence)) == bool(ledger.evidence.opened) == is_same
    assert bool(ledger.evidence.labels) == ("question" not in edit)


@pytest.mark.parametrize("name", ["gpt4", "v2", "2", "iso27001"])
def test_a_number_that_is_part_of_a_name_is_no_version(name):
    assert rubric_stem(name) == name


# 3. The line


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"tp": 35, "tn": 14}, "labels"),
        ({"tp": 35, "tn": 15, "unsure": 6}, "unsure"),
        ({"tp": 35, "tn": 15, "unsure": 5}, "certified"),
        ({"tp": 30, "tn": 15, "fn": 5}, "certified"),
        ({"tp": 30, "tn": 15, "fn": 5, "unknown_on_pass": 1}, "rejected"),
        ({"tp": 90, "tn": 7, "fp": 3}, "rejected"),
        ({"tp": 90, "tn": 8, "fp": 2}, "certified"),
        ({"tp": 90, "tn": 8, "fp": 1}, "class"),
        ({"tp": 90, "tn": 5}, "certified"),
        ({"tp": 90, "tn": 4}, "class"),
    ],
)
def test_the_line(ledger, cells, expected):
    add(ledger, **cells)
    result = ledger.assess()
    assert (result.need or result.outcome) == expected


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (Policy(agreement=0.95), "rejected"),
        (Policy(min_labels=101), "labels"),
        (Policy(strict=True), "strict"),
    ],
)
def test_a_rubric_may_tighten_the_line(policy, expected):
    ledger = ScriptedLedger(replace(RUBRIC, calibration=policy))
    add(ledger, tp=64, tn=30, fn=6)
    result = ledger.assess()
    assert (result.need or result.outcome) == expected


def test_old_labels_do_not_dilute_new_misses(ledger):
    add(ledger, tp=400, tn=100)
    add(ledger, tp=40, fp=10)
    assert "latest labels" in ledger.assess().reasons[0]


# 4. A second look


def test_a_second_look_has_every_disagreement_among_fifty_agreements(ledger, rejected):
    look = ledger.second_look()
    assert (len(look.texts), look.could_reverse, look.sessions) == (58, True, [ledger.session])
    assert set(rejected["fn"]) < set(look.texts)
    agree_again(ledger, look.texts[:20])
    assert ledger.second_look().texts == look.texts[20:]
    agree_again(ledger, look.texts[20:])
    assert ledger.second_look() == ([], [], False)
    assert ledger.standing().state == "rejected"


def test_a_text_that_is_not_at_hand_is_not_asked_for(ledger, rejected):
    at_hand = {*rejected["tp"], rejected["fn"][0]}
    assert set(ledger.second_look(at_hand=at_hand).texts) == at_hand


@pytest.mark.parametrize("cells", [{"tp": 45, "fp": 5}, {"tp": 20, "tn": 10, "fn": 20}])
def test_no_second_look_could_save_a_hopeless_judge(ledger, cells):
    add(ledger, **cells)
    assert not ledger.second_look().could_reverse


def test_changes_in_its_favour_count_once_agreements_were_looked_at_too(ledger, rejected):
    overturn(ledger, rejected["fn"][:5], "fail")
    assert (ledger.assess().need, ledger.standing().state) == ("second look", "rejected")
    agree_again(ledger, ledger.second_look().texts)
    assert (ledger.standing().state, setbacks(ledger.evidence)) == ("undecided", [])
    assert ledger.calibrate().outcome == "certified"


def test_new_verdicts_void_no_rejection(ledger, rejected):
    overturn(ledger, rejected["fn"][:1], "fail")
    overturn(ledger, rejected["tp"][:1], "fail")
    ledger.judge(ledger.evidence.final_labels())
    assert (ledger.standing().state, ledger.assess().setbacks) == ("rejected", 1)


@pytest.mark.parametrize(
    ("days", "queue", "blind", "final", "looked_again"),
    [
        (1, "second-look", True, "conflict", True),
        (1, "spot-check", True, "conflict", True),
        (0, "second-look", True, "pass", False),
        (1, "sample", True, "pass", False),
        (1, "sample", False, "pass", False),
    ],
)
def test_ones_own_answer_is_a_second_look_only_if_blind_on_a_later_day(
    ledger, rejected, days, queue, blind, final, looked_again
):
    text = rejected["fn"][0]
    ledger.wait(days)
    assert ledger.evidence.labels[text].may_look_again("first", ledger.now.date()) == bool(days)
    ledger.label({text: "fail"}, "first", queue, blind)
    pair = ledger.assess().scoring.pairs[text]
    assert (pair.final, pair.looked_again) == (final, looked_again)


def test_a_correction_replaces_a_label_until_that_has_scored_a_judge(ledger):
    texts = add(ledger, tp=45, tn=17, fn=8)
    ledger.label(dict.fromkeys(texts["fn"], "fail"), blind=False)
    assert ledger.calibrate().outcome == "certified"


@pytest.mark.parametrize("correction", ["fail", "unsure", "undone"])
def test_after_that_a_correction_never_helps(ledger, rejected, correction):
    agree_again(ledger, [*rejected["tp"], *rejected["tn"], *rejected["fn"]])
    for reviewer in ("first", "second"):
        ledger.label(dict.fromkeys(rejected["fn"], correction), reviewer, blind=False)
    assert ledger.assess().scoring.counts.fn == 8


def test_a_correction_against_the_judge_counts_at_once(ledger, certified):
    ledger.label(dict.fromkeys(certified["tp"][:12], "fail"), blind=False)
    assert ledger.standing().state == "revoked"


def test_a_change_to_an_opened_label_takes_two_other_people(ledger, rejected):
    text = rejected["fn"][0]
    ledger.add(opened=[text])
    ledger.wait(1)
    for reviewer, final in (("first", "pass"), ("second", "pass"), ("third", "fail")):
        ledger.label({text: "fail"}, reviewer, "second-look")
        assert ledger.assess().scoring.pairs[text].final == final


# 5. The budget


def test_a_judge_is_revoked_when_it_has_spent_what_it_had_in_hand(ledger, certified):
    assert (ledger.standing().misses_in_hand, ledger.standing().missed_fails_in_hand) == (7, 3)
    add(ledger, tp=2, fn=8)
    assert (ledger.standing().state, ledger.standing().misses_in_hand) == ("certified", 0)
    add(ledger, tp=8, fn=2)
    add(ledger, tp=100)
    assert (ledger.standing().state, ledger.standing().revoked_at) == ("revoked", ledger.now)


def test_new_disagreements_ride_along_and_can_undo_a_revocation(ledger, certified):
    week = ledger.new_session("week")
    texts = add(ledger, tp=10, fp=5)
    assert ledger.standing().state == "revoked"
    look = ledger.second_look()
    assert (len(look.texts), look.sessions) == (10, [week])
    ledger.label(dict.fromkeys(texts["fp"], "pass"), "second", "spot-check")
    assert ledger.standing().state == "revoked"  # a conflict counts at its first label
    ledger.label(dict.fromkeys(texts["fp"], "pass"), "third", "resolve")
    assert (ledger.standing().state, setbacks(ledger.evidence)) == ("certified", [])


@pytest.mark.parametrize("judge", [JUDGE, REVISED])
def test_after_a_revocation_only_that_session_and_newer_ones_certify(ledger, certified, judge):
    ledger.new_session("week")
    add(ledger, fp=10)
    ledger.judge(ledger.evidence.final_labels(), REVISED)
    assert ledger.assess(judge).left_out == {"before_revocation": 60}
    ledger.new_session("later")
    add(ledger, judge, tp=150, tn=60)
    assert ledger.calibrate(judge).scoring.counts.n == 220
    assert ledger.standing(judge).state == "certified"
    assert [setback.outcome for setback in setbacks(ledger.evidence)] == ["revoked"]


def test_a_record_lists_revocations_and_they_weigh_where_it_stands_alone(ledger, certified):
    ledger.new_session("week")
    add(ledger, fp=10)
    ledger.new_session("later")
    add(ledger, REVISED, tp=70, tn=30)
    ledger.calibrate(REVISED)
    record = record_of(ledger.evidence, ledger.standing(REVISED))
    listed = [(past.outcome, past.agree, past.n) for past in record.attempts]
    assert listed == [("certified", 60, 60), ("revoked", 60, 70)]
    alone = with_record(Ledger(Path(), []), record).of(RUBRIC)
    assert [setback.outcome for setback in setbacks(alone, ledger.now)] == ["revoked"]
    states = [standing(alone, judge, ledger.now).state for judge in (JUDGE, REVISED)]
    assert states == ["revoked", "certified"]


def test_a_withdrawal_leaves_standing_a_rejection_that_rested_on_it(ledger, rejected):
    labels = ledger.evidence.final_labels() | dict.fromkeys(rejected["fn"], "fail")
    ledger.withdraw("first")
    assert ledger.evidence.labels == {}
    ledger.label(labels, blind=False)
    assert (ledger.standing().state, ledger.assess().setbacks) == ("rejected", 1)
    assert ledger.calibrate().outcome == "certified"


def test_a_certificate_does_not_outlive_the_labels_that_it_rested_on(ledger, certified):
    ledger.withdraw("first")
    assert ledger.standing().state == "undecided"


# 6. Trying again


@pytest.mark.parametrize(
    ("labels", "misses", "times", "outcome"),
    [
        (50, 2, 1, "certified"),
        (50, 3, 1, "insufficient"),
        (100, 7, 1, "certified"),
        (100, 7, 2, "insufficient"),
        (100, 6, 5, "certified"),
    ],
)
def test_a_retry_needs_misses_to_spare(labels, misses, times, outcome):
    cells = {("pass", "pass"): labels - misses - 15, ("pass", "fail"): misses, ("fail", "fail"): 15}
    pairs = Counter({Pair(0, label, label, verdict): n for (label, verdict), n in cells.items()})
    assert decide(pairs, setbacks=times).outcome == outcome


@pytest.mark.parametrize(("days", "outcome"), [(89, "insufficient"), (91, "certified")])
def test_a_rejection_weighs_for_ninety_days(ledger, rejected, days, outcome):
    ledger.wait(days)
    add(ledger, REVISED, tp=30, tn=15, fn=5)
    assert ledger.assess(REVISED).outcome == outcome


def test_rejecting_a_judge_again_counts_only_on_new_verdicts(ledger, rejected):
    ledger.label(dict.fromkeys(rejected["tp"][:2], "fail"), "second", "second-look")
    assert ledger.calibrate().outcome == "rejected"
    assert len(ledger.evidence.decisions[JUDGE.fingerprint]) == 2
    assert len(setbacks(ledger.evidence)) == 1
    add(ledger, tp=1)
    ledger.calibrate()
    assert len(setbacks(ledger.evidence)) == 2


def test_a_bar_of_100_percent_can_be_met_after_a_rejection():
    ledger = ScriptedLedger(replace(RUBRIC, calibration=Policy(agreement=1)))
    add(ledger, tp=40, tn=10, fn=1)
    ledger.calibrate()
    add(ledger, REVISED, tp=40, tn=10)
    assert ledger.assess(REVISED).outcome == "certified"


def test_a_renewal_asks_for_no_margin(ledger):
    add(ledger, tp=30, tn=15, fn=5)
    ledger.calibrate()
    add(ledger, REVISED, fp=50)
    ledger.calibrate(REVISED)
    assert (ledger.assess().outcome, ledger.assess().earning) == ("certified", False)


# 7. Scope


def test_steady_spot_checks_renew_a_certificate(ledger, certified):
    start = ledger.now
    for weeks in range(1, 8):
        ledger.wait(7)
        add(ledger, tp=8, tn=2)
        assert ledger.standing().expires_at == start + timedelta(days=90 + 7 * max(0, weeks - 4))


def test_new_verdicts_on_old_labels_renew_only_through_calibrate(ledger, certified):
    ledger.wait(80)
    assert ledger.standing().renewal_due
    ledger.judge(ledger.evidence.final_labels())
    ledger.wait(10)
    assert ledger.standing().state == "expired"
    ledger.calibrate()
    assert ledger.standing().expires_at == ledger.now + timedelta(days=80)


def test_a_certificate_from_the_future_does_not_count(ledger, certified):
    ledger.wait(-2)
    assert "future" in ledger.standing().reasons[0]


def test_a_certificate_covers_one_applies_to_and_one_answering_model():
    ledger = ScriptedLedger(replace(RUBRIC, applies_to={"group": "fees"}))
    labels = {str(n): "pass" if n % 4 else "fail" for n in range(60)}
    ledger.label(labels)
    ledger.judge(labels, answered_by="m-1")
    ledger.calibrate()
    ledger.judge(dict.fromkeys(labels, "pass"), answered_by="m-2")
    ledger.rubric = RUBRIC
    add(ledger, fp=20)
    current = ledger.standing()
    assert current.state == "certified"
    assert [current.accepts_model(model) for model in ("m-1", "m-2")] == [True, False]
    items = [{"group": "fees"}, {"group": "other"}, {"group": "fees", "model": "m-1"}]
    assert [current.covers(Item(id="a", case="a", **item)) for item in items] == [
        True,
        False,
        False,
    ]


def test_a_rubric_that_asks_for_more_outdates_a_certificate(ledger, certified):
    ledger.rubric = replace(RUBRIC, calibration=Policy(min_labels=100))
    assert ledger.standing().state == "outdated"
