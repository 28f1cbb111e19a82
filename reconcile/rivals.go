package reconcile

import (
	"cmp"
	"slices"
	"time"
)

// maxRivalsOfRank bounds the rivals of one rank that are loaded for an operation.
const maxRivalsOfRank = 16

// Rival is what the rules need to know about another operation that may be the same request.
type Rival struct {
	ID    string `json:"id,omitzero"`
	State State  `json:"state,omitzero"`
	// Reference is the digest of its authorization reference.
	Reference string    `json:"reference,omitzero"`
	EffectAt  time.Time `json:"effect_at,omitzero"`
	DoubtedAt time.Time `json:"doubted_at,omitzero"`
	StoppedAt time.Time `json:"stopped_at,omitzero"`
	SentBy    time.Time `json:"sent_by,omitzero"`
	// Unproven means that it is rejected without proof.
	Unproven     bool      `json:"unproven,omitzero"`
	Released     []string  `json:"released,omitzero"`
	ReleasedUpTo time.Time `json:"released_up_to,omitzero"`
}

// AsRival is the operation as its rivals see it.
func (op *Operation) AsRival() Rival {
	return Rival{
		ID: op.ID, State: op.State, Reference: op.Digests.Reference, EffectAt: op.EffectAt,
		DoubtedAt: op.DoubtedAt, StoppedAt: op.StoppedAt, SentBy: op.SentBy,
		Unproven: op.Unproven, Released: op.Released, ReleasedUpTo: op.ReleasedUpTo,
	}
}

func (r Rival) unresolved() bool { return r.State == InFlight || r.State == Uncertain }

// sentBy is SentBy or, without it, the last time that the rival was in doubt or took effect. It is zero if there is none.
func (r Rival) sentBy() time.Time { return cmp.Or(r.SentBy, latest(r.EffectAt, r.DoubtedAt)) }

// Rank sorts rivals by how they can hold another operation. Within a rank the
// newest is the first to hold, so the older ones need not be loaded.
type Rank int

const (
	// RankHarmless rivals had no effect and hold nothing.
	RankHarmless Rank = iota
	// RankClean rivals took effect and were never in doubt.
	RankClean
	// RankDoubted rivals were in doubt and took effect, or may have, or were stopped at the provider.
	RankDoubted
	// RankUnresolved rivals are in flight or uncertain.
	RankUnresolved
)

// Rank returns the rival's rank, and the time that orders it within the rank.
func (r Rival) Rank() (Rank, time.Time) {
	at := latest(r.EffectAt, r.DoubtedAt)
	switch {
	case r.unresolved():
		return RankUnresolved, r.sentBy()
	case !r.StoppedAt.IsZero():
		return RankDoubted, r.StoppedAt
	case !r.State.Stands() && r.State != Compensated && r.State != Abandoned && !r.Unproven:
		return RankHarmless, at
	case r.DoubtedAt.IsZero():
		return RankClean, at
	}
	return RankDoubted, at
}

// RivalGroup names the operations with an action and the digest of a subject. Without a subject there are none.
// The digest comes first, so that all groups of one subject sort together.
func RivalGroup(action, subject string) string {
	if subject == "" {
		return ""
	}
	return subject + " " + action
}

// RivalGroup names the operations with its action and subject.
func (op *Operation) RivalGroup() string { return RivalGroup(op.Action, op.Digests.Subject) }

// RivalQuery selects operations of one rival group.
type RivalQuery struct {
	Group, Except string
	Limit         int
	// Any takes whichever come to hand, and lists the highest rank first. Otherwise the query takes the newest that fit the rest.
	Any  bool
	Rank Rank
	// Referenced says whether they have an authorization reference. Reference, if set, is its digest.
	Referenced bool
	Reference  string
}

// FindRivals says who an operation's rivals are: those with its action and subject,
// unless both have an authorization reference and these differ. A compensation and
// its parent are no rivals. On a busy subject only the newest of each rank are loaded.
func FindRivals(op *Operation, load func(RivalQuery) ([]Rival, error)) ([]Rival, error) {
	q := RivalQuery{Group: op.RivalGroup(), Except: op.ID, Limit: maxRivalsOfRank, Any: true}
	if q.Group == "" {
		return nil, nil
	}
	own := op.Digests.Reference
	noRival := func(r Rival) bool {
		return own != "" && r.Reference != "" && r.Reference != own || op.Compensates != nil && op.Compensates.ID == r.ID || op.noteOf(r.ID) != nil
	}
	rivals, err := load(q)
	if err != nil || len(rivals) < q.Limit {
		return slices.DeleteFunc(rivals, noRival), err
	}
	rivals, q.Any = nil, false
	q.Limit += len(op.Compensations) + 1 // its kin may be among them
	for q.Rank = RankUnresolved; q.Rank >= RankHarmless; q.Rank-- {
		referenced := q
		referenced.Referenced, referenced.Reference = true, own
		with, err := load(referenced)
		if err != nil {
			return nil, err
		}
		without, err := load(q)
		if err != nil {
			return nil, err
		}
		rivals = append(rivals, newestRivals(op, slices.DeleteFunc(append(with, without...), noRival))...)
	}
	return rivals, nil
}

// newestRivals keeps the newest of one rank. Settled ones that share the operation's reference hold at any age, and stay too.
func newestRivals(op *Operation, ofRank []Rival) (kept []Rival) {
	slices.SortStableFunc(ofRank, func(a, b Rival) int {
		_, atA := a.Rank()
		_, atB := b.Rank()
		return atB.Compare(atA)
	})
	for i, r := range ofRank {
		if rank, _ := r.Rank(); i < maxRivalsOfRank || r.SharesReference(op) && (rank == RankClean || rank == RankDoubted) {
			kept = append(kept, r)
		}
	}
	return kept
}

// unloadedUpTo is the latest time at which an unresolved rival that was not loaded can have
// been sent. more is false if all of them were loaded.
func (w *World) unloadedUpTo() (at time.Time, more bool) {
	if len(w.Rivals) < maxRivalsOfRank || !w.Rivals[maxRivalsOfRank-1].unresolved() {
		return zeroTime, false
	}
	return w.Rivals[maxRivalsOfRank-1].sentBy(), true
}

// releaseRivals declares the operation separate from its rivals: from those that were
// loaded by name, and from further unresolved ones by the time that they were sent.
func releaseRivals(op *Operation, w *World) {
	for _, r := range w.Rivals {
		op.release(r.ID)
	}
	if at, more := w.unloadedUpTo(); more {
		op.ReleasedUpTo = latest(op.ReleasedUpTo, at)
	}
}

func (r Rival) releasedFrom(op *Operation) bool {
	return r.releases(op.AsRival()) || op.AsRival().releases(r)
}

func (r Rival) releases(other Rival) bool {
	sent := other.sentBy()
	return slices.Contains(r.Released, other.ID) || !sent.IsZero() && !sent.After(r.ReleasedUpTo)
}

// SharesReference reports whether one authorization reference covers both.
func (r Rival) SharesReference(op *Operation) bool {
	return r.Reference != "" && r.Reference == op.Digests.Reference
}

// unresolvedRivals are those that the operation waits for (rule 1). If there may be more than
// were loaded, only its own release can cover those, and until then the last that was loaded stands for them.
func unresolvedRivals(op *Operation, w *World) []string {
	ids := pickRivals(op, w, Rival.unresolved)
	if at, more := w.unloadedUpTo(); len(ids) == 0 && more && (at.IsZero() || at.After(op.ReleasedUpTo)) {
		return []string{w.Rivals[maxRivalsOfRank-1].ID}
	}
	return ids
}

// possiblyRepeated are the settled rivals that the operation may repeat, so that a person must look first (rule 2).
func possiblyRepeated(op *Operation, w *World) []string {
	if w.Policy.UnresolvedOnly {
		return nil
	}
	windowStart := op.CreatedAt.Add(-w.Policy.RivalWindow.Std())
	return pickRivals(op, w, func(r Rival) bool {
		if rank, _ := r.Rank(); rank != RankClean && rank != RankDoubted {
			return false
		}
		return r.SharesReference(op) || !r.EffectAt.Before(op.CreatedAt) || latest(r.DoubtedAt, r.StoppedAt).After(windowStart)
	})
}

// possiblyDuplicated are the rivals that took effect before the operation did, where the
// two may be one request done twice (rule 3). Only the later of a pair gets the review.
func possiblyDuplicated(op *Operation, w *World) []string {
	return pickRivals(op, w, func(r Rival) bool {
		earlier := r.EffectAt.Before(op.EffectAt) || r.EffectAt.Equal(op.EffectAt) && r.ID < op.ID
		if !r.State.Stands() || !earlier {
			return false
		}
		if w.Policy.UnresolvedOnly {
			// Repeats are normal here. Only one that was recorded before the other's doubt ended is suspect.
			return r.DoubtedAt.After(op.CreatedAt) || op.DoubtedAt.After(r.EffectAt) && op.CreatedAt.Before(r.EffectAt)
		}
		return r.SharesReference(op) || !r.DoubtedAt.IsZero() || !op.DoubtedAt.IsZero()
	})
}

// conflictingRivals are those that stand in the operation's way, or may have done the same.
func conflictingRivals(op *Operation, a *Assessment, w *World, next NextAttempt) []string {
	switch {
	case a.Staying > 0:
		return possiblyDuplicated(op, w)
	case op.StillWanted && next.Basis != "":
		return append(possiblyRepeated(op, w), unresolvedRivals(op, w)...)
	}
	return nil
}

// pickRivals returns the sorted ids of the rivals that fit and that no person has declared separate.
func pickRivals(op *Operation, w *World, fits func(Rival) bool) []string {
	var ids []string
	for _, r := range w.Rivals {
		if fits(r) && !r.releasedFrom(op) {
			ids = append(ids, r.ID)
		}
	}
	slices.Sort(ids)
	return ids
}
