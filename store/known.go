package store

import (
	"slices"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/service"
	"github.com/reckon/reckon/reconcile/stats"
)

// known spares a transaction's updates the queries whose answer it has already.
type known struct {
	controls    reconcile.Controls
	hasControls bool
	// operations holds stored rows by id.
	operations map[string]*checkedRow
	// members holds the ids of a rival group's operations: all of them, or at least two.
	members map[string][]string
	// unowned holds the digests of references that belong to no operation.
	unowned map[string]bool
	// statements holds what the statements cover, by provider and action.
	statements map[[2]string]reconcile.Coverage
	// loaded holds the operations that were handed out, as they are stored.
	loaded map[string]loaded
	// unused holds the keys of budget accounts that hold nothing.
	unused map[string]bool
	// accounts holds the budget accounts that were read.
	accounts map[reconcile.BudgetAccount]*accountTotal

	// The rest waits for finish to write it.
	tallyChanges map[tallyChange]int
	checks       []*service.Checked
	unwritten    *unwritten
}

// loaded is what saving an operation needs to know of its stored record.
type loaded struct {
	tally             stats.Tally
	identity          identity
	damaged, unranked bool
}

func (k *known) noteLoaded(op *reconcile.Operation, rank reconcile.Rank) {
	if k.loaded == nil {
		k.loaded = map[string]loaded{}
	}
	was := loaded{identity: identityOf(op), damaged: op.Damage != nil, unranked: rank == unranked}
	if !was.damaged || op.Damage.Record != "" {
		was.tally = stats.TallyOf(op)
	}
	k.loaded[op.ID] = was
}

// takeLoaded is for an operation whose record is about to be written. It is zero for a new one.
func (tx *txn) takeLoaded(id string, stored bool) (_ loaded, err error) {
	defer func() { delete(tx.known.loaded, id) }()
	if _, ok := tx.known.loaded[id]; stored && !ok {
		_, err = snapshot{tx}.Operation(id)
	}
	return tx.known.loaded[id], err
}

func (k *known) setMembers(group string, ids []string) {
	if k.members == nil {
		k.members = map[string][]string{}
	}
	k.members[group] = ids
}

// saved notes that an operation was written. It may stay listed in a group that
// it left, which costs only a query.
func (k *known) saved(op *reconcile.Operation) {
	delete(k.operations, op.ID)
	group := op.RivalGroup()
	if ids, ok := k.members[group]; ok && !slices.Contains(ids, op.ID) {
		k.members[group] = append(ids, op.ID)
	}
}
