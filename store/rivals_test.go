package store

import (
	"fmt"
	"slices"
	"testing"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/audit"
	"github.com/reckon/reckon/store/storetest"
)

// The first operation of a subject is stored without a rank, and is not written again when the crowd comes.
func TestTheFirstOnASubjectStillHoldsACrowd(t *testing.T) {
	cases := map[reconcile.Outcome]reconcile.Reason{reconcile.OutcomeUnknown: reconcile.ReasonRivalUnresolved, reconcile.OutcomeSucceeded: reconcile.ReasonRival}
	storetest.Both(t, func(t *testing.T, location string) {
		p := start(t, location, nil)
		for outcome, want := range cases {
			ask := func(n int) reconcile.Answer {
				r := refund(fmt.Sprint(outcome, n), string(outcome))
				r.Authorization.Reference = "ticket-1"
				return p.begin(r)
			}
			first := ask(0).Operation.ID
			p.end(fmt.Sprint(outcome, 0), outcome, "")
			for n := 1; n < 40; n++ {
				if a := ask(n); a.Reason != want || !slices.Contains(a.Operation.ConflictingRivals, first) {
					t.Fatalf("after %s, request %d got %s (%s) for the rivals %v", outcome, n, a.Next, a.Reason, a.Operation.ConflictingRivals)
				}
			}
		}
		report, err := audit.Verify(t.Context(), p, "")
		must(t, err)
		must(t, report.Damages.Err())
	})
}

func TestASubjectIsFoundUnderEveryAction(t *testing.T) {
	storetest.Both(t, func(t *testing.T, location string) {
		p := start(t, location, nil)
		actions := []string{"0", "refund", "zzz"}
		for _, action := range actions {
			for _, subject := range []string{"ch_1", "ch_10", ""} {
				r := refund(action+subject, subject)
				r.Action, r.Provider = action, "elsewhere"
				p.begin(r)
			}
		}
		page, err := p.List(t.Context(), reconcile.Filter{Subject: "ch_1", Sort: reconcile.SortOldest, Limit: 10})
		must(t, err)
		if !slices.EqualFunc(page.Operations, actions, func(op *reconcile.Operation, action string) bool { return op.Key == action+"ch_1" }) {
			t.Errorf("it found %d operations, want one for each of %q", len(page.Operations), actions)
		}
	})
}
