"""Writing a decision to the files that were asked for: JUnit XML, Markdown and one page."""

from contextlib import ExitStack
from pathlib import Path

from markupsafe import Markup
from msgspec import Struct
from msgspec.structs import asdict

from gradetui.errors import InputError
from gradetui.gate.decision import Decision
from gradetui.model.files import atomic_path
from gradetui.ui.pages import is_report, markdown_text, marked, refuse_other_file, render_page

_UNFOLDED = 5  # failures
_LONGEST_COMMENT = 65_000  # characters that a pull request takes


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
            content = marked(_report(decision, kind), is_markdown=kind == "markdown")
            stack.enter_context(atomic_path(target)).write_bytes(content)


def _report(decision: Decision, kind: str) -> str:
    from gradetui.gate.reports import failures, junit, view  # these load XML and the reading aids

    if kind == "junit":
        return junit.junit(decision)
    template = "gate.html" if kind == "html" else "gate.md"
    for most in (None,) if kind == "html" else (15, _UNFOLDED, 1, 0):
        shown = failures.failures(decision)[:most]
        leading = min(_UNFOLDED, sum(failure.leads for failure in shown))
        report = render_page(
            "gradetui.gate.reports",
            template,
            decision=decision,
            view=view,
            leading=shown[:leading],
            folded=shown[leading:],
            fold_title=view.more_failures(decision, leading, len(shown) - leading),
            in_markdown=_in_markdown,
        )
        if len(report) <= _LONGEST_COMMENT:
            break
    return report


def _in_markdown(pieces: list[tuple[str, bool]], tag: str) -> Markup:
    """On one line, with what stands out inside a tag that code hosts allow."""
    parts = []
    for text, stands_out in pieces:
        before, after = (" " if end.isspace() else "" for end in (text[:1], text[-1:]))
        safe = before + markdown_text(text) + after
        parts.append(f"<{tag}>{safe}</{tag}>" if stands_out else safe)
    return Markup("".join(parts))
