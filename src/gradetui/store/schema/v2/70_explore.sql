-- What the lead wrote about an item in `explore`. With no note and no tag, the item was fine.
CREATE TABLE observations (
    key INTEGER PRIMARY KEY,  -- rises in the order in which items were first answered
    item INTEGER NOT NULL UNIQUE REFERENCES items,
    note TEXT NOT NULL,
    tags TEXT NOT NULL  -- JSON
);
