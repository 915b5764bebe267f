"""Packs as earlier releases wrote them, with scripted labels."""

import gzip
import shutil
from pathlib import Path

from gradetui.labelling.packs.sending import packs_out
from gradetui.store.connect import open_session
from gradetui.store.rubrics import pick_rubric
from tests.labelling.answering import answer_pack
from tests.labelling.scenes import answers, history
from tests.labelling.test_shared_folder import ANA, as_user, team_folder  # noqa: F401
from tests.support import ROOT, run

PACK, SESSION = Path("mail/pack.db"), Path("s.db")


def unpack():
    PACK.parent.mkdir()
    for name, path in (("pack", PACK), ("session", SESSION)):
        frozen = Path(__file__).with_name("format1") / f"{name}.db.gz"
        path.write_bytes(gzip.decompress(frozen.read_bytes()))
    return PACK.read_bytes()


def check_merged(before):
    assert [event.label for event in history(SESSION)] == ["pass", "pass", None, "fail", "unsure"]
    assert history(SESSION)[3].note == "a note on fail"
    assert sorted(answers(SESSION).values()) == ["fail", "pass", "unsure"]
    assert [path.read_bytes() for path in PACK.parent.iterdir()] == [before]


def test_it_merges_whole_and_is_left_unchanged():
    before = unpack()
    assert "3 of 4 labelled" in run("merge", SESSION, PACK).stdout
    assert "nothing new" in run("merge", SESSION, PACK).stdout
    check_merged(before)


def test_it_merges_from_a_read_only_folder(team_folder):  # noqa: F811
    before = unpack()
    SESSION.chmod(0o666)
    PACK.chmod(0o444)
    PACK.parent.chmod(0o555)
    as_user(ANA, "merge", SESSION, PACK)
    check_merged(before)


def test_a_workbook_that_release_0_2_sent_is_read_through_its_session():
    shutil.copytree(ROOT / "tests/released/v2", ".", dirs_exist_ok=True)
    with open_session("week-1") as session:
        sent = packs_out(session, pick_rubric(session, None).rubric)
    assert [(out.reviewer, out.returns_as) for out in sent] == [("scripted too", "pack.xlsx")]
    answer_pack("pack.xlsx", lambda shown: ("fail", "A scripted note"))
    assert "merge SESSION FILE" in run("merge", "pack.xlsx", code=2).stderr
    assert "3 new answers" in run("merge", "week-1", "pack.xlsx").stdout
    assert "nothing new" in run("merge", "week-1", "pack.xlsx").stdout
    merged = [event for event in history("week-1") if event.reviewer == "scripted too"]
    assert [(event.label, event.note) for event in merged] == [("fail", "A scripted note")] * 3


def test_a_first_release_pack_needs_no_session():
    unpack()
    Path("calibrations").mkdir()
    assert "3 new answers" in run("merge", PACK).stdout
