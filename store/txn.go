package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/store/pack"
)

// querier is what a transaction and a held connection have in common.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// txn is one transaction. Queries write their parameters as $1, $2.
type txn struct {
	ctx context.Context
	db  querier
	// engine and secret are the store's.
	engine engine
	secret reconcile.Secret
	// now is read once, when the transaction's work begins.
	now time.Time
	// subscribers is set in a write, once anybody has subscribed to events.
	subscribers *subscribers
	// locks are what the transaction has locked; nil if it needs no locks.
	locks *locks
	known known
}

// exec runs a statement and returns how many rows it changed.
func (tx *txn) exec(query string, args ...any) (int64, error) {
	if err := tx.before(query); err != nil {
		return 0, err
	}
	result, err := tx.db.ExecContext(tx.ctx, query, args...)
	if err != nil {
		return 0, unavailable(err)
	}
	return result.RowsAffected()
}

// send runs a statement whose result is not needed. On PostgreSQL it travels
// with the next one whose result is, and its error shows there.
func (tx *txn) send(query string, args ...any) error {
	if p, ok := tx.db.(*pipeline); ok {
		err := tx.before(query)
		p.queue(query, args...)
		return err
	}
	_, err := tx.exec(query, args...)
	return err
}

var errRowChanged = errors.New("the row changed outside the transaction")

// writeRow is send for a statement that must change exactly one row.
func (tx *txn) writeRow(query string, args ...any) error { return tx.writeRows(1, query, args...) }

func (tx *txn) writeRows(count int64, query string, args ...any) error {
	if err := tx.before(query); err != nil {
		return err
	}
	check := func(changed int64) error {
		if changed != count {
			return errRowChanged
		}
		return nil
	}
	if p, ok := tx.db.(*pipeline); ok {
		p.queue(query, args...).Exec(func(tag pgconn.CommandTag) error { return check(tag.RowsAffected()) })
		return nil
	}
	changed, err := tx.exec(query, args...)
	if err != nil {
		return err
	}
	return check(changed)
}

// lock makes the rest of a write take turns with others that lock this name.
func (tx *txn) lock(name string) {
	if p, ok := tx.db.(*pipeline); ok {
		p.queue(lockByName, name)
	}
}

// stopEarly keeps the transaction to plans that can stop at a LIMIT. PostgreSQL would otherwise first gather all of a provider's rows.
func (tx *txn) stopEarly() {
	if p, ok := tx.db.(*pipeline); ok {
		p.queue(`SELECT set_config('enable_bitmapscan', 'off', true), set_config('enable_seqscan', 'off', true)`)
	}
}

// skipLocked ends a SELECT that picks rows to change, so that it waits for nobody.
func (tx *txn) skipLocked() string {
	if _, ok := tx.db.(*pipeline); ok {
		return ` FOR NO KEY UPDATE SKIP LOCKED`
	}
	return ""
}

// row is the first row of a query. Scan returns sql.ErrNoRows if there is none.
type row struct {
	tx    *txn
	query string
	args  []any
}

// Scan implements scanner.
func (r row) Scan(into ...any) error {
	found := false
	err := r.tx.each(func(first scanner) error {
		if found {
			return nil
		}
		found = true
		return first.Scan(into...)
	}, r.query, r.args...)
	if err == nil && !found {
		return sql.ErrNoRows
	}
	return err
}

func (tx *txn) queryRow(query string, args ...any) row { return row{tx, query, args} }

// scanner is one row of a result.
type scanner interface{ Scan(into ...any) error }

// each calls visit for every row, without holding them all in memory.
func (tx *txn) each(visit func(scanner) error, query string, args ...any) error {
	if err := tx.before(query); err != nil {
		return err
	}
	rows, err := tx.db.QueryContext(tx.ctx, query, args...)
	if err != nil {
		return unavailable(err)
	}
	defer rows.Close() //nolint:errcheck // rows.Err reports what matters
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		return unavailable(err)
	}
	return nil
}

// collect returns what scan makes of every row.
func collect[T any](tx *txn, scan func(scanner) (T, error), query string, args ...any) ([]T, error) {
	var all []T
	err := tx.each(func(r scanner) error {
		one, err := scan(r)
		all = append(all, one)
		return err
	}, query, args...)
	return all, err
}

// readAll is collect outside any transaction.
func readAll[T any](ctx context.Context, s *Store, scan func(scanner) (T, error), query string, args ...any) (all []T, err error) {
	err = s.readOnce(ctx, func(tx *txn) error {
		all, err = collect(tx, scan, query, args...)
		return err
	})
	return all, err
}

func scanText(r scanner) (text string, err error) {
	err = r.Scan(&text)
	return text, err
}

// unavailable marks a failure of the database itself.
func unavailable(cause error) error {
	err := reconcile.Errorf(reconcile.Unavailable, "store_unavailable",
		"The database is unavailable, so nothing was acknowledged. Repeat the same request shortly.")
	err.Cause = cause
	return err
}

// micros is a time as stored; the zero time is NULL.
func micros(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMicro()
}

// moment scans a stored time into the time.Time that it points at.
type moment struct{ into *time.Time }

// Scan implements sql.Scanner.
func (m moment) Scan(value any) error {
	var n sql.NullInt64
	if err := n.Scan(value); err != nil {
		return err
	}
	*m.into = time.Time{}
	if n.Valid {
		*m.into = time.UnixMicro(n.Int64).UTC()
	}
	return nil
}

// unpacked scans a packed value into the text that it holds. NULL gives nil.
type unpacked struct{ into *[]byte }

// Scan implements sql.Scanner.
func (u unpacked) Scan(value any) error {
	if text, isText := value.(string); isText {
		value = []byte(text)
	}
	stored, _ := value.([]byte)
	*u.into = pack.Unpack(stored)
	return nil
}

func scanUnpacked(r scanner) (text []byte, err error) {
	err = r.Scan(unpacked{&text})
	return text, err
}

// pointersTo lets a row be scanned into values of any type.
func pointersTo(values []any) []any {
	pointers := make([]any, len(values), len(values)+1)
	for i := range values {
		pointers[i] = &values[i]
	}
	return pointers
}

// nullable is a text as stored; the empty text is NULL.
func nullable[T ~string](text T) any {
	if text == "" {
		return nil
	}
	return string(text)
}

// bit is a flag as stored.
func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}
