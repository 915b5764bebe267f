import re
import sys
from unittest.mock import patch

import pytest

from gradetui.store.verdicts import items_to_judge
from tests.judging.helpers import JUDGE, judge, verdicts
from tests.judging.scripted_api import error, message, number
from tests.support import make_session, numbered_items, run


@pytest.fixture(autouse=True)
def session(api):
    make_session("s", numbered_items(10))


def sizes(api):
    return [len(requests) for requests in api.batches.values()]


def test_a_batch_is_sent_once_and_collected_later(api):
    api.script = lambda request: message(verdict="fail" if number(request) % 2 else "pass")
    for options in (["--batch"], ["--batch"], []):
        assert judge(*options, code=3)["batches"] == ["msgbatch_0"]
    assert judge("--dry-run")["calls"] == 0
    api.batches_ended = True
    assert judge("--batch")["judged"] == 10
    assert verdicts() == {f"i{n}": "fail" if n % 2 else "pass" for n in range(10)}
    assert (sizes(api), api.requests) == ([10], [])
    assert all(re.fullmatch(r"[\w-]{1,64}", one["custom_id"]) for one in api.batches["msgbatch_0"])


def test_direct_calls_do_not_wait_for_sqlite_utils_to_load(monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlite_utils", None)
    assert judge()["judged"] == 10


def test_results_outside_a_later_runs_limit_are_not_lost(api):
    judge("--batch", code=3)
    api.batches_ended = True
    judge("--limit", 2)
    assert len(verdicts()) == 10


def test_what_a_batch_left_undone_is_reported_and_then_sent_again(api):
    undone = [
        {"type": "errored", "error": error(500)[1]},
        {"type": "canceled"},
        {"type": "expired"},
        {"type": "succeeded", "message": message(stop="refusal")[1]},
    ]
    usual = api.batch_result
    api.batch_result = lambda params: undone[n] if (n := number(params)) < 4 else usual(params)
    judge("--batch", code=3)
    api.batches_ended = True
    result = judge("--batch", code=3)
    assert (result["missing"], result["unknown"], len(result["failures"])) == (3, 1, 3)
    judge("--batch", code=3)
    assert sizes(api) == [10, 3]


def test_batches_are_split_by_count_and_by_size(api, monkeypatch):
    monkeypatch.setattr("gradetui.judging.batches._MOST_REQUESTS", 4)
    judge("--batch", code=3)
    make_session("long", numbered_items(3, context="word " * 400_000))
    run("judge", "long", "--judge", "j", "--batch", code=3)
    assert sizes(api) == [4, 4, 2, 2, 1]


def test_many_batches_cost_no_more_readings_of_the_items_and_few_lines(api, monkeypatch):
    monkeypatch.setattr("gradetui.judging.batches._MOST_REQUESTS", 1)
    printed = run(*JUDGE, "--batch", code=3).stdout
    assert "in 10 batches" in printed and printed.count("msgbatch_") == 5
    api.batches_ended = True
    with patch("gradetui.judging.plan.items_to_judge", wraps=items_to_judge) as reading:
        assert judge()["judged"] == 10
    assert reading.call_count == 2


def test_a_batch_that_the_api_finds_too_large_is_halved(api):
    api.refuse_batch = lambda requests: len(requests) > 6 and error(413)
    assert judge("--batch", code=3)["in_batches"] == 10
    assert sizes(api) == [5, 5]


def test_a_batch_that_was_turned_away_is_tried_again(api):
    refusals = [error(429), error(529)]
    api.refuse_batch = lambda requests: refusals and refusals.pop()
    judge("--batch", code=3)
    assert sizes(api) == [10]


def test_a_batch_whose_confirmation_was_lost_is_found_again(api):
    api.confirm_batch = False
    assert judge("--batch", code=3)["batches"] == ["unconfirmed"]
    api.batches_ended = True
    assert judge("--batch")["judged"] == 10
    assert sizes(api) == [10]


def test_a_batch_that_never_arrived_is_sent_again(api):
    api.refuse_batch = lambda requests: error(500)
    judge("--batch", code=3)
    api.refuse_batch = lambda requests: None
    assert judge("--batch", code=3)["batches"] == ["msgbatch_0"]


def test_a_batch_that_another_key_cannot_see_is_neither_forgotten_nor_paid_for_again(api):
    judge("--batch", code=3)
    sent, api.batches = api.batches, {}
    for options in (["--batch"], []):
        printed = run(*JUDGE, *options, code=3).stdout
        assert "msgbatch_0" in printed and "--forget-batches" in printed
    assert (api.batches, api.requests) == ({}, [])
    api.batches, api.batches_ended = sent, True
    assert judge()["judged"] == 10
    assert api.requests == []


def test_a_batch_that_cannot_be_found_is_given_up_on_request(api):
    judge("--batch", code=3)
    assert judge("--forget-batches", code=3)["in_batches"] == 10
    api.batches.clear()
    assert judge("--forget-batches")["judged"] == 10


def test_a_batch_whose_results_are_gone_is_reported_and_closed(api):
    judge("--batch", code=3)
    api.batches_ended, usual = True, api.batch
    api.batch = lambda id: usual(id) | {"results_url": None}
    result = judge("--batch", code=3)
    assert (result["failures"][0]["calls"], result["in_batches"]) == (10, 0)


def test_a_batch_of_refusals_stores_nothing(api):
    judge("--batch", code=3)
    api.batches_ended = True
    api.script = lambda request: message(stop="refusal")
    assert "the model refused, 10 times" in run(*JUDGE, "--batch", code=2).stderr
    api.script = lambda request: message()
    assert judge()["judged"] == 10


def test_a_server_without_batches_says_so(api):
    api.refuse_batch = lambda requests: error(404)
    assert "without --batch" in run(*JUDGE, "--batch", code=2).stderr
    assert judge()["judged"] == 10
