"""A session and its pack as the first release wrote them, with scripted labels in the pack."""

import gzip
from pathlib import Path

from tests.labelling.scenes import answers, history
from tests.labelling.test_shared_folder import ANA, as_user, team_folder  # noqa: F401
from tests.support import run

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
