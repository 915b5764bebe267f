"""What a check looks at. Several checks share it, so each text is parsed and folded once."""

from functools import cached_property
from typing import Any

from gradetui.gate.checks.tool_calls import RecordedCalls, calls_in_field, recorded_calls
from gradetui.gate.checks.values import ABSENT, SearchText, as_json, at_path, nested, no_answer
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.replies import assistant_said, assistant_text
from gradetui.model.chat.turns import Turn
from gradetui.model.items import Item, as_text
from gradetui.model.tool_calls import CALL_FIELDS


class Subject:
    """The value that a check looks at: an output, another field, or a part of either."""

    def __init__(
        self, value: Any, output_of: Item | None = None, turns: list[Turn] | None = None
    ) -> None:
        """`turns` are those of an output that is a chat."""
        self.value, self._output_of, self.turns = value, output_of, turns or []
        self.is_output = output_of is not None
        if turns is not None:
            self.text = "\n\n".join(assistant_said(turns))
        else:
            self.text = _assistants_words(value) if self.is_output else as_text(value)
        self._search: SearchText | None = None

    @property
    def search(self) -> SearchText:
        if self._search is None:
            texts = [self.text]
            if "\\" in self.text:  # in JSON, an escape could hide a phrase
                texts += [text for text in nested(as_json(self.text)) if type(text) is str]
            self._search = SearchText(texts)
        return self._search

    @cached_property
    def json(self) -> Any:
        """The value as JSON, or ABSENT. Of a chat, it is the last thing the assistant said."""
        said = assistant_said(self.turns)
        return as_json(said[-1] if said else self.value)

    @cached_property
    def calls(self) -> RecordedCalls:
        if self._output_of:
            return recorded_calls(self._output_of, self.turns)
        return calls_in_field(self.value)

    def part(self, path: str) -> "Subject | None":
        """The field at a dotted path in the JSON, or else in the chat's own structure."""
        if (value := at_path(self.json, path)) is ABSENT and self.is_output:
            value = at_path(as_json(self.value), path)
        if value is ABSENT:
            return None
        part = Subject(value)
        part.json = value  # text in a field is text, even if it reads as JSON
        return part


def _assistants_words(output: Any) -> str:
    """Of an output that is no chat, without the calls, results and thinking in its fields."""
    if isinstance(output, str) and not output.lstrip().startswith(("[", "{")):
        return output
    document = as_json(output)
    if not isinstance(document, dict):
        return as_text(output)
    kept = {
        key: value if (said := assistant_text(value)) is None else said
        for key, value in document.items()
        if key not in CALL_FIELDS
    }
    return as_text(output if kept == document else kept)


class PreparedItem:
    """An item with an output, and what checks have worked out about it so far."""

    def __init__(self, item: Item) -> None:
        self.item, self._turns = item, read_chat(item.output)
        self.no_answer = no_answer(item.output, self._turns or [])
        self._subjects: dict[str | None, Subject] = {}

    def subject(self, of: str | None) -> Subject | None:
        """The output, or the field that `of:` names. None if the item lacks that field."""
        if of not in self._subjects:
            if (value := self.item.field(of) if of else self.item.output) is None:
                return None
            self._subjects[of] = Subject(value) if of else Subject(value, self.item, self._turns)
        return self._subjects[of]
