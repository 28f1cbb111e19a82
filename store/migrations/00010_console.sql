-- +goose Up

-- What a search for parts reads, in the order in which it reads it. A job fills the
-- table, and the row "search" of meta says how far it has come. provider_keys are
-- apart from words, because a short number would match them by chance.
CREATE TABLE search_texts (
    created_at    BIGINT NOT NULL,
    open          SMALLINT NOT NULL,
    id            TEXT NOT NULL,
    provider      TEXT NOT NULL,
    words         TEXT NOT NULL,
    provider_keys TEXT NOT NULL,
    PRIMARY KEY (open, created_at, id)
) WITHOUT ROWID;

-- Health is kept for each action. A row from before that has the action ''.
-- recent has a character for each of the last checks, newest first: 1 if it failed, else 0.
ALTER TABLE provider_health RENAME TO former_health;
CREATE TABLE provider_health (
    provider        TEXT NOT NULL,
    action          TEXT NOT NULL,
    last_good_at    BIGINT,
    last_problem_at BIGINT,
    problem         TEXT NOT NULL,
    failures        BIGINT NOT NULL,
    recent          TEXT NOT NULL,
    quiet_until     BIGINT,
    PRIMARY KEY (provider, action)
);
INSERT INTO provider_health (provider, action, last_good_at, last_problem_at, problem, failures, recent)
    SELECT provider, '', last_good_at, last_problem_at, problem, failures, '' FROM former_health;
DROP TABLE former_health;

-- Which operations were recorded in each run, so that a run notices when one of their rows is gone.
-- run is a digest. There is no foreign key, since the point is to outlast the row.
CREATE TABLE run_members (
    run       TEXT NOT NULL,
    operation TEXT NOT NULL,
    PRIMARY KEY (run, operation)
) WITHOUT ROWID;
INSERT INTO run_members (run, operation) SELECT run, id FROM operations WHERE run IS NOT NULL AND run <> '';
