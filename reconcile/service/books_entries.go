package service

// This file brings entries and operations together inside a transaction, whichever came first.

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reckon/reckon/reconcile"
)

// collect gives an operation all that the provider has shown and that waits for it.
func (tx *transaction) collect(d *reconcile.Draft) error {
	if err := tx.collectPushes(d); err != nil {
		return err
	}
	return tx.collectEntries(d)
}

// collectEntries gives an operation the entries that wait for it, files it under its
// tokens for those to come, and tells it what the books lack or show that resembles it.
func (tx *transaction) collectEntries(d *reconcile.Draft) error {
	if !d.Contract.Books.Configured() || d.Op.Damage != nil {
		return nil
	}
	for _, handle := range d.Op.TokenHandles(tx.secret) {
		tx.extra.Handles = append(tx.extra.Handles, Handle{handle, d.Op.ID})
	}
	waiting, err := tx.snapshot.WaitingEntries(d.EntryHandles())
	if err != nil {
		return err
	}
	for _, e := range tx.current(waiting) {
		if e.Operation == "" || e.Proposed && e.Operation == d.Op.ID {
			if _, err := tx.adopt(d, e); err != nil {
				return err
			}
		}
	}
	reconcile.NoteMissing(d)
	return tx.collectLookAlikes(d)
}

func (tx *transaction) collectLookAlikes(d *reconcile.Draft) error {
	for _, similar := range d.EntryLookAlikes() {
		e, err := tx.entry(similar.Entry.Name)
		if err != nil {
			return err
		}
		if e != nil && e.Operation != "" && e.Operation != d.Op.ID {
			reconcile.DropLookAlike(d, similar, e.Operation)
		}
	}
	q, wanted := reconcile.LookAlikesWanted(d)
	if !wanted {
		return nil
	}
	similar, err := tx.snapshot.LookAlikes(q)
	reconcile.NoteLookAlikes(d, slices.DeleteFunc(tx.current(similar), func(e *reconcile.StoredEntry) bool { return e.Operation != "" }))
	return err
}

// current replaces entries that were just read with the transaction's own copies, which it may have changed.
func (tx *transaction) current(read []*reconcile.StoredEntry) []*reconcile.StoredEntry {
	if tx.entries == nil {
		tx.entries = map[string]*reconcile.StoredEntry{}
	}
	for i, e := range read {
		if tx.entries[e.Name] == nil {
			tx.entries[e.Name] = e
		}
		read[i] = tx.entries[e.Name]
	}
	return read
}

// entry loads an entry, or returns nil.
func (tx *transaction) entry(name string) (*reconcile.StoredEntry, error) {
	if e := tx.entries[name]; e != nil {
		return e, nil
	}
	found, err := tx.snapshot.Entries([]string{name})
	tx.current(found)
	return tx.entries[name], err
}

// saveEntry has an entry written with the transaction, and returns how.
func (tx *transaction) saveEntry(e *reconcile.StoredEntry) *EntryChange {
	at := slices.IndexFunc(tx.extra.Entries, func(c EntryChange) bool { return c.Name == e.Name })
	if at < 0 {
		at, tx.extra.Entries = len(tx.extra.Entries), append(tx.extra.Entries, EntryChange{StoredEntry: e})
	}
	return &tx.extra.Entries[at]
}

// adopt gives an operation an entry if it is its own, and reports whether it is.
func (tx *transaction) adopt(d *reconcile.Draft, e *reconcile.StoredEntry) (bool, error) {
	o, own := d.OwnEntry(e)
	if !own {
		return false, nil
	}
	if err := tx.loadOwner(d, o.Ref); err != nil || d.Owners[o.Ref] != "" && d.Owners[o.Ref] != d.Op.ID {
		return false, err
	}
	if sweeper, ok := tx.connectors[e.Provider].(Sweeper); ok && e.Source == reconcile.SourceSweep {
		o = sweeper.FitSwept(d.Op, o)
	}
	if len(d.Events) > 0 {
		reconcile.Conclude(d) // the entry meets the operation as the command has left it
	}
	proposed := reconcile.ProposeEntry(d, e, o)
	if proposed && e.Proposed {
		return true, nil
	}
	if !proposed {
		if err := tx.observe(d, e.Source, reconcile.Lookup{Objects: []reconcile.Object{o}}); err != nil {
			return false, err
		}
	}
	wasFree := e.Operation == "" && !tx.saveEntry(e).New
	e.Operation, e.Proposed, e.Erased = d.Op.ID, proposed, e.Erased || d.Op.Erased()
	if tx.saveEntry(e); !wasFree {
		return true, nil
	}
	return true, tx.takeOver(d, e)
}

// takeOver closes the stand-in of an entry that an operation has adopted, and wakes those that it was a look-alike for.
func (tx *transaction) takeOver(d *reconcile.Draft, e *reconcile.StoredEntry) error {
	if e.Object.Amount != nil {
		doubting, err := tx.snapshot.InDoubt(e.Provider, *e.Object.Amount)
		if err != nil {
			return err
		}
		tx.extra.Wake.IDs = append(tx.extra.Wake.IDs, doubting...)
	}
	// Asking for the stand-in takes its lock even if there is none, so two operations cannot adopt one entry.
	standIn, err := tx.find(e.StandInID(tx.secret))
	if err != nil || !isStandIn(standIn) {
		return err
	}
	undos := make([]*reconcile.Draft, len(standIn.Op.Compensations))
	for i, c := range standIn.Op.Compensations {
		if undos[i], err = tx.open(c.ID); err != nil {
			return err
		}
	}
	reconcile.GiveUp(standIn, d, undos)
	for _, changed := range append([]*reconcile.Draft{standIn, d}, undos...) {
		reconcile.Conclude(changed)
	}
	return nil
}

func isStandIn(d *reconcile.Draft) bool { return d != nil && d.Op.Damage == nil && d.Op.StandIn != nil }

// standIn gives an entry that nothing explains to its stand-in, which it makes if a person must look.
func (tx *transaction) standIn(e *reconcile.StoredEntry, params jsontext.Value) error {
	d, err := tx.find(e.StandInID(tx.secret))
	switch {
	case err != nil:
		return err
	case isStandIn(d):
		reconcile.ShowAgain(d, e)
	case d != nil || !e.NeedsStandIn(tx.settings.Providers[e.Provider].Actions[e.Action].Books):
		return nil
	default:
		op, err := reconcile.NewStandIn(e, params, tx.secret, tx.settings)
		if err != nil {
			return err
		}
		world, err := tx.world(op)
		if err != nil {
			return err
		}
		d = reconcile.RecordStandIn(op, e, reconcile.NewSalt(), world)
		tx.drafts = append(tx.drafts, d)
	}
	e.StandIn = d.Op.ID
	reconcile.Conclude(d)
	return nil
}

// citeEntry checks the entry, if any, that a person wants to confirm an operation with.
func (tx *transaction) citeEntry(d *reconcile.Draft, ref string) error {
	if reconcile.IsEntryName(ref) {
		e, err := tx.entry(ref)
		if err != nil {
			return err
		}
		return reconcile.CiteEntry(d, e)
	}
	if ref == "" || !d.Contract.Books.Configured() || d.Owners[ref] != "" {
		return nil
	}
	waiting, err := tx.snapshot.WaitingEntries([]string{d.ObjectKey(ref), tx.secret.Digest(ref)})
	if at := slices.IndexFunc(waiting, d.CouldOwn); at >= 0 {
		return reconcile.CiteEntry(d, waiting[at])
	}
	return err
}
