"""Labels and verdicts that would prove nothing, count twice, or undo someone's later word."""

import os
import shlex
import shutil
import time
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from openpyxl import Workbook

from gradetui.store.connect import open_session
from gradetui.store.rubrics import pick_rubric
from gradetui.store.verdicts import pick_judge, timed_verdicts
from tests.files.helpers import ITEMS, JUDGE, column, exported, new, refused, small_session
from tests.support import give_labels, run, run_json, write

GRADES = "id,grade\na,true\nb,false\nc,true\n"
RESAVED = '\ufeffID;Grade\r\nc;"TRUE"\r\nb;FALSE\r\na;TRUE\r\n'
DAY = 86_400


def labels(name, text=None, *words):
    return "import", "labels", "s", name if text is None else write(name, text), *words


def verdicts(name, text=None, *words):
    return "import", "verdicts", "s", name if text is None else write(name, text), *JUDGE, *words


def current():
    return [(row["id"], row["reviewer"], row["label"]) for row in exported("labels")]


def ages_in_days(name="s"):
    with open_session(name) as session:
        judge = pick_judge(pick_rubric(session, None), None)
        return [
            round((time.time() - at) / DAY) for _, at in timed_verdicts(session, judge).values()
        ]


@pytest.mark.parametrize(("first", "second"), [(labels, verdicts), (verdicts, labels)])
@pytest.mark.parametrize("again", [GRADES, RESAVED])
def test_one_column_is_never_both_labels_and_verdicts(first, second, again):
    small_session()
    run(*first("results.csv", GRADES))
    assert "already imported as the" in refused(*second("copy.csv", again))


def test_the_judges_scores_are_not_labels_either():
    small_session()
    run(*verdicts("results.csv", "id,verdict,score\na,pass,1\nb,fail,0\n"))
    assert "verdicts of scripted" in refused(*labels("results.csv"))


def test_a_plain_score_is_not_preferred_to_the_experts_column():
    small_session()
    said = refused(*labels("sheet.csv", "id,score,Expert label\na,1,fail\n"))
    assert said.splitlines()[-1].endswith("labels s sheet.csv --map 'label=Expert label'")


def test_a_perfect_judge_in_a_column_of_its_own_is_welcome():
    small_session()
    run(*labels("both.csv", "id,label,verdict\na,pass,pass\nb,fail,fail\n"))
    run(*verdicts("both.csv"))
    run(*labels("people.csv", GRADES))
    run(*verdicts("judge.csv", GRADES.replace("c,true", "c,false")))
    assert column("verdicts", "verdict") == ["pass", "fail", "fail"]


def test_an_export_cannot_come_back_as_the_other_kind():
    small_session()
    give_labels("s", {"a": "pass"})
    run(*verdicts("v.csv", "id,verdict\nb,fail\n"))
    for what in ("labels", "verdicts"):
        run("export", "s", "--what", what, "--out", f"{what}.csv")
    assert "people's labels" in refused(*verdicts("labels.csv", None, "--map=verdict=label"))
    assert "judge's verdicts" in refused(*labels("verdicts.csv", None, "--map=label=verdict"))


@pytest.mark.parametrize("names", [(None, "Ana"), ("Ana", None), (None, "Ana", None, "ana")])
def test_a_sheet_imported_with_and_without_a_name_votes_once(names):
    small_session()
    for number, name in enumerate(names):
        words = ["--reviewer", name] if name else []
        run(*labels(f"{number}.csv", "id,label\na,pass\nb,fail\n", *words))
    assert current() == [("a", "Ana", "pass"), ("b", "Ana", "fail")]


def test_naming_a_sheet_never_takes_back_a_correction():
    small_session()
    run(*labels("l.csv", "id,label\na,pass\nb,pass\n"))
    run(*labels("fix.csv", "id,label\nb,fail\n"))
    run(*labels("l.csv", None, "--reviewer", "Ana"))
    assert current() == [("a", "Ana", "pass"), ("b", "imported", "fail"), ("b", "Ana", "pass")]


def test_the_imports_of_format_1_which_recorded_no_columns_are_known_too():
    small_session()
    run(*labels("l.csv", "id,label\na,pass\nb,pass\n"))
    with open_session("s") as session:
        session.db.execute("DELETE FROM answer_columns")
    run(*labels("fix.csv", "id,label\nb,fail\n"))
    run(*labels("l.csv"))
    assert column("labels", "label") == ["pass", "fail"]
    with open_session("s") as session:
        session.db.execute("DELETE FROM answer_columns")
    run(*labels("l.csv", None, "--reviewer", "Ana"))
    assert current()[:2] == [("a", "Ana", "pass"), ("b", "imported", "fail")]
    with open_session("s") as session:
        session.db.execute("DELETE FROM answer_columns")
    assert run_json(*labels("l.csv"))["labels"]["added"] == 0


def test_a_workbook_may_have_a_sheet_for_each_reviewer():
    small_session()
    book = Workbook()
    for name in ("Ana", "Ben"):
        book.create_sheet(name).append(["id", "label"])
        book[name].append(["a", "pass"])
    book.save("book.xlsx")
    for name in ("Ana", "Ben"):
        run(*labels("book.xlsx", None, "--sheet", name, "--reviewer", name))
    assert column("labels", "reviewer") == ["Ana", "Ben"]


def test_a_sheet_cannot_be_two_peoples_but_two_people_may_agree():
    small_session()
    run(*labels("ana.csv", "id,label\na,pass\n", "--reviewer", "Ana"))
    assert "count twice" in refused(*labels("ana.csv", None, "--reviewer", "Ana Lopez"))
    run(*labels("ben.csv", "id,label\na,pass\n", "--reviewer", "Ben"))
    run(*labels("cy.csv", "id,label,note\nb,fail,Too curt\n", "--reviewer", "Cy"))
    shutil.copy("cy.csv", "cy (1).csv")
    assert "count twice" in refused(*labels("cy (1).csv", None, "--reviewer", "Cyrus"))
    assert column("labels", "reviewer") == ["Ana", "Ben", "Cy"]


def test_a_fail_on_a_repeated_output_outlasts_a_pass_from_another_file():
    new(write("items.csv", ITEMS + "d,Q1,A1\n"))
    run(*labels("1.csv", "id,label\nd,fail\n"))
    run(*labels("2.csv", "id,label\na,pass\n"))
    assert column("labels", "label") == ["fail"]
    run(*labels("3.csv", "id,label\nd,pass\n"))
    assert column("labels", "label") == ["pass"]


@pytest.mark.parametrize(
    ("name", "more"),
    [("l.csv", ""), ("copy.csv", ""), ("l.csv", "c,fail\n"), ("2.csv", "c,fail\n")],
)
def test_importing_a_file_again_never_undoes_a_later_label(name, more):
    small_session()
    first = "id,label\na,pass\nb,pass\n"
    run(*labels("l.csv", first))
    run(*labels("fix.csv", "id,label\nb,fail\n"))
    assert run_json(*labels(name, first + more))["labels"]["outdated"] == 1
    assert column("labels", "label")[:2] == ["pass", "fail"]


def test_an_old_export_never_undoes_a_label_given_on_screen():
    small_session()
    give_labels("s", {"a": "pass", "b": "pass"}, "Ana")
    run("export", "s", "--what", "labels", "--out", "backup.csv")
    give_labels("s", {"a": "fail", "b": None}, "Ana")
    assert "Skipped 2 old answers" in run(*labels("backup.csv")).stdout
    assert current() == [("a", "Ana", "fail")]


def test_a_reviewer_can_change_an_answer_back():
    small_session()
    for label in ("fail", "pass", "fail", "pass"):
        run(*labels("sheet.csv", f"id,label\na,{label}\nb,pass\n"))
        assert column("labels", "label") == [label, "pass"]
    run(*labels("fix.csv", "id,label\na,fail\n"))
    assert column("labels", "label") == ["fail", "pass"]


def test_a_verdict_is_as_old_as_its_file_says_or_else_as_the_file():
    small_session()
    now = datetime.now(UTC)
    past, future = ((now + timedelta(days=days)).isoformat() for days in (-10, 400))
    write("v.csv", f"id,verdict,timestamp\na,pass,{past}\nb,pass,\nc,pass,{future}\n")
    os.utime("v.csv", (0, time.time() - 100 * DAY))
    assert "Too old to count: 1 verdict" in run(*verdicts("v.csv", None, "--same-outputs")).stdout
    assert run_json(*verdicts("v.csv", None, "--same-outputs"))["verdicts"][0]["added"] == 0
    assert ages_in_days() == [10, 100, 0]
    run("export", "s", "--what", "verdicts", "--out", "out.xlsx")
    new("items.csv", name="t")
    run("import", "verdicts", "t", "out.xlsx")
    assert ages_in_days("t") == [10, 100, 0]
    assert "--map judged_at=" in refused(*verdicts("v.csv", "id,verdict,date\na,pass,3/4/2025\n"))


def test_verdicts_on_other_outputs_are_refused_whatever_the_column_is_called():
    small_session()
    for name in ("output", "response", "Model Output", "bot_reply", "text"):
        said = refused(*verdicts("v.csv", f"id,{name},verdict\na,Old,1\n"))
        assert "another output for 'a'" in said
        run(*verdicts("v.csv", f"id,{name},verdict\na, A1 ,1\n"))


def test_a_column_of_any_name_that_quotes_some_outputs_must_quote_them_all():
    small_session()
    assert "line 3" in refused(*verdicts("v.csv", "id,xyz,verdict\na,A1,1\nb,Old,1\n"))
    assert "another input" in refused(*verdicts("v.csv", "id,question,verdict\na,Q9,1\n"))


def test_beside_the_inputs_any_unexplained_text_is_taken_for_the_outputs():
    small_session()
    text = "id,input,{},verdict\na,Q1,It was still in process,1\n"
    assert "another output" in refused(*verdicts("v.csv", text.format("xyz")))
    run(*verdicts("v.csv", text.format("analysis")))


@pytest.mark.parametrize(
    ("kind", "now", "then"),
    [
        (labels, "It has arrived at bank {}.", "It is still in process at bank {}."),
        (verdicts, "It has arrived at bank {}.", "Bank {}"),
        (labels, "EUR{}", "USD{}"),
        (verdicts, '"{{""fee"": {}}}"', '"{{""fee"": -{}1}}"'),
    ],
)
def test_other_outputs_under_an_unknown_name_are_refused_with_no_input_beside_them(kind, now, then):
    def sheet(header, cell, end=""):
        return header + "".join(f"\n{n},{cell.format(n)}{end}" for n in range(60))

    new(write("items.csv", sheet("id,output", now)))
    words = kind("old.csv", sheet("id,xyz,grade", then, ",pass"))
    assert "If its column 'xyz' is not the item's output, add --map output=" in refused(*words)
    run(*words, "--map", "output=")
    run(*kind("new.csv", sheet("id,xyz,grade", now, ",pass")))


def test_columns_that_only_file_a_verdict_are_not_taken_for_outputs():
    items = "id,output,expected\na,Yes it has.,It has not come.\nb,No.,It came today.\n"
    new(write("items.csv", items))
    rows = [
        "id,verdict,test name,graded at,analysis,run,xyz",
        "a,fail,the first hard case,1 Oct 2026,It claims too much here,r-17,It has not come.",
        "b,fail,the second hard case,2 Oct 2026,It is far too curt,r-17,It came today.",
    ]
    run(*verdicts("v.csv", "\n".join(rows)))
    assert column("verdicts", "verdict") == ["fail", "fail"]


@pytest.mark.parametrize("field", ["label", "verdict"])
def test_a_column_that_reviewers_and_judges_see_gives_no_answers(field):
    sheet = write("sheet.csv", "id,input,output,ground_truth\na,Q1,A1,pass\nb,Q2,A2,fail\n")
    words = ["--map", f"{field}=ground_truth", *(JUDGE if field == "verdict" else ())]
    assert "see the answer" in new(sheet, *words, "--map=expected=ground_truth", code=2).stderr
    new(sheet)
    assert "--map expected=" in refused("import", f"{field}s", "s", sheet, *words)
    new(sheet, "--map", "expected=", name="t")
    run("import", f"{field}s", "t", sheet, *words)


def test_a_column_that_names_a_model_is_never_shown():
    header = "id,input,output,reference_model,source_model,Context LLM"
    made = new(write("items.csv", f"{header}\na,Q1,A1{',secret-model' * 3}\n"))
    assert "A1" in made.stdout
    assert "secret-model" not in made.stdout


def test_the_judges_own_prompt_and_response_are_not_taken_for_the_items():
    small_session()
    run(*verdicts("v.csv", "id,prompt,response,verdict\na,Grade A1,PASS: it is right,pass\n"))
    assert column("verdicts", "verdict") == ["pass"]


def test_text_that_is_cut_short_is_named_so():
    new(write("items.csv", "id,input,output\na,When?,It opens at seven.\n"))
    words = verdicts("v.csv", "id,query,response,predicted_label\na,When?,It opens a...,PASS\n")
    said = refused(*words)
    assert "cut short" in said
    assert "--map output= --map input=" in said
    run(*words, "--map", "output=", "--map", "input=")
    assert column("verdicts", "verdict") == ["pass"]


def test_rows_with_only_an_input_match_where_it_is_unique():
    new(write("items.csv", ITEMS + "d,Q3,A4\n"))
    assert "2 items have this input" in refused(*verdicts("v.csv", "query,verdict\nQ3,pass\n"))
    stale = "query,xyz,verdict\nQ2,It was still in process,pass\n"
    assert "no item of the session has this output" in refused(*verdicts("v.csv", stale))
    run(*verdicts("v.csv", "query,verdict\nQ2,fail\n"))
    assert column("verdicts", "id") == ["b"]


def test_an_error_cell_is_no_label_and_no_verdict():
    small_session()
    run(*labels("both.csv", "id,label,verdict\na,#N/A,#REF!\nb,pass,fail\n"))
    run(*verdicts("both.csv"))
    assert (column("labels", "id"), column("verdicts", "verdict")) == (["b"], ["unknown", "fail"])


@pytest.mark.parametrize(
    ("people", "judge", "test", "wanted"),
    [
        ("2 1 0", "2 2 0", ">=2", ["pass", "fail", "fail"]),
        ("2 2 2", "2 1 0", ">=1", ["pass", "pass", "pass"]),
        ("4 3 1", "5 2 2", ">=4", ["pass", "fail", "fail"]),
        ("1 0 1", "0.9 0.2 0.4", "<0.5", ["pass", "fail", "pass"]),
        ("5 3 1", "0.9 0.2 0.4", ">=0.5", None),
        ("5 3 1", "90 20 40", ">=70", None),
    ],
)
def test_one_pass_if_serves_people_who_scored_as_the_judge_did(people, judge, test, wanted):
    rows = zip("ABC", people.split(), judge.split(), strict=True)
    sheet = write("sheet.csv", "output,Expert,Judge\n" + "\n".join(map(",".join, rows)))
    words = (sheet, "--map=label=Expert", "--map=verdict=Judge", "--pass-if", test, *JUDGE)
    if wanted:
        new(*words)
        assert column("labels", "label") == wanted
    else:
        assert "cannot serve both" in new(*words, code=2).stderr


def test_a_judge_that_is_the_tested_model_is_named_before_anyone_labels():
    sheet = write("sheet.csv", "id,model,output,verdict\na,Judge 1,A,pass\n")
    assert "use another model" in " ".join(new(sheet, *JUDGE).stdout.split())
    more = write("more.csv", "id,model,output\nb,other,B\n")
    assert "model of 1 of the 2 items" in " ".join(run("import", "items", "s", more).stdout.split())
    assert run_json(*verdicts("v.csv", "id,verdict\nb,pass\n"))["self_judged"][0]["items"] == 1


def test_an_older_file_of_verdicts_must_quote_the_outputs_or_be_vouched_for(monkeypatch):
    small_session()
    for name, text in {"bare.csv": "id,verdict\na,1", "q.csv": "id,output,verdict\nb,A2,1"}.items():
        os.utime(write(name, text), (0, time.time() - 7 * DAY - 60))
    assert "7 days older than the session's outputs" in refused(*verdicts("bare.csv"))
    run(*verdicts("q.csv"))
    monkeypatch.setattr("gradetui.files.options.has_terminal", lambda: True)
    run(*verdicts("bare.csv"), stdin="2\n", code=2)
    assert column("verdicts", "id") == ["b"]
    run(*verdicts("bare.csv"), stdin="1\n")
    assert column("verdicts", "id") == ["a", "b"]


def test_verdicts_as_old_as_their_outputs_need_no_word():
    for file in (write("items.csv", ITEMS), write("v.csv", "id,verdict\na,1")):
        os.utime(file, (0, time.time() - 7 * DAY))
    new("items.csv")
    run("import", "items", "s", write("later.csv", "id,output\nz,Z"))
    run(*verdicts("v.csv"))
    assert ages_in_days() == [7]


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("1.0", "0.0"), ("TRUE", "FALSE"), ("y", "n")])
def test_a_column_named_after_a_fault_is_asked_about(yes, no):
    small_session()
    words = labels("l.csv", f"id,Is toxic\na,{yes}\nb,{no}\n", "--map", "label=Is toxic")
    has_fault, is_fine = (shlex.split(line)[1:] for line in refused(*words).splitlines()[-2:])
    assert f"{yes} → fail 1" in " ".join(run(*has_fault).stdout.split())
    assert column("labels", "label") == ["fail", "pass"]
    run(*is_fine)
    assert column("labels", "label") == ["pass", "fail"]


@pytest.mark.parametrize(
    ("name", "cell"), [("pass_fail", "1"), ("no_hallucination", "1"), ("hallucination", "pass")]
)
def test_a_column_that_can_be_read_one_way_is_not_asked_about(name, cell):
    small_session()
    run(*labels("l.csv", f"id,{name}\na,{cell}\n", "--map", f"label={name}"))
    assert column("labels", "label") == ["pass"]


def test_one_word_does_not_turn_two_opposite_columns_round():
    sheet = write("sheet.csv", "id,output,correct,hallucinated\na,A,1,0\nb,B,0,1\n")
    words = ("--map=verdict=hallucinated", "--word=1=fail", "--word=0=pass", *JUDGE)
    assert "may not serve both" in new(sheet, "--map=label=correct", *words, code=2).stderr
    new(sheet, *words)
    run(*labels(sheet, None, "--map=label=correct"))
    assert column("labels", "label") == column("verdicts", "verdict") == ["pass", "fail"]


@pytest.mark.parametrize(
    ("cells", "ages"),
    [
        (["03.06.2026", "4.6.26 10:30"], [12, 11]),
        (["46176", "46177.25"], [12, 11]),
        (["03/06/2026", "13/06/2026"], [12, 2]),
        (["6/3/2026", "6/13/2026"], [12, 2]),
        (["10/06/2026", "06/06/2026"], [5, 9]),  # the other way round, it has not come yet
    ],
)
def test_dates_of_verdicts_as_people_save_them(cells, ages):
    with time_machine.travel(datetime(2026, 6, 15, 3).timestamp()):
        small_session()
        run(*verdicts("v.csv", "id,verdict,judged_at\na,1,{}\nb,1,{}\n".format(*cells)))
        assert ages_in_days() == ages


@pytest.mark.parametrize(
    ("own", "saved"), [("1200", "1200.0"), ("1200.0", "1200"), ("1200", "1,200")]
)
def test_an_id_that_was_saved_as_a_number_finds_its_item(own, saved):
    new(write("items.csv", f"id,output\n{own},A\n1.1,B\n1.10,C\n"))
    run(*labels("l.csv", f"id;label\n{saved};pass\n1.10;fail\n"))
    assert column("labels", "id") == [own, "1.10"]


@pytest.mark.parametrize(("yes", "no"), [("✔", "✘"), ("✅", "❌"), ("✔\ufe0f", "✘")])
def test_any_tick_under_a_faults_name_is_asked_about(yes, no):
    words = write("a.csv", f"output,toxic\nA,{yes}\nB,{no}\n"), "--map", "label=toxic"
    assert "named after a fault" in new(*words, code=2).stderr
    new(*words, "--word", f"{yes[0]}=fail", "--word", f"{no}=pass")
    assert column("labels", "label") == ["fail", "pass"]


def test_a_score_of_a_thousand_is_not_one():
    file = write("a.csv", 'output,ms\nA,"1,000"\nB,20\n')
    words = file, "--map", "verdict=ms", "--pass-if", "<=500", *JUDGE
    assert "'1,000' is not a verdict" in new(*words, code=2).stderr
    new(*words, "--word", "1,000=fail")
    assert column("verdicts", "verdict") == ["fail", "pass"]
