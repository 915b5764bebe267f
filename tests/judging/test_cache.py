"""No verdict is paid for twice, in any session of a project."""

import subprocess
import sys
import time
from pathlib import Path

import pytest
import time_machine
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.judging.cache import CACHE_FILE
from gradetui.judging.judge import fill_verdicts, judge_session
from gradetui.judging.judge_file import read_judge
from gradetui.judging.plan import JudgeOptions
from gradetui.model.rubric import Policy
from gradetui.store.connect import memory_session, open_session
from gradetui.store.items import add_items
from gradetui.store.rubrics import add_rubric, pick_rubric
from gradetui.store.verdicts import named_judges, timed_verdicts
from tests.judging.helpers import JUDGE, judge, replies, verdicts
from tests.judging.scripted_api import message, number
from tests.support import RUBRIC, give_labels, make_session, numbered_items, run, write

COUNTING_GRADER = """
import os
def get_assert(output, context):
    os.mkdir(f"{context['config']['log']}/{len(os.listdir(context['config']['log']))}")
    return 1 / 0 if output == "Answer 0." else True
"""


def start_again(items, rubric=RUBRIC):
    Path("sessions/s.db").unlink()
    make_session("s", items, [rubric])


def days_later(days):
    return time_machine.travel(time.time() + days * 86_400)


def dates():
    with open_session("s") as session:
        stored = named_judges(pick_rubric(session, None))["j"]
        return sorted(at for _, at in timed_verdicts(session, stored).values())


@pytest.fixture
def judged(api):
    """Session s, whose four items a judge has failed, but for one refusal. It now passes all."""
    make_session("s", numbered_items(4))
    api.script = lambda request: message(
        verdict="fail", stop="end_turn" if number(request) else "refusal"
    )
    judge()
    api.requests.clear()
    api.script = lambda request: message()
    return api


def test_the_same_outputs_get_the_same_verdicts_with_no_call_and_no_key(judged, monkeypatch):
    before, first_dates = replies(), dates()
    start_again(numbered_items(4))
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert judge("--dry-run")["calls"] == 0
    assert "4 of 4 items judged: 4 from the cache." in run(*JUDGE).stdout
    assert replies() == {id: reply.without_cost() for id, reply in before.items()}
    assert (dates(), judged.requests) == (first_dates, [])


def test_only_what_the_judge_has_not_read_is_paid_for(judged):
    start_again(numbered_items(4, start=2))
    result = judge()
    assert (result["cached"], result["calls"]) == (2, 2)
    start_again(numbered_items(4), replace(RUBRIC, question="Is it polite?"))
    assert judge()["calls"] == 4
    write("judges/j.yaml", "model: judge-1\nguidelines: [Be strict.]")
    assert judge()["calls"] == 4


def test_a_run_that_is_only_a_file_is_served_and_cached(judged):
    def fill(**options):
        with memory_session() as session:
            add_rubric(session, RUBRIC)
            add_items(session, numbered_items(6))
            return fill_verdicts(session, read_judge("j"), JudgeOptions(**options))

    assert not fill(cached_only=True)
    assert judged.requests == []
    assert [fill().rubrics[0].calls for _ in range(2)] == [2, 0]


def test_judge_renews_in_the_last_14_days_and_a_gate_does_not(judged):
    with days_later(75):
        assert judge()["calls"] == 0
    with days_later(77):
        with open_session("s") as session:
            assert fill_verdicts(session, read_judge("j")).rubrics[0].calls == 0
        start_again(numbered_items(4))
        assert judge("--limit", 2)["calls"] == 2
        start_again(numbered_items(4))
        result = judge()
        assert (result["cached"], result["calls"]) == (2, 2)
        assert set(verdicts().values()) == {"pass"}


def test_renewal_replaces_a_sessions_own_verdicts_once(judged):
    with days_later(80):
        assert [judge()["calls"] for _ in range(2)] == [4, 0]
        assert set(verdicts().values()) == {"pass"}


def test_a_short_validity_does_not_renew_at_once(judged):
    start_again(numbered_items(4), replace(RUBRIC, calibration=Policy(valid_days=7)))
    assert judge()["calls"] == 0
    with days_later(4):
        assert judge()["calls"] == 4


def test_another_models_verdicts_are_not_taken(judged):
    start_again(numbered_items(4))
    judged.script = lambda request: message(model="judge-2")
    assert judge("--answered-by", "judge-2")["calls"] == 4


def test_a_damaged_cache_starts_afresh(judged):
    CACHE_FILE.write_bytes(b"not a database" * 1000)
    for calls in (4, 0):
        start_again(numbered_items(4))
        assert judge()["calls"] == calls


def test_a_cache_that_cannot_be_written_stops_nothing(api):
    write(CACHE_FILE.parent, "A file is in the way.")
    make_session("s", numbered_items(2))
    assert judge()["calls"] == 2


def test_git_ignores_the_cache(judged):
    subprocess.run(["git", "init", "-q"], check=True)
    assert subprocess.run(["git", "check-ignore", "-q", CACHE_FILE]).returncode == 0


def test_a_cache_that_lost_its_gitignore_gets_it_back(judged):
    ignore = CACHE_FILE.with_name(".gitignore")
    ignore.unlink()
    start_again(numbered_items(5))
    judge()
    assert ignore.read_text().splitlines()[-1] == "*"


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
@pytest.mark.parametrize("link", [".gradetui", CACHE_FILE, ".gradetui/.gitignore"])
def test_a_link_leads_the_cache_to_no_other_file(api, tmp_path_factory, link):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "mine").touch()
    Path(link).parent.mkdir(exist_ok=True)
    Path(link).symlink_to(outside if link == ".gradetui" else outside / "mine")
    make_session("s", numbered_items(2))
    assert judge()["judged"] == 2
    assert {path.name: path.read_bytes() for path in outside.iterdir()} == {"mine": b""}


def test_verdicts_from_another_address_are_not_taken(judged, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{judged.url}/")
    start_again(numbered_items(4))
    assert judge()["cached"] == 4
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{judged.url}/another-service")
    assert judge()["already"] == 4  # and the session must not pass them off as this service's
    start_again(numbered_items(4))
    assert judge()["calls"] == 4


def test_nor_are_those_of_a_grader_whose_sdk_had_another_address(monkeypatch):
    write("g.py", "import os\ndef get_assert(o, c): return 'mock' in os.environ['OPENAI_BASE_URL']")
    write("judges/j.yaml", "python: g.py")
    make_session("s", numbered_items(1))
    for server, verdict in [("mock", "pass"), ("real", "fail")]:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:9/{server}")
        start_again(numbered_items(1))
        judge()
        assert verdicts() == {"i0": verdict}


def test_verdicts_that_a_wrong_clock_dated_ahead_are_replaced(judged):
    with days_later(400):
        judge()
    for calls in (4, 0):
        start_again(numbered_items(4))
        assert judge()["calls"] == calls


def test_a_grader_is_asked_again_where_a_hidden_field_differs_or_it_crashed():
    write("g.py", COUNTING_GRADER)
    write("judges/j.yaml", "python: g.py\nconfig: {log: .calls}")
    Path(".calls").mkdir()
    items = numbered_items(4)
    make_session("s", items)
    judge("--concurrency", 1)
    start_again([*items[:3], replace(items[3], metadata={"status": "paid"})])
    assert judge("--concurrency", 1)["cached"] == 2
    assert len(list(Path(".calls").iterdir())) == 6


def test_the_coming_items_are_the_labelled_ones_and_the_next_in_order(api):
    make_session("s", numbered_items(30))
    judge("--limit", 5)
    first = set(verdicts())
    start_again(numbered_items(30))
    labelled = {min(first), *sorted({f"i{n}" for n in range(30)} - first)[:3]}
    give_labels("s", dict.fromkeys(labelled, "pass"))
    judge("--coming", 4)
    assert set(verdicts()) == first | labelled


def test_no_items_is_not_complete(api):
    make_session("s", numbered_items(3))
    assert not judge_session("s", "j", JudgeOptions(labelled=True))
    assert "--labelled" not in run(*JUDGE, "--labelled", code=3).stdout.splitlines()[-1]


def test_a_dict_is_the_same_judge_as_its_file(judged):
    start_again(numbered_items(4))
    result = judge_session("s", {"model": "judge-1"})
    assert repr(result) == "<Judging judge-1 on s: 4 of 4 verdicts>"
    assert judged.requests == []
    write("g.py", "def get_assert(output, context): return context['config']['pass']")
    assert judge_session("s", {"python": Path("g.py"), "config": {"pass": True}})
    assert set(verdicts(name="g").values()) == {"pass"}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"modle": "m"}, "Did you mean 'model'"),
        ({}, "either 'model' or 'python'"),
        ({"python": len}, "no file could"),
        ({"model": "m", "settings": {"temperature": 9}}, "at most 2"),
    ],
)
def test_a_wrong_dict_says_what_is_wrong(keys, words):
    with pytest.raises(InputError, match=f"(?s)^the judge: .*{words}"):
        read_judge(keys)


def test_a_text_that_was_labelled_in_another_session_counts_as_labelled(api):
    for name in ("other", "s"):
        make_session(name, numbered_items(5))
    give_labels("other", {"i3": "fail"})
    run("judge", "other", "--judge", "j", "--labelled")
    judge("--labelled")
    assert list(verdicts()) == ["i3"]
