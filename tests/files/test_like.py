"""What a new session keeps from earlier weeks."""

from tests.files.helpers import column, exported, new, write_lines
from tests.support import give_labels, run, run_json, write


def week(name, like, *rows):
    rows = [row if isinstance(row, dict) else {"id": "a", "output": row} for row in rows]
    file = write_lines(f"{name}.jsonl", rows)
    return run_json("new", name, file, "--like", like) if like else new(file, name=name)


def test_a_fail_is_kept_through_weeks_that_lack_its_output():
    week("w1", None, "It has arrived")
    give_labels("w1", {"a": "fail"}, "Ana")
    assert week("w2", "w1", "Not yet")["carried_labels"] == 0
    assert exported("labels", "w2") == []
    week("w3", "w2", "Soon")
    assert week("w4", "w3", "It has arrived")["carried_labels"] == 1
    run("import", "items", "w3", write("late.csv", "id,output\nz,It has arrived\n"))
    assert column("labels", "label", "w4") == column("labels", "label", "w3") == ["fail"]


def test_labels_follow_text_whatever_its_line_ends_and_unicode_form():
    week("w1", None, "Dear café,\nno.")
    give_labels("w1", {"a": "fail"}, "Ana")
    week("w2", "w1", "Dear café,\r\nno.\r\n", {"id": "b", "output": "Dear cafe\u0301,\nno."})
    assert column("labels", "label", "w2") == ["fail", "fail"]
    give_labels("w2", {"a": "pass"}, "Ana")
    week("w3", "w2", "Dear café,\nno.", {"id": "b", "output": "Dear café,\r\nno.\r\n"})
    assert column("labels", "label", "w3") == ["pass", "pass"]  # Ana changed her mind on that text


def test_last_weeks_sheet_does_not_undo_last_weeks_correction():
    week("w1", None, "Yes")
    run("import", "labels", "w1", write("l.csv", "id,label\na,pass\n"))
    run("import", "labels", "w1", write("fix.csv", "id,label\na,fail\n"))
    week("w2", "w1", "Yes")
    run("import", "labels", "w2", "l.csv")
    assert column("labels", "label", "w2") == ["fail"]
