"""The hashes that sessions and records hold. Changing one orphans released files."""

from hashlib import sha256

import msgspec

_canonical_json = msgspec.json.Encoder(order="sorted").encode


def digest(value: object) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    return sha256(_canonical_json(value)).hexdigest()


def short_digest(*texts: str) -> str:
    """128 bits of SHA-256 over texts. Each is led by its length, so no two lists run together."""
    return sha256("".join([f"{len(text)}:{text}" for text in texts]).encode()).hexdigest()[:32]


def place_in_order(seed: int, content_hash: str) -> int:
    """Where some content falls in a seeded random order, as an integer that SQLite can hold."""
    return int.from_bytes(sha256(f"{seed}:{content_hash}".encode()).digest()[:8], signed=True)
