// Package reconcile holds Reckon's model and its rules, as pure functions.
//
// There is one way through them. A command (command_*.go) appends facts to a
// Draft: attempts, evidence and decisions. Conclude (conclude.go) then derives the
// state (assess.go), the next attempt (next_attempt.go), the review (review.go)
// and the next check (next_check.go). Package service loads and saves around that.
package reconcile

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// State is what is known about an operation's effect.
type State string

const (
	// Waiting means nothing was sent. An attempt or a decision ends it.
	Waiting State = "waiting"
	// InFlight means an attempt is out. Its report or its deadline ends it.
	InFlight State = "in_flight"
	// Uncertain means the effect may exist. Only proof or a person ends it:
	// an empty lookup does not, as the request could still be on its way.
	Uncertain State = "uncertain"
	// Confirmed means it happened once. Later evidence can still change that.
	Confirmed State = "confirmed"
	// Rejected means it did not happen. A new attempt or a late commit ends it.
	Rejected State = "rejected"
	// Duplicated means it happened more than once. Compensation ends it.
	Duplicated State = "duplicated"
	// Compensated means it happened and all of it was undone.
	Compensated State = "compensated"
	// Abandoned means a person closed it without knowing. Its key stays blocked.
	Abandoned State = "abandoned"
)

// States lists every state, in the order an operation tends to meet them.
var States = []State{Waiting, InFlight, Uncertain, Confirmed, Rejected, Duplicated, Compensated, Abandoned}

// Settled reports whether the question "did it happen?" is closed for now.
func (s State) Settled() bool { return s != Waiting && s != InFlight && s != Uncertain }

// Stands reports whether at least one effect exists and was not undone.
func (s State) Stands() bool { return s == Confirmed || s == Duplicated }

// Intent is what was asked for. Under one key, equal intents are one operation.
type Intent struct {
	Action   string         `json:"action"`
	Provider string         `json:"provider"`
	Subject  string         `json:"subject,omitzero"`
	Params   jsontext.Value `json:"params,omitzero"`
	Amount   *Amount        `json:"amount,omitzero"`
}

// Authorization says on whose word an operation may be sent, and until when.
type Authorization struct {
	By        string    `json:"by,omitzero"`
	Reference string    `json:"reference,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// AgentsOwn is set when the request named nobody, so the agent's own authority applies.
	AgentsOwn bool `json:"standing,omitzero"`
	// RenewedBy names the person who last extended it.
	RenewedBy string `json:"renewed_by,omitzero"`
}

// Digests are keyed hashes of an operation's text. Lookups and the rules use
// them, so erasing the text frees no key and lifts no hold.
type Digests struct {
	Intent    string `json:"intent"`
	Subject   string `json:"subject,omitzero"`
	Reference string `json:"reference,omitzero"`
	Run       string `json:"run,omitzero"`
	// PastReferences authorised requests that were since replaced.
	PastReferences []string `json:"past_references,omitzero"`
}

// Operation is one authorised intent and everything known about it. Its JSON
// form is the stored record, which changes only together with an event.
type Operation struct {
	ID  string `json:"id"`
	Key string `json:"key,omitzero"`
	Intent
	Run           string        `json:"run,omitzero"`
	Agent         string        `json:"agent"`
	AfterTheFact  bool          `json:"after_the_fact,omitzero"`
	Authorization Authorization `json:"authorization"`
	// Revision counts how often a newly authorised request replaced the intent.
	Revision int     `json:"revision,omitzero"`
	Digests  Digests `json:"digests"`
	// Salt keeps the record's digest from confirming a guess once it is erased.
	Salt     string    `json:"salt,omitzero"`
	ErasedAt time.Time `json:"erased_at,omitzero"`
	// ErasedSeq numbers the event of the last erasure.
	ErasedSeq int `json:"erased_seq,omitzero"`

	State   State `json:"state"`
	Version int   `json:"version"`
	// Seq is the number of the operation's last event.
	Seq int `json:"seq"`

	CreatedAt time.Time `json:"created_at"`
	// UpdatedAt is the time of the last event.
	UpdatedAt time.Time `json:"updated_at"`
	// UncertainSince is when the present doubt began. A retry under the same key does not reset it.
	UncertainSince time.Time `json:"uncertain_since,omitzero"`
	// DoubtedAt is the last time it entered or left Uncertain; zero if never.
	DoubtedAt time.Time `json:"doubted_at,omitzero"`
	// EffectAt is when it was last found to have taken effect.
	EffectAt time.Time `json:"effect_at,omitzero"`
	// StoppedAt is set while only a person may have it sent again, because it was stopped at the provider or failed after it succeeded.
	StoppedAt time.Time `json:"stopped_at,omitzero"`
	// SentBy is a time by which its last attempt was recorded. It is kept only once it has been sent beside a rival, or has been uncertain.
	SentBy time.Time `json:"sent_by,omitzero"`
	// SettledAt is when it entered its present settled state.
	SettledAt time.Time `json:"settled_at,omitzero"`

	Attempts  []Attempt  `json:"attempts,omitzero"`
	Evidence  []Evidence `json:"evidence,omitzero"`
	Decisions []Decision `json:"decisions,omitzero"`
	Review    *Review    `json:"review,omitzero"`
	Proposal  *Decision  `json:"proposal,omitzero"`
	// Alarms are contradictions that no person has answered yet.
	Alarms []Reason `json:"alarms,omitzero"`

	// ProviderRefs are the objects that are its own and did not fail, live ones first.
	ProviderRefs []string `json:"provider_refs,omitzero"`
	// ResultFrom numbers the evidence whose body is the result.
	ResultFrom int `json:"result_from,omitzero"`
	// Accepted is how many effects a person accepted as they stand.
	Accepted int `json:"accepted,omitzero"`

	// Unproven is set while it is rejected on a person's word alone, or against its sender's later word.
	Unproven bool `json:"unproven,omitzero"`
	// StillWanted is set from the first doubt or hold until the work is done or called off, so that it is not forgotten.
	StillWanted bool `json:"owed,omitzero"`
	// Held is why an agent that asked for an attempt was last turned away.
	Held Reason `json:"held,omitzero"`
	// ConflictingRivals are the rivals that stand in its way, or may have done the same.
	ConflictingRivals []string `json:"holders,omitzero"`
	// Released are the rivals that a person declared separate.
	Released []string `json:"released,omitzero"`
	// ReleasedUpTo extends that to the rivals last sent by this time, where too many were unresolved to name them all.
	ReleasedUpTo time.Time `json:"released_up_to,omitzero"`
	// Separate are the references of the look-alikes that a person declared separate.
	Separate []string `json:"separate,omitzero"`
	// LimitLifted is set once a person let it exceed agent_limit, or let an agent's compensation go ahead.
	LimitLifted bool `json:"cleared,omitzero"`
	// OverBudget lists the budgets that it would have exceeded, until a person releases it and sets BudgetLifted.
	OverBudget   []Budget `json:"over_budget,omitzero"`
	BudgetLifted bool     `json:"budget_lifted,omitzero"`
	// LastChange is the digest of the last changed request, so that a loop records it once.
	LastChange string `json:"refused,omitzero"`
	// ChangesRefused and ChangesReported count the changed requests on its timeline.
	ChangesRefused  int `json:"changes_refused,omitzero"`
	ChangesReported int `json:"changes_reported,omitzero"`
	// LastNote is the digest of the last note's form, so that sending it twice adds one.
	LastNote string `json:"last_note,omitzero"`

	// Gateway is set if a caller of the gateway made it, so that Reckon is its sender.
	Gateway *Forwarded `json:"gateway,omitzero"`

	Compensates   *Target        `json:"compensates,omitzero"`
	Compensations []Compensation `json:"compensations,omitzero"`

	// StandIn is set if it is no real operation, but stands for an entry that nothing explains.
	StandIn *StandIn `json:"stand_in,omitzero"`

	// ClosedAsDamagedAt is when an admin replaced its damaged row.
	ClosedAsDamagedAt time.Time `json:"closed_as_damaged_at,omitzero"`

	Schedule Schedule `json:"-"`
	// Damage is set by the store on a row that does not match the audit log.
	Damage *Damage `json:"-"`
	// Abridged is set on a copy that Abridge made.
	Abridged bool `json:"-"`
}

// Schedule is the part of an operation that changes without an event: what is due
// next, and counts of checks that found nothing new. The fields that its JSON leaves out have columns of their own.
type Schedule struct {
	Next   Next   `json:"-"`
	Reason Reason `json:"-"`
	// WakeAt is when time alone next changes the answer or the review.
	WakeAt time.Time `json:"-"`
	// AvailableSince is when the attempt that no agent has collected became available.
	AvailableSince time.Time `json:"available_since,omitzero"`

	CheckAt time.Time `json:"-"`
	// Recheck asks for a check at once, outside the schedule.
	Recheck bool `json:"recheck,omitzero"`
	// Checks counts checks since the last attempt; it picks the gap from check_after.
	Checks int `json:"checks,omitzero"`
	// CheckedAt is when the last check began; ReadAt, the last one that had no problem.
	CheckedAt time.Time `json:"checked_at,omitzero"`
	ReadAt    time.Time `json:"read_at,omitzero"`
	// Problem is why the last check was inconclusive, if it was.
	Problem string `json:"problem,omitzero"`
	// QuietUntil is the end of a Retry-After that the provider's lookup asked for.
	QuietUntil time.Time `json:"quiet_until,omitzero"`
	// RefusedRequests counts every changed request that was refused, also those that are not on the timeline.
	RefusedRequests int `json:"refused_requests,omitzero"`
	// GivenAt is when a caller of the gateway was first given the result.
	GivenAt time.Time `json:"given_at,omitzero"`
	// Forwarded numbers the last attempt that its own agent sent through the gateway.
	Forwarded int `json:"forwarded,omitzero"`
	// Repeats counts the observations that equal earlier evidence, by the number of that evidence.
	Repeats map[int]Repeat `json:"repeats,omitzero"`
}

// Repeat counts how often a piece of evidence was observed again.
type Repeat struct {
	Count  int       `json:"count"`
	LastAt time.Time `json:"last_at"`
}

// Result is what the provider answered, or nil while nothing took effect.
func (op *Operation) Result() jsontext.Value {
	if op.ResultFrom == 0 || op.Damage != nil {
		return nil
	}
	return op.Evidence[op.ResultFrom-1].Body
}

// Seen says how many times a piece of evidence was observed, and when last.
func (op *Operation) Seen(e Evidence) (int, time.Time) {
	if r, ok := op.Schedule.Repeats[e.Number]; ok {
		return r.Count + 1, r.LastAt
	}
	return 1, e.At
}

// LastAttempt returns the newest attempt, or nil when nothing was sent.
func (op *Operation) LastAttempt() *Attempt {
	if len(op.Attempts) == 0 {
		return nil
	}
	return &op.Attempts[len(op.Attempts)-1]
}

// Open reports whether the operation still expects something of an agent, a
// provider or a person.
func (op *Operation) Open() bool {
	return !op.State.Settled() || op.Review != nil || op.Proposal != nil || op.StillWanted || op.Damage != nil
}

// Wakeable reports whether a rival, a pause or a new configuration can change the operation's answer or review.
func (op *Operation) Wakeable() bool {
	return op.Open() || op.Schedule.Next == Begin || op.Schedule.Next == Wait && op.Schedule.Reason != ReasonAuthorizationExpired
}

// Since is the earliest time at which the provider could have made its object,
// with a margin for clocks that disagree. Lookups by time start here.
func (op *Operation) Since() time.Time {
	const skew, unstated = 5 * time.Minute, 24 * time.Hour
	since := op.CreatedAt.Add(-skew)
	for _, a := range op.Attempts {
		margin := skew
		if a.TimeUnstated {
			margin = unstated
		}
		if t := a.At.Add(-margin); t.Before(since) {
			since = t
		}
	}
	return since
}
