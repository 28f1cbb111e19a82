package store

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/store/storetest"
)

// PostgreSQL plans to scan a table that it knows to be tiny.
func TestPlansForTinyTablesDoNotOutlastThem(t *testing.T) {
	const waves, each = 30, 20
	location := storetest.Postgres(t)
	s, raw := start(t, location, nil), storetest.OpenRaw(t, location)
	guarded := func(key string) {
		s.begin(refund(key, key))
		s.end(key, reconcile.OutcomeSucceeded, key)
	}
	guarded("first")
	raw.Exec(`ANALYZE operations, events, provider_refs`)
	for wave := range waves {
		atOnce(each, func(i int) { guarded(fmt.Sprint(wave, "/", i)) })
	}
	must(t, s.Close()) // a session reports its figures as it ends
	const ofOperations = ` WHERE schemaname = current_schema() AND relname = 'operations'`
	for len(raw.Rows(fmt.Sprint(`SELECT 1 FROM pg_stat_user_tables`, ofOperations, ` AND n_tup_upd > `, waves*each))) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	read, err := strconv.Atoi(raw.Rows(`SELECT SUM(idx_tup_read) FROM pg_stat_user_indexes` + ofOperations)[0])
	must(t, err)
	if read > 30*waves*each {
		t.Errorf("%d operations read %d entries of the indexes", waves*each, read)
	}
}
