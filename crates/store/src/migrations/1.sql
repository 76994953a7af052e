-- Nested values are JSON, so a new field with a default needs no migration.
CREATE TABLE studies (
    uid        TEXT PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    spec       TEXT NOT NULL,    -- JSON, in the shape of a study file
    seed       BIGINT NOT NULL,  -- 64 bits, read as unsigned
    created_at BIGINT NOT NULL,  -- milliseconds since the Unix epoch
    pause      TEXT,
    exhausted  BOOLEAN NOT NULL
);

CREATE TABLE trials (
    study    TEXT NOT NULL REFERENCES studies (uid) ON DELETE CASCADE,
    id       BIGINT NOT NULL,
    state    TEXT NOT NULL,
    origin   TEXT NOT NULL,
    params   TEXT NOT NULL,  -- JSON: values by name
    metrics  TEXT NOT NULL,  -- JSON: finite numbers by name
    attempts TEXT NOT NULL,  -- JSON: each hand-out, with its request id and outcome
    progress TEXT NOT NULL,  -- JSON: metrics by step
    added_by TEXT,           -- the request that brought an earlier result
    PRIMARY KEY (study, id)
);
