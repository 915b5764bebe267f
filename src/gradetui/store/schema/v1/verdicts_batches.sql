-- A row is written before its batch is sent, so that no crash can lead to sending it twice.
CREATE TABLE batches (
    key INTEGER PRIMARY KEY,
    rubric INTEGER NOT NULL REFERENCES rubrics,
    fingerprint TEXT NOT NULL,
    id TEXT,  -- NULL until the API confirms it
    sent_at REAL NOT NULL,
    sending INTEGER NOT NULL,  -- 1 while a run may still be uploading it
    requests TEXT  -- JSON: the custom ids; NULL once collected
);
