package store

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/reckon/reckon/reconcile"
)

// selectChecked reads the row and the last event of each name in a table named wanted. Either can be missing.
const selectChecked = `SELECT ` + storedColumns + `, wanted.name, COALESCE(rival_rank, 0), COALESCE(e.seq, 0), e.leaf
	FROM %s LEFT JOIN operations o ON o.id = wanted.name
	LEFT JOIN events e ON e.position = (SELECT position FROM events WHERE stream = wanted.name ORDER BY seq DESC LIMIT 1)`

var selectOneChecked = fmt.Sprintf(selectChecked, `(SELECT CAST($1 AS TEXT) AS name) AS wanted`)

// checkedRow is an operation's row together with its last event, which holds the digest that the row must have.
type checkedRow struct {
	id string
	storedOperation
	rank reconcile.Rank
	last lastEvent
}

// lastEvent is the newest event of a stream. It is zero if there is none.
type lastEvent struct {
	seq  int
	leaf []byte
}

func scanChecked(r scanner) (*checkedRow, error) {
	var row checkedRow
	return &row, row.scan(r, &row.id, &row.rank, &row.last.seq, unpacked{&row.last.leaf})
}

// operation decodes the row, and marks it as damaged unless its last event vouches for it. It is nil if neither exists.
func (row *checkedRow) operation() (*reconcile.Operation, error) {
	if row.record == nil && (row.last.seq == 0 || !strings.HasPrefix(row.id, "op_")) {
		return nil, nil
	}
	if bytes.Contains(row.last.leaf, []byte(`"record":"`+reconcile.RecordDigest(row.record)+`"`)) {
		return row.decode()
	}
	// Whatever can be read of a damaged row is only shown.
	op := reconcile.Operation{Schedule: row.due}
	_ = json.Unmarshal(row.record, &op)
	_ = json.Unmarshal(row.schedule, &op.Schedule)
	op.ID, op.Seq, op.Damage = row.id, row.last.seq, &reconcile.Damage{Record: string(row.record)}
	last, _ := reconcile.Entry{Leaf: row.last.leaf}.Decode()
	op.Action, op.Provider = cmp.Or(op.Action, last.Facts.Action), cmp.Or(op.Provider, last.Facts.Provider)
	op.Version = cmp.Or(op.Version, last.Facts.Version, 1) // the decision that closes it must name one
	if op.State = cmp.Or(op.State, reconcile.Uncertain); row.record == nil {
		op.Schedule.Reason = reconcile.ReasonDamaged // without a row, nothing could note that it was announced
	}
	return &op, nil
}
