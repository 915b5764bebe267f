"""promptfoo's `{{variable}}` templates, and the files that its assertions name."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from gradetui.formats.json_text import embedded_json
from gradetui.items import as_text, lookup

FILE = "file://"
_VARIABLE = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")


def names_file(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def fill_template(template: str, variables: Mapping[str, Any]) -> str:
    """Fill in plain variables. One that the test lacks, or that has a filter, stays as written."""

    def value(match: re.Match[str]) -> str:
        found = lookup(variables, match[1])
        return match[0] if found is None else as_text(found)

    return _VARIABLE.sub(value, template)


def blank_template(prompt: str, values: Iterable[Any]) -> str:
    """A rendered prompt with these values taken out again, as text or inside a JSON string."""
    texts = {as_text(form).strip() for value in values for form in (value, embedded_json(value))}
    texts |= {as_text([text])[2:-2] for text in texts}
    if not (longest_first := sorted(filter(None, texts), key=len, reverse=True)):
        return prompt
    pattern = "|".join(map(re.escape, longest_first))
    return re.sub(rf"(?:(?<!\w)|(?<=\\n))(?:{pattern})(?!\w)", "{{…}}", prompt)


def usual_template(blanked: Counter[str]) -> str:
    """An output such as `No` also blanks a word of the template, so the tests vote on it."""
    return min(blanked, key=lambda text: (-blanked[text], -len(text), text))
