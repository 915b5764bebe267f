"""What is the set-up's fault, or the service's, is never held against the judge."""

import pytest

from tests.judging.helpers import JUDGE, judge, refused, replies, verdicts
from tests.judging.scripted_api import error, message, number
from tests.support import give_labels, make_session, numbered_items, run, run_json, write

REFUSAL = message(stop="refusal", stop_details={"category": "reasoning_extraction"})


@pytest.mark.parametrize(
    ("answer", "items", "words"),
    [
        (REFUSAL, 200, "the model refused (reasoning_extraction), 20 times"),
        (REFUSAL, 3, "the model refused (reasoning_extraction), 3 times"),
        (message(stop="max_tokens"), 200, "Raise `max_tokens`"),
        (message("It is fine."), 200, "not a JSON object"),
    ],
)
def test_a_run_whose_first_replies_are_all_unusable_stores_nothing(api, answer, items, words):
    make_session("s", numbered_items(items))
    api.script = lambda request: answer
    assert words in refused("--concurrency", 50)
    assert len(api.requests) == min(items, 20)


def test_one_verdict_among_the_first_replies_makes_the_others_the_judges_misses(api):
    make_session("s", numbered_items(30))
    api.script = lambda request: message() if len(api.requests) == 20 else REFUSAL
    assert judge("--concurrency", 1)["unknown"] == 29


def test_a_judge_that_has_worked_owns_a_few_refusals_but_not_twenty(api):
    make_session("s", numbered_items(50))
    judge("--limit", 1)
    api.script = lambda request: REFUSAL
    assert judge("--limit", 4)["unknown"] == 3
    assert "20 times" in refused()


@pytest.mark.parametrize(
    ("provider", "answer"),
    [
        ("anthropic", error(400, "Your credit balance is too low to access the Anthropic API.")),
        ("anthropic", error(400, "You have reached your specified API usage limits.")),
        ("openai", error(429, "You exceeded your current quota.", "insufficient_quota")),
        ("openai", error(402)),
    ],
)
def test_an_empty_balance_stops_the_run_at_once_and_keeps_what_was_paid_for(api, provider, answer):
    make_session("s", numbered_items(50))
    write("judges/j.yaml", f"provider: {provider}\nmodel: judge-1\nbase_url: {api.url}")
    api.script = lambda request: message() if len(api.requests) <= 3 else answer
    assert "out of credit" in run(*JUDGE, "--concurrency", 1, code=2).stderr
    assert (len(api.requests), len(verdicts())) == (4, 3)


@pytest.mark.parametrize(
    ("settings", "said", "words"),
    [
        ("thinking: disabled", '"thinking.type.disabled" is not supported', "remove `thinking`"),
        ("temperature: 0", "`temperature` is deprecated for this model", "remove `temperature`"),
        ("effort: max", "max_tokens: 64000 > 32000", "Give a `max_tokens`"),
    ],
)
def test_a_setting_that_the_model_refuses_is_named(api, settings, said, words):
    make_session("s", numbered_items(50))
    write("judges/j.yaml", f"model: judge-1\nsettings: {{{settings}}}")
    api.script = lambda request: error(400, said)
    assert words in refused("--concurrency", 1)
    assert len(api.requests) == 1


def test_a_rejection_that_quotes_an_item_about_credit_is_no_empty_balance(api):
    make_session("s", numbered_items(3))
    quoting = error(400, "Cannot parse: the credit was reversed at the spend limit")
    api.script = lambda request: quoting if number(request) == 0 else message()
    assert judge(code=3)["missing"] == 1


def test_one_long_item_is_not_blamed_on_a_setting(api):
    make_session("s", numbered_items(3))
    too_long = error(400, "input length and `max_tokens` exceed context limit")
    api.script = lambda request: too_long if len(api.requests) == 1 else message()
    assert judge("--concurrency", 1, code=3)["missing"] == 1


def test_max_tokens_follows_the_effort_unless_it_is_given(api):
    make_session("s", numbered_items(1))

    def limit(settings):
        write("judges/j.yaml", f"model: judge-1\nsettings: {{{settings}}}")
        return judge("--dry-run")["request"]["max_tokens"]

    limits = [limit(f"effort: {effort}") for effort in ("low", "medium", "high", "xhigh", "max")]
    assert limits == [4096, 8192, 16_000, 32_000, 64_000]
    assert limit("effort: max, max_tokens: 99") == 99
    write("judges/j.yaml", "model: judge-1\nsettings: {effort: max}")
    assert judge()["judged"] == 1


def test_the_tested_model_is_refused_as_judge_before_any_label(api):
    make_session("s", numbered_items(3, model="Judge 1"))
    for options in (["--labelled"], ["--dry-run"]):
        assert "wrote every output" in refused(*options)


def test_a_server_that_names_no_model_is_taken_at_the_one_asked_for(api):
    make_session("s", numbered_items(1))
    api.script = lambda request: message(model=None)
    judge()
    assert replies()["i0"].answered_by == "judge-1"


def test_verdicts_from_a_stand_in_model_are_asked_for_again(api):
    make_session("s", numbered_items(8))
    api.script = lambda request: message(model="small") if number(request) < 2 else message()
    assert judge(code=3)["other_models"] == {"small": 2}
    api.script = lambda request: message(verdict="fail")
    assert judge()["calls"] == 2
    assert [id for id, verdict in verdicts().items() if verdict == "fail"] == ["i0", "i1"]


def test_after_a_certificate_only_its_model_counts_until_another_is_named(api):
    def answer_as(model):
        api.script = lambda request: message(
            verdict="pass" if number(request) % 4 else "fail", model=model
        )

    make_session("cal", numbered_items(50))
    give_labels("cal", {f"i{n}": "pass" if n % 4 else "fail" for n in range(50)})
    answer_as("old")
    run("judge", "cal", "--judge", "j")
    run("calibrate", "cal")
    make_session("s", numbered_items(60, start=100))
    answer_as("new")
    printed = run(*JUDGE, code=3).stdout
    assert "new keeps answering in place of old" in printed and "--answered-by new" in printed
    assert len(api.requests) == 70
    run("judge", "cal", "--judge", "j", "--answered-by", "new")
    run("calibrate", "cal")
    assert run_json(*JUDGE)["rubrics"][0]["calls"] == 40


def test_naming_a_model_cannot_reroll_a_verdict(api):
    make_session("s", numbered_items(2))
    judge()
    api.script = lambda request: message(verdict="fail")
    judge("--answered-by", "typo", code=3)
    assert set(verdicts().values()) == {"pass"}
