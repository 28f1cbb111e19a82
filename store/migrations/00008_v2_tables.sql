-- The first step from format v1 to v2. Once it has run, migrate_v1.go moves the rows of
-- operations_v1 and events_v1, and then the next migration drops them.

-- +goose Up
ALTER TABLE operations RENAME TO operations_v1;
ALTER TABLE events RENAME TO events_v1;

-- Version 1.0.0 reads these columns before it grants, saves a step or sends a message,
-- and to say that it is ready. Under their new names, a replica that still runs it can do none of that.
ALTER TABLE controls RENAME COLUMN operation TO set_for;
ALTER TABLE steps RENAME COLUMN state_bytes TO state_size;
ALTER TABLE outbox RENAME COLUMN lease TO leased_as;

-- The events that still wait for a position get theirs.
INSERT INTO audit_log (position, event, hash)
    SELECT ROW_NUMBER() OVER (ORDER BY event) + (SELECT MAX(size) FROM (
        SELECT MAX(position) AS size FROM audit_log UNION ALL SELECT MAX(size) FROM audit_checkpoints UNION ALL SELECT 0) AS sizes), event, hash
    FROM audit_queue;
DROP TABLE audit_queue;

-- record is the operation, packed, and changes only with an event; schedule changes freely.
-- serial counts the rows as they are added. Every other column is derived from those two, for searching.
CREATE TABLE operations (
    serial        INTEGER PRIMARY KEY,
    seq           BIGINT NOT NULL,
    created_at    BIGINT NOT NULL,
    amount_order  DOUBLE PRECISION NOT NULL, -- rounded: for sorting only
    sent_at       BIGINT,                    -- of the last attempt: NULL if that is created_at, and 0 if there was none
    idle_since    BIGINT,                    -- the last event of a closed operation that has something left to erase
    review_due    BIGINT,
    effect_at     BIGINT,
    rival_at      BIGINT,
    wake_at       BIGINT,
    check_at      BIGINT,
    leased_until  BIGINT,
    open          SMALLINT NOT NULL,
    stirrable     SMALLINT NOT NULL,
    snoozed       SMALLINT NOT NULL,
    proposed      SMALLINT NOT NULL,
    rival_rank    SMALLINT NOT NULL,         -- or -1, if it was written while alone in its rival group
    id            TEXT NOT NULL UNIQUE,
    state         TEXT NOT NULL,
    action        TEXT NOT NULL,
    provider      TEXT NOT NULL,
    currency      TEXT,
    amount        TEXT,
    reference     TEXT,                      -- reference and run are digests
    run           TEXT,
    compensates   TEXT,
    review_reason TEXT,
    review_owner  TEXT,
    rival_group   TEXT,                      -- the subject's digest, a space and the action
    rival         TEXT,                      -- what its rivals need to know of it, beyond id, state, reference and effect_at
    next          TEXT NOT NULL,
    next_reason   TEXT NOT NULL,
    schedule      TEXT NOT NULL,
    record        BLOB NOT NULL
);

-- The audit log. position runs from 1 without gaps, in the order of commit. leaf holds the bytes that the log
-- hashes, and hash what they hashed to. Leaf and payload are packed. Erasure sets salt and payload to NULL.
CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    seq      INTEGER NOT NULL,
    stream   TEXT NOT NULL,
    type     TEXT NOT NULL,
    provider TEXT NOT NULL,
    actor_id TEXT NOT NULL,
    hash     BLOB NOT NULL,
    salt     TEXT,
    leaf     BLOB NOT NULL,
    payload  BLOB
);
