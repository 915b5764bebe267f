"""The whole benchmark. docs/speed.md gives the method."""

from benchmarks import api, checks, commands, gating, importing, judging, screen, traces, workbooks
from benchmarks.bench import command_for

command_for(
    commands=commands.report,
    checks=checks.report,
    screens=screen.report,
    api=api.report,
    importing=importing.report,
    judging=judging.report,
    gating=gating.report,
    workbooks=workbooks.report,
    traces=traces.report,
)()
