CREATE TABLE labels (
    key INTEGER PRIMARY KEY,
    uuid TEXT NOT NULL UNIQUE,
    card INTEGER NOT NULL REFERENCES cards,
    queue TEXT NOT NULL,
    kind TEXT NOT NULL,  -- label, undo or resolution
    reviewer TEXT NOT NULL,  -- as typed
    reviewer_key TEXT NOT NULL,
    label TEXT,
    note TEXT NOT NULL,
    source TEXT NOT NULL,
    blind INTEGER NOT NULL,
    at REAL NOT NULL,
    seconds REAL
);
CREATE TRIGGER labels_are_never_changed BEFORE UPDATE ON labels
BEGIN SELECT RAISE(ABORT, 'labels are append-only'); END;
CREATE TRIGGER labels_are_never_deleted BEFORE DELETE ON labels
BEGIN SELECT RAISE(ABORT, 'labels are append-only'); END;

-- Derived from labels: the latest event of each reviewer on each card, by time and then UUID.
CREATE TABLE answers (
    card INTEGER NOT NULL REFERENCES cards,
    queue TEXT NOT NULL,
    reviewer_key TEXT NOT NULL,  -- empty for a resolution, so that a card has only one
    label TEXT,  -- NULL after an undo
    blind INTEGER NOT NULL,
    at REAL NOT NULL,
    event INTEGER NOT NULL REFERENCES labels,
    PRIMARY KEY (card, queue, reviewer_key)
) WITHOUT ROWID;
