-- Format 3. Times are milliseconds since 1970. docs/history.md describes each table.
-- `sights` holds the observed intervals of spokes.

CREATE TABLE IF NOT EXISTS extent (
    began INTEGER NOT NULL,
    pruned INTEGER NOT NULL,
    measured_from INTEGER NOT NULL,
    alive INTEGER NOT NULL
) STRICT;

CREATE TABLE IF NOT EXISTS events (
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
    follows INTEGER,
    last_transition INTEGER,
    relisted INTEGER,
    first_list INTEGER NOT NULL DEFAULT 0,
    late INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE IF NOT EXISTS sights (
    spoke TEXT NOT NULL,
    start INTEGER NOT NULL,
    finish INTEGER NOT NULL,
    counted INTEGER,
    PRIMARY KEY (spoke, start)
) STRICT, WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS listed (
    spoke TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS objects (
    spoke TEXT NOT NULL,
    kind TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (spoke, kind, namespace, name)
) STRICT;

CREATE TABLE IF NOT EXISTS incidents (
    id TEXT PRIMARY KEY,
    updated INTEGER NOT NULL,
    state TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS names (
    kind TEXT NOT NULL,
    spoke TEXT NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    object INTEGER NOT NULL,
    PRIMARY KEY (kind, spoke, namespace, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS intervals (
    object INTEGER NOT NULL,
    start INTEGER NOT NULL,
    finish INTEGER,
    created INTEGER,
    health_since INTEGER,
    operation_since INTEGER,
    status INTEGER NOT NULL,
    attributes INTEGER NOT NULL,
    identity INTEGER NOT NULL,
    PRIMARY KEY (object, start)
) STRICT, WITHOUT ROWID;

CREATE INDEX IF NOT EXISTS current_intervals ON intervals (object) WHERE finish IS NULL;

CREATE TABLE IF NOT EXISTS documents (
    id INTEGER PRIMARY KEY,
    used INTEGER NOT NULL,
    json TEXT NOT NULL
) STRICT;

CREATE TABLE IF NOT EXISTS spoke_attributes (
    spoke TEXT NOT NULL,
    start INTEGER NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (spoke, start)
) STRICT, WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS peers (
    shard INTEGER PRIMARY KEY,
    first_seen INTEGER NOT NULL,
    last_seen INTEGER NOT NULL
) STRICT;
