package store

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/reckon/reckon/reconcile"
)

const (
	// fillBatch bounds the operations whose text one transaction writes, as other writes wait for it.
	fillBatch = 500
	// catchUpBatches bounds the filling that a search does before it reads.
	catchUpBatches = 4
	// searchLock is held by whoever writes to search_texts.
	searchLock = "search"

	selectProgress = `SELECT value FROM meta WHERE name = 'search'`
)

// searchProgress says how far search_texts is filled. The table follows the audit log,
// so that an update writes nothing for it. After it was emptied, it is also filled
// from the operations themselves.
type searchProgress struct {
	// Redactions are stored, so that replicas fill alike while their configurations differ.
	Redactions reconcile.Redactions `json:"redactions"`
	// Position is that of the last event whose operation was read.
	Position int64 `json:"position"`
	// Tabs are still to be filled, each newest first. In the first of them, those
	// before the operation with this time and id are left.
	Tabs      []reconcile.Tab `json:"tabs"`
	CreatedAt int64           `json:"created_at"`
	ID        string          `json:"id"`
}

// searchRow is the text of an operation as it was at one seq.
type searchRow struct {
	createdAt int64
	id        string
	seq       int
	reconcile.SearchText
	// stored is the text that search_texts has in the right place for it.
	stored reconcile.SearchText
	// changed is set if its text must wait for its other requests to be read.
	changed bool
}

// progress also returns the row as stored, which is "" until Redact was called.
func (tx *txn) progress() (p searchProgress, stored string, _ error) {
	stored, found, err := findOne(tx, scanText, selectProgress)
	if found {
		err = json.Unmarshal([]byte(stored), &p)
	}
	return p, stored, err
}

// Redact implements service.SearchStore. With nothing new it does not write.
func (s *Store) Redact(ctx context.Context, r reconcile.Redactions) error {
	var same bool
	err := s.readOnce(ctx, func(tx *txn) error {
		p, stored, err := tx.progress()
		same = stored != "" && p.Redactions.Equal(r)
		return err
	})
	if err != nil || same {
		return err
	}
	return s.writeUnder(ctx, searchLock, func(tx *txn) error {
		p := searchProgress{Redactions: r, Tabs: []reconcile.Tab{reconcile.TabReview, reconcile.TabChecking, reconcile.TabSettled}, CreatedAt: math.MaxInt64}
		if err := tx.queryRow(`SELECT COALESCE(MAX(position), 0) FROM events`).Scan(&p.Position); err != nil {
			return err
		}
		if p.Position == 0 {
			p.Tabs = nil // the log will name every operation
		}
		if err := tx.send(`DELETE FROM search_texts`); err != nil {
			return err
		}
		return tx.writeMeta("search", &p)
	})
}

// FillSearch implements service.SearchStore.
func (s *Store) FillSearch(ctx context.Context) error {
	_, err := s.fillSearch(ctx, math.MaxInt)
	return err
}

// catchUpSearch lets a search see what was just recorded, and reports whether more is left.
// A database that cannot be written to is searched as it is, and the job reports the cause.
func (s *Store) catchUpSearch(ctx context.Context) (behind bool) {
	more, err := s.fillSearch(impatient(ctx), catchUpBatches)
	return more || err != nil
}

func (s *Store) fillSearch(ctx context.Context, batches int) (more bool, err error) {
	for more = true; more && err == nil && batches > 0; batches-- {
		more, err = s.fillOnce(ctx)
	}
	return more, err
}

// fillOnce reads a batch of operations outside any write, and stores their text unless another process was faster.
func (s *Store) fillOnce(ctx context.Context) (more bool, _ error) {
	s.filling.Lock()
	defer s.filling.Unlock()
	var (
		p      searchProgress
		stored string
		rows   []searchRow
		moved  bool
	)
	err := s.readOnce(ctx, func(tx *txn) (err error) {
		if p, stored, err = tx.progress(); err != nil || stored == "" {
			return err
		}
		before := p.Position
		moved = len(p.Tabs) > 0
		if rows, more, err = p.follow(tx); err == nil && !more && len(p.Tabs) > 0 {
			var older []searchRow
			older, err = p.refill(tx)
			rows, more = append(rows, older...), len(p.Tabs) > 0
		}
		moved = moved || p.Position != before
		return err
	})
	if err != nil || !moved {
		return false, err
	}
	err = s.writeUnder(ctx, searchLock, func(tx *txn) error {
		if _, now, err := tx.progress(); err != nil || now != stored {
			more = true
			return err
		}
		if err := tx.saveSearchTexts(rows); err != nil {
			return err
		}
		return tx.writeMeta("search", &p)
	})
	return err != nil || more, err
}

// follow reads the operations that the next events are about.
func (p *searchProgress) follow(tx *txn) (rows []searchRow, more bool, _ error) {
	const eventsEach = 3 // those of an operation that goes well
	var size int64
	if err := tx.queryRow(`SELECT COALESCE(MAX(position), 0) FROM events`).Scan(&size); err != nil || size <= p.Position {
		return nil, false, err
	}
	from := p.Position
	p.Position = min(size, from+eventsEach*fillBatch)
	rows, err := p.read(tx, `WHERE id IN (SELECT stream FROM events WHERE position > $1 AND position <= $2)`, from, p.Position)
	return rows, p.Position < size, err
}

// refill reads the next operations of the tab that is being filled.
func (p *searchProgress) refill(tx *txn) ([]searchRow, error) {
	rows, err := p.read(tx, `WHERE `+tabClause(p.Tabs[0])+` AND (created_at, id) < ($1, $2)
		ORDER BY created_at DESC, id DESC LIMIT $3`, p.CreatedAt, p.ID, fillBatch)
	if len(rows) < fillBatch {
		p.Tabs, p.CreatedAt, p.ID = p.Tabs[1:], math.MaxInt64, ""
	} else {
		oldest := slices.MinFunc(rows, func(a, b searchRow) int {
			return cmp.Or(cmp.Compare(a.createdAt, b.createdAt), cmp.Compare(a.id, b.id))
		})
		p.CreatedAt, p.ID = oldest.createdAt, oldest.id
	}
	return rows, err
}

// read returns the rows of some operations. An erased one gets no text. Nor does
// a damaged one, which must not keep the others from being found.
func (p *searchProgress) read(tx *txn, where string, args ...any) ([]searchRow, error) {
	rows, err := collect(tx, func(r scanner) (row searchRow, _ error) {
		var record []byte
		err := r.Scan(&row.createdAt, &row.id, &row.seq, unpacked{&record}, &row.stored.Words, &row.stored.ProviderKeys)
		switch op, unreadable := outline(record); {
		case unreadable != nil || op.Erased():
		case op.HadOtherRequests():
			row.changed = true
		default:
			row.SearchText = p.Redactions.SearchText(op, nil)
		}
		return row, err
	}, `SELECT o.created_at, o.id, o.seq, o.record, COALESCE(t.words, ''), COALESCE(t.provider_keys, '')
		FROM (SELECT open, created_at, id, provider, seq, record FROM operations `+where+`) AS o
		LEFT JOIN search_texts t ON (t.open, t.created_at, t.id, t.provider) = (o.open, o.created_at, o.id, o.provider)`, args...)
	for i, row := range rows {
		if row.changed && err == nil {
			rows[i].SearchText, err = p.textWithHistory(tx, row.id)
		}
	}
	return rows, err
}

// textWithHistory reads the operation again, so that a batch never holds many records.
func (p *searchProgress) textWithHistory(tx *txn, id string) (reconcile.SearchText, error) {
	op, found, err := findOne(tx, scanOperation, selectOperations+`WHERE id = $1`, id)
	if !found {
		return reconcile.SearchText{}, err
	}
	events, err := collect(tx, scanEvent, selectEvents+`WHERE stream = $1`, id)
	return p.Redactions.SearchText(op, events), err
}

// These leave alone an operation that changed after it was read, as that change
// may have erased it. Its event brings the operation here again.
var (
	deleteSearchText = &bulk{
		one: `DELETE FROM search_texts WHERE open IN (0, 1) AND created_at = $1 AND id = $2 AND EXISTS (SELECT 1 FROM operations WHERE id = $2 AND seq = $3)`,
		many: `DELETE FROM search_texts t USING ` + given("created_at", "id", "seq") + ` WHERE t.open IN (0, 1) AND t.created_at = given.created_at AND t.id = given.id
			AND (SELECT seq FROM operations WHERE id = t.id) = given.seq`,
		mayMiss: true,
	}
	insertSearchText = &bulk{
		one:     intoSearchTexts + `$3, $4 FROM operations o WHERE id = $1 AND seq = $2`,
		many:    intoSearchTexts + `words, provider_keys FROM ` + given("id", "seq", "words", "provider_keys") + ` JOIN operations o ON o.id = given.id AND o.seq = given.seq`,
		mayMiss: true,
	}
)

const intoSearchTexts = `INSERT INTO search_texts (open, created_at, id, provider, words, provider_keys) SELECT open, created_at, o.id, provider, `

func (tx *txn) saveSearchTexts(rows []searchRow) error {
	var old, fresh [][]any
	seen := map[string]bool{}
	// An operation can be both followed and refilled. Its later reading counts.
	for _, row := range slices.Backward(rows) {
		if seen[row.id] {
			continue
		}
		if seen[row.id] = true; row.Words != "" && row.SearchText == row.stored {
			continue
		}
		if old = append(old, []any{row.createdAt, row.id, row.seq}); row.Words != "" {
			fresh = append(fresh, []any{row.id, row.seq, row.Words, row.ProviderKeys})
		}
	}
	if err := tx.writeBulk(deleteSearchText, old); err != nil {
		return err
	}
	return tx.writeBulk(insertSearchText, fresh)
}

// eraseSearchText removes an operation's text in the transaction that erases it.
func (tx *txn) eraseSearchText(id string) error {
	tx.lock(searchLock)
	_, err := tx.exec(`DELETE FROM search_texts WHERE open IN (0, 1) AND id = $1 AND created_at = (SELECT created_at FROM operations WHERE id = $1)`, id)
	return err
}
