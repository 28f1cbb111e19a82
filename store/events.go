package store

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/audit"
	"github.com/reckon/reckon/store/pack"
)

// eventColumns follow position, in the order of values.
var eventColumns = []string{"stream", "seq", "type", "provider", "actor_id", "hash", "salt", "leaf", "payload"}

var (
	insertEvent = bulkInsert("events", slices.Concat(eventColumns, []string{"position"})...).one
	// extendPostgresLog is one statement, so that it takes the log's lock only once the server has all of it.
	extendPostgresLog = `INSERT INTO events (position, ` + strings.Join(eventColumns, ", ") + `)
		SELECT (SELECT log_end()) + n, ` + strings.Join(eventColumns, ", ") + ` FROM ` + given(eventColumns...)
)

// storedEvent is a row of events that has no position yet. Leaf and payload are packed.
type storedEvent struct {
	stream, kind, provider, actorID, salt string
	seq                                   int
	hash, leaf, payload                   []byte
}

func (e *storedEvent) values(position ...any) []any {
	return append([]any{e.stream, e.seq, e.kind, e.provider, e.actorID, e.hash, nullable(e.salt), e.leaf, e.payload}, position...)
}

// appendEvent adds an event that comes with no operation's record.
func (tx *txn) appendEvent(event reconcile.Event) error {
	encode, err := tx.addEvent(&event)
	if err == nil {
		tx.known.pending().encodeLater(encode)
	}
	return err
}

// addEvent adds an event to the transaction, and returns what fills in its row. An event without
// a Seq gets the next one of its stream, and one without a time gets the transaction's.
func (tx *txn) addEvent(event *reconcile.Event) (encode func() error, _ error) {
	u := tx.known.pending()
	if event.At.IsZero() {
		event.At = tx.now
	}
	if last := u.last[event.Stream]; event.Seq == 0 && last != nil {
		event.Seq = last.seq + 1
	} else if event.Seq == 0 {
		tx.lock("streams")
		if err := tx.queryRow(`SELECT COALESCE(MAX(seq), 0) + 1 FROM events WHERE stream = $1`, event.Stream).Scan(&event.Seq); err != nil {
			return nil, err
		}
	}
	row := &storedEvent{stream: event.Stream, seq: event.Seq, kind: string(event.Type), provider: event.Facts.Provider, actorID: event.Actor.ID}
	u.events, u.last[event.Stream] = append(u.events, row), row
	return func() error {
		entry, err := event.Encode()
		hash := tlog.RecordHash(entry.Leaf)
		row.hash, row.leaf, row.salt, row.payload = hash[:], pack.Pack(entry.Leaf), entry.Salt, pack.Pack(entry.Payload)
		return err
	}, tx.enqueue(*event, "")
}

// saveEvents stores the transaction's events at the end of the log, after all else that it saved.
func (tx *txn) saveEvents() error {
	err, u := tx.writeSaved(), tx.known.unwritten
	if err != nil || u == nil || len(u.events) == 0 {
		return err
	}
	tx.known.unwritten = nil
	return tx.engine.extendLog(tx, u.events)
}

func (db *sqlite) extendLog(tx *txn, events []*storedEvent) error {
	position, err := auditLog{tx}.Size()
	for i := 0; i < len(events) && err == nil; i++ {
		position++
		err = tx.send(insertEvent, events[i].values(position)...)
	}
	return err
}

func (db *postgres) extendLog(tx *txn, events []*storedEvent) error {
	db.added.Add(int64(len(events)))
	rows := make([][]any, len(events))
	for i, e := range events {
		rows[i] = e.values()
	}
	return tx.send(extendPostgresLog, byColumn(rows)...)
}

const (
	// rowColumns are those of scanPacked. An event with a negative position is not in the log.
	rowColumns = `CASE WHEN position > 0 THEN position ELSE 0 END, stream, seq, type, provider, actor_id, hash, COALESCE(salt, ''), leaf, payload`
	// selectEvents also says whether a later erasure explains a missing payload.
	selectEvents = `SELECT ` + rowColumns + `, CASE WHEN payload IS NULL THEN EXISTS (SELECT 1 FROM events later
		WHERE later.stream = events.stream AND later.seq > events.seq AND later.type = '` + string(reconcile.EventErased) + `') ELSE FALSE END FROM events `
)

// scanPacked leaves the leaf and the payload for unpackRow.
func scanPacked(r scanner, more ...any) (row audit.Row, _ error) {
	err := r.Scan(append([]any{&row.Position, &row.Stream, &row.Seq, &row.Type, &row.Provider, &row.ActorID, hashColumn{&row.Hash},
		&row.Salt, (*[]byte)(&row.Leaf), (*[]byte)(&row.Payload)}, more...)...)
	return row, err
}

func unpackRow(row audit.Row) audit.Row {
	row.Leaf, row.Payload = pack.Unpack(row.Leaf), pack.Unpack(row.Payload)
	return row
}

// scanEvent marks a damaged event instead of failing, so that the pages which must show the damage still open.
func scanEvent(r scanner) (reconcile.Event, error) {
	var erased bool
	row, err := scanPacked(r, &erased)
	return unpackRow(row).Event(erased), err
}

// Stream implements service.Store.
func (s *Store) Stream(ctx context.Context, stream string) ([]reconcile.Event, error) {
	return readAll(ctx, s, scanEvent, selectEvents+`WHERE stream = $1 ORDER BY seq`, stream)
}

// Feed implements service.Store.
func (s *Store) Feed(ctx context.Context, hidden []string, after int64, limit int) (events []reconcile.Event, reached int64, _ error) {
	err := s.read(ctx, func(tx *txn) (err error) {
		var c conditions
		c.add(`position > ` + c.param(after))
		if events, err = tx.firstEvents(&c, hidden, `ORDER BY position`, limit); err != nil {
			return err
		}
		if len(events) == limit {
			reached = events[limit-1].Position
			return nil
		}
		return tx.queryRow(`SELECT COALESCE(MAX(position), 0) FROM events`).Scan(&reached)
	})
	return events, max(after, reached), err
}

// firstEvents returns the first events in an order of positions, less those of hidden providers.
// Only positions are sorted, so that no event is read whole to be left out.
func (tx *txn) firstEvents(c *conditions, hidden []string, order string, limit int) ([]reconcile.Event, error) {
	providers, err := tx.providersInLog(hidden)
	if providers == nil {
		c.hide(hidden)
	}
	if err != nil {
		return nil, err
	}
	positions := c.firstOf(providers, `position`, `events`, order+` LIMIT `+c.param(limit))
	return collect(tx, scanEvent, selectEvents+`WHERE position IN (`+positions+`) `+order, c.args...)
}

// LastEvent implements service.Store.
func (s *Store) LastEvent(ctx context.Context, kind reconcile.EventType) (*reconcile.Event, error) {
	events, err := readAll(ctx, s, scanEvent, selectEvents+`WHERE stream = $1 AND type = $2 ORDER BY seq DESC LIMIT 1`,
		reconcile.SystemStream, string(kind))
	if err != nil || len(events) == 0 {
		return nil, err
	}
	return &events[0], nil
}
