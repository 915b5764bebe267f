"""Writing a pack as the kind of file that its name asks for. No session is needed."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from gradetui.errors import InputError
from gradetui.labelling.packs.model import PAGE, SESSION_FILE, WORKBOOK, ItemToAsk, Pack, build_pack
from gradetui.labelling.selection import among_decoys
from gradetui.model.files import atomic_path
from gradetui.model.items import Shown
from gradetui.model.rubric import Rubric


class Disputed(NamedTuple):
    rubric: Rubric
    doubted: Sequence[Shown]  # what the judge failed, or gave no verdict on
    passed: Sequence[Shown]


class Written(NamedTuple):
    """What the lead should know of the file."""

    images: int = 0  # that a page draws
    long_items: int = 0  # that take several rows of a workbook


def disputed_pack(work: Sequence[Disputed]) -> Pack:
    """The doubted outputs, shuffled among as many that passed, for whoever will grade them."""
    asked = []
    for rubric, *outputs in work:
        doubted, passed = ({shown.content_hash(): shown for shown in some} for some in outputs)
        shown_by_hash = passed | doubted
        asked += [
            ItemToAsk(rubric, shown_by_hash[content_hash], content_hash)
            for content_hash in among_decoys(doubted, passed, seed=0)
        ]
    return build_pack(asked, "disputed", reviewer=None)


def check_pack_name(path: Path, *, overwrite: bool = False) -> None:
    if path.suffix.lower() not in (PAGE, WORKBOOK, SESSION_FILE):
        cause = f"a pack's name ends in {PAGE}, {WORKBOOK} or {SESSION_FILE}."
        raise InputError(cause, f"Name it {path.stem or 'pack'}{PAGE}, for example.", file=path)
    if path.exists() and not overwrite:
        raise InputError("it already exists.", "Choose another name.", file=path)


def write_pack(
    pack: Pack, path: Path, *, overwrite: bool = False, practised: Collection[str] = ()
) -> Written:
    """`practised` has the ids of the rubrics whose examples the reviewer knows already."""
    check_pack_name(path, overwrite=overwrite)
    # Each kind is loaded only when it is asked for: they bring large libraries.
    if path.suffix.lower() == SESSION_FILE:
        from gradetui.labelling.packs.session_file import write_session_file

        write_session_file(pack, path, practised)
        return Written()
    with atomic_path(path, overwrite=overwrite) as draft:
        if path.suffix.lower() == WORKBOOK:
            from gradetui.labelling.packs.workbook import write_workbook

            return Written(long_items=write_workbook(pack, draft))
        from gradetui.labelling.packs.page.markup import count_images
        from gradetui.labelling.packs.page.write import page_html

        draft.write_bytes(page_html(pack, practised).encode())
        return Written(images=count_images(pack.shown.values()))
