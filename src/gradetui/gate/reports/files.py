"""Writing a decision to the files that were asked for."""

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


def clear_the_way(files: ReportFiles, pack: str | Path | None) -> None:
    """A report takes the place of an earlier report, and of nothing else."""
    remove_earlier_reports(files)
    taken: dict[Path, str] = {}
    if pack:
        from gradetui.labelling.packs.writing import check_pack_name  # most gates need not load it

        check_pack_name(Path(pack), overwrite=True)
        taken[Path(pack).resolve()] = "pack"
    for kind, target in files.targets().items():
        remedy = f"Choose another name for --{kind}."
        if (other := taken.setdefault(target.resolve(), kind)) != kind:
            raise InputError(f"--{other} is written there too.", remedy, file=target)
        if target.suffix.lower() == ".db":
            raise InputError("a name that ends in .db means a session.", remedy, file=target)
        if str(target) == "-" or (target.exists() and not target.is_file()):
            raise InputError("a report needs a plain file.", remedy, file=target)
        refuse_other_file(target, f"--{kind}")


def write_reports(decision: Decision, files: ReportFiles) -> None:
    """All are drafted before any is put in place."""
    with ExitStack() as stack:
        for kind, target in files.targets().items():
            from gradetui.gate.reports import junit, pages  # these load XML and template libraries

            write = {"junit": junit.junit, "markdown": pages.markdown, "html": pages.html}[kind]
            content = marked(write(decision), is_markdown=kind == "markdown")
            stack.enter_context(atomic_path(target)).write_bytes(content)
