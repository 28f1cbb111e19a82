package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reckon/reckon/reconcile"
)

// ErasureStore is what erasing asks of a store. Saving an EventErased also
// removes the payloads of the events before it.
type ErasureStore interface {
	Updater
	Reader
	// Idle returns the operations that nothing checks any more and whose
	// IdleSince is before a time, oldest first and abridged, from the one after the given one.
	Idle(ctx context.Context, before time.Time, after *reconcile.Operation, limit int) ([]*reconcile.Operation, error)
	// Naming returns operations with an unerased request that names a subject.
	Naming(ctx context.Context, subject string, limit int) ([]string, error)
	// ErasePushes drops the pushes that no operation collected and that name a subject.
	ErasePushes(ctx context.Context, subject string) error
	// EntriesNaming returns the entries of the books that have a field whose value is the subject.
	EntriesNaming(ctx context.Context, subject string) ([]*reconcile.StoredEntry, error)
	// StandInsOf returns the stand-ins whose entries these operations have adopted, and which so hold a copy of them.
	StandInsOf(ctx context.Context, ids []string) ([]string, error)
	// EraseEntries removes the text of entries. Those of an operation are erased with it.
	EraseEntries(ctx context.Context, names []string) error
	// EraseIdleEntries does that for the entries that have no operation and were kept before a time.
	EraseIdleEntries(ctx context.Context, before time.Time) (int64, error)
	// EachStep visits every step that is not erased, with its run's digest. visit must not use the store.
	EachStep(ctx context.Context, visit func(runDigest string, step reconcile.Step)) error
	// RunActivity says what a run's operations show of it.
	RunActivity(ctx context.Context, runDigest string) (reconcile.RunActivity, error)
	// EraseSteps erases the named steps of a run.
	EraseSteps(ctx context.Context, runDigest string, names []string) error
	// EraseIdleSteps erases the steps of runs that have nothing open and saved none since a time.
	EraseIdleSteps(ctx context.Context, before time.Time) (int64, error)
	// FlushErased drops the old copies of rows that the database's own log still holds.
	FlushErased(ctx context.Context) error
}

// Eraser removes personal data from closed operations. An operation and its
// compensations, which copy its request, are erased together or not at all.
type Eraser struct {
	Store ErasureStore
	// Force also erases the steps of unfinished runs, whose agents may then fail.
	Force bool
}

// Erasure lists operations by what became of them.
type Erasure struct {
	Erased, Already []string
	// Open ones were refused, together with their parent or compensations.
	Open []string
	// Naming ones are about another subject now, but hold a request that named this one.
	Naming []string
	// Entries counts the erased entries of the books that no operation had.
	Entries int
	// Runs lists the steps that were erased.
	Runs []RunErasure
	// Refused means that a run is unfinished, so nothing was erased. Runs and Spared then list what would go.
	Refused bool
	Spared  []string
}

// Operation erases one operation, and the steps of its run.
func (er Eraser) Operation(ctx context.Context, actor reconcile.Actor, id string) (Erasure, error) {
	var op *reconcile.Operation
	err := er.Store.View(ctx, func(snapshot Snapshot) (err error) {
		op, err = mustLoad(snapshot, strings.ToLower(strings.TrimSpace(id)))
		return err
	})
	if err != nil {
		return Erasure{}, err
	}
	return er.onRequest(ctx, actor, []string{root(op)}, "")
}

// Subject erases every operation on a subject, the steps of their runs, and any other step or entry of the books that names it.
func (er Eraser) Subject(ctx context.Context, actor reconcile.Actor, subject string) (Erasure, error) {
	filter := reconcile.Filter{Subject: subject, Sort: reconcile.SortOldest}.Cleaned()
	if filter.Subject == "" {
		return Erasure{}, reconcile.FieldError("subject", "The subject is blank.")
	}
	var roots []string
	if err := eachPage(ctx, er.Store, filter, func(ops []*reconcile.Operation) error {
		for _, op := range ops {
			roots = append(roots, root(op))
		}
		return nil
	}); err != nil {
		return Erasure{}, err
	}
	entries, err := er.Store.EntriesNaming(ctx, filter.Subject)
	if err != nil {
		return Erasure{}, err
	}
	var free []string
	for _, e := range entries {
		if e.Operation == "" && e.StandIn == "" {
			free = append(free, e.Name)
		}
		roots = append(roots, slices.DeleteFunc([]string{e.Operation, e.StandIn}, func(id string) bool { return id == "" })...)
	}
	done, err := er.onRequest(ctx, actor, roots, filter.Subject)
	if err != nil || done.Refused || len(done.Open) > 0 {
		return done, err
	}
	if err := cmp.Or(er.Store.ErasePushes(ctx, filter.Subject), er.Store.EraseEntries(ctx, free)); err != nil {
		return done, err
	}
	done.Entries = len(free)
	if done.Naming, err = er.Store.Naming(ctx, filter.Subject, reconcile.DefaultPageSize); err == nil && len(roots)+len(free)+len(done.Naming)+len(done.Runs) == 0 {
		err = reconcile.Errorf(reconcile.NotFound, "not_found", "No operation has the subject %q, and no step names it.", filter.Subject)
	}
	return done, err
}

func (er Eraser) onRequest(ctx context.Context, actor reconcile.Actor, roots []string, subject string) (Erasure, error) {
	standIns, err := er.Store.StandInsOf(ctx, roots)
	if err != nil {
		return Erasure{}, err
	}
	roots = slices.Compact(slices.Sorted(slices.Values(append(roots, standIns...))))
	runs, operations, err := er.planSteps(ctx, roots, subject)
	if err != nil {
		return Erasure{}, err
	}
	if !er.Force && slices.ContainsFunc(runs, func(run RunErasure) bool { return run.Unfinished }) {
		return Erasure{Refused: true, Runs: runs, Spared: operations}, nil
	}
	done, err := er.families(ctx, actor, roots, "", func(*reconcile.Operation) bool { return true })
	for _, run := range runs {
		failure := er.Store.EraseSteps(ctx, run.digest, run.Steps)
		if err = cmp.Or(err, failure); failure == nil {
			done.Runs = append(done.Runs, run)
		}
	}
	return done, err
}

// Expire erases what has been idle for the retention period. It waits for the
// last watch of an operation, which erasure would end. It returns how many it erased.
func (er Eraser) Expire(ctx context.Context, retention time.Duration) (erased int, err error) {
	before := er.Store.Now().Add(-retention)
	due := func(op *reconcile.Operation) bool {
		return op.IdleSince().Before(before) && op.Schedule.CheckAt.IsZero()
	}
	for last := new(reconcile.Operation); ; {
		page, err := er.Store.Idle(ctx, before, last, reconcile.DefaultPageSize)
		if err != nil {
			return erased, err
		}
		if len(page) == 0 {
			break
		}
		var roots []string
		for _, last = range page {
			roots = append(roots, root(last))
		}
		done, err := er.families(ctx, reconcile.System, roots, reconcile.ReasonRetention, due)
		if erased += len(done.Erased); err != nil {
			return erased, err
		}
	}
	steps, err := er.Store.EraseIdleSteps(ctx, before)
	if err != nil {
		return erased, err
	}
	entries, err := er.Store.EraseIdleEntries(ctx, before)
	if err != nil || erased == 0 && steps == 0 && entries == 0 {
		return erased, err
	}
	return erased, er.Store.FlushErased(ctx)
}

// root is the operation that a compensation undoes, or else the operation itself.
func root(op *reconcile.Operation) string {
	if op.Compensates != nil {
		return op.Compensates.ID
	}
	return op.ID
}

// families erases each root with its compensations, in a transaction of their own, if all of them are due.
func (er Eraser) families(ctx context.Context, actor reconcile.Actor, roots []string, reason reconcile.Reason, due func(*reconcile.Operation) bool) (all Erasure, _ error) {
	var mu sync.Mutex
	slices.Sort(roots)
	err := forEach(slices.Compact(roots), func(_ int, id string) error {
		var one Erasure
		_, err := er.Store.Update(ctx, Locks{ID: id}, func(snapshot Snapshot) (change Change, _ error) {
			one = Erasure{}
			family, err := loadFamily(snapshot, id)
			if err != nil || !one.admits(family, due) {
				return change, err
			}
			for _, op := range family {
				if op.ErasedSeq == op.Seq {
					one.Already = append(one.Already, op.ID)
					continue
				}
				d := reconcile.Erase(op, reason, reconcile.NewSalt(), reconcile.World{Now: snapshot.Now(), Secret: er.Store.Secret()}, actor)
				change.Operations, change.Events = append(change.Operations, op), append(change.Events, d.Events...)
				one.Erased = append(one.Erased, op.ID)
			}
			return change, nil
		})
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			all.Erased, all.Already = append(all.Erased, one.Erased...), append(all.Already, one.Already...)
			all.Open = append(all.Open, one.Open...)
		}
		return err
	})
	for _, ids := range [][]string{all.Erased, all.Already, all.Open} {
		slices.Sort(ids)
	}
	return all, err
}

// admits reports whether a family can be erased, and notes its open members.
func (done *Erasure) admits(family []*reconcile.Operation, due func(*reconcile.Operation) bool) bool {
	allDue := true
	for _, op := range family {
		if allDue = allDue && due(op); op.Open() {
			done.Open = append(done.Open, op.ID)
		}
	}
	return len(done.Open) == 0 && allDue
}

func loadFamily(snapshot Snapshot, id string) ([]*reconcile.Operation, error) {
	parent, err := mustLoad(snapshot, id)
	if err != nil {
		return nil, err
	}
	family := []*reconcile.Operation{parent}
	for _, c := range parent.Compensations {
		child, err := mustLoad(snapshot, c.ID)
		if err != nil {
			return nil, err
		}
		family = append(family, child)
	}
	return family, nil
}

func mustLoad(snapshot Snapshot, id string) (*reconcile.Operation, error) {
	op, err := snapshot.Operation(id)
	if err == nil && op == nil {
		return nil, notFound(id)
	}
	return op, err
}
