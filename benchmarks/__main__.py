"""The whole benchmark. docs/speed.md gives the method."""

from benchmarks import api, checks, commands, importing, judging, screen, traces, workbooks
from benchmarks.bench import command_for

command_for(
    commands=commands.report,
    checks=checks.report,
    screens=screen.report,
    api=api.report,
    importing=importing.report,
    judging=judging.report,
    workbooks=workbooks.report,
    traces=traces.report,
)()
