package service

import (
	"cmp"
	"slices"
	"time"

	"github.com/reckon/reckon/reconcile"
)

// transaction loads what the rules need to see, and gathers what they changed:
// in one operation, and in its parent or a new compensation.
type transaction struct {
	*configuration
	snapshot Snapshot
	secret   reconcile.Secret
	actor    reconcile.Actor
	sight    reconcile.Sight
	controls reconcile.Controls
	drafts   []*reconcile.Draft
	// entries holds the entries of the books that it has read, by name.
	entries map[string]*reconcile.StoredEntry
	// extra holds the changes that belong to no operation's record.
	extra Change
}

func (s *Service) begin(snapshot Snapshot, actor reconcile.Actor) (*transaction, error) {
	controls, err := snapshot.Controls()
	config := s.config.Load()
	return &transaction{configuration: config, snapshot: snapshot, secret: s.store.Secret(), actor: actor, sight: config.teams.SightOf(actor), controls: controls}, err
}

func notFound(id string) error {
	return reconcile.Errorf(reconcile.NotFound, "not_found", "There is no operation %q.", id)
}

// open loads an operation that must exist.
func (tx *transaction) open(id string) (*reconcile.Draft, error) {
	d, err := tx.find(id)
	if err == nil && d == nil {
		return nil, notFound(id)
	}
	return d, err
}

// find loads an operation. It returns nil if there is none, or if it is another team's.
func (tx *transaction) find(id string) (*reconcile.Draft, error) {
	d, err := tx.load(id)
	if d != nil && !tx.sight.Sees(d.Op.Provider) {
		return nil, err
	}
	return d, err
}

// parent loads the operation that a compensation undoes. The rules need it, whoever may see it.
func (tx *transaction) parent(id string) (*reconcile.Draft, error) {
	d, err := tx.load(id)
	if err == nil && d == nil {
		return nil, notFound(id)
	}
	return d, err
}

// load loads any team's operation, or returns nil.
func (tx *transaction) load(id string) (*reconcile.Draft, error) {
	for _, d := range tx.drafts {
		if d.Op.ID == id {
			return d, nil
		}
	}
	op, err := tx.snapshot.Operation(id)
	if err != nil || op == nil {
		return nil, err
	}
	world, err := tx.world(op)
	if err != nil {
		return nil, err
	}
	d := reconcile.Open(op, world, tx.actor)
	tx.drafts = append(tx.drafts, d)
	return d, nil
}

// record starts the operation that a request states. target is set for a compensation.
func (tx *transaction) record(r *reconcile.Request, target *reconcile.Target) (*reconcile.Draft, error) {
	op, world, err := tx.prepare(r, target)
	if err != nil {
		return nil, err
	}
	d := reconcile.Record(op, r.Authorization, reconcile.NewSalt(), world, tx.actor)
	tx.drafts = append(tx.drafts, d)
	return d, nil
}

func (tx *transaction) prepare(r *reconcile.Request, target *reconcile.Target) (*reconcile.Operation, reconcile.World, error) {
	op, err := reconcile.NewOperation(r, target, tx.secret, tx.settings)
	if err := cmp.Or(tx.sight.MustReach(r.Provider), err); err != nil {
		return nil, reconcile.World{}, err
	}
	world, err := tx.world(op)
	return op, world, err
}

// world loads everything besides the operation that the rules look at.
func (tx *transaction) world(op *reconcile.Operation) (w reconcile.World, err error) {
	w = reconcile.World{
		Now: tx.snapshot.Now(), Secret: tx.secret, Controls: tx.controls, Contract: tx.settings.Contract(op), Policy: tx.settings.Policy(op),
		History: tx.history, Gateway: tx.settings.Providers[op.Provider].Gateway, Owners: map[string]string{}, Link: func(string) string { return "" },
	}
	if objects := tx.objects(op); objects != nil {
		w.Scope = objects.Scope(op)
		w.Link = func(ref string) string { return objects.Link(op, ref) }
	}
	if op.Damage != nil {
		return w, nil // nothing is loaded on the word of a damaged row
	}
	if w.Contract.Books.Statement != "" {
		if w.Statements, err = tx.snapshot.Statements(op.Provider, op.Action); err != nil {
			return w, err
		}
	}
	if op.Compensates != nil {
		parent, err := tx.parent(op.Compensates.ID)
		if err != nil {
			return w, err
		}
		w.Parent = parent.Op
	}
	w.Rivals, err = reconcile.FindRivals(op, tx.snapshot.Rivals)
	return w, err
}

// objects returns what reads the objects of the operation's provider, or nil.
func (tx *transaction) objects(op *reconcile.Operation) ObjectReader {
	return tx.connectors[op.Provider]
}

// loadOwner tells the rules which operation owns a reference that a command names.
func (tx *transaction) loadOwner(d *reconcile.Draft, ref string) (err error) {
	if ref == "" || d.Owners[ref] != "" {
		return nil
	}
	if reconcile.IsEntryName(ref) {
		e, err := tx.entry(ref)
		if e != nil {
			d.Owners[ref] = e.Operation
		}
		return err
	}
	key := d.ObjectKey(ref)
	for _, other := range tx.drafts {
		if slices.ContainsFunc(other.Owned, func(o reconcile.Ownership) bool { return o.Object == key }) {
			d.Owners[ref] = other.Op.ID
			return nil
		}
	}
	d.Owners[ref], err = tx.snapshot.Owner(key, tx.secret.Digest(ref))
	return err
}

// observe gives an operation the objects that a provider showed, by a poll, a webhook or its books.
func (tx *transaction) observe(d *reconcile.Draft, source reconcile.Source, lookup reconcile.Lookup) error {
	for _, o := range lookup.Objects {
		if d.Op.Match(o) == "" {
			continue
		}
		if err := tx.loadOwner(d, o.Ref); err != nil {
			return err
		}
	}
	if flag := reconcile.Observe(d, source, lookup); flag != nil {
		tx.extra.Set, tx.extra.Wake.Provider = append(tx.extra.Set, *flag), flag.Provider
		tx.extra.Events = append(tx.extra.Events, flag.Event(reconcile.EventContractBroken, reconcile.System))
	}
	return nil
}

// conclude draws the conclusions for an operation, and for its parent if it is a
// compensation. timeout is that of the attempt that was asked for, if one was.
func (tx *transaction) conclude(d *reconcile.Draft, timeout time.Duration) (reconcile.Answer, error) {
	if err := tx.collect(d); err != nil {
		return reconcile.Answer{}, err
	}
	next := reconcile.ConcludeFor(d, timeout)
	if d.Parent != nil && d.Parent.Damage == nil {
		parent, err := tx.parent(d.Parent.ID)
		if err != nil {
			return reconcile.Answer{}, err
		}
		reconcile.FollowUndo(parent, d)
		reconcile.Conclude(parent)
	}
	return reconcile.NewAnswer(d.Op, next, d.Now), nil
}

// change is what the store must write. It never adds an event to a damaged operation.
func (tx *transaction) change() (Change, error) {
	c := tx.extra
	c.Events = nil
	for _, d := range tx.drafts {
		if d.Op.Damage != nil && len(d.Events) > 0 {
			return Change{}, reconcile.ErrDamaged(d.Op.ID)
		}
		if found := d.DamageFound(); found != nil {
			tx.extra.Events = append(tx.extra.Events, *found)
		}
		if !d.Changed() && c.Checked == nil {
			continue
		}
		c.Operations, c.Events, c.Owned = append(c.Operations, d.Op), append(c.Events, d.Events...), append(c.Owned, d.Owned...)
		c.Disowned = append(c.Disowned, d.Disowned...)
		ended, begun := d.BudgetChanges()
		c.UsesEnded, c.UsesBegun = append(c.UsesEnded, ended...), append(c.UsesBegun, begun...)
		groups, ids := d.Affected()
		c.Wake.RivalGroups, c.Wake.IDs = append(c.Wake.RivalGroups, groups...), append(c.Wake.IDs, ids...)
		if group := d.Resolved(); group != "" {
			c.Wake.Resolved = append(c.Wake.Resolved, group)
		}
	}
	c.Events = append(c.Events, tx.extra.Events...)
	slices.Sort(c.Wake.RivalGroups)
	c.Wake.RivalGroups = slices.Compact(c.Wake.RivalGroups)
	return c, nil
}
