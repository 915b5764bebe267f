-- Columns said to hold JSON are text. Times are seconds since 1970, UTC.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;  -- value: JSON

CREATE TABLE items (
    key INTEGER PRIMARY KEY,  -- rises in the order of import
    id TEXT NOT NULL UNIQUE,
    case_id TEXT NOT NULL,
    repeat INTEGER NOT NULL,
    model TEXT,
    group_name TEXT,
    criteria TEXT,  -- JSON
    latency_ms REAL,
    has_output INTEGER NOT NULL
);

-- Apart from items, so that counting and joining never read the text. Each column holds JSON.
CREATE TABLE item_texts (
    item INTEGER PRIMARY KEY REFERENCES items,
    metadata TEXT,
    output TEXT,
    input TEXT,
    expected TEXT,
    context TEXT
);

CREATE TABLE rubrics (
    key INTEGER PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE,
    definition TEXT NOT NULL,  -- JSON
    active INTEGER NOT NULL DEFAULT 1,  -- 0 once reworded: it then only keeps its labels
    cards INTEGER NOT NULL DEFAULT 0  -- how many of its cards have an item
);

-- A card is what a reviewer is asked once: one rubric's question about one shown content.
CREATE TABLE cards (
    key INTEGER PRIMARY KEY,
    rubric INTEGER NOT NULL REFERENCES rubrics,
    content TEXT NOT NULL,  -- the content hash
    place INTEGER NOT NULL,  -- in the seeded order
    item INTEGER REFERENCES items,  -- the first with this content; NULL if the rubric now covers none
    wanted INTEGER NOT NULL,  -- labels still wanted
    UNIQUE (rubric, content)
);
CREATE INDEX cards_wanted ON cards (rubric, place) WHERE wanted > 0;

-- Every item that has an output and that the rubric covers.
CREATE TABLE item_cards (
    rubric INTEGER NOT NULL REFERENCES rubrics,
    item INTEGER NOT NULL REFERENCES items,
    card INTEGER NOT NULL REFERENCES cards,
    PRIMARY KEY (rubric, item)
) WITHOUT ROWID;

-- Code assertions in another tool's results file. They need no rubric.
CREATE TABLE check_results (
    name TEXT NOT NULL,
    item INTEGER NOT NULL REFERENCES items,
    verdict TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (name, item)
) WITHOUT ROWID;
