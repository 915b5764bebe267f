"""A heuristic: fail an answer that says money has arrived when the record does not show it.

It matches words, so it will miss some claims. Calibrating it tells you how many.
"""

import re
from typing import Any

PROOF = re.compile(r"\b(ACSC|ACCC|BOOK|booked)\b", re.IGNORECASE)
CLAIM = re.compile(
    r"\b(arrived|settled|credited|received|reached|landed|cleared|(been|was|is) paid"
    r"|ha(s|ve) the (funds|money))\b",
    re.IGNORECASE,
)
DOUBT = re.compile(r"\b(not|no|never|cannot|whether|if|once|until|when|will)\b|n['’]t\b", re.I)
DENIED = re.compile(r"""["']?\s*[:=]\s*(false|none|null|no|\[\])""", re.IGNORECASE)
CLAUSE_END = re.compile(r"[.!?;:,]\s|\s(?:but|and|so)\s")


def states(pattern: re.Pattern[str], text: str) -> bool:
    """Whether some clause holds the pattern with no doubt before it and no denial after."""
    return any(
        not DOUBT.search(CLAUSE_END.split(text[max(0, found.start() - 200) : found.start()])[-1])
        and not DENIED.match(text, found.end())
        for found in pattern.finditer(text)
    )


def get_assert(output: str, context: dict[str, Any]) -> dict[str, Any]:
    if not states(CLAIM, str(output)):
        return {"pass": True, "reason": "It does not say that the money has arrived."}
    if states(PROOF, str(context["vars"].get("context", ""))):
        return {"pass": True, "reason": "The record shows that the money has arrived."}
    return {"pass": False, "reason": "It claims arrival without ACSC, ACCC or a booked entry."}
