import time
from pathlib import Path

import pytest
import time_machine
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.labelling.grading import Grading
from gradetui.labelling.packs.merging import merge
from gradetui.labelling.packs.sending import pack
from gradetui.labelling.selection import rubric_sources
from gradetui.model.items import Item
from gradetui.model.rubric import Example, Rubric
from gradetui.store.connect import open_session
from tests.labelling.scenes import contents, grade, history, sql
from tests.support import (
    RUBRIC,
    give_labels,
    give_verdicts,
    make_session,
    numbered_items,
    run,
    run_json,
    scripted_judge,
    write,
)


def secretive_item(n):
    return Item(
        id=f"SECRET-id-{n}",
        case=f"SECRET-case-{n}",
        model="SECRET-model",
        group="SECRET-even" if n % 2 == 0 else "SECRET-odd",
        criteria=["SECRET-criterion"],
        metadata={"SECRET-column": "SECRET-value"},
        input=f"Question {n}?",
        expected="SECRET-expected " * 500,
        context=f"Context {n}" if n % 2 == 0 else "SECRET-context",
        output=f"Answer {n}. " * 500,
    )


def test_a_packs_bytes_hold_only_what_each_rubric_shows():
    example = Example(output="Yes.", expected="SECRET-example", label="pass", why="It is so.")
    plain = replace(RUBRIC, show=["input", "output"], examples=[example])
    grounded = Rubric(
        id="grounded",
        question="Is it grounded?",
        show=["context", "output"],
        applies_to={"group": "SECRET-even"},
    )
    name = make_session("SECRET-name", map(secretive_item, range(20)), [plain, grounded], reviews=2)
    give_labels(name, {"SECRET-id-1": "fail"}, "SECRET-reviewer", "correct")
    give_verdicts(name, {"SECRET-id-1": "pass"}, scripted_judge("SECRET-judge"), "correct")

    result = run_json("pack", name, "--reviewer", "Cy", "--out", "cy.db")

    assert [share["items"] for share in result["rubrics"]] == [20, 10]
    packed = Path("cy.db").read_bytes()
    assert b"secret" not in packed.lower()
    assert b"It is so." in packed
    assert sql("cy.db", "PRAGMA freelist_count") == [(0,)]
    assert sorted(contents("cy.db")) == sorted(contents(name))
    assert [shown.input for shown in grade("cy.db", "pass", rubric="grounded")] == [None]


def test_a_pack_tells_nothing_of_the_order_of_the_file():
    rows = []
    for name, items in (("up", numbered_items(12)), ("down", numbered_items(12)[::-1])):
        pack(make_session(name, items), "Cy", f"{name}.db")
        tables = ("items", "item_texts", "cards", "item_cards")
        rows.append([sql(f"{name}.db", f"SELECT * FROM {table}") for table in tables])
    assert rows[0] == rows[1]


def test_a_pack_takes_the_first_items_that_need_this_reviewer():
    order = contents(make_session("s", numbered_items(130), reviews=2))
    grade("s", "pass", "pass", "pass", reviewer="Ana")
    grade("s", "pass", reviewer="Ben")
    [share] = pack("s", "Cy", "cy.db", count=100).rubrics
    assert (share.items, share.left_out) == (100, 29)
    assert contents("cy.db") == order[1:101]
    pack("s", " ana ", "ana.db", count=5)
    assert contents("ana.db") == order[3:8]


@pytest.mark.parametrize(("reviews", "starts"), [(1, [0, 5, 10]), (2, [0, 0, 5])])
def test_packs_handed_out_together_overlap_only_as_far_as_wanted(reviews, starts):
    order = contents(make_session("s", numbered_items(20), reviews=reviews))
    for reviewer, start in zip(("Ana", "Ben", "Cy"), starts, strict=True):
        assert pack("s", reviewer, f"{reviewer}.db", count=5).need == "needed"
        assert contents(f"{reviewer}.db") == order[start : start + 5]


def test_people_at_the_shared_file_get_packed_items_last():
    order = contents(make_session("s", numbered_items(4)))
    pack("s", "Cy", "cy.db", count=2)
    seen = grade("s", *["pass"] * 4, reviewer="Ana")
    assert [shown.content_hash() for shown in seen] == order[2:] + order[:2]


def test_a_merged_label_is_not_also_counted_as_owed():
    order = contents(make_session("s", numbered_items(6), reviews=2))
    pack("s", "Ana", "ana.db", count=2)
    grade("ana.db", "pass")
    merge("s", "ana.db")
    pack("s", "Ben", "ben.db", count=2)
    assert contents("ben.db") == order[:2]


def test_items_come_back_when_a_pack_is_remade_or_never_returns():
    order = contents(make_session("s", numbered_items(10)))
    pack("s", "Ana", "all.db")
    pack("s", "Ana", "half.db", count=5)
    pack("s", "Ben", "ben.db")
    assert contents("ben.db") == order[5:]
    with time_machine.travel(time.time() + 15 * 86_400):
        assert pack("s", "Cy", "cy.db").need == "needed"
    assert contents("cy.db") == order


def test_the_lead_is_told_when_a_pack_can_only_bring_second_opinions():
    make_session("s", numbered_items(2))
    pack("s", "Ana", "ana.db")
    assert "smaller --count" in run("pack", "s", "--reviewer", "Ben", "--out", "ben.db").stdout
    grade("s", "pass", "fail", reviewer="Ana")
    assert "already have" in run("pack", "s", "--reviewer", "Cy", "--out", "cy.db").stdout
    with pytest.raises(InputError, match="no item is left for Ana"):
        pack("s", "Ana", "again.db")


def test_only_a_new_reviewer_is_trained_in_a_pack():
    rubric = replace(RUBRIC, examples=[Example(output="Yes.", label="pass")])
    make_session("s", numbered_items(4), [rubric], reviews=2)
    grade("s", "pass", reviewer="Ana")
    for reviewer, wanted in (("Ana", False), ("Ben", True)):
        with open_session(pack("s", reviewer, f"{reviewer}.db").path) as session:
            grading = Grading(rubric_sources([session]))
            assert bool(grading.round.to_practise()) is wanted


@pytest.mark.parametrize(
    ("reviewer", "out", "words"),
    [
        ("Ana", "taken.db", "already exists"),
        ("Ana", "ana.zip", "ends in .html, .xlsx or .db"),
        (" ", "ana.db", "reviewer's name"),
        ("Ana", "taken.db/ana.db", "cannot be written"),
    ],
)
def test_a_refused_pack_changes_nothing(reviewer, out, words):
    make_session("s", numbered_items(2))
    write("taken.db", "labels")
    assert words in run("pack", "s", "--reviewer", reviewer, "--out", out, code=2).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["sessions", "taken.db"]
    assert sql("s", "SELECT * FROM assignments") == []


@pytest.mark.parametrize(
    "words",
    [
        ["pack", "cy.db", "--reviewer", "Cy", "--out", "inner.db"],
        ["import", "items", "cy.db", "items.csv"],
        ["import", "labels", "cy.db", "labels.csv"],
        ["import", "verdicts", "cy.db", "verdicts.csv", "--judge", "j", "--model", "m"],
        ["import", "rubric", "cy.db", "meets-expectation"],
        ["judge", "cy.db", "--judge", "judge.yaml"],
    ],
    ids=" ".join,
)
def test_commands_that_mean_nothing_on_a_pack_say_so(words):
    pack(make_session("s", numbered_items(2)), "Cy", "cy.db")
    write("items.csv", "id,input,output\nx,Why?,Because.\n")
    write("labels.csv", "id,reviewer,label\n1,Ben,pass\n")
    write("verdicts.csv", "id,verdict\n1,pass\n")
    write("grader.py", "def get_assert(output, context):\n    return True\n")
    write("judge.yaml", "name: j\npython: grader.py\n")
    before = Path("cy.db").read_bytes()
    assert "this is a pack" in run(*words, code=2).stderr
    assert Path("cy.db").read_bytes() == before


@pytest.mark.parametrize(("labels", "reviews"), [(0, 1), (20, 1), (20, 2)])
def test_a_pack_holds_the_number_that_the_screen_asks_for(labels, reviews):
    make_session("s", numbered_items(400), reviews=reviews)
    grade("s", *["pass", "fail"] * (labels // 2), reviewer="Ana")
    with open_session("s") as session:
        round = Grading(rubric_sources([session]), "Cy").round
        round.update_target()
    assert 50 - labels <= round.wanted < 100
    second_opinions = labels * (reviews - 1)  # they come first, and add no final label
    assert pack("s", "Cy", "cy.db").rubrics[0].items == round.wanted + second_opinions


@pytest.mark.parametrize("misses", [0, 12])
def test_the_round_says_enough_exactly_when_calibrate_can_decide(misses):
    items = numbered_items(70)
    truth = {item.output: "pass" if n % 3 else "fail" for n, item in enumerate(items)}
    verdicts = {
        item.id: "unknown" if n < misses else truth[item.output] for n, item in enumerate(items)
    }
    give_verdicts(make_session("s", items), verdicts)
    give_labels("s", {item.id: truth[item.output] for item in items[:47]}, "Ana")
    with open_session("s") as session:
        round = Grading(rubric_sources([session]), "Ben").round
        round.deal()
        for code in (3, 3, 1 if misses else 0):
            round.answer(truth[round.card.shown.output])
            round.update_target()
            assert (round.lacking == 0) == (code != 3)
            run("calibrate", "s", code=code)


def test_a_pack_of_several_sessions_spreads_a_small_one_through_it():
    make_session("s", numbered_items(300))
    make_session("known", numbered_items(10, 1000))
    pack(["s", "known"], "Cy", "cy.db", count=60)
    places = [
        at for at, shown in enumerate(grade("cy.db", *["pass"] * 60)) if len(shown.output) > 11
    ]
    assert len(places) >= 8
    assert places[0] < 15 < 45 < places[-1]


def test_the_disputed_queue_can_be_packed():
    items = numbered_items(20)
    give_verdicts(make_session("s", items), {item.id: "pass" for item in items} | {"i0": "fail"})
    run("pack", "s", "--disputed", "--reviewer", "Cy", "--out", "cy.db")
    assert "Answer 0." in {shown.output for shown in grade("cy.db", "pass", "pass")}
    run("merge", "s", "cy.db")
    assert {event.queue for event in history("s")} == {"disputed"}
    again = run("pack", "s", "--disputed", "--reviewer", "Cy", "--out", "more.db", code=2)
    assert "no disputed output is waiting" in again.stderr
