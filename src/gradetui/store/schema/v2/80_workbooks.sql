-- Each sheet of a workbook that was sent out. The workbook holds only the code.
CREATE TABLE sent_sheets (
    code TEXT PRIMARY KEY,
    rubric INTEGER NOT NULL REFERENCES rubrics,
    definition TEXT NOT NULL  -- JSON
);
