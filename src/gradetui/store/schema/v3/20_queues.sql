-- Each pack that was sent out, once for each rubric that it asks about.
CREATE TABLE sent_packs (
    id TEXT NOT NULL,
    rubric INTEGER NOT NULL REFERENCES rubrics,
    reviewer TEXT NOT NULL,
    queue TEXT NOT NULL,
    file TEXT NOT NULL,  -- where it was written, from the project's folder
    at REAL NOT NULL,
    is_back INTEGER NOT NULL,  -- some of its answers have been merged
    PRIMARY KEY (id, rubric)
) WITHOUT ROWID;

-- sent_sheets takes no more rows. It stays, since an older workbook cannot be read without it.
INSERT INTO sent_packs
SELECT code, rubric, json_extract(definition, '$.reviewer'),
    iif(json_extract(definition, '$.spot_check') IS NULL, 'sample', 'spot-check'),
    coalesce(json_extract(definition, '$.file'), ''), json_extract(definition, '$.at'),
    instr(definition, '"merged":') > 0
FROM sent_sheets;

-- An answer in any queue now counts toward the labels that a card wants.
UPDATE cards SET wanted = max(0,
    (SELECT CAST(value AS INTEGER) FROM settings WHERE name = 'reviews')
    - (SELECT count(DISTINCT reviewer_key) FROM answers WHERE card = cards.key AND label NOT NULL))
WHERE wanted > 0 AND key IN (SELECT card FROM answers WHERE queue != 'sample');
