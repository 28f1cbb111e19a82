package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/reconcile"
)

// wantedGroups selects the groups named in $2, and those of the stored operations in $1.
// With a join instead of the subquery, PostgreSQL would scan operations_rivals until it had analysed the table.
func wantedGroups(listOf func(param string) string) string {
	return `(` + listOf("$2") + ` UNION SELECT (SELECT rival_group FROM operations WHERE id = name) FROM (` + listOf("$1") + `) AS ids EXCEPT SELECT NULL) AS wanted`
}

// aheadQueries read what most updates will ask for. Their parameters are lists of ids, of ids and groups, of references and of accounts.
type aheadQueries struct{ rows, members, unowned, unused string }

// newAheadQueries takes how a database selects the texts of a list, as the column name.
func newAheadQueries(listOf func(param string) string) aheadQueries {
	ofAccount := fmt.Sprintf(`budget = SUBSTR(name, 1, %d) AND holder = SUBSTR(name, %[1]d + 1)`, reconcile.BudgetLetters)
	return aheadQueries{
		rows: fmt.Sprintf(selectChecked, `(`+listOf("$1")+`) AS wanted`),
		members: `SELECT name, (SELECT COALESCE(string_agg(id, ' '), '') FROM (SELECT id FROM operations WHERE rival_group = name LIMIT 2) AS two)
			FROM ` + wantedGroups(listOf),
		unowned: `SELECT name FROM (` + listOf("$1") + `) AS wanted WHERE NOT EXISTS (SELECT 1 FROM provider_refs WHERE ref = name)`,
		unused: `SELECT name FROM (` + listOf("$1") + `) AS wanted
			WHERE (SELECT 1 FROM budget_uses WHERE ` + ofAccount + ` ORDER BY used_at DESC LIMIT 1) IS NULL
			AND (SELECT 1 FROM budget_totals WHERE ` + ofAccount + `) IS NULL`,
	}
}

// readAhead has a batch's rows read into tx.known, with a few queries for all its jobs. ask runs or queues one.
func (tx *txn) readAhead(q aheadQueries, wanted locks, ask func(visit func(scanner) error, query string, lists ...[]string)) {
	k := &tx.known
	k.operations, k.unowned, k.unused = make(map[string]*checkedRow, len(wanted.ids)), map[string]bool{}, map[string]bool{}
	k.hasControls = true
	ask(func(r scanner) error {
		control, err := scanControl(r)
		k.controls = append(k.controls, control)
		return err
	}, selectControls)
	ask(func(r scanner) error {
		row, err := scanChecked(r)
		k.operations[row.id] = row
		return err
	}, q.rows, wanted.ids)
	ask(func(r scanner) error {
		var group, members string
		err := r.Scan(&group, &members)
		k.setMembers(group, strings.Fields(members))
		return err
	}, q.members, wanted.ids, wanted.groups)
	askWhich := func(query string, names []string, found map[string]bool) {
		if len(names) > 0 {
			ask(func(r scanner) error {
				name, err := scanText(r)
				found[name] = true
				return err
			}, query, slices.Compact(slices.Sorted(slices.Values(names))))
		}
	}
	askWhich(q.unowned, wanted.refs, k.unowned)
	askWhich(q.unused, wanted.accounts, k.unused)
}
