"""The real SDK against a scripted server."""

import json
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import msgspec
import pytest
import time_machine

from gradetui.judging.cache import VerdictCache
from gradetui.judging.judge import fill_verdicts
from gradetui.judging.judge_file import read_judge
from gradetui.model.items import Item
from gradetui.model.rubric import Rubric
from gradetui.store.connect import memory_session, open_session
from gradetui.store.items import add_items
from gradetui.store.rubrics import add_rubric, pick_rubric
from tests.judging.helpers import JUDGE, judge, refused, replies, session_bytes, verdicts
from tests.judging.scripted_api import HANG_UP, KEY, error, message, number
from tests.support import (
    GRADETUI,
    RUBRIC,
    cards_in_order,
    give_labels,
    make_session,
    numbered_items,
    run,
    write,
)


def test_each_reply_is_stored_whole_and_paid_for_once(api):
    make_session("s", numbered_items(20))
    api.script = lambda request: message(verdict="fail" if number(request) % 2 else "pass")
    result = judge()
    assert verdicts() == {f"i{n}": "fail" if n % 2 else "pass" for n in range(20)}
    reply = replies()["i0"]
    assert json.loads(reply.raw) == {"explanation": "Scripted.", "verdict": "pass"}
    assert (reply.answered_by, reply.input_tokens, reply.output_tokens) == (
        "judge-1-20270101",
        100,
        7,
    )
    assert reply.seconds > 0
    assert (result["judged"], result["input_tokens"]) == (20, 2000)
    before = session_bytes()
    assert judge()["already"] == 20
    assert (len(api.requests), session_bytes()) == (20, before)
    assert KEY.encode() not in before


def test_the_request_asks_for_json_caches_the_rubric_and_hides_other_fields(api):
    hidden = {"model": "secret-model", "group": "secret-group", "metadata": {"gold": "secret"}}
    rubric = Rubric(id="r", question="Right?", show=["input", "output"])
    make_session("s", numbered_items(2, expected="secret answer", **hidden), [rubric])
    write("judges/j.yaml", "model: judge-1\nsettings: {effort: low, thinking: adaptive}")
    judge()
    first, second = api.requests
    assert first["system"] == second["system"]
    assert first["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert first["output_config"]["format"]["type"] == "json_schema"
    assert (first["output_config"]["effort"], first["thinking"]) == ("low", {"type": "adaptive"})
    assert "secret" not in json.dumps(api.requests)


def test_output_shows_no_verdict(api):
    make_session("s", numbered_items(3))
    for options in ([], ["--json"]):
        printed = run(*JUDGE, *options).output
        assert "pass" not in printed and "Scripted" not in printed


def test_unusable_replies_are_unknown_with_the_reason_and_never_rerolled(api):
    thinking = {"type": "thinking", "thinking": '{"verdict": "pass"}', "signature": "x"}
    script = [
        (message(stop="refusal"), "the model refused"),
        (message(stop="max_tokens"), "cut off"),
        (message(stop="schema_enforcement_failed"), "broke the schema"),
        (message(stop="pause_turn"), "stopped early"),
        (message("", blocks=[thinking]), "empty"),
        (message("{}"), "no verdict"),
        (message("I would pass this. \ud83d"), "not a JSON object"),
        (message('{"verdict": "fail"} {"verdict": "pass"}'), "different verdicts"),
    ]
    make_session("s", numbered_items(len(script) + 1))
    answers = [*(answer for answer, _ in script), message()]
    api.script = lambda request: answers[number(request)]
    assert judge()["unknown"] == len(script)
    for n, (_, reason) in enumerate(script):
        assert replies()[f"i{n}"].verdict == "unknown"
        assert reason in replies()[f"i{n}"].reason
    assert judge()["calls"] == 0


@pytest.mark.parametrize("status", [429, 500, 503, 529])
def test_a_failed_call_is_retried_then_left_for_the_next_run(api, status):
    make_session("s", numbered_items(4))
    tries = Counter()

    def script(request):
        tries[n := number(request)] += 1
        return error(status) if n == 0 or (n == 1 and tries[n] < 3) else message()

    api.script = script
    result = judge(code=3)
    assert (result["missing"], tries[0], sorted(verdicts())) == (1, 5, ["i1", "i2", "i3"])
    assert str(status) in result["failures"][0]["cause"]
    api.script = lambda request: message()
    assert judge()["calls"] == 1


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "timed out"),
        (HANG_UP, "could not be reached"),
        ((200, "<html>Sign in</html>", {}), "not JSON"),
        ((200, {"ok": True}, {}), "not a message"),
    ],
)
def test_no_message_is_no_verdict(api, answer, cause):
    make_session("s", numbered_items(1))
    api.script = lambda request: answer or api.released.wait()
    result = judge("--retries", 0, "--timeout", 30 if answer else 0.05, code=3)
    assert cause in result["failures"][0]["cause"]
    assert verdicts() == {}


def test_a_service_that_is_down_is_not_asked_about_every_item(api):
    make_session("s", numbered_items(500))
    api.script = lambda request: error(500)
    assert "Stopped early" in run(*JUDGE, "--retries", 0, code=3).stdout
    assert len(api.requests) < 100


def test_requests_that_start_being_rejected_midway_end_the_run(api, monkeypatch):
    monkeypatch.setattr("gradetui.judging.llm.throttle._REJECTIONS_IN_A_ROW", 30)
    make_session("s", numbered_items(300))
    judge("--limit", 1)
    api.script = lambda request: error(400, "Not today.")
    assert "Not today" in run(*JUDGE, code=3).stdout
    assert len(api.requests) < 100


def test_a_very_long_wait_ends_the_run(api):
    make_session("s", numbered_items(3))
    api.script = lambda request: (*error(429)[:2], {"retry-after": "3600"})
    assert "3,600 s" in run(*JUDGE, code=3).stdout


def test_concurrency_backs_off_to_what_the_service_allows(api):
    make_session("s", numbered_items(80))
    slots = threading.Semaphore(3)

    def script(request):
        if not slots.acquire(blocking=False):
            return error(429)
        time.sleep(0.01)
        slots.release()
        return message()

    api.script = script
    assert judge()["missing"] == 0
    assert len(api.requests) < 140


def test_calls_overlap_up_to_the_concurrency(api):
    make_session("s", numbered_items(12))
    together = threading.Barrier(6, timeout=20)
    api.script = lambda request: (together.wait(), message())[1]
    assert judge("--concurrency", 6, "--retries", 0)["judged"] == 12


@pytest.mark.parametrize(
    ("status", "words"),
    [(401, "key was refused"), (403, "refused"), (404, "no model 'judge-1'"), (400, "rejected")],
)
def test_what_no_run_could_get_past_stops_at_once(api, status, words):
    make_session("s", numbered_items(300))
    api.script = lambda request: error(status, f"Bad: {KEY}")
    printed = refused()
    assert words in printed and KEY not in printed
    assert len(api.requests) < 100


@pytest.mark.parametrize("key", ["", "sk-“pasted”", "sk-a\nb"])
def test_a_missing_or_mangled_key_is_named(api, monkeypatch, key):
    make_session("s", numbered_items(1))
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    assert "ANTHROPIC_API_KEY" in refused()
    assert api.requests == []


def test_one_rejected_item_does_not_stop_the_rest(api):
    make_session("s", numbered_items(5))
    api.script = lambda request: error(400, "too long") if number(request) == 2 else message()
    for _ in range(2):
        result = judge(code=3)
        assert (result["missing"], result["failures"][0]["example"]) == (1, "too long")


def test_repeated_content_is_paid_for_once_even_when_added_later(api):
    twins = [Item(id=f"t{n}", case=f"t{n}", output="Answer 0.") for n in range(3)]
    make_session("s", twins[:2])
    judge()
    with open_session("s") as session:
        add_items(session, twins[2:])
    assert judge()["judged"] == 1
    assert (len(api.requests), sorted(verdicts())) == (1, ["t0", "t1", "t2"])
    assert [reply.input_tokens for reply in replies().values()] == [100, None, None]


def test_items_with_no_output_or_by_the_judges_model_are_skipped(api):
    own = numbered_items(2, start=1, model="anthropic:messages:Judge-1")
    make_session("s", [*numbered_items(1), *own, Item(id="none", case="none")])
    assert judge()["own_model"] == 2
    assert list(verdicts()) == ["i0"]


def test_labelled_takes_only_labels_that_stand(api):
    make_session("s", numbered_items(6))
    give_labels("s", {"i1": "pass", "i2": "fail", "i4": "fail"})
    give_labels("s", {"i2": None})
    judge("--labelled")
    assert sorted(verdicts()) == ["i1", "i4"]


def test_items_are_judged_in_the_seeded_order(api):
    make_session("s", numbered_items(12))
    judge("--concurrency", 1, "--limit", 8)
    with open_session("s") as session:
        cards = cards_in_order(pick_rubric(session, None))
    assert [number(request) + 1 for request in api.requests] == [card.item for card in cards[:8]]


def test_every_rubric_is_judged(api):
    make_session("s", numbered_items(2), [RUBRIC, Rubric(id="kind", question="Is it kind?")])
    api.script = lambda request: message(verdict="fail" if "kind?" in str(request) else "pass")
    judge()
    assert set(verdicts(rubric="kind").values()) == {"fail"}
    assert set(verdicts(rubric="correct").values()) == {"pass"}


def test_a_changed_judge_inherits_nothing_even_if_its_calls_fail(api):
    make_session("s", numbered_items(2))
    judge()
    write("judges/j.yaml", "name: j\nmodel: judge-1\nprompt: Be strict.")
    api.script = lambda request: error(500)
    assert judge("--retries", 0, code=3)["missing"] == 2
    assert verdicts() == {}
    write("judges/j.yaml", "name: renamed\nmodel: judge-1")
    assert judge()["calls"] == 0
    assert len(verdicts(name="renamed")) == 2


def test_verdicts_too_old_to_certify_on_are_replaced(api):
    make_session("s", numbered_items(2))
    judge()
    api.script = lambda request: message(verdict="fail")
    with time_machine.travel(time.time() + 91 * 86_400):
        assert judge()["judged"] == 2
    assert set(verdicts().values()) == {"fail"}


def test_repeats_count_contradictions_and_the_first_verdict_stands(api):
    make_session("s", numbered_items(10))
    seen = Counter()

    def script(request):
        seen[n := number(request)] += 1
        return message(verdict="fail" if n < 4 and seen[n] == 1 else "pass")

    api.script = script
    found = judge("--repeat", 3)["consistency"]
    assert (found["complete"], found["contradicted"]) == (10, 4)
    assert Counter(verdicts().values()) == {"fail": 4, "pass": 6}
    assert "4/10 (40%)" in run(*JUDGE, "--repeat", 3).stdout
    assert judge("--repeat", 4, "--sample", 2)["calls"] == 2


def test_a_dry_run_shows_the_exact_request_and_needs_no_key(api, monkeypatch):
    make_session("s", numbered_items(3))
    before = session_bytes()
    with monkeypatch.context() as patch:
        patch.delenv("ANTHROPIC_API_KEY")
        preview = judge("--dry-run")
        printed = run(*JUDGE, "--dry-run", "--limit", 2).stdout
    assert (api.requests, session_bytes()) == ([], before)
    assert preview["calls"] == 3 and preview["input_tokens"] > 300
    assert preview["request"]["messages"][0]["content"] in printed
    assert printed.endswith("gradetui judge s --judge judges/j.yaml --limit 2\n")
    judge("--concurrency", 1)
    assert api.requests[0] == preview["request"]


def test_a_session_in_memory_is_filled_for_chosen_items(api):
    with memory_session() as session:
        session_rubric = add_rubric(session, RUBRIC)
        add_items(session, numbered_items(5))
        result = fill_verdicts(session, read_judge("j"), rubrics=[session_rubric], items={2, 4})
    assert msgspec.to_builtins(result)["complete"]
    assert sorted(map(number, api.requests)) == [1, 3]


def test_two_runs_at_once_pay_once(api):
    make_session("s", numbered_items(6))
    waiting = threading.Event()
    api.script = lambda request: (waiting.wait(20), message())[1]
    judged = []

    def fill():
        with open_session("s") as session:
            done = fill_verdicts(session, read_judge("j"), progress=progress)
            judged.append((done.complete, done.rubrics[0].judged))

    def progress(done, total, remark):
        if "another run" in remark:
            waiting.set()

    other = threading.Thread(target=fill)
    other.start()
    fill()
    other.join()
    assert (sorted(judged), len(api.requests)) == ([(True, 0), (True, 6)], 6)
    assert {path.name for path in Path("sessions").iterdir()} == {".gitignore", "s.db"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_after_a_kill_the_next_run_pays_only_for_what_is_missing(api, name, code):
    write("judges/j.yaml", f"provider: openai\nmodel: m\nbase_url: {api.url}")  # the lighter SDK
    make_session("s", numbered_items(12))
    answers = threading.Semaphore(5)
    api.script = lambda request: message() if answers.acquire(False) else api.released.wait()
    with subprocess.Popen([*GRADETUI, *JUDGE], stderr=subprocess.PIPE) as process:
        while len(verdicts()) < 5 and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(getattr(signal, name))
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == code
    api.script = lambda request: message()
    assert judge()["calls"] == 7


def test_the_first_call_of_a_long_prompt_goes_alone_to_fill_the_providers_cache(api):
    write("judges/j.yaml", "model: judge-1\nprompt: " + "Be strict. " * 400)
    make_session("s", numbered_items(4))
    second_call, the_rest = threading.Event(), threading.Barrier(3, timeout=20)
    first_turn, overlapped = threading.Lock(), []

    def script(request):
        if first_turn.acquire(blocking=False):
            overlapped.append(second_call.wait(0.3))
        else:
            second_call.set()
            the_rest.wait()
        return message()

    api.script = script
    assert judge()["judged"] == 4
    assert overlapped == [False]


def test_ctrl_c_during_a_save_loses_no_reply(api, monkeypatch):
    make_session("s", numbered_items(1))
    put = VerdictCache.put

    def interrupt_once(cache, replies):
        if replies:
            monkeypatch.setattr(VerdictCache, "put", put)
            raise KeyboardInterrupt

    monkeypatch.setattr(VerdictCache, "put", interrupt_once)
    run(*JUDGE, code=130)
    assert verdicts() == {"i0": "pass"}
