"""Kept decisions for a terminal: the runs, and then their results by criterion."""

from collections.abc import Iterator

from gradetui.gate.history import Entry, History, Trend
from gradetui.gate.reports import view
from gradetui.model.text import milliseconds, one_line, percent, plural
from gradetui.ui.terminal import Cell, Line, as_rich, paragraph, styled, table

_SPARKS = "▁▂▃▄▅▆▇█"
_SPARKS_SHOWN = 8
_NARROWEST_NAME = 7


def history_lines(history: History, width: int = 80) -> list[Line]:
    if not history.runs:
        return [f"No decision has been kept in {history.folder}/."]
    some = "" if len(history.runs) == history.kept else f"The last {len(history.runs):,} of "
    title = f"{some}{plural(history.kept, 'decision')} kept in {history.folder}/"
    lines = [styled(title, "strong"), "", *_runs(history.runs, width)]
    for part in _results(history, width):
        lines += ["", *part]
    return lines


def _runs(entries: list[Entry], width: int) -> Iterator[Line]:
    """The longest names give way until the table fits. A column with nothing in it is left out."""
    titles = ("#", "Date", "Gate", "Candidate", "Model", "Prompt", "Cases", "p95")
    head: list[Cell] = [styled(title, "dim") for title in titles]
    for room in range(40, _NARROWEST_NAME - 1, -1):
        columns = zip("rllllllr", head, *(_run(entry, room) for entry in entries), strict=True)
        sides, *rows = zip(*(c for c in columns if any(x != "–" for x in c[2:])), strict=True)
        lines = table(rows, "".join(sides), indent=1)
        if _width(lines) <= width:
            break
    yield lines[0]
    for entry, line in zip(entries, lines[1:], strict=True):
        for change in entry.changes:
            remark = paragraph(f"{change.what} changed: {one_line(change.detail, 300)}", "    ◆ ")
            yield from (styled(str(part), "unsure") for part in remark)
        yield line


def _run(entry: Entry, room: int) -> list[Cell]:
    kept, p95 = entry.decision, entry.latency_p95_ms
    run = kept.run
    return [
        str(entry.number),
        f"{kept.created_at:%Y-%m-%d}",
        view.marked(kept.status, "open" if kept.open else "closed"),
        _cut(run.candidate or run.name, room),
        _cut(run.model, room),
        (run.prompt_sha256 or "–")[:6],
        _cut(kept.cases.version, room),
        "–" if p95 is None else milliseconds(p95) if p95 < 1000 else f"{p95 / 1000:.1f} s",
    ]


def _cut(name: str | None, room: int) -> str:
    """In the middle, as the names of versions tend to differ at their ends."""
    text = one_line(name or "–", 400)
    tail = room * 2 // 3
    return text if len(text) <= room else f"{text[: room - tail - 1]}…{text[-tail:]}"


def _results(history: History, width: int) -> Iterator[list[Line]]:
    """Criteria that do not fit go on in a further table."""
    numbers = [str(entry.number) for entry in history.runs]
    side: list[Cell] = [styled(text, "dim") for text in ("#", *numbers, "Needs", "Trend", "Change")]

    def laid_out(columns: list[list[Cell]]) -> list[Line]:
        return table(zip(side, *columns, strict=True), "r" * (len(columns) + 1), indent=1)

    columns: list[list[Cell]] = []
    for trend in history.trends:
        column = _column(trend, history.runs)
        if columns and _width(laid_out([*columns, column])) > width:
            yield laid_out(columns)
            columns = []
        columns.append(column)
    yield laid_out(columns)
    if any(result.exception for entry in history.runs for result in entry.decision.criteria):
        yield [styled(" * An exception was in force.", "dim")]


def _column(trend: Trend, entries: list[Entry]) -> list[Cell]:
    cells: list[Cell] = []
    needs = ""
    for entry, rate in zip(entries, trend.rates, strict=True):
        if (result := entry.decision.criterion(trend.criterion)) is None:
            cells.append(styled("–", "dim"))
            continue
        text = "–" if rate is None else percent(rate)
        if rate is not None and result.unknown:
            text = f"≥{text}"
        if result.exception and not result.exception.expired:
            text += "*"
        cells.append(view.marked(result.status, text))
        needs = view.needs(result) if result.required else "advisory"
    title = styled(_cut(trend.criterion, 24), "strong")
    return [title, *cells, styled(needs, "dim"), _sparks(trend.rates), view.change(trend.change)]


def _sparks(rates: list[float | None]) -> str:
    """From the lowest rate shown to the highest."""
    shown = rates[-_SPARKS_SHOWN:]
    known = [rate for rate in shown if rate is not None]
    low, high = min(known, default=0), max(known, default=0)
    return "".join(
        "·"
        if rate is None
        else _SPARKS[round(7 * (rate - low) / (high - low) if high > low else 3)]
        for rate in shown
    )


def _width(lines: list[Line]) -> int:
    return max(as_rich(line).cell_len for line in lines)
