"""From reviewers' answers to one final label for each item."""

from collections.abc import Iterable

from msgspec import Struct

from gradetui.model.labels import Answer, PassFail


class FinalLabel(Struct, frozen=True, gc=False):
    label: PassFail
    blind: bool


class Consensus(Struct):
    """Content hashes, by how people answered."""

    final: dict[str, FinalLabel] = {}
    conflicts: set[str] = set()
    unsure: set[str] = set()

    @property
    def answered(self) -> int:
        return len(self.final) + len(self.conflicts) + len(self.unsure)


def votes_by_hash(answers: Iterable[Answer]) -> dict[str, dict[str, Answer]]:
    """Each reviewer's latest answer by content hash, so nobody votes twice in pooled sessions."""
    grouped: dict[str, dict[str, Answer]] = {}
    for answer in answers:
        votes = grouped.get(answer.content_hash)
        if votes is None:
            grouped[answer.content_hash] = {answer.reviewer: answer}
        elif answer.reviewer not in votes or votes[answer.reviewer].at < answer.at:
            votes[answer.reviewer] = answer
    return grouped


def final_labels(answers: Iterable[Answer]) -> Consensus:
    """A resolver's decision if there is one, else the strict majority of passes and fails."""
    consensus = Consensus()
    for content_hash, votes in votes_by_hash(answers).items():
        lead = decided = 0
        blind = True
        for vote in votes.values():
            if vote.label == "unsure":
                continue
            side = 1 if vote.label == "pass" else -1
            if vote.queue == "resolve":
                lead, blind = side, vote.blind
                break
            lead += side
            decided += 1
            blind = blind and vote.blind
        if lead:
            consensus.final[content_hash] = FinalLabel("pass" if lead > 0 else "fail", blind)
        else:
            (consensus.conflicts if decided else consensus.unsure).add(content_hash)
    return consensus
