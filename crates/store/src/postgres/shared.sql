-- What coordinators that share a database need beside the studies' own tables.
CREATE TABLE format (version INTEGER NOT NULL);
INSERT INTO format VALUES (0);

-- The token and the certificate authority, so that a worker can turn to any coordinator.
CREATE TABLE secrets (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- A row is a lease. Once it is deleted, its coordinator can only join again under another id.
CREATE TABLE coordinators (
    id         BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    address    TEXT NOT NULL,
    expires_at TIMESTAMPTZ NOT NULL
);

-- One row. Every transaction on the studies first updates it under its own epoch.
CREATE TABLE leader (
    epoch       BIGINT NOT NULL,
    coordinator BIGINT
);
INSERT INTO leader VALUES (0, NULL);
