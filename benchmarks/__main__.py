"""The whole benchmark. docs/speed.md gives the method."""

from benchmarks import api, commands, importing, judging, screen, traces, workbooks
from benchmarks.bench import command_for

command_for(
    commands=commands.report,
    screens=screen.report,
    api=api.report,
    importing=importing.report,
    judging=judging.report,
    workbooks=workbooks.report,
    traces=traces.report,
)()
