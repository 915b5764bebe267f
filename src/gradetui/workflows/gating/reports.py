"""Writing a decision to the files that were asked for."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from gradetui.atomic import atomic_path
from gradetui.errors import InputError
from gradetui.formats.report_file import marked, refuse_other_file
from gradetui.gate.decision import Decision
from gradetui.store.session import Session


class ReportFiles(Struct, frozen=True, kw_only=True):
    junit: str | Path | None = None
    markdown: str | Path | None = None
    html: str | Path | None = None

    def targets(self) -> dict[str, Path]:
        return {kind: Path(name) for kind, name in asdict(self).items() if name is not None}


def refuse_bad_targets(files: ReportFiles, inputs: Iterable[Path], runs: Iterable[Session]) -> None:
    """A report takes the place of an earlier report, and of nothing else."""
    if not (targets := files.targets()):
        return
    from gradetui.workflows.files.export import refuse_to_overwrite

    read, sessions = [path for path in inputs if path.exists()], list(runs)
    taken: dict[Path, str] = {}
    for kind, target in targets.items():
        cause = None
        if (other := taken.setdefault(target.resolve(), kind)) != kind:
            cause = f"--{other} is written there too."
        elif target.suffix.lower() == ".db":
            cause = "a name that ends in .db means a session."
        elif str(target) == "-" or (target.exists() and not target.is_file()):
            cause = "a report needs a plain file."
        elif target.exists() and any(map(target.samefile, read)):
            cause = "the gate reads this file."
        try:
            for session in sessions:
                refuse_to_overwrite(session, target)
        except InputError as error:
            cause = cause or error.cause
        if cause:
            raise InputError(cause, f"Choose another name for --{kind}.", file=target)
        refuse_other_file(target, f"--{kind}")


def write_reports(decision: Decision, files: ReportFiles) -> None:
    """None takes its place until all are drafted."""
    if not (targets := files.targets()):
        return
    from gradetui.reports.gate_junit import junit
    from gradetui.reports.gate_pages import html, markdown

    makers = {"junit": junit, "markdown": markdown, "html": html}
    with ExitStack() as stack:
        for kind, target in targets.items():
            content = marked(makers[kind](decision), is_markdown=kind == "markdown")
            stack.enter_context(atomic_path(target)).write_bytes(content)
