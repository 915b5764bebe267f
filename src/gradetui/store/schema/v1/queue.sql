-- The card that each reviewer has open, which others pass over until the claim lapses.
CREATE TABLE claims (
    rubric INTEGER NOT NULL REFERENCES rubrics,
    queue TEXT NOT NULL,
    reviewer_key TEXT NOT NULL,
    card INTEGER NOT NULL REFERENCES cards,
    at REAL NOT NULL,
    PRIMARY KEY (rubric, queue, reviewer_key)
) WITHOUT ROWID;

-- Who has finished or skipped a rubric's training round. Their answers are not kept.
CREATE TABLE trainings (
    rubric INTEGER NOT NULL REFERENCES rubrics,
    reviewer_key TEXT NOT NULL,
    PRIMARY KEY (rubric, reviewer_key)
) WITHOUT ROWID;
