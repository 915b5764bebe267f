"""Kept decisions for a terminal: the runs, and then their results by criterion."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from gradetui.gate.history import Entry, History, Trend
from gradetui.gate.reports import view
from gradetui.gate.reports.terminal import grid_lines
from gradetui.model.text import milliseconds, one_line, percent, plural
from gradetui.ui.terminal import Line, as_rich, paragraph, styled, table

_SPARKS = "▁▂▃▄▅▆▇█"
_SPARKS_SHOWN = 8
_NARROWEST_NAME = 7


def history_lines(history: History, width: int = 80) -> list[Line]:
    if not history.runs:
        return [f"No decision has been kept in {history.folder}/."]
    some = "" if len(history.runs) == history.kept else f"The last {len(history.runs):,} of "
    title = f"{some}{plural(history.kept, 'decision')} kept in {history.folder}/"
    return [styled(title, "strong"), "", *_runs(history.runs, width), *_results(history, width)]


def _runs(entries: list[Entry], width: int) -> Iterator[Line]:
    """The longest names give way until the table fits."""
    for room in range(40, _NARROWEST_NAME - 1, -1):
        rows = [_run(entry, room) for entry in entries]
        lines = grid_lines(view.grid(rows, *rows[0].keys() - {"#", "p95"}), indent=1)
        if _width(lines) <= width:
            break
    yield lines[0]
    for entry, line in zip(entries, lines[1:], strict=True):
        for change in entry.changes:
            remark = paragraph(f"{change.what} changed: {one_line(change.detail, 300)}", "    ◆ ")
            yield from (styled(str(part), "unsure") for part in remark)
        yield line


def _run(entry: Entry, room: int) -> dict[str, Text]:
    kept, run, p95 = entry.decision, entry.decision.run, entry.latency_p95_ms
    time = "–" if p95 is None else milliseconds(p95) if p95 < 1000 else f"{p95 / 1000:.1f} s"
    return {
        "#": styled(str(entry.number)),
        "Date": styled(f"{kept.created_at:%Y-%m-%d}"),
        "Gate": view.marked(kept.status, "open" if kept.open else "closed"),
        "Candidate": styled(_cut(run.title, room)),
        "Model": styled(_cut(run.model, room)),
        "Prompt": styled((run.prompt_sha256 or "–")[:6]),
        "Cases": styled(_cut(kept.cases.version, room)),
        "p95": styled(time),
    }


def _cut(name: str | None, room: int) -> str:
    """In the middle, as the names of versions tend to differ at their ends."""
    text = one_line(name or "–", 400)
    tail = room * 2 // 3
    return text if len(text) <= room else f"{text[: room - tail - 1]}…{text[-tail:]}"


def _results(history: History, width: int) -> Iterator[Line]:
    """Criteria that do not fit go on in a further table."""
    numbers = [str(entry.number) for entry in history.runs]
    side = [styled(text, "dim") for text in ("#", *numbers, "Needs", "Trend", "Change")]
    tables = [[side]]
    for trend in history.trends:
        column = _column(trend, history.runs)
        if len(tables[-1]) > 1 and sum(_width(c) + 2 for c in (*tables[-1], column)) > width + 1:
            tables.append([side])
        tables[-1].append(column)
    for columns in tables:
        yield from ["", *table(zip(*columns, strict=True), "r" * len(columns), indent=1)]
    if any(result.exception for entry in history.runs for result in entry.decision.criteria):
        yield styled(" * An exception was in force.", "dim")


def _column(trend: Trend, entries: list[Entry]) -> list[Text]:
    cells, needs = [styled(_cut(trend.criterion, 24), "strong")], ""
    for entry, rate in zip(entries, trend.rates, strict=True):
        if result := entry.decision.criterion(trend.criterion):
            text = "–" if rate is None else "≥" * bool(result.unknown) + percent(rate)
            cells.append(view.marked(result.status, text + "*" * (result.remark == "excepted")))
            needs = view.needs(result) if result.required else "advisory"
        else:
            cells.append(styled("–", "dim"))
    return [*cells, styled(needs, "dim"), styled(_sparks(trend.rates)), view.change(trend.change)]


def _sparks(rates: list[float | None]) -> str:
    """From the lowest rate shown to the highest."""
    shown = rates[-_SPARKS_SHOWN:]
    known = {rate for rate in shown if rate is not None}
    low, high = min(known, default=0), max(known, default=0)
    heights = {rate: round(7 * (rate - low) / (high - low)) if high > low else 3 for rate in known}
    return "".join("·" if rate is None else _SPARKS[heights[rate]] for rate in shown)


def _width(lines: Iterable[Line]) -> int:
    return max(as_rich(line).cell_len for line in lines)
