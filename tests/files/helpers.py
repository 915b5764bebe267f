import json
from pathlib import Path

from gradetui.files.export import exported_rows
from gradetui.files.new_session import new_session
from tests.support import run, write

ITEMS = "id,input,output\na,Q1,A1\nb,Q2,A2\nc,Q3,A3\n"
JUDGE = ("--judge", "scripted", "--model", "judge-1")


def rubric(id="correct", more=""):
    return write(f"{id}.yaml", f"id: {id}\nquestion: Is it {id}?\n{more}")


def new(*words, name="s", code=0, stdin=None):
    return run("new", name, *words, "--rubric", rubric(), code=code, stdin=stdin)


def small_session(name="s"):
    new_session(name, [write("items.csv", ITEMS)], [rubric()])


def exported(what, name="s", *words):
    lines = run("export", name, "--what", what, *words).stdout.splitlines()
    return [json.loads(line) for line in lines]


def column(what, field, name="s"):
    return [row.get(field) for row in exported_rows(name, what)]


def write_lines(name, rows):
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


def refused(*words):
    """The message of a command that must fail and leave every session as it was."""

    def sessions():
        return {file: file.read_bytes() for file in Path("sessions").glob("*")}

    before = sessions()
    message = run(*words, code=2).stderr
    assert sessions() == before
    return message
