"""What a lead is told about a later run, and after an upgrade."""

import time_machine

from gradetui.ledger.record import JudgeFacts
from gradetui.model.verdicts import Judge
from tests.calibration.scenes import scene
from tests.support import make_session, numbered_items, run, run_json


def next_line(session):
    return run("status", session).stdout.splitlines()[-1]


def test_a_later_run_needs_verdicts_and_no_labels_while_a_certificate_counts():
    with time_machine.travel("2027-01-01 12:00Z") as clock:
        scene(tp=40, tn=10)
        make_session("later", numbered_items(60, start=100))
        assert next_line("later") == "Next: gradetui label later"
        run("calibrate", "s")
        wanted = "Next: gradetui import verdicts later FILE --judge scripted --model judge-1"
        assert next_line("later") == wanted
        clock.move_to("2027-05-01 12:00Z")
        assert next_line("later") == "Next: gradetui label later"


def test_a_rejected_judge_is_not_offered_for_a_later_run():
    scene(tp=30, fp=10, tn=10)
    assert run_json("calibrate", "s", code=1)["outcome"] == "rejected"
    make_session("later", numbered_items(60, start=100))
    assert next_line("later") == "Next: gradetui label later"


def test_a_change_of_our_own_prompt_is_not_put_down_to_the_user():
    def facts(model="m", **parts):
        return JudgeFacts.of(Judge(name="j", kind="llm", model=model, parts=parts))

    old, new = facts(schema=1), {"schema": 2, "wording": 1, "max_tokens": 9}
    assert old.differences(facts(**new)) == "the prompt that gradetui adds"
    assert old.differences(facts("n", **new)) == "its model and the prompt that gradetui adds"
    assert facts(**new).differences(facts(**new | {"max_tokens": 8})) == "its max_tokens"
