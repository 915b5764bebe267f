-- Cards that are out in a reviewer's latest pack, so that the next pack can take others.
CREATE TABLE loans (
    card INTEGER NOT NULL REFERENCES cards,
    reviewer_key TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (card, reviewer_key)
) WITHOUT ROWID;
