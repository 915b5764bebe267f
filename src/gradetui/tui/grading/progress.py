"""How far a reviewer has come, as the top line tells it."""

from gradetui.workflows.labelling.rounds import Round


def progress_of(round: Round) -> tuple[str, tuple[int, int] | None]:
    """The words, and the bar's done and total."""
    done, total = len(round.given), len(round.given) + round.left
    if not total:
        return "", None
    if round.place is not None:
        return f"revisiting {round.place + 1:,} of {done:,}", (done, total)
    if round.has_target and round.target is None:
        return "", None  # it is counted just after the first item is painted
    if round.target and 0 < round.target.lacking <= round.left:
        counted, lacking = round.target
        return f"{counted:,} of {counted + lacking:,} needed", (counted, counted + lacking)
    enough = " · enough for a check" if round.target and not round.target.lacking else ""
    return f"{done:,} of {total:,}{enough}", (done, total)
