package store

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/stats"
	"github.com/reckon/reckon/store/pack"
)

// The columns of operations, in the order of scheduleValues, the record and appendDerived.
var (
	scheduleColumns = []string{"id", "stirrable", "next", "next_reason", "wake_at", "check_at", "schedule"}
	progressColumns = []string{"record", "rival", "effect_at", "state", "seq", "open", "review_reason", "review_owner", "review_due", "snoozed", "proposed", "idle_since", "sent_at"}
	rankColumns     = []string{"rival_rank", "rival_at"}
	identityColumns = []string{"action", "provider", "created_at", "currency", "amount", "amount_order", "reference", "run", "compensates", "rival_group"}
	recordColumns   = slices.Concat(progressColumns, rankColumns, identityColumns)
	allColumns      = slices.Concat(scheduleColumns, recordColumns)

	insertOperation = bulkInsert("operations", allColumns...)
	updateOperation = updateByID(allColumns)
	// A damaged row may be gone, or at any seq.
	replaceOperation = &bulk{one: insertOperation.one + ` ON CONFLICT (id) DO UPDATE SET ` + assignments(allColumns)}
	// SQLite writes an index again if one of its columns is set, even to the same value.
	updateRank      = updateByID(slices.Concat(scheduleColumns, progressColumns, rankColumns))
	updateProgress  = updateByID(slices.Concat(scheduleColumns, progressColumns))
	updateSchedule  = updateByID(scheduleColumns)
	updateDamaged   = &bulk{one: `UPDATE operations SET ` + assignments(scheduleColumns) + ` WHERE id = $1`, mayMiss: true}
	insertOwnership = bulkInsert("provider_refs", "claim", "ref", "operation")
)

// updateByID sets the columns after the first, if the row is still at the seq given last.
func updateByID(columns []string) *bulk {
	return &bulk{
		one: `UPDATE operations SET ` + assignments(columns) + ` WHERE id = $1 AND seq = $` + strconv.Itoa(len(columns)+1),
		many: `UPDATE operations SET (` + strings.Join(columns[1:], ", ") + `) = (given.` + strings.Join(columns[1:], ", given.") + `)
			FROM ` + given(slices.Concat(columns, []string{"stored_seq"})...) + ` WHERE operations.id = given.id AND operations.seq = stored_seq`,
	}
}

// assignments sets each column but the first, which is the id, to the parameter of its position.
func assignments(columns []string) string {
	var set []string
	for i, column := range columns[1:] {
		set = append(set, column+" = $"+strconv.Itoa(i+2))
	}
	return strings.Join(set, ", ")
}

// placeholders returns "$from, ..." for n parameters.
func placeholders(from, n int) string {
	marks := make([]string, n)
	for i := range marks {
		marks[i] = "$" + strconv.Itoa(from+i)
	}
	return strings.Join(marks, ", ")
}

// saveOperation adds an operation and its events to what the transaction writes, and binds the last event to the record's bytes.
func (tx *txn) saveOperation(op *reconcile.Operation, all []reconcile.Event) error {
	var events []reconcile.Event
	for i := range all {
		if all[i].Stream == op.ID {
			events = append(events, all[i])
		}
	}
	storedSeq := op.Seq - len(events)
	if len(events) == 0 {
		return tx.saveSchedule(op)
	}
	was, err := tx.takeLoaded(op.ID, storedSeq > 0)
	if err == nil && storedSeq == 0 {
		err = tx.joinRun(op)
	}
	alone := false
	if err == nil {
		alone, err = tx.alone(op.RivalGroup(), op.ID)
	}
	encodeEvents := make([]func() error, len(events))
	for i := 0; i < len(events) && err == nil; i++ {
		encodeEvents[i], err = tx.addEvent(&events[i])
	}
	if err != nil {
		return err
	}
	tx.known.saved(op)
	tx.known.noteTally(was.tally, stats.TallyOf(op))

	statement, columns, condition := updateOperation, len(allColumns), []any{storedSeq}
	switch {
	case was.damaged:
		statement, condition = replaceOperation, nil
	case storedSeq == 0:
		statement, condition = insertOperation, nil
	case was.identity != identityOf(op):
	case was.unranked && alone:
		statement, columns = updateProgress, len(scheduleColumns)+len(progressColumns)
	default:
		statement, columns = updateRank, columns-len(identityColumns)
	}
	u := tx.known.pending()
	row := u.add(statement)
	u.encodeLater(func() error {
		record, badRecord := json.Marshal(op)
		values, badSchedule := scheduleValues(op)
		values, badRival := appendDerived(append(values, pack.Pack(record)), op, alone)
		row.values = append(values[:columns], condition...)
		events[len(events)-1].Facts.Record = reconcile.RecordDigest(record)
		return cmp.Or(badRecord, badSchedule, badRival, runEach(encodeEvents))
	})
	return nil
}

func (tx *txn) saveSchedule(op *reconcile.Operation) error {
	tx.known.saved(op)
	values, err := scheduleValues(op)
	if op.Damage != nil {
		tx.known.pending().add(updateDamaged, values...)
	} else {
		tx.known.pending().add(updateSchedule, append(values, op.Seq)...)
	}
	return err
}

// identity is what identityColumns hold. It changes only when a request is replaced or erased.
type identity struct {
	action, provider string
	createdAt        time.Time
	amount           reconcile.Amount

	reference, run, parent, group string
}

func identityOf(op *reconcile.Operation) identity {
	d := &op.Digests
	i := identity{action: op.Action, provider: op.Provider, createdAt: op.CreatedAt, reference: d.Reference, run: d.Run, group: op.RivalGroup()}
	if op.Amount != nil {
		i.amount = *op.Amount
	}
	if op.Compensates != nil {
		i.parent = op.Compensates.ID
	}
	return i
}

func scheduleValues(op *reconcile.Operation) ([]any, error) {
	p := &op.Schedule
	schedule, err := json.Marshal(p)
	return append(make([]any, 0, len(allColumns)+1),
		op.ID, bit(op.Wakeable()), string(p.Next), string(p.Reason), micros(p.WakeAt), micros(p.CheckAt), string(schedule)), err
}

// appendDerived adds the values of the columns that a record gives. alone says that no other operation is in its rival group.
func appendDerived(values []any, op *reconcile.Operation, alone bool) ([]any, error) {
	var (
		review reconcile.Review
		rival  reconcile.Rival
	)
	if op.Digests.Subject != "" {
		rival = op.AsRival()
	}
	if op.Review != nil {
		review = *op.Review
	}
	rank, rankedAt := op.AsRival().Rank()
	if alone {
		rank, rankedAt = unranked, time.Time{}
	} else if rankedAt.IsZero() {
		rankedAt = op.CreatedAt
	}
	i := identityOf(op)
	rest, err := rivalText(rival)
	return append(values,
		rest, micros(rival.EffectAt), string(op.State), op.Seq, bit(op.Open()),
		nullable(review.Reason), nullable(review.Owner), micros(review.Due), bit(!review.SnoozedUntil.IsZero()), bit(op.Proposal != nil),
		micros(op.IdleSince()), sentAt(op), int(rank), micros(rankedAt),

		i.action, i.provider, micros(i.createdAt), nullable(i.amount.Currency), nullable(i.amount.Number), amountOrder(op),
		nullable(i.reference), nullable(i.run), nullable(i.parent), nullable(i.group),
	), err
}

// amountOrder sorts operations by amount, with those that have none lowest.
func amountOrder(op *reconcile.Operation) float64 { return orderOf(op.Amount) }

func orderOf(amount *reconcile.Amount) float64 {
	if amount == nil {
		return -1
	}
	n, err := strconv.ParseFloat(amount.Number, 64)
	if err != nil {
		return math.MaxFloat64
	}
	return n
}
