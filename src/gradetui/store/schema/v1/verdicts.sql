CREATE TABLE judges (
    key INTEGER PRIMARY KEY,
    rubric INTEGER NOT NULL REFERENCES rubrics,
    fingerprint TEXT NOT NULL,
    definition TEXT NOT NULL,  -- JSON
    UNIQUE (rubric, fingerprint)
);

-- A name means the fingerprint that it was last used for.
CREATE TABLE judge_names (
    rubric INTEGER NOT NULL REFERENCES rubrics,
    name TEXT NOT NULL,
    judge INTEGER NOT NULL REFERENCES judges,
    PRIMARY KEY (rubric, name)
) WITHOUT ROWID;

CREATE TABLE verdicts (
    judge INTEGER NOT NULL REFERENCES judges,
    repeat INTEGER NOT NULL,  -- only the first counts
    item INTEGER NOT NULL REFERENCES items,
    verdict TEXT NOT NULL,
    at REAL NOT NULL,
    score REAL,
    answered_by TEXT,
    input_tokens INTEGER,
    output_tokens INTEGER,
    seconds REAL,
    reason TEXT NOT NULL,
    raw TEXT,
    UNIQUE (judge, repeat, item)
);

-- Items for which another tool's results file has no such metric.
CREATE TABLE metric_gaps (
    judge INTEGER NOT NULL REFERENCES judges,
    item INTEGER NOT NULL REFERENCES items,
    PRIMARY KEY (judge, item)
) WITHOUT ROWID;
