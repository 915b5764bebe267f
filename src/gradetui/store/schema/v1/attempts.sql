-- Every decision taken on this session's labels. The record names the labels that it used.
CREATE TABLE attempts (
    rubric INTEGER NOT NULL REFERENCES rubrics,
    fingerprint TEXT NOT NULL,
    created_at TEXT NOT NULL,
    outcome TEXT NOT NULL,
    record BLOB NOT NULL,  -- JSON
    UNIQUE (rubric, fingerprint, created_at)
);

-- Labels that the lead has opened, as they stood at that moment.
CREATE TABLE openings (
    card INTEGER PRIMARY KEY REFERENCES cards,
    label TEXT NOT NULL,
    blind INTEGER NOT NULL,
    at REAL NOT NULL
);

-- Judges that were scored on opened labels.
CREATE TABLE practices (
    rubric INTEGER NOT NULL REFERENCES rubrics,
    fingerprint TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (rubric, fingerprint)
) WITHOUT ROWID;
