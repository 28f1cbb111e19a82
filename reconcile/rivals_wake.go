package reconcile

import "time"

// This file says when a change to one operation is applied to its rivals. Safety never waits
// for that: whoever asks, reads or decides has the operation judged afresh (see Open).
// Waking opens and closes reviews, and tells waiting agents that they may go on.

const (
	// FewRivals is how many open operations of one group are woken at once. More are a crowd, and take turns.
	FewRivals = 16
	// RivalTurn is the time between two turns in a crowd, so that a crowd makes work at a low rate.
	RivalTurn = 100 * time.Millisecond
	// ManyRivals is how far a crowd is counted.
	ManyRivals = 200
	// FirstInLine is how many of a crowd are woken out of turn when a rival is resolved.
	// Only one of them can go next, and its end wakes the next ones.
	FirstInLine = 2
)

// RivalTurns is within how many turns all of a crowd are woken. One that is too large to count gets five minutes,
// in which several operations share a turn if they must.
func RivalTurns(open int) int {
	if open < ManyRivals {
		return open
	}
	return int(5 * time.Minute / RivalTurn)
}

// Resolved names the rival group in which the draft's operation has just ceased to be in flight or uncertain, or is "".
func (d *Draft) Resolved() string {
	if d.loaded.AsRival().unresolved() && !d.Op.AsRival().unresolved() {
		return d.loaded.RivalGroup()
	}
	return ""
}
