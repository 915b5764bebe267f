-- What the lead made of a disagreement on an opened label. No decision reads it.
CREATE TABLE findings (
    card INTEGER PRIMARY KEY REFERENCES openings,
    blame TEXT,  -- judge, label or rubric; NULL for a note alone
    note TEXT NOT NULL
);
