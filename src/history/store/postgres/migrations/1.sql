-- Format 1. Times are milliseconds since 1970. docs/postgresql.md describes each table.
--
-- Every table but the first has the recorder in its key, so no two shards ever write the same row.
-- Names are collated as bytes, which is how fleetwatch orders them.

CREATE TABLE fleetwatch (
    format integer NOT NULL,
    compatible_with integer NOT NULL,
    pruned bigint NOT NULL DEFAULT 0,
    measured_from bigint NOT NULL DEFAULT 0
);
INSERT INTO fleetwatch (format, compatible_with) VALUES (1, 1);

CREATE TABLE recorders (
    id bigint PRIMARY KEY,
    process bigint,
    batch bigint NOT NULL DEFAULT 0,
    began bigint NOT NULL,
    written_through bigint NOT NULL,
    renewed timestamptz NOT NULL DEFAULT now(),
    active boolean NOT NULL DEFAULT false,
    partial_spokes text[] NOT NULL DEFAULT '{}'
) WITH (fillfactor = 10);

CREATE TABLE events (
    serial bigint NOT NULL,
    recorder bigint NOT NULL,
    subject bigint NOT NULL,
    outcome bigint NOT NULL,
    identity bigint NOT NULL,
    duplicates_after bigint NOT NULL,
    earliest bigint,
    unwatched_since bigint,
    version bigint,
    follows bigint,
    last_transition bigint,
    watched boolean NOT NULL,
    first_list boolean NOT NULL,
    late boolean NOT NULL,
    relisted boolean,
    change text NOT NULL,
    spoke text COLLATE "C",
    kind text,
    namespace text COLLATE "C",
    name text COLLATE "C",
    cluster text COLLATE "C",
    type text,
    old text,
    new text,
    reason text,
    message text,
    PRIMARY KEY (serial, recorder)
);
CREATE INDEX events_by_subject ON events (subject, serial);
CREATE INDEX events_by_cluster ON events (cluster, serial);
CREATE INDEX events_by_pool ON events (name, serial) WHERE kind = 'NodePool';

CREATE TABLE spokes (
    spoke text COLLATE "C" NOT NULL,
    recorder bigint NOT NULL,
    listed boolean NOT NULL,
    PRIMARY KEY (spoke, recorder)
);

CREATE TABLE observed (
    spoke text COLLATE "C" NOT NULL,
    recorder bigint NOT NULL,
    start bigint NOT NULL,
    last_contact bigint NOT NULL,
    finish bigint,
    PRIMARY KEY (spoke, recorder, start)
) WITH (fillfactor = 70);
CREATE INDEX observed_by_finish ON observed (finish, recorder);

CREATE TABLE spoke_attributes (
    spoke text COLLATE "C" NOT NULL,
    recorder bigint NOT NULL,
    start bigint NOT NULL,
    json text NOT NULL,
    PRIMARY KEY (spoke, recorder, start)
);

CREATE TABLE names (
    kind text NOT NULL,
    spoke text COLLATE "C" NOT NULL,
    namespace text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    recorder bigint NOT NULL,
    object bigint NOT NULL,
    used bigint NOT NULL,
    PRIMARY KEY (kind, spoke, namespace, name, recorder)
);

CREATE TABLE intervals (
    object bigint NOT NULL,
    recorder bigint NOT NULL,
    start bigint NOT NULL,
    finish bigint,
    created bigint,
    health_since bigint,
    operation_since bigint,
    status bigint NOT NULL,
    attributes bigint NOT NULL,
    identity bigint NOT NULL,
    PRIMARY KEY (object, recorder, start)
);
CREATE INDEX intervals_by_finish ON intervals (finish, recorder);

CREATE TABLE documents (
    id bigint NOT NULL,
    recorder bigint NOT NULL,
    used bigint NOT NULL,
    json text NOT NULL,
    PRIMARY KEY (id, recorder)
);

CREATE TABLE objects (
    spoke text COLLATE "C" NOT NULL,
    recorder bigint NOT NULL,
    object bigint NOT NULL,
    namespace text NOT NULL,
    name text NOT NULL,
    state text NOT NULL,
    PRIMARY KEY (spoke, recorder, object)
) WITH (fillfactor = 70);

CREATE TABLE incidents (
    id text NOT NULL,
    recorder bigint NOT NULL,
    updated bigint NOT NULL,
    resolved bigint,
    state text NOT NULL,
    PRIMARY KEY (id, recorder)
);
