-- The hash of a card's normalised text. NULL where that is its content hash.
ALTER TABLE cards ADD COLUMN text_key TEXT;

-- The files that the session's rubrics and judges were read from, relative to its project.
CREATE TABLE source_files (
    kind TEXT NOT NULL,  -- rubric or judge
    name TEXT NOT NULL,  -- a rubric's id, or a judge's name
    path TEXT NOT NULL,
    PRIMARY KEY (kind, name)
) WITHOUT ROWID;
