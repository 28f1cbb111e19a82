package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/service"
	"github.com/reckon/reckon/store/pack"
)

// Update implements service.Store.
func (s *Store) Update(ctx context.Context, within service.Locks, apply func(service.Snapshot) (service.Change, error)) (woken []string, err error) {
	j := &job{caller: ctx, locks: newLocks(within), apply: apply}
	queue := s.updates
	if len(within.Budgets) > 0 {
		queue = s.budgeted
	}
	if err := queue.submit(j); err != nil {
		return nil, err
	}
	return j.woken, nil
}

// View implements service.Store.
func (s *Store) View(ctx context.Context, read func(service.Snapshot) error) error {
	return s.read(ctx, func(tx *txn) error { return read(snapshot{tx}) })
}

// finish writes what a transaction's jobs have gathered. These are the rows that all writers share, so on
// PostgreSQL they travel with the commit, and a replica that hangs is never holding them.
func (tx *txn) finish() error {
	return cmp.Or(tx.writeSaved(), tx.saveTallies(), tx.saveAccountTotals(), tx.saveHealth(), tx.saveEvents())
}

func (tx *txn) save(change service.Change) (woken []string, err error) {
	for _, op := range change.Operations {
		if err := tx.saveOperation(op, change.Events); err != nil {
			return nil, fmt.Errorf("save operation %s: %w", op.ID, err)
		}
	}
	for i := range change.Events {
		switch event := &change.Events[i]; {
		case !slices.ContainsFunc(change.Operations, func(op *reconcile.Operation) bool { return op.ID == event.Stream }):
			err = tx.appendEvent(*event)
		case event.Type == reconcile.EventErased:
			err = tx.eraseCopies(*event)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, o := range change.Disowned {
		if err := tx.send(`DELETE FROM provider_refs WHERE claim = $1 AND operation = $2`, o.Object, o.Operation); err != nil {
			return nil, err
		}
	}
	for _, o := range change.Owned {
		delete(tx.known.unowned, o.Ref)
		tx.known.pending().add(insertOwnership, o.Object, o.Ref, o.Operation)
	}
	if err := tx.saveBudgetUses(change.UsesEnded, change.UsesBegun); err != nil {
		return nil, err
	}
	if change.Recount != nil {
		if err := tx.recountBudgets(change.Recount); err != nil {
			return nil, err
		}
	}
	if err := tx.saveControls(change.Set, change.Lift); err != nil {
		return nil, err
	}
	if err := tx.saveCheck(change.Checked); err != nil {
		return nil, err
	}
	if err := tx.saveInbox(change); err != nil {
		return nil, err
	}
	if err := tx.saveEntries(change.Entries); err != nil {
		return nil, err
	}
	return tx.wake(change)
}

const (
	storedColumns = `record, schedule, COALESCE(next, ''), COALESCE(next_reason, ''), wake_at, check_at`
	// listedColumns has the record, and then what stands in for one that cannot be read.
	listedColumns    = storedColumns + `, id, action, provider, state, created_at, idle_since, review_due, COALESCE(currency, ''), COALESCE(amount_order, 0)`
	selectOperations = `SELECT ` + listedColumns + ` FROM operations `
)

// storedOperation is what storedColumns hold. due has those fields of the schedule that have columns.
type storedOperation struct {
	record, schedule []byte
	due              reconcile.Schedule
}

// scan reads a row that has storedColumns, and then more.
func (stored *storedOperation) scan(r scanner, more ...any) error {
	due := &stored.due
	return r.Scan(append([]any{unpacked{&stored.record}, &stored.schedule, &due.Next, &due.Reason, moment{&due.WakeAt}, moment{&due.CheckAt}}, more...)...)
}

func (stored *storedOperation) decode() (*reconcile.Operation, error) {
	op := reconcile.Operation{Schedule: stored.due}
	if err := errors.Join(json.Unmarshal(stored.record, &op), json.Unmarshal(stored.schedule, &op.Schedule)); err != nil {
		return nil, fmt.Errorf("decode operation %s: %w", op.ID, err)
	}
	return &op, nil
}

// outline decodes a record without its evidence, and of each attempt only the time and the provider key. It is for jobs that read every record.
func outline(record []byte) (*reconcile.Operation, error) {
	var read struct {
		reconcile.Operation
		Evidence jsontext.Value `json:"evidence"`
		Attempts []struct {
			At          time.Time `json:"at"`
			ProviderKey string    `json:"provider_key"`
		} `json:"attempts"`
	}
	err := json.Unmarshal(record, &read, jsontext.AllowDuplicateNames(true))
	for _, a := range read.Attempts {
		read.Operation.Attempts = append(read.Operation.Attempts, reconcile.Attempt{At: a.At, ProviderKey: a.ProviderKey})
	}
	return &read.Operation, err
}

// scanOperation makes a damaged operation of a row whose record cannot be read, so that it
// holds up no list and no job. It has the values by which lists are ordered and paged.
func scanOperation(r scanner) (*reconcile.Operation, error) {
	var (
		stored   storedOperation
		rest     reconcile.Operation
		due      time.Time
		currency string
		amount   float64
	)
	if err := stored.scan(r, &rest.ID, &rest.Action, &rest.Provider, &rest.State,
		moment{&rest.CreatedAt}, moment{&rest.UpdatedAt}, moment{&due}, &currency, &amount); err != nil {
		return nil, err
	}
	if op, err := stored.decode(); err == nil {
		return op, nil
	}
	rest.Damage, rest.Schedule = &reconcile.Damage{Record: string(stored.record)}, reconcile.Schedule{Next: reconcile.Wait, Reason: reconcile.ReasonDamaged}
	if !due.IsZero() {
		rest.Review = &reconcile.Review{Reason: reconcile.ReasonDamaged, Due: due}
	}
	if currency != "" {
		rest.Amount = &reconcile.Amount{Number: strconv.FormatFloat(amount, 'f', -1, 64), Currency: currency}
	}
	return &rest, nil
}

// snapshot implements service.Snapshot.
type snapshot struct{ tx *txn }

func (s snapshot) Now() time.Time { return s.tx.now }

func (s snapshot) Operation(id string) (*reconcile.Operation, error) {
	if err := s.tx.holds(locks{ids: []string{id}}); err != nil {
		return nil, err
	}
	row, known := s.tx.known.operations[id]
	if !known {
		var err error
		if row, err = scanChecked(s.tx.queryRow(selectOneChecked, id)); err != nil {
			return nil, err
		}
	}
	if u := s.tx.known.unwritten; u != nil && u.last[id] != nil {
		if err := u.encoded(); err != nil {
			return nil, err
		}
		row.last = lastEvent{u.last[id].seq, pack.Unpack(u.last[id].leaf)}
	}
	op, err := row.operation()
	if op != nil {
		s.tx.known.noteLoaded(op, row.rank)
	}
	return op, err
}

func (s snapshot) Owner(objectKey, refDigest string) (string, error) {
	if s.tx.known.unowned[refDigest] {
		return "", nil
	}
	owner, _, err := findOne(s.tx, scanText, `SELECT operation FROM provider_refs WHERE claim = $1`, objectKey)
	return owner, err
}
