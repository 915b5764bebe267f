-- Replies that `align` has paid for, so that a run that stopped can carry on.
CREATE TABLE align_calls (
    request_hash TEXT PRIMARY KEY,
    at REAL NOT NULL,
    reply TEXT NOT NULL  -- JSON
);
