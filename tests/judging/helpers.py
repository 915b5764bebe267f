from pathlib import Path

from gradetui.store.connect import open_session
from gradetui.store.items import item_keys
from gradetui.store.rubrics import pick_rubric
from gradetui.store.verdicts import named_judges, replies_by_item
from tests.support import run, run_json

JUDGE = ("judge", "s", "--judge", "judges/j.yaml")


def judge(*options, code=0):
    """The JSON account of the first rubric."""
    return run_json(*JUDGE, *options, code=code)["rubrics"][0]


def refused(*options):
    """The message of a run that must exit 2 and change nothing."""
    before = session_bytes()
    result = run(*JUDGE, *options, code=2)
    assert session_bytes() == before
    assert result.stdout == ""
    return result.stderr


def session_bytes():
    return Path("sessions/s.db").read_bytes()


def replies(name="j", rubric=None, repeat=1):
    with open_session("s") as session:
        session_rubric = pick_rubric(session, rubric)
        stored = named_judges(session_rubric).get(name)
        by_key = replies_by_item(session, stored, repeat) if stored else {}
        return {id: by_key[key] for id, key in item_keys(session).items() if key in by_key}


def verdicts(**which):
    return {id: reply.verdict for id, reply in replies(**which).items()}
