package reconcile

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// EventType names what happened.
type EventType string

// Events on an operation's stream, which is named by its id.
const (
	EventRecorded          EventType = "operation.recorded"
	EventReplaced          EventType = "operation.replaced"
	EventChangeRefused     EventType = "operation.change_refused"
	EventChangeReported    EventType = "operation.change_reported"
	EventHeld              EventType = "operation.held"
	EventRivalsChanged     EventType = "operation.rivals_changed"
	EventStateChanged      EventType = "operation.state_changed"
	EventContradicted      EventType = "operation.contradicted"
	EventUpdated           EventType = "operation.updated"
	EventErased            EventType = "operation.erased"
	EventClosedAsDamaged   EventType = "operation.closed_as_damaged"
	EventAdopted           EventType = "operation.claimed"
	EventAttemptGranted    EventType = "attempt.granted"
	EventAttemptRecorded   EventType = "attempt.recorded"
	EventAttemptReported   EventType = "attempt.reported"
	EventEvidence          EventType = "evidence.recorded"
	EventDecided           EventType = "decision.made"
	EventProposed          EventType = "proposal.made"
	EventProposalWithdrawn EventType = "proposal.withdrawn"
	EventProposalVoided    EventType = "proposal.voided"
	EventCompensation      EventType = "compensation.changed"
	EventUndoVerified      EventType = "compensation.verified"
	EventReviewOpened      EventType = "review.opened"
	EventReviewChanged     EventType = "review.changed"
	EventReviewAssigned    EventType = "review.assigned"
	EventReviewSnoozed     EventType = "review.snoozed"
	EventReviewWoke        EventType = "review.woke"
	EventReviewOverdue     EventType = "review.overdue"
	EventReviewClosed      EventType = "review.closed"
	EventNote              EventType = "note.added"
)

// Events on the system's stream.
const (
	EventPaused            EventType = "provider.paused"
	EventResumed           EventType = "provider.resumed"
	EventContractBroken    EventType = "contract.broken"
	EventContractCleared   EventType = "contract.cleared"
	EventConfigChanged     EventType = "config.changed"
	EventDamageFound       EventType = "damage.found"
	EventStatementImported EventType = "statement.imported"
	EventStatementOverdue  EventType = "statement.overdue"
	EventSweepFailing      EventType = "sweep.failing"
	EventLogStarted        EventType = "log.started"
)

// SystemStream holds the events that belong to no operation.
const SystemStream = "system"

// Event is one entry of the audit trail.
type Event struct {
	Stream string
	// Seq numbers it within its stream, from 1. The store numbers events that
	// belong to no operation.
	Seq     int
	Type    EventType
	At      time.Time
	Actor   Actor
	Facts   Facts
	Payload Payload

	// Position is its place in the feed, from 1. The store gives it as the event commits.
	Position int64
	// Erased is set on a stored event whose payload was removed.
	Erased bool
	// Damaged is set on a stored event that is not as it was written. It holds what can still be read.
	Damaged bool
}

// Facts is the part of an event that is never erased: states, bases and ids.
type Facts struct {
	Action   string       `json:"action,omitzero"`
	Provider string       `json:"provider,omitzero"`
	From     State        `json:"from,omitzero"`
	State    State        `json:"state,omitzero"`
	Version  int          `json:"version,omitzero"`
	Attempt  int          `json:"attempt,omitzero"`
	Basis    Basis        `json:"basis,omitzero"`
	Outcome  Outcome      `json:"outcome,omitzero"`
	Evidence int          `json:"evidence,omitzero"`
	Source   Source       `json:"source,omitzero"`
	Finding  Finding      `json:"finding,omitzero"`
	Match    Match        `json:"match,omitzero"`
	Decision DecisionKind `json:"decision,omitzero"`
	Progress Progress     `json:"progress,omitzero"`
	Reason   Reason       `json:"reason,omitzero"`
	Until    time.Time    `json:"until,omitzero"`
	// AllowRetry and Override are those of a decision or a proposal.
	AllowRetry bool `json:"allow_retry,omitzero"`
	Override   bool `json:"override,omitzero"`
	// Related holds the ids of other things involved: rivals, a compensation, an account.
	Related []string `json:"related,omitzero"`
	Role    Role     `json:"role,omitzero"`
	// Teams are those of the account that the event is about.
	Teams []Team `json:"teams,omitempty"`
	// Digest identifies something kept elsewhere, such as a configuration file.
	Digest string `json:"digest,omitzero"`
	// Size counts the events that a new audit log takes over from the old one, or a statement's entries.
	Size int64 `json:"size,omitzero"`
	// Record is the SHA-256 of the operation's stored record. The store sets it
	// on the last event of each change.
	Record string `json:"record,omitzero"`
}

// Payload is the part of an event that can be personal, and so can be erased.
type Payload struct {
	// Actor is the actor's name.
	Actor         string         `json:"actor,omitzero"`
	Key           string         `json:"key,omitzero"`
	Intent        *Intent        `json:"intent,omitzero"`
	Authorization *Authorization `json:"authorization,omitzero"`
	// Fields names what differed from the recorded intent.
	Fields   []string  `json:"fields,omitzero"`
	Attempt  *Attempt  `json:"attempt,omitzero"`
	Evidence *Evidence `json:"evidence,omitzero"`
	Decision *Decision `json:"decision,omitzero"`
	// Name is a review's owner, or the account that the event is about.
	Name string `json:"name,omitzero"`
	// Text is a note or a stated reason.
	Text string `json:"text,omitzero"`
	// Record is a damaged row as it was found, cut to MaxTextBytes.
	Record string `json:"record,omitzero"`
}

// Leaf is what the audit log hashes for one event.
type Leaf struct {
	V             int       `json:"v"`
	Stream        string    `json:"stream"`
	Seq           int       `json:"seq"`
	Type          EventType `json:"type"`
	At            time.Time `json:"at"`
	ActorID       string    `json:"actor_id"`
	Facts         Facts     `json:"facts"`
	PayloadDigest string    `json:"payload_digest"`
}

// leafVersion is the format of the leaves that this release writes.
const leafVersion = 1

// Entry is an event as stored: the exact bytes that are hashed. Erasure empties
// Salt and Payload.
type Entry struct {
	Leaf    jsontext.Value
	Salt    string
	Payload jsontext.Value
}

// NewSalt returns 128 random bits as text.
func NewSalt() string {
	random := make([]byte, 16)
	_, _ = rand.Read(random) // never fails
	return base64.RawURLEncoding.EncodeToString(random)
}

// PayloadDigest binds a payload to its leaf. Without the salt it reveals nothing.
func PayloadDigest(salt string, payload []byte) string {
	hash := sha256.New()
	hash.Write([]byte(salt))
	hash.Write(payload)
	return hex.EncodeToString(hash.Sum(make([]byte, 0, sha256.Size)))
}

// RecordDigest binds an operation's stored record to its last event.
func RecordDigest(record []byte) string { return PayloadDigest("", record) }

// Encode turns the event into its stored form, under a fresh salt.
func (e Event) Encode() (Entry, error) {
	e.Payload.Actor = e.Actor.Name
	payload, err := json.Marshal(&e.Payload)
	if err != nil {
		return Entry{}, fmt.Errorf("encode %s payload: %w", e.Type, err)
	}
	salt := NewSalt()
	leaf, err := json.Marshal(&Leaf{
		V: leafVersion, Stream: e.Stream, Seq: e.Seq, Type: e.Type, At: e.At.UTC(),
		ActorID: e.Actor.ID, Facts: e.Facts, PayloadDigest: PayloadDigest(salt, payload),
	})
	if err != nil {
		return Entry{}, fmt.Errorf("encode %s leaf: %w", e.Type, err)
	}
	return Entry{Leaf: leaf, Salt: salt, Payload: payload}, nil
}

// Decode reads a stored event back.
func (e Entry) Decode() (Event, error) {
	var leaf Leaf
	if err := json.Unmarshal(e.Leaf, &leaf); err != nil {
		return Event{}, fmt.Errorf("decode leaf: %w", err)
	}
	event := Event{
		Stream: leaf.Stream, Seq: leaf.Seq, Type: leaf.Type, At: leaf.At,
		Actor: Actor{ID: leaf.ActorID}, Facts: leaf.Facts, Erased: len(e.Payload) == 0,
	}
	if event.Erased {
		return event, nil
	}
	if err := json.Unmarshal(e.Payload, &event.Payload); err != nil {
		return Event{}, fmt.Errorf("decode payload of %s event %d: %w", leaf.Stream, leaf.Seq, err)
	}
	event.Actor.Name = event.Payload.Actor
	return event, nil
}
