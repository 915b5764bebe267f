"""The folder of kept decisions, beside the criteria file."""

import re
from pathlib import Path

import msgspec

from gradetui.errors import InputError
from gradetui.gate.kept import KEPT_FORMAT, KeptDecision
from gradetui.hashing import digest
from gradetui.store.history_files import UNREADABLE, json_files

DECISIONS_FOLDER = Path("decisions")


def read_kept(folder: Path) -> dict[Path, KeptDecision]:
    """Oldest first, without their cases' results.

    One that cannot be read is an error, as it may hide a change of criteria.
    """
    found = [
        (path, msgspec.structs.replace(read_decision(path), case_results=msgspec.UNSET))
        for path in json_files(folder)
    ]
    return dict(sorted(found, key=lambda pair: pair[1].created_at))


def is_kept_file(path: Path) -> bool:
    if path.suffix.lower() != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        return KEPT_FORMAT.encode() in file.read(100)


def read_decision(path: Path) -> KeptDecision:
    remedy = "Restore it from version control. Only `gate --keep` should put JSON in this folder."
    try:
        written = msgspec.json.decode(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        kept = msgspec.convert(written, KeptDecision)
    except (*UNREADABLE, OSError) as error:
        cause = f"it cannot be read as a kept decision: {error}."
        raise InputError(cause, remedy, file=path) from None
    if kept.checksum != digest(written | {"checksum": ""}):
        raise InputError("it has been edited since it was kept.", remedy, file=path)
    return kept


def kept_file(kept: KeptDecision, folder: Path) -> tuple[Path, bytes]:
    """Its name and content. No two share a name, so branches merge without a conflict."""
    written = msgspec.to_builtins(kept)
    written["checksum"] = checksum = digest(written)
    run = re.sub(r"[^\w.-]+", "-", Path(kept.run.name).name, flags=re.ASCII)[:60]
    path = folder / f"{kept.created_at:%Y-%m-%d-%H%M%S}.{run}.{checksum[:8]}.json"
    return path, msgspec.json.format(msgspec.json.encode(written)) + b"\n"
