-- The files of this folder run in the order of their names.
ALTER TABLE cards RENAME COLUMN content TO content_hash;

-- Cards that are out in a reviewer's latest pack, so that the next pack can take others.
CREATE TABLE assignments (
    card INTEGER NOT NULL REFERENCES cards,
    reviewer_key TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (card, reviewer_key)
) WITHOUT ROWID;
INSERT INTO assignments SELECT * FROM loans;
DROP TABLE loans;
