"""Importing labels and verdicts."""

import os
import time
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine

from gradetui.errors import InputError
from gradetui.files.export import exported_rows
from gradetui.files.import_answers import import_answers
from gradetui.files.reading import ReadOptions
from gradetui.store.connect import open_session
from gradetui.store.rubrics import pick_rubric
from tests.files.helpers import ITEMS, JUDGE, column, exported, new, refused, rubric, small_session
from tests.support import label_events, run, run_json, write


def labels(text, *words):
    return "import", "labels", "s", write("labels.csv", text), *words


def verdicts(text, *words):
    return "import", "verdicts", "s", write("verdicts.csv", text), *JUDGE, *words


def test_answers_as_people_type_them():
    words = ["PASS", "Fail", "yes", "no", "TRUE", "false", "1", "0", "✓", "✗", ""]
    new(write("items.csv", "id,output" + "".join(f"\n{n},A{n}" for n in range(len(words)))))
    run(*labels("ID;Label" + "".join(f"\n{n}; {word}" for n, word in enumerate(words))))
    run(*verdicts("id,verdict" + "".join(f"\n{n},{word} " for n, word in enumerate(words))))
    assert column("labels", "label") == ["pass", "fail"] * 5
    assert column("verdicts", "verdict") == [*["pass", "fail"] * 5, "unknown"]


def test_other_words_are_refused_with_the_values_found():
    small_session()
    text = "id,label\na,pass\nb,good\nc,poor\n"
    assert "line 3: 'good' is not a label. The values found are: good, pass, poor" in refused(
        *labels(text)
    )
    run(*labels(text, "--word", "Good=pass", "--word", "poor=fail"))
    assert column("labels", "label") == ["pass", "pass", "fail"]


def test_scores_need_pass_if_which_is_part_of_the_judge():
    small_session()
    text = "id;score\na;0,75\nb;1\nc;0\n"
    assert "--pass-if" in refused(*verdicts(text))
    tests = [">=0.75", " ≥ 0,750", ">0.75"]
    saved = [run_json(*verdicts(text, "--pass-if", test))["verdicts"][0] for test in tests]
    assert saved[0]["fingerprint"] == saved[1]["fingerprint"] != saved[2]["fingerprint"]
    assert column("verdicts", "verdict") == ["fail", "pass", "fail"]
    assert "--pass-if cannot use" in refused(*verdicts(text, "--pass-if", "2"))


def test_importing_twice_changes_nothing():
    small_session()
    commands = [
        labels("id,reviewer,label,note\na,Ana,pass\nb,ana ,fail,Too sure\n"),
        verdicts("id,verdict\na,pass\n"),
        ("import", "items", "s", "items.csv"),
    ]
    for words in commands:
        run(*words)
    before = Path("sessions/s.db").read_bytes()
    for words in commands:
        run(*words)
    assert Path("sessions/s.db").read_bytes() == before


def test_a_changed_label_is_a_new_event_and_never_blind():
    small_session()
    run(*labels("id,label\na,pass\n", "--reviewer", "Ana"))
    run(*labels("id,reviewer,label\na,ANA,fail\n"))
    with open_session("s") as session:
        events = label_events(pick_rubric(session, None))
    assert [(e.label, e.blind, e.source) for e in events] == [
        ("pass", False, "import"),
        ("fail", False, "import"),
    ]
    assert column("labels", "label") == ["fail"]


def test_one_reviewer_cannot_give_two_labels():
    small_session()
    said = refused(*labels("id,reviewer,label\na,Ana,pass\nb,Ana,pass\na,ana,fail\n"))
    assert "line 4" in said
    assert "at line 2" in said


def test_of_two_items_with_one_text_the_worse_label_counts():
    new(write("items.csv", ITEMS + "d,Q1,A1\n"))
    saved = run_json(*labels("id,label\nd,fail\na,pass\n"))["labels"]
    assert (saved["added"], saved["differing"]) == (1, [["a", "d"]])
    assert column("labels", "label") == ["fail"]


def test_unmatched_rows_are_refused_or_counted():
    small_session()
    text = "id,output,label\na,A1,pass\nz,A9,pass\nb,Other text,pass\n"
    assert "line 3: the session has no item 'z' (2 rows" in refused(*labels(text))
    assert run_json(*labels(text, "--skip-unmatched"))["unmatched"] == 2
    assert column("labels", "id") == ["a"]


def test_rows_without_ids_match_by_text():
    new(write("items.csv", ITEMS + "d,Q4,A1\n"))
    assert "2 items have this output" in refused(*labels("answer,label\nA1,pass\n"))
    run(*labels("question,answer,label\nQ4,A1,pass\n"))
    assert column("labels", "id") == ["d"]


def test_a_file_of_verdicts_is_not_taken_for_labels():
    small_session()
    assert "no column for 'label'" in refused(*labels("id,verdict\na,pass\n"))


def test_differing_verdicts_need_a_new_version_until_they_are_stale():
    small_session()
    run(*verdicts("id,verdict\na,pass\n"))
    changed = "id,verdict\nb,pass\na,fail\n"
    assert "line 3" in (said := refused(*verdicts(changed)))
    assert "--judge-version" in said
    run(*verdicts(changed, "--judge-version", "2"))
    with time_machine.travel(timedelta(days=91)):
        words = verdicts(changed)
        os.utime("verdicts.csv", (time.time(), time.time()))
        assert run_json(*words)["verdicts"][0]["added"] == 2


def test_a_file_that_leaves_its_judge_in_doubt_is_refused():
    small_session()
    two = "id,judge,judge_model,verdict\na,first,m1,pass\na,second,m2,fail\n"
    plain = "import", "verdicts", "s", write("two.csv", two)
    assert "none of its judges is 'third'" in refused(*plain, "--judge", "third")
    assert "several models" in refused(*plain, "--judge", "first", "--model", "m2")
    assert "another verdict at line 2" in refused(*verdicts("id,verdict\na,pass\na,fail\n"))
    assert "no verdict is a number" in refused(*verdicts("id,verdict\na,pass\n", "--pass-if", ">1"))
    run(*plain, "--judge", "second")
    assert column("verdicts", "verdict") == ["fail"]


def test_a_verdict_on_a_missing_output_is_unknown():
    new(write("items.jsonl", '{"id": "a", "output": null}\n{"id": "b", "output": ""}\n'))
    run(*verdicts("id,verdict\na,pass\nb,fail\n"))
    assert column("verdicts", "verdict") == ["unknown", "fail"]


def test_an_import_says_what_each_value_became():
    new(write("items.csv", "id,output\n" + "".join(f"{n},A{n}\n" for n in range(20))))
    said = run(*labels("id,label\n0,1\n1,1\n2,No\n3,\n4,nan\n")).stdout
    assert "1 → pass 2 No → fail 1 (blank) → no label 1 nan → no label 1" in " ".join(said.split())
    scores = "id,score\n" + "".join(f"{n},{n / 20}\n" for n in range(19)) + "19,NaN\n"
    said = " ".join(run(*verdicts(scores, "--pass-if", ">=0.5")).stdout.split())
    assert "0.5 to 0.9 → pass 9 0 to 0.45 → fail 10 NaN → unknown 1" in said


def test_answers_go_in_and_come_out_as_rows():
    small_session()
    import_answers("label", "s", [{"id": "a", "label": True}], ReadOptions(reviewer="Ana"))
    import_answers("verdict", "s", [{"id": "b", "verdict": 0}], ReadOptions(judge="j", model="m"))
    assert [(row["id"], row["label"]) for row in exported_rows("s", "labels")] == [("a", "pass")]
    for what in ("items", "labels", "verdicts"):
        assert exported_rows("s", what) == exported(what)
    with pytest.raises(InputError, match="Did you mean 'labels'"):
        exported_rows("s", "label")


def test_help_lists_the_options_for_reading_a_file_apart():
    own, reading = run("import", "verdicts", "--help").stdout.split("Reading a file:")
    assert ("--skip-unmatched" in own, "--encoding" in own) == (True, False)
    assert "--encoding" in reading
    assert "SESSION\n" not in own.partition("Options:")[2]


def test_several_rubrics_need_a_column_or_an_option():
    new(write("items.csv", ITEMS), "--rubric", rubric("polite"))
    assert "--rubric" in refused(*labels("id,label\na,pass\n"))
    assert "line 2" in refused(*labels("id,label,rubric\na,pass,rude\n"))
    run(*labels("id,label\na,pass\n", "--rubric", "polite"))
    run(*labels("id,label,rubric\nb,fail,correct\nc,fail,polite\n", "--rubric", "correct"))
    found = [(row["id"], row["rubric"]) for row in exported("labels")]
    assert found == [("a", "polite"), ("b", "correct")]


def test_an_import_that_exits_2_has_saved_nothing():
    small_session()
    run(*labels("id,label\na,pass\n"))
    step = next(Path("calibrations/ledger").rglob("*.json"))
    whole = step.read_bytes()
    step.write_bytes(whole[:20])
    assert step.name in refused(*labels("id,label\nb,fail\n"))
    assert step.name in refused("new", "t", "items.csv", "--rubric", rubric())
    step.write_bytes(whole)
    assert column("labels", "id") == ["a"]
