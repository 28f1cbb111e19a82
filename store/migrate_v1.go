package store

// This file moves the rows of format v1 into the tables of v2. It copies what it finds and mends
// nothing, so a row that was damaged before is damaged afterwards, and verification says so.

import (
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/store/pack"
)

const (
	// movingVersion is the migration after which both formats' tables exist.
	movingVersion = 8
	// progressGap is the least time between two reports of progress.
	progressGap = 2 * time.Second

	// keptColumns are those of operations that v2 stores as v1 did.
	keptColumns = `id, state, seq, action, provider, created_at, open, stirrable, currency, amount, amount_order, reference, run,
		compensates, review_reason, review_owner, review_due, snoozed, proposed, rival_rank, rival_at,
		next, next_reason, wake_at, check_at, leased_until, idle_since`
	v1EventColumns = `COALESCE(e.stream, ''), COALESCE(e.type, ''), COALESCE(e.leaf, ''), e.salt, e.payload`
)

// v1Table is one table's way from v1 to v2. count returns how many rows there are, and how many were moved before.
type v1Table struct {
	what, count string
	batch       func(*txn, *rowLimit) (moved int, _ error)
}

func (u upgrade) moveRows() error {
	moved := 0
	for _, m := range []v1Table{
		{"operations", `SELECT (SELECT COUNT(*) FROM operations_v1), (SELECT COUNT(*) FROM operations)`, moveOperations},
		{"events", `SELECT (SELECT COUNT(*) FROM audit_log), (SELECT COUNT(*) FROM events WHERE position > 0)`, moveEvents},
		{"events that the log lacks", `SELECT 0, 0`, moveUnloggedEvents},
	} {
		n, err := u.moveTable(m)
		if moved += n; err != nil {
			return fmt.Errorf("upgrade the %s, which the next start goes on with: %w", m.what, err)
		}
	}
	if moved > 0 {
		u.progress("Upgrading the database: building indexes.")
	}
	return nil
}

func (u upgrade) moveTable(m v1Table) (done int, err error) {
	var (
		all   = -1
		limit rowLimit
		told  time.Time
	)
	for more := true; more && err == nil; {
		moved := 0
		err = u.batch(func(tx *txn) error {
			// Another process may have finished the upgrade between two batches.
			version, err := scanNumber(tx.queryRow(`SELECT MAX(version_id) FROM goose_db_version`))
			if err != nil || version != movingVersion {
				return err
			}
			if all < 0 {
				err = tx.queryRow(m.count).Scan(&all, &done)
			}
			if err == nil {
				moved, err = m.batch(tx, &limit)
			}
			return err
		})
		if done, more = done+moved, moved > 0; err == nil && more && all > 0 && (done >= all || time.Since(told) >= progressGap) {
			u.progress(fmt.Sprintf("Upgrading the database: %d of %d %s.", done, all, m.what))
			told = time.Now()
		}
	}
	return done, err
}

// moveOperations goes by id, so that serial sorts equal amounts as their ids did in v1.
func moveOperations(tx *txn, limit *rowLimit) (int, error) {
	columns := strings.Count(keptColumns, ",") + 1
	var rows [][]any
	err := limit.each(tx, func(r scanner) (int, error) {
		var rival, record []byte
		values := make([]any, columns+2, columns+6)
		err := r.Scan(append(pointersTo(values), &rival, &record)...)
		op, _ := outline(record) // a damaged record counts as never sent
		effectAt, rest := splitRival(rival)
		rows = append(rows, append(values, pack.Pack(append([]byte{}, record...)), sentAt(op), effectAt, rest))
		return len(record), err
	}, `SELECT `+keptColumns+`, subject || ' ' || action, pulse, rival, record
		FROM operations_v1 WHERE id > (SELECT COALESCE(MAX(id), '') FROM operations) ORDER BY id`)
	insert := `INSERT INTO operations (` + keptColumns + `, rival_group, schedule, record, sent_at, effect_at, rival) VALUES (` + placeholders(1, columns+6) + `)`
	for i := 0; i < len(rows) && err == nil; i++ {
		err = tx.send(insert, rows[i]...)
	}
	return len(rows), err
}

// splitRival turns v1's column rival into the values of effect_at and rival.
func splitRival(text []byte) (effectAt, rest any) {
	var rival reconcile.Rival
	if json.Unmarshal(text, &rival) != nil {
		return nil, nullable(string(text))
	}
	rest, _ = rivalText(rival) // it was just read
	return micros(rival.EffectAt), rest
}

// moveEvents keeps the hash of an event that was deleted, in a row that is otherwise empty, so that the tree stays whole.
func moveEvents(tx *txn, limit *rowLimit) (int, error) {
	return moveEventRows(tx, limit, `SELECT l.position, l.hash, COALESCE(e.seq, l.position), `+v1EventColumns+`
		FROM audit_log l LEFT JOIN events_v1 e ON e.id = l.event
		WHERE l.position > (SELECT COALESCE(MAX(position), 0) FROM events) ORDER BY l.position`)
}

// moveUnloggedEvents keeps the events that somebody put in behind the log's back. Negative positions keep them out of it.
func moveUnloggedEvents(tx *txn, limit *rowLimit) (int, error) {
	return moveEventRows(tx, limit, `SELECT -e.id, NULL, e.seq, `+v1EventColumns+` FROM events_v1 e
		WHERE -e.id < (SELECT COALESCE(MIN(position), 0) FROM events) AND NOT EXISTS (SELECT 1 FROM audit_log WHERE event = e.id) ORDER BY e.id`)
}

func moveEventRows(tx *txn, limit *rowLimit, query string) (int, error) {
	var rows [][]any
	err := limit.each(tx, func(r scanner) (int, error) {
		var (
			position      int64
			e             storedEvent
			leaf, payload []byte
			salt          sql.NullString
		)
		err := r.Scan(&position, &e.hash, &e.seq, &e.stream, &e.kind, &leaf, &salt, &payload)
		logged, _ := reconcile.Entry{Leaf: leaf}.Decode() // a damaged leaf names no provider and no actor
		e.provider, e.actorID, e.salt = logged.Facts.Provider, logged.Actor.ID, salt.String
		e.hash, e.leaf, e.payload = append([]byte{}, e.hash...), pack.Pack(append([]byte{}, leaf...)), pack.Pack(payload)
		rows = append(rows, e.values(position))
		return len(leaf) + len(payload), err
	}, query)
	for i := 0; i < len(rows) && err == nil; i++ {
		err = tx.send(insertEvent, rows[i]...)
	}
	return len(rows), err
}
