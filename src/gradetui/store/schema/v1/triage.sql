-- What the lead made of a failed output. It never changes a decision.
CREATE TABLE triage (
    item INTEGER PRIMARY KEY REFERENCES items,
    cause TEXT,  -- prompt, retrieval, tool or unclear rule
    regression TEXT  -- why it should become a regression case; NULL again once it is one
);
