package reconcile

import (
	"maps"
	"reflect"
	"slices"
	"time"
)

// World is everything besides the operation that a rule may look at.
type World struct {
	Now      time.Time
	Secret   Secret
	Contract Contract
	// History says what the contracts guaranteed earlier.
	History  ContractHistory
	Policy   Policy
	Gateway  GatewayTerms
	Controls Controls
	// Rivals are as FindRivals returns them, the unresolved ones first.
	Rivals []Rival
	// Statements is what the action's statements cover.
	Statements Coverage
	// Parent is the operation that a compensation undoes.
	Parent *Operation
	// Scope is what the operation's provider references are unique within, such as a repository.
	Scope string
	// Owners maps the provider references in a command to the operations that own them.
	Owners map[string]string
	// Link returns the address of a provider's object, or "".
	Link func(ref string) string
}

// flagged reports whether the provider has broken its bounds for this action, so that absence proves nothing.
func (w *World) flagged(op *Operation) bool { return w.Controls.Flag(op.Provider, op.Action) != nil }

// escalated reports whether escalate_after has passed since a time. It is false for the zero time.
func (w *World) escalated(since time.Time) bool {
	return !since.IsZero() && !w.Now.Before(since.Add(w.Policy.EscalateAfter.Std()))
}

// Draft is an operation that is being changed. Commands append facts to it,
// Conclude draws the conclusions, and the service stores it with its new events.
type Draft struct {
	World
	Op *Operation
	// Actor gives the commands.
	Actor Actor
	// Events explain every change since the operation was loaded.
	Events []Event
	// Owned lists the provider's objects that became the operation's own, and Disowned those that no longer are.
	Owned, Disowned []Ownership

	// loaded is the operation as it was stored. It is a shallow copy, so its slices may change with Op's.
	loaded Operation
	// loadedUses is what budgets counted of it then.
	loadedUses []BudgetUse
	// before is the assessment at the last Conclude, and concluded counts the events up to then.
	before    Assessment
	concluded int
	// cited is the reference of a free entry that the command names.
	cited string
}

// Ownership gives one provider object to one operation.
type Ownership struct {
	// Object is the Secret.ObjectKey, and Ref the digest of the reference alone, for search.
	Object, Ref, Operation string
}

// Open starts a draft. If time or a rival has changed the operation, that is concluded first,
// so that a command meets the operation as it really stands.
func Open(op *Operation, world World, actor Actor) *Draft {
	d := newDraft(op, world, actor)
	wake, hasRivals := op.Schedule.WakeAt, len(world.Rivals)+len(op.ConflictingRivals) > 0
	if op.Damage != nil || d.before.State != op.State || !wake.IsZero() && !wake.After(d.Now) || hasRivals && op.Wakeable() {
		Conclude(d)
	}
	return d
}

func newDraft(op *Operation, world World, actor Actor) *Draft {
	d := &Draft{World: world, Op: op, Actor: actor, loaded: *op}
	d.loadedUses = op.BudgetUses(world.Policy, world.Secret)
	d.loaded.Schedule.Repeats = maps.Clone(op.Schedule.Repeats)
	if op.Damage == nil {
		d.before = *d.assess()
	}
	return d
}

// Changed reports whether there is anything to store.
func (d *Draft) Changed() bool {
	return len(d.Events) > 0 || !reflect.DeepEqual(d.loaded.Schedule, d.Op.Schedule)
}

// Affected names the other operations whose answer may have changed with this
// one: its rivals, by their group, and its compensations, by id.
func (d *Draft) Affected() (rivalGroups, ids []string) {
	was, op := &d.loaded, d.Op
	if !reflect.DeepEqual(was.AsRival(), op.AsRival()) || was.RivalGroup() != op.RivalGroup() {
		rivalGroups = []string{op.RivalGroup(), was.RivalGroup()}
	}
	if was.Version != op.Version {
		for _, child := range op.Compensations {
			ids = append(ids, child.ID)
		}
	}
	return slices.DeleteFunc(rivalGroups, func(group string) bool { return group == "" }), ids
}

// ObjectKey names one of the provider's objects across all operations.
func (d *Draft) ObjectKey(ref string) string {
	return d.Secret.ObjectKey(d.Op.Provider, d.Op.Action, d.Scope, ref)
}

func (d *Draft) assess() *Assessment { return Assess(d.Op, d.Now, d.flagged(d.Op)) }

// emit adds an event in the name of whoever gave the command.
func (d *Draft) emit(kind EventType, facts Facts, payload Payload) {
	op := d.Op
	op.Seq++
	op.UpdatedAt = d.Now
	facts.Action, facts.Provider = op.Action, op.Provider
	d.Events = append(d.Events, Event{Stream: op.ID, Seq: op.Seq, Type: kind, At: d.Now, Actor: d.Actor, Facts: facts, Payload: payload})
}

// emitOwn adds an event in Reckon's name, for something that the rules decided.
func (d *Draft) emitOwn(kind EventType, facts Facts, payload Payload) {
	d.emit(kind, facts, payload)
	d.Events[len(d.Events)-1].Actor = System
}

// happened reports whether an event of one of these kinds was added since the last Conclude.
func (d *Draft) happened(kinds ...EventType) bool {
	return slices.ContainsFunc(d.Events[d.concluded:], func(e Event) bool { return slices.Contains(kinds, e.Type) })
}

// justReported returns the report that an attempt got since the last Conclude, or nil.
func (d *Draft) justReported() *Report {
	for _, e := range d.Events[d.concluded:] {
		if e.Facts.Outcome != "" {
			return d.Op.Attempts[e.Facts.Attempt-1].Report
		}
	}
	return nil
}

// addEvidence numbers an observation and appends it. An erased operation takes no new text.
func (d *Draft) addEvidence(kind EventType, e Evidence) {
	op := d.Op
	e.Number, e.At = len(op.Evidence)+1, d.Now
	if op.Erased() {
		e.Body, e.Detail, e.Link = nil, "", ""
	}
	op.Evidence = append(op.Evidence, e)
	facts := Facts{Evidence: e.Number, Source: e.Source, Finding: e.Finding, Match: e.Match, Attempt: e.Attempt}
	if e.Attempt > 0 && !e.Claim {
		facts.Outcome = op.Attempts[e.Attempt-1].Report.Outcome
	}
	d.emit(kind, facts, Payload{Evidence: &e})
}

// ownedByOther reports whether a reference in the command belongs to another operation.
func (d *Draft) ownedByOther(ref string) bool { return d.Owners[ref] != "" && d.Owners[ref] != d.Op.ID }

// own makes a provider's object the operation's own. A compensation that changes
// its parent's object leaves that object to the parent, and a stand-in owns nothing.
func (d *Draft) own(ref string) {
	if t := d.Op.Compensates; d.Owners[ref] != "" || t != nil && t.ProviderRef == ref || d.Op.StandIn != nil {
		return
	}
	if d.Owners[ref] = d.Op.ID; IsEntryName(ref) {
		return // the entry itself names its owner
	}
	d.Owned = append(d.Owned, Ownership{Object: d.ObjectKey(ref), Ref: d.Secret.Digest(ref), Operation: d.Op.ID})
}
