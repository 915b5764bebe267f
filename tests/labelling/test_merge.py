import random
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
from msgspec.structs import replace

from gradetui.errors import GradetuiError
from gradetui.files.rubric_update import update_rubric
from gradetui.labelling.packs.merging import merge
from gradetui.labelling.packs.sending import pack
from gradetui.model.rubric import Rubric
from gradetui.store.connect import open_session
from tests.durability.kills import LONG_FORM
from tests.labelling.scenes import answers, grade, history, sql
from tests.support import RUBRIC, make_session, numbered_items, run, run_json

SESSION = Path("sessions/s.db")


@pytest.fixture(autouse=True)
def two_packs(own_folder):
    make_session("s", numbered_items(6), reviews=2)
    shutil.copy(SESSION, "backup.db")
    for reviewer in ("Ana", "Ben"):
        pack("s", reviewer, f"{reviewer}.db", count=4)
        grade(f"{reviewer}.db", "pass", "fail")


def tamper(name, script):
    """Change a file as a careful forger would, putting the append-only triggers back."""
    with closing(sqlite3.connect(name)) as db:
        triggers = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
        drops, makes = zip(*((f"DROP TRIGGER {id}", text) for id, text in triggers), strict=True)
        db.executescript(";".join([*drops, script, *makes]))


def refused(*files):
    before = [path.read_bytes() for path in (SESSION, Path("Ben.db"))]
    message = run("merge", "s", *files, code=2).stderr
    assert [path.read_bytes() for path in (SESSION, Path("Ben.db"))] == before
    return message


def test_merging_keeps_the_whole_history_and_leaves_the_pack_alone():
    grade("Ana.db", "unsure", "undo", "undo", "pass")
    before = Path("Ana.db").read_bytes()
    [merged] = run_json("merge", "s", "Ana.db")["packs"]
    assert merged == {
        "path": "Ana.db",
        "reviewer": "Ana",
        "items": 4,
        "labelled": 2,
        "new_events": 6,
    }
    assert history("s") == history("Ana.db")
    assert all(event.blind for event in history("s"))
    assert list(answers("s").values()) == ["pass", "pass"]
    assert "nothing new" in run("merge", "s", "Ana.db").stdout
    assert Path("Ana.db").read_bytes() == before


def test_any_order_and_a_half_finished_pack_give_one_result():
    shutil.copy("Ana.db", "half.db")
    grade("Ana.db", "undo", "unsure", "fail", "fail")
    merge("s", "half.db")
    merge("s", "Ben.db", "Ana.db")
    shutil.rmtree("calibrations")
    merge("backup.db", "Ana.db", "Ana.db", "Ben.db", "half.db")
    assert history("s") == history("backup.db")
    assert answers("s") == answers("backup.db") == answers("Ana.db") | answers("Ben.db")
    assert sql("s", "SELECT * FROM cards") == sql("backup.db", "SELECT * FROM cards")


def test_files_that_are_not_packs_of_its_rubrics_are_refused():
    other = make_session("other", numbered_items(6), [replace(RUBRIC, question="Is it kind?")])
    pack(other, "Cy", "cy.db")
    assert "no rubric worded as" in refused("Ana.db", "cy.db")
    assert "not a pack" in refused("Ana.db", SESSION)
    assert "no such file" in refused("Ana.db", "missing.db")
    assert not Path("missing.db").exists()


def test_a_pack_in_an_old_wording_keeps_its_labels_under_that_wording():
    update_rubric("s", Rubric(id="kind", question="Is it kind?"))
    pack("s", "Cy", "cy.db")
    grade("cy.db", "pass", rubric="kind")
    update_rubric("s", replace(RUBRIC, question="Is it right?"))
    assert "no rubric 'kind'" in refused("cy.db", "Ana.db", "--rubric", "kind")
    assert merge("s", "cy.db", rubric="kind").packs[0].new_events == 1
    assert "--rubric correct --reviewer Ana --reconfirm" in run("merge", "s", "Ana.db").stdout
    assert [reviewer for _, reviewer in answers("s")] == ["cy"]
    assert update_rubric("s", replace(RUBRIC, id="renamed", question="Is it right?")).labels == 0
    assert update_rubric("s", replace(RUBRIC, id="renamed")).labels == 2
    assert merge("s", "Ben.db").packs[0].new_events == 2


def test_an_event_cannot_be_rewritten_under_its_uuid():
    merge("s", "Ben.db")
    tamper("Ben.db", "UPDATE labels SET label = 'unsure'")
    assert merge("s", "Ben.db").packs[0].new_events == 0
    assert sorted(answers("s").values()) == ["fail", "pass"]


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
UNSAFE_TO_OPEN = [
    "UPDATE labels SET reviewer = 'Ana'",
    "UPDATE labels SET queue = 'resolve'",
    "UPDATE labels SET label = 'maybe'",
    "UPDATE labels SET card = 99",
    "UPDATE labels SET blind = 2",
    "UPDATE labels SET at = 'noon'",
    "UPDATE labels SET at = 0",
    "UPDATE labels SET at = 9e999",
    "UPDATE labels SET seconds = -1",
    "UPDATE labels SET note = x'00'",
    "UPDATE labels SET note = CAST(x'ff' AS TEXT)",
    "UPDATE labels SET uuid = '' WHERE key = 1",
    "UPDATE labels SET source = char(27)",
    "UPDATE item_texts SET output = '\"Another answer.\"'",
    "UPDATE item_texts SET output = '{'",
    "UPDATE item_texts SET output = replace(hex(zeroblob(99999)), '0', '[')",
    "DELETE FROM item_texts",
    "UPDATE cards SET item = NULL",
    "UPDATE rubrics SET definition = '[]'",
    "UPDATE rubrics SET definition = replace(definition, 'answer correct', 'answer short')",
    "DELETE FROM rubrics",
    "UPDATE settings SET value = '\"resolve\"' WHERE name = 'pack_queue'",
    "UPDATE settings SET value = '7' WHERE name = 'pack_reviewer'",
    "DELETE FROM settings WHERE name = 'seed'",
    f"DROP TABLE settings; CREATE VIEW settings (name, value) AS SELECT 'uuid', ({ENDLESS})",
    "CREATE TRIGGER flip AFTER INSERT ON labels BEGIN UPDATE answers SET label = 'pass'; END",
    "CREATE INDEX huge ON claims (zeroblob(999999999 + card))",
    "ALTER TABLE labels ADD COLUMN extra",
    "PRAGMA user_version = 0",
    "PRAGMA user_version = 99",
]


@pytest.mark.parametrize("script", UNSAFE_TO_OPEN)
def test_a_file_with_foreign_values_or_code_is_neither_merged_nor_opened(script):
    tamper("Ben.db", script)
    assert refused("Ana.db", "Ben.db").startswith("Error: Ben.db: ")
    with pytest.raises(GradetuiError, match=r"^Ben\.db: "):
        open_session("Ben.db")


def test_a_pack_with_any_bytes_changed_is_refused_or_taken_without_a_crash():
    whole, chance = Path("Ben.db").read_bytes(), random.Random(0)
    in_use = [at for at, byte in enumerate(whole) if byte]
    refusals = 0
    for _ in range(5000 if LONG_FORM else 60):
        spoilt = bytearray(whole)
        for at in chance.sample(in_use, chance.randint(1, 2)):
            spoilt[at] = chance.randrange(256)
        Path("Ben.db").write_bytes(spoilt)
        shutil.copy("backup.db", SESSION)
        shutil.rmtree("calibrations", ignore_errors=True)
        try:
            merge("s", "Ben.db")
        except GradetuiError:
            refusals += 1
            assert history("s") == []
        with suppress(GradetuiError):
            grade("Ben.db", "undo", reviewer="Ben")
    assert refusals


def test_answers_are_worked_out_from_the_events():
    expected = answers("Ben.db")
    tamper("Ben.db", "UPDATE answers SET label = 'unsure'; UPDATE labels SET reviewer_key = 'ana'")
    merge("s", "Ben.db")
    assert answers("s") == expected
