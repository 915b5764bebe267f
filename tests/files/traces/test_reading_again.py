"""Items keep their ids and hashes when their file, or their export, is read again."""

import shutil
from pathlib import Path

import pytest

from gradetui.files.import_items import import_items
from gradetui.files.reading import ReadOptions
from gradetui.model.items import as_text
from tests.files.helpers import exported, new, write_lines
from tests.files.traces import exports
from tests.files.traces.exports import ASK, HISTORY, REPLY
from tests.support import run

FILES = {
    "chats": [{"messages": [*HISTORY, REPLY]}],
    "responses": [{"input": ASK, "output": exports.response(REPLY)}],
    "alpaca": [{"instruction": "Shorten it.", "input": ASK, "output": "Return?"}],
    "spans": [
        {**row, "id": row["traceId"] + row["id"]} for row in exports.ROWS["langfuse observations"]
    ],
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_that_a_session_of_format_1_holds_is_read_as_it_was(kind):
    Path("sessions").mkdir()
    shutil.copy(Path(__file__).parents[2] / "released/v1/sessions/s.db", "sessions")
    file = write_lines("file.jsonl", FILES[kind])
    import_items("s", [file], ReadOptions(literal=True))
    before = exported("items")
    again = import_items("s", [file], ReadOptions())
    assert (again.items, again.known_items) == (0, len(FILES[kind]))
    assert exported("items") == before


def test_another_file_is_read_in_todays_way_into_such_a_session():
    Path("sessions").mkdir()
    shutil.copy(Path(__file__).parents[2] / "released/v1/sessions/s.db", "sessions")
    assert import_items("s", [write_lines("file.jsonl", FILES["spans"])], ReadOptions()).items == 2


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize("kind", [*FILES, "phoenix"])
def test_an_export_gives_the_same_items(kind, suffix):
    def texts(name):
        fields = ("id", "input", "context", "output", "model")
        return [[as_text(row.get(field)) for field in fields] for row in exported("items", name)]

    new(write_lines("file.jsonl", (FILES | exports.ROWS)[kind]))
    run("export", "s", "--what", "items", "--out", f"items.{suffix}")
    new(f"items.{suffix}", name="t")
    assert texts("t") == texts("s")
