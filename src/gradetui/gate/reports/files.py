"""Writing a decision to the files that were asked for."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from gradetui.errors import InputError
from gradetui.gate.decision import Decision
from gradetui.model.files import atomic_path
from gradetui.ui.pages import is_report, marked, refuse_other_file


class ReportFiles(Struct, frozen=True, kw_only=True):
    junit: str | Path | None = None
    markdown: str | Path | None = None
    html: str | Path | None = None

    def targets(self) -> dict[str, Path]:
        return {kind: Path(name) for kind, name in asdict(self).items() if name is not None}


def remove_earlier_reports(files: ReportFiles) -> None:
    """Done first, so that a gate which stops early leaves no old "open" to be read as its own."""
    for target in files.targets().values():
        if is_report(target):
            target.resolve().unlink()


def refuse_bad_targets(files: ReportFiles, inputs: Iterable[Path]) -> None:
    """A report takes the place of an earlier report, and of nothing else."""
    if not (targets := files.targets()):
        return
    read = [path for path in inputs if path.exists()]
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
        if cause:
            raise InputError(cause, f"Choose another name for --{kind}.", file=target)
        refuse_other_file(target, f"--{kind}")


def write_reports(decision: Decision, files: ReportFiles) -> None:
    """All are drafted before any is put in place."""
    if not (targets := files.targets()):
        return
    from gradetui.gate.reports.junit import junit  # these load XML and template libraries
    from gradetui.gate.reports.pages import html, markdown

    writers = {"junit": junit, "markdown": markdown, "html": html}
    with ExitStack() as stack:
        for kind, target in targets.items():
            content = marked(writers[kind](decision), is_markdown=kind == "markdown")
            stack.enter_context(atomic_path(target)).write_bytes(content)
