"""Items keep their ids and hashes when their export is read again."""

import pytest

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
