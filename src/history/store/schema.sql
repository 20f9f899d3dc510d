-- Formats 1 and 2. Times are milliseconds since 1970. docs/history.md describes each table.

CREATE TABLE extent (
    began INTEGER NOT NULL,
    pruned INTEGER NOT NULL,
    measured_from INTEGER NOT NULL,
    alive INTEGER NOT NULL
) STRICT;

CREATE TABLE events (
    serial INTEGER PRIMARY KEY,
    spoke TEXT,
    kind TEXT,
    namespace TEXT,
    name TEXT,
    change TEXT NOT NULL,
    type TEXT,
    old TEXT,
    new TEXT,
    reason TEXT,
    message TEXT,
    subject INTEGER NOT NULL,
    outcome INTEGER NOT NULL,
    identity INTEGER NOT NULL,
    watched INTEGER NOT NULL,
    earliest INTEGER,
    cluster TEXT,
    version INTEGER,
    follows INTEGER
) STRICT;

CREATE TABLE sights (
    spoke TEXT NOT NULL,
    start INTEGER NOT NULL,
    finish INTEGER NOT NULL,
    counted INTEGER,
    PRIMARY KEY (spoke, start)
) STRICT, WITHOUT ROWID;

CREATE TABLE stretches (
    spoke TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    start INTEGER NOT NULL,
    finish INTEGER,
    available INTEGER,
    id TEXT NOT NULL,
    PRIMARY KEY (spoke, namespace, name, start)
) STRICT, WITHOUT ROWID;

CREATE TABLE listed (
    spoke TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

CREATE TABLE objects (
    spoke TEXT NOT NULL,
    kind TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (spoke, kind, namespace, name)
) STRICT;
