package store

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/service"
	"github.com/reckon/reckon/store/storetest"
)

func TestAReplicaThatHangsHoldsUpOnlyItsOwnKeys(t *testing.T) {
	location := storetest.Postgres(t)
	hung, healthy := start(t, location, nil), start(t, location, nil)
	healthy.begin(refund("sent", "ch_held"))

	// The replica hangs with a key, a subject and the lock of the counts.
	held, free := refund("held", "ch_held"), make(chan struct{})
	var hanging, waiting sync.WaitGroup
	hang := func() {
		hanging.Done()
		<-free
	}
	hanging.Add(2)
	waiting.Go(func() {
		_, err := hung.Update(context.Background(), service.Locks{ID: hung.secret.OperationID("held"), RivalGroup: reconcile.RivalGroup(held.Action, hung.secret.Digest(held.Subject))},
			func(service.Snapshot) (service.Change, error) {
				hang()
				return service.Change{}, nil
			})
		if err != nil {
			t.Errorf("its locks were taken from it before the others were done: %v", err)
		}
	})
	waiting.Go(func() {
		_ = hung.writeUnder(context.Background(), talliesLock, func(*txn) error { hang(); return nil })
	})
	hanging.Wait()

	var through, sends atomic.Int64
	for i := range 40 {
		waiting.Go(func() {
			answer := healthy.begin(refund([]string{"held", "rival"}[i%2], []string{"ch_other", "ch_held"}[i%2]))
			if through.Add(1); answer.Next == reconcile.Send {
				sends.Add(1)
			}
		})
	}
	waiting.Go(func() {
		healthy.end("sent", reconcile.OutcomeUnknown, "")
		through.Add(1)
	})
	for round := range 5 {
		atOnce(8, func(i int) {
			key := fmt.Sprint(round, "/", i)
			healthy.begin(refund(key, key))
			if answer := healthy.end(key, reconcile.OutcomeSucceeded, "re_"+key); answer.Next != reconcile.Done {
				t.Errorf("an unrelated key was answered with %s", answer.Next)
			}
		})
	}
	_, err := healthy.Counts(t.Context(), reconcile.Filter{})
	must(t, err)
	if n := through.Load(); n > 0 {
		t.Errorf("%d updates went ahead without their locks", n)
	}
	close(free)
	if waiting.Wait(); through.Load() != 41 || sends.Load() != 1 {
		t.Errorf("afterwards %d of 41 were answered, and %d told to send, want 1", through.Load(), sends.Load())
	}
}
