"""What a run tests. Outputs of two systems must never be mixed in one session."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from gradetui.errors import InputError
from gradetui.hashing import digest
from gradetui.rubric import Rubric
from gradetui.store.outputs import has_outputs
from gradetui.store.rubrics import active_rubrics
from gradetui.store.session import Session
from gradetui.text import one_line

NEW_SESSION = "A session holds one run. Give this one a new name, with --like to keep the rubrics."


class SystemUnderTest(Struct, frozen=True, kw_only=True):
    """Each field is a setting of the session."""

    candidate: str | None = None
    model: str | None = None
    prompt_sha256: str | None = None


def prompt_hash(path: str | Path | None) -> str | None:
    """Taken with Unix line endings, so that checkouts on two systems agree."""
    if path is None:
        return None
    if not Path(path).is_file():
        raise InputError("there is no such file.", "Give --prompt the prompt's file.", file=path)
    return sha256(Path(path).read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def refuse_another_run(
    session: Session, rubrics: Sequence[Rubric], tested: SystemUnderTest
) -> None:
    """Raise an InputError unless the session is a run of this system, with these rubrics."""
    if not session.setting("replayed"):
        raise InputError("it was not made by `gradetui run`.", NEW_SESSION, file=session.path)
    for name, given in asdict(tested).items():
        if (stored := session.setting(name)) != given:
            was, now = (
                f"'{one_line(value, 64)}'" if value else "none" for value in (stored, given)
            )
            cause = f"its --{name.removesuffix('_sha256')} was {was}, and is now {now}."
            remedy = f"To resume it, give the same as before. {NEW_SESSION}"
            raise InputError(cause, remedy, file=session.path)
    wordings = {stored.rubric.wording_key for stored in active_rubrics(session)}
    for rubric in rubrics:
        if rubric.wording_key not in wordings:
            remedy = "Bring it in with `gradetui import rubric`, or leave --rubric and --like out."
            raise InputError(f"it lacks this wording of '{rubric.id}'.", remedy, file=session.path)


def claim_for_target(session: Session, target: str) -> None:
    """Note the target, or refuse it if the session has outputs of another.

    Only a hash is kept, since a command may hold a secret.
    """
    stored, mark = session.setting("target_sha256"), digest(target)
    if stored == mark:
        return
    if stored is not None and has_outputs(session):
        remedy = f"To resume it, give the same as before. {NEW_SESSION}"
        cause = "its outputs came from another --target or --command."
        raise InputError(cause, remedy, file=session.path)
    session.set_settings(target_sha256=mark)
