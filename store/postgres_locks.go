package store

// This file takes an update's locks. A batch normally waits for all of them. If that takes long, a replica may
// have hung while it held some. Batches then take only those that are free, and the updates that lack one try again later.

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Locks are advisory, so they can be taken on an operation or a rival that does
// not exist yet, which SELECT FOR UPDATE cannot. They last until the commit.
// Every transaction takes them class by class, and within a class in sorted
// order, so none waits in a circle.
const (
	lockShared     = `SELECT pg_advisory_xact_lock_shared(21067001, 0)`
	lockEverything = `SELECT pg_advisory_xact_lock(21067001, 0)`
	lockOperations = `SELECT pg_advisory_xact_lock(21067002, key) FROM (
		SELECT DISTINCT hashtext(id) AS key FROM unnest($1::text[]) AS id ORDER BY 1) AS keys`
	// This and tryGroups return the names whose locks they got.
	tryOperations = `SELECT id FROM unnest($1::text[]) AS id WHERE pg_try_advisory_xact_lock_shared(21067001, 0) AND pg_try_advisory_xact_lock(21067002, hashtext(id))`

	lockByName = `SELECT pg_advisory_xact_lock(21067004, hashtext($1))`
)

var (
	lockGroups = `SELECT pg_advisory_xact_lock(21067003, key) FROM (
		SELECT DISTINCT hashtext(name) AS key FROM ` + wantedGroups(postgresList) + ` ORDER BY 1) AS keys`
	tryGroups = `SELECT name FROM (SELECT name FROM ` + wantedGroups(postgresList) + ` OFFSET 0) AS named WHERE pg_try_advisory_xact_lock(21067003, hashtext(name))`

	postgresAhead = newAheadQueries(postgresList)
)

func postgresList(param string) string {
	return `SELECT unnest(` + param + `::text[]) COLLATE "C" AS name`
}

const (
	// lockTimeout is how long a transaction waits for a lock. One that needs everything must outwait every other.
	lockTimeout, longLockTimeout = 100 * time.Millisecond, 500 * time.Millisecond
	// warySpell is how long batches take only free locks after a long wait.
	warySpell = 2 * time.Second
)

// timedOut reports that a transaction was rolled back because it waited too long for a lock.
func timedOut(err error) bool {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	return refused && refusal.Code == "55P03"
}

// wariness remembers that a lock was held for long.
type wariness struct{ until atomic.Pointer[time.Time] }

func (w *wariness) renew() { w.until.Store(new(time.Now().Add(warySpell))) }

func (w *wariness) lasts() bool {
	until := w.until.Load()
	return until != nil && time.Now().Before(*until)
}

// lockAndLoad queues the start of a transaction: it takes the wanted locks and those of its operations'
// groups, and then reads what most updates will ask for. Once that has run, tx.locks holds those that it got.
func (tx *txn) lockAndLoad(p *pipeline, wanted locks, onlyFree bool) {
	ids, groups := wanted.ids, wanted.groups
	tx.locks = &locks{everything: wanted.everything}
	into := func(names *[]string) func(scanner) error {
		return func(r scanner) error {
			name, err := scanText(r)
			*names = append(*names, name)
			return err
		}
	}
	p.queue(beginWrite)
	switch {
	case wanted.everything:
		p.queue(`SELECT set_config('lock_timeout', $1, true)`, longLockTimeout.String())
		p.queue(lockEverything)
	case onlyFree:
		queueEach(p, into(&tx.locks.ids), tryOperations, ids)
		queueEach(p, into(&tx.locks.groups), tryGroups, ids, groups)
	default:
		p.queue(lockShared)
		p.queue(lockOperations, ids)
		p.queue(lockGroups, ids, groups)
		tx.locks.ids = ids
	}
	tx.readAhead(postgresAhead, wanted, func(visit func(scanner) error, query string, lists ...[]string) {
		args := make([]any, len(lists))
		for i, list := range lists {
			args[i] = list
		}
		queueEach(p, visit, query, args...)
	})
}

// queueEach queues a query, whose rows are visited when the pipeline is flushed.
func queueEach(p *pipeline, visit func(scanner) error, query string, args ...any) {
	p.queue(query, args...).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := visit(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}
