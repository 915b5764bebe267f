-- A note that a reviewer wrote before answering. It moves into the label when they answer.
CREATE TABLE note_drafts (
    card INTEGER NOT NULL REFERENCES cards,
    queue TEXT NOT NULL,
    reviewer_key TEXT NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (card, queue, reviewer_key)
) WITHOUT ROWID;
