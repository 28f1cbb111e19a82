package reconcile

// This file holds the identity rules: one key is one intent.

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// maxNamedFields bounds how many differing fields a refusal names.
	maxNamedFields = 20
	// MaxChangeEvents bounds the refused changes on one timeline, and likewise the reported ones.
	MaxChangeEvents = 10
)

// NewOperation returns the operation that a request states, before it is recorded.
// target is set for a compensation.
func NewOperation(r *Request, target *Target, secret Secret, settings *Settings) (*Operation, error) {
	if strings.HasPrefix(r.Key, reservedPrefix) && (target == nil || target.Asked) && r.Gateway == nil {
		return nil, FieldError("key", "Keys that begin with %q are reserved for Reckon's own operations.", reservedPrefix)
	}
	op := &Operation{
		ID: secret.OperationID(r.Key), Key: r.Key, Intent: r.Intent, Run: r.Run, Gateway: r.Gateway,
		Compensates: target, LimitLifted: target != nil && !target.Asked,
	}
	var err error
	op.Digests, err = r.digests(secret, settings.Policy(op))
	return op, err
}

// Record starts the draft of a new operation. salt is random text.
func Record(op *Operation, authorization Authorization, salt string, world World, actor Actor) *Draft {
	d := newDraft(op, world, actor)
	op.Agent, op.State, op.CreatedAt, op.Salt = actor.Name, Waiting, d.Now, salt
	authorize(d, authorization, EventRecorded, nil)
	if d.Parent != nil && d.Parent.noteOf(op.ID).Extra {
		raiseAlarm(d, ReasonExtraSend, d.Parent.ID)
	}
	return d
}

// authorize records on whose word the operation's present intent may be sent.
func authorize(d *Draft, stated Authorization, kind EventType, changedFields []string) {
	op := d.Op
	op.Authorization = Authorization{
		By: cmp.Or(stated.By, d.Actor.Name), Reference: stated.Reference, ExpiresAt: stated.ExpiresAt, AgentsOwn: stated.By == "",
	}
	if op.Authorization.ExpiresAt.IsZero() {
		op.Authorization.ExpiresAt = d.Now.Add(d.Policy.AuthorizationTTL.Std())
	}
	facts := Facts{Until: op.Authorization.ExpiresAt}
	if op.Compensates != nil {
		facts.Related = []string{op.Compensates.ID}
	}
	d.emit(kind, facts, Payload{Key: op.Key, Intent: new(op.Intent), Authorization: new(op.Authorization), Fields: changedFields})
}

// digests derives what the store looks a request up by.
func (r *Request) digests(secret Secret, policy Policy) (Digests, error) {
	params, err := parseParams(r.Params, policy.IgnoreParams)
	if err != nil {
		return Digests{}, err
	}
	return Digests{
		Intent:    secret.digest("intent", r.Action, r.Provider, r.Subject, amountForm(r.Amount), string(appendCanonical(nil, params))),
		Subject:   secret.Digest(r.Subject),
		Reference: secret.Digest(r.Authorization.Reference),
		Run:       secret.Digest(r.Run),
	}, nil
}

func amountForm(amount *Amount) string {
	if amount == nil {
		return ""
	}
	return reduceNumber(amount.Number) + " " + amount.Currency
}

// Difference is how a request departs from the operation that its key names.
type Difference struct {
	fields  []string
	digests Digests
}

// Compare returns how a request differs from the recorded operation, or nil if it is the same intent.
func Compare(d *Draft, r *Request) (*Difference, error) {
	digests, err := r.digests(d.Secret, d.Policy)
	if err != nil {
		return nil, err
	}
	fields, err := differingFields(d.Op, r, digests, d.Policy)
	if len(fields) == 0 {
		return nil, err
	}
	return &Difference{fields[:min(len(fields), maxNamedFields)], digests}, nil
}

func differingFields(op *Operation, r *Request, digests Digests, policy Policy) (fields []string, _ error) {
	differ := func(field, recorded, asked string) {
		if recorded != asked {
			fields = append(fields, field)
		}
	}
	if r.Compensates != "" {
		target := cmp.Or(op.Compensates, &Target{})
		differ("compensates", target.ID, r.Compensates)
		differ("compensates_ref", target.ProviderRef, cmp.Or(r.CompensatesRef, target.ProviderRef))
	}
	if op.Digests.Intent == digests.Intent {
		return fields, nil
	}
	differ("action", op.Action, r.Action)
	differ("provider", op.Provider, r.Provider)
	differ("subject", op.Digests.Subject, digests.Subject)
	differ("amount", amountForm(op.Amount), amountForm(r.Amount))
	if op.Erased() {
		if len(fields) == 0 {
			fields = []string{"params"} // only their digest is left
		}
		return fields, nil
	}
	// The digests also differ when ignore_params has changed, so compare the text.
	recorded, err := parseParams(op.Params, policy.IgnoreParams)
	if err != nil {
		return nil, err
	}
	asked, err := parseParams(r.Params, policy.IgnoreParams)
	if err != nil {
		return nil, err
	}
	return append(fields, differingPaths("params", recorded, asked)...), nil
}

// Replaceable reports whether a changed request may take the recorded one's place:
// nothing sent so far had an effect, and somebody authorised it anew.
func Replaceable(d *Draft, r *Request, change *Difference) bool {
	op, a, reference := d.Op, d.assess(), change.digests.Reference
	authorisedAnew := reference != "" && reference != op.Digests.Reference && !slices.Contains(op.Digests.PastReferences, reference)
	return authorisedAnew && (a.State == Waiting || a.State == Rejected) && a.noAttemptHadEffect() &&
		r.Compensates == "" && op.Compensates == nil && op.Gateway == nil && !op.Erased() && op.Revision < maxAttempts
}

// Replace gives the operation the intent of its replacement, which may fall under
// another policy, contract and set of rivals, and so brings its own world.
func Replace(d *Draft, replacement *Operation, authorization Authorization, change *Difference, world World) {
	op, old := d.Op, d.Op.Digests
	d.World, op.Intent, op.Digests = world, replacement.Intent, replacement.Digests
	op.Digests.Run, op.Digests.PastReferences = old.Run, old.PastReferences
	if old.Reference != "" {
		op.Digests.PastReferences = append(old.PastReferences, old.Reference)
	}
	op.Revision++
	op.ChangesRefused, op.ChangesReported, op.OverBudget, op.BudgetLifted = 0, 0, nil, false
	op.LimitLifted, op.Released, op.ReleasedUpTo, op.Held, op.LastChange = false, nil, zeroTime, "", ""
	authorize(d, authorization, EventReplaced, change.fields)
}

// RefuseChange puts a changed request on the timeline, and returns the refusal for its sender.
func RefuseChange(d *Draft, r *Request, change *Difference) error {
	d.Op.Schedule.RefusedRequests++
	noteChange(d, EventChangeRefused, &d.Op.ChangesRefused, r, change)
	return withFields(Errorf(Invalid, "changed_request",
		"This key already names an operation that differs in %s. Nothing was sent for this request. "+
			"The recorded operation is %s; tell the user about the difference.",
		strings.Join(change.fields, ", "), d.Op.State), change.fields...)
}

// noteChange records a changed request, unless it is the last one over again or
// count has reached its bound. It reports whether it did.
func noteChange(d *Draft, kind EventType, count *int, r *Request, change *Difference) bool {
	seen := d.Secret.digest("change", string(kind), change.digests.Intent)
	if d.Op.LastChange == seen || *count >= MaxChangeEvents {
		return false
	}
	*count++
	d.Op.LastChange = seen
	payload := Payload{Fields: change.fields}
	if !d.Op.Erased() {
		payload.Intent = new(r.Intent)
	}
	d.emit(kind, Facts{}, payload)
	return true
}
