-- What each imported column of labels or verdicts said, so that it is known when it comes again.
CREATE TABLE answer_columns (
    key INTEGER PRIMARY KEY,  -- rises in the order of import
    wording_key TEXT NOT NULL,
    kind TEXT NOT NULL,  -- label or verdict
    definition TEXT NOT NULL  -- JSON
);

-- Labels that came through --like for outputs that this session lacks. A later one may have them.
CREATE TABLE waiting_labels (
    uuid TEXT PRIMARY KEY,
    definition TEXT NOT NULL  -- JSON
) WITHOUT ROWID;
