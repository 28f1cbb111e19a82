package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// One process commits this many batches of updates at once, and this many other writes.
	updateLanes, writeLanes = 2, 4
	// connectTimeout holds unless the URL has a connect_timeout.
	connectTimeout = 5 * time.Second

	readerSettings = `SET jit = off; SET client_min_messages = warning`
	// The time-out and the keep-alives free the locks of a replica that hangs or is cut off. The planner is told to use
	// indexes, as a plan that was cached while the tables were small would scan them.
	writerSettings = readerSettings + `;
		SET idle_in_transaction_session_timeout = '10s';
		SET tcp_keepalives_idle = 4; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;
		SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
		SET plan_cache_mode = force_generic_plan`
)

// postgres is a PostgreSQL database, which other processes write to as well.
type postgres struct {
	store            *Store
	writers, readers *sql.DB
	clock            serverClock
	wary             wariness
	// added counts the events that this process has stored.
	added atomic.Int64
}

func (s *Store) openPostgres(ctx context.Context, location string, progress func(string)) error {
	config, err := pgx.ParseConfig(location)
	if err != nil {
		// pgx quotes the URL, and hides the password only where it can tell which part that is.
		return errors.New("the URL is not valid, or names a file that cannot be read; its form is postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "reckon")
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.OnNotice = noteWarning
	// A standby's data may be stale. Of several hosts in the URL, this picks the primary.
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite

	db := &postgres{store: s}
	db.readers = db.openPool(config, readerSettings, maxReaders)
	durability, warnings, err := db.chooseDurability(ctx)
	if err != nil {
		return errors.Join(err, db.readers.Close())
	}
	// A session's own setting also outlasts a change to the server's.
	db.writers = db.openPool(config, writerSettings+`; SET lock_timeout = '`+lockTimeout.String()+`'; SET synchronous_commit = '`+durability+`'`, updateLanes+1+writeLanes)
	db.clock.last.Store(&reading{}) // the first transaction replaces it
	if s.clock == nil {
		s.clock = db.clock.now
	}
	if err := db.upgrade(ctx, progress); err != nil {
		return errors.Join(err, db.close())
	}
	s.engine, s.readers, s.warnings = db, scrubbing{db.readers}, warnings
	update := func(jobs []*job) { db.update(jobs, maxRuns) }
	s.updates, s.budgeted = startWriter(updateLanes, maxBatch, update), startWriter(1, maxBatch, update)
	s.writes = startWriter(writeLanes, 1, func(jobs []*job) { jobs[0].err = db.write(jobs[0]) })
	return nil
}

func (db *postgres) openPool(config *pgx.ConnConfig, settings string, size int) *sql.DB {
	pool := stdlib.OpenDB(*config, stdlib.OptionResetSession(db.replan), stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, settings)
		return err
	}))
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	return pool
}

// replan has a connection plan afresh each time that this process has doubled what it added. A plan that
// suited a small table may scan it, and PostgreSQL would keep that until it next analyses the table.
func (db *postgres) replan(ctx context.Context, conn *pgx.Conn) error {
	const name, least = "planned at", 50
	notes, added := conn.PgConn().CustomData(), db.added.Load()
	if planned, _ := notes[name].(int64); added < 2*planned+least {
		return nil
	}
	notes[name] = added
	if _, err := conn.Exec(ctx, `DISCARD PLANS`); err != nil {
		return driver.ErrBadConn
	}
	return nil
}

func (db *postgres) close() error { return errors.Join(db.readers.Close(), db.writers.Close()) }

func (db *postgres) among(column string, values []string) (string, any) {
	return column + ` = ANY($1)`, values
}

func (db *postgres) read(ctx context.Context, work func(*txn) error) error {
	return db.session(ctx, db.readers, func(p *pipeline) error {
		p.queue(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`)
		if err := db.readClock(ctx, p); err != nil {
			return err
		}
		return work(db.store.begin(ctx, p))
	})
}

// session lends work a connection, and rolls back whatever it leaves uncommitted.
func (db *postgres) session(ctx context.Context, pool *sql.DB, work func(*pipeline) error) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return unavailable(err)
	}
	defer conn.Close() //nolint:errcheck // it only returns to the pool
	p := &pipeline{conn: conn}
	defer p.rollBack(ctx)
	return work(p)
}

// readClock sends what is queued, and learns the server's time once that has run.
func (db *postgres) readClock(ctx context.Context, p *pipeline) error {
	var now time.Time
	p.queue(`SELECT clock_timestamp()`).QueryRow(func(r pgx.Row) error { return r.Scan(&now) })
	if err := p.flush(ctx); err != nil {
		return unavailable(err)
	}
	db.clock.observe(now)
	return nil
}

// serverClock tells the database server's time from its last reading, so that
// replicas whose own clocks disagree still agree on every deadline.
type serverClock struct{ last atomic.Pointer[reading] }

type reading struct{ server, local time.Time }

func (c *serverClock) now() time.Time {
	last := c.last.Load()
	return last.server.Add(time.Since(last.local))
}

// observe takes a reading, unless it merely took longer to arrive than a recent one.
func (c *serverClock) observe(server time.Time) {
	const recent = time.Second
	if late := c.now().Sub(server); late <= 0 || late > recent || time.Since(c.last.Load().local) > recent {
		c.last.Store(&reading{server, time.Now()})
	}
}

// scrubbing replaces what PostgreSQL refuses in text, so that looking for
// such a text finds nothing, as it does in SQLite.
type scrubbing struct{ db querier }

func scrub(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\ufffd"), "\x00", "\ufffd")
}

func scrubbed(args []any) []any {
	for i, arg := range args {
		switch value := arg.(type) {
		case string:
			if clean := scrub(value); clean != value {
				args[i] = clean
			}
		case []string:
			clean := make([]string, len(value))
			for n, text := range value {
				clean[n] = scrub(text)
			}
			args[i] = clean
		}
	}
	return args
}

func (s scrubbing) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return s.db.ExecContext(ctx, query, scrubbed(args)...)
}

func (s scrubbing) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return s.db.QueryContext(ctx, query, scrubbed(args)...)
}
