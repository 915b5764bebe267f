"""HTML and Markdown pages from `templates/`. Whatever a template prints stays text."""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup

from gradetui.text import percent, plural, share, visible

if TYPE_CHECKING:
    from jinja2 import Environment

# Syntax anywhere in a line, counting what code hosts add: maths, mentions, emoji and bare links.
_INLINE = re.compile(r"[\\`*_\[\]<>|~&#$@!]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
# Syntax only where a line starts: a list, a rule or a heading's underline.
_LEADING = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")


def markdown_text(text: str) -> str:
    """Text on one line that Markdown shows as written, in a paragraph or a table cell."""
    line = _INLINE.sub(r"\\\g<0>", " ".join(visible(text).split()))
    return _LEADING.sub(r"\1\\", line)


def markdown_block(text: str) -> str:
    """Text of many lines in a fence that it cannot close. It must start a line, unindented."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{visible(text)}\n{fence}"


def render_page(template: str, /, **values: object) -> str:
    """Fill a template, escaping for Markdown if its name ends in `.md` and otherwise for HTML."""
    return _environment(template.endswith(".md")).get_template(template).render(values)


@cache
def _environment(markdown: bool) -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    # Autoescape is on for Markdown too, as it is what marks a macro's output as finished.
    harmless: Callable[[str], str] = (lambda t: Markup(markdown_text(t))) if markdown else visible
    environment = Environment(
        loader=PackageLoader("gradetui.reports"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else harmless(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(percent=percent, plural=plural, share=share)
    if markdown:
        environment.filters["fenced"] = lambda text: Markup(markdown_block(text))
    return environment
