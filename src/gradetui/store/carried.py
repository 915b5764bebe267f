"""The texts of a rubric's cards."""

from collections.abc import Iterator

from gradetui.store.rubrics import SessionRubric


def hashes_with_text_keys(session_rubric: SessionRubric) -> Iterator[tuple[str, str]]:
    """The content hash and the text key of each of the rubric's cards."""
    query = "SELECT content_hash, coalesce(text_key, content_hash) FROM cards WHERE rubric = ?"
    return session_rubric.db.execute(query, [session_rubric.key])
