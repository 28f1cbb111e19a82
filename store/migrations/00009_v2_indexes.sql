-- +goose Up

-- These two named operations_v1 in a foreign key. An object stays its operation's even if that row is lost.
ALTER TABLE provider_refs RENAME TO provider_refs_v1;
CREATE TABLE provider_refs (
    claim     TEXT PRIMARY KEY,
    ref       TEXT NOT NULL,
    operation TEXT NOT NULL
);
INSERT INTO provider_refs (claim, ref, operation) SELECT claim, ref, operation FROM provider_refs_v1 ORDER BY claim;
DROP TABLE provider_refs_v1;
CREATE INDEX provider_refs_ref ON provider_refs (ref);

ALTER TABLE operation_handles RENAME TO operation_handles_v1;
CREATE TABLE operation_handles (
    handle    TEXT NOT NULL,
    operation TEXT NOT NULL,
    PRIMARY KEY (handle, operation)
) WITHOUT ROWID;
INSERT INTO operation_handles (handle, operation) SELECT handle, operation FROM operation_handles_v1 ORDER BY handle, operation;
DROP TABLE operation_handles_v1;
CREATE INDEX operation_handles_operation ON operation_handles (operation);

DROP TABLE audit_log;
DROP TABLE events_v1;
DROP TABLE operations_v1;

CREATE UNIQUE INDEX events_stream ON events (stream, seq);
CREATE INDEX events_provider ON events (provider, position);

-- These hold every operation. Those by time or amount grow at their ends, so that one commit's operations share a page.
-- SQLite would prefer some to better ones, so these have a condition that only the queries they suit state.
CREATE INDEX operations_created ON operations (created_at);
CREATE INDEX operations_provider ON operations (provider, created_at) WHERE provider <> '';
CREATE INDEX operations_action ON operations (action, created_at, provider) WHERE action <> '';
CREATE INDEX operations_amount ON operations (currency, amount_order, serial) WHERE id <> '';
CREATE INDEX operations_provider_amount ON operations (provider, currency, amount_order, serial) WHERE id <> '';
CREATE INDEX operations_idle ON operations (idle_since) WHERE idle_since IS NOT NULL;
CREATE INDEX operations_sent ON operations (provider, action, sent_at) WHERE sent_at > 0;

-- On a busy subject, the first two find the newest rivals of a rank without reading those that another reference rules out.
-- The first also finds the operations of a subject.
CREATE INDEX operations_rivals ON operations
    (rival_group, (reference IS NULL), rival_rank, rival_at) WHERE rival_group IS NOT NULL;
CREATE INDEX operations_reference ON operations (reference, rival_group, rival_rank, rival_at) WHERE reference IS NOT NULL;
CREATE INDEX operations_run ON operations (run) WHERE run IS NOT NULL;
CREATE INDEX operations_compensates ON operations (compensates) WHERE compensates IS NOT NULL;

-- These hold only work that is open or due. The first two find the rivals that are yet to be woken, and those that have waited longest.
CREATE INDEX operations_stirrable ON operations (rival_group, (COALESCE(wake_at, 9223372036854775807))) WHERE stirrable = 1;
CREATE INDEX operations_behind_rival ON operations (rival_group, created_at) WHERE next_reason = 'rival_unresolved';
CREATE INDEX operations_begin ON operations (created_at) WHERE next = 'begin';
CREATE INDEX operations_by_connector ON operations (provider) WHERE next_reason = 'by_connector';
CREATE INDEX operations_wake ON operations (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX operations_check ON operations (provider, check_at) WHERE check_at IS NOT NULL;
CREATE INDEX operations_unconfirmed ON operations (state, created_at, provider) WHERE state <> 'confirmed';
CREATE INDEX operations_checking ON operations (created_at, id, provider, action, state) WHERE open = 1 AND review_due IS NULL;

-- One index for each order of the reviews, and one more by provider, from which a team's lists are merged.
-- Each holds all that reviews are filtered by, so that a page needs no sorting, and reads no row that it does not show.
CREATE INDEX operations_review ON operations
    (review_due, id, provider, action, state, review_reason, review_owner, snoozed, proposed) WHERE review_due IS NOT NULL;
CREATE INDEX operations_review_created ON operations
    (created_at, id, provider, action, state, review_reason, review_owner, snoozed, proposed) WHERE review_due IS NOT NULL;
CREATE INDEX operations_review_amount ON operations
    (currency, amount_order, serial, provider, action, state, review_reason, review_owner, snoozed, proposed) WHERE review_due IS NOT NULL;
CREATE INDEX operations_provider_review ON operations
    (provider, review_due, id, action, state, review_reason, review_owner, snoozed, proposed) WHERE review_due IS NOT NULL;
CREATE INDEX operations_provider_review_created ON operations
    (provider, created_at, id, action, state, review_reason, review_owner, snoozed, proposed) WHERE review_due IS NOT NULL;
CREATE INDEX operations_provider_review_amount ON operations
    (provider, currency, amount_order, serial, action, state, review_reason, review_owner, snoozed, proposed) WHERE review_due IS NOT NULL;

-- Until this row is gone, the space of the old tables has not been given back.
INSERT INTO meta (name, value) SELECT 'untidy', '' WHERE EXISTS (SELECT 1 FROM events);

-- PostgreSQL only

-- log_end makes its transaction the only one that adds events until it commits, and returns the last position given.
-- As a function, it sees what was committed while it waited, within the statement that adds the events.
-- +goose StatementBegin
CREATE FUNCTION log_end() RETURNS BIGINT LANGUAGE plpgsql VOLATILE SET lock_timeout = 0 AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(21067005, hashtext(current_schema()));
    RETURN GREATEST((SELECT MAX(position) FROM events), (SELECT MAX(size) FROM audit_checkpoints), 0);
END $$;
-- +goose StatementEnd
