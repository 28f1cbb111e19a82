package store

// This file reads the log for verification.

import (
	"database/sql/driver"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/sync/errgroup"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/audit"
	"github.com/reckon/reckon/store/pack"
)

func (l auditLog) Checkpoints() ([]audit.Signed, error) {
	return collect(l.tx, scanCheckpoint, selectCheckpoints+`ORDER BY size`)
}

func (l auditLog) Starts() ([][]byte, error) {
	return collect(l.tx, scanUnpacked, `SELECT leaf FROM events WHERE stream = $1 AND type = $2 ORDER BY seq`,
		reconcile.SystemStream, string(reconcile.EventLogStarted))
}

// walked is an event, or else an operation with the values of its derivedColumns.
type walked struct {
	event     audit.Row
	operation *audit.OperationRow
	derived   []any
}

// derivedColumns are those that appendDerived gives.
var derivedColumns = recordColumns[1:]

// Walk has three stages that run at the same time, each with about a third of the work: it reads, it unpacks and compares columns, and it visits.
func (l auditLog) Walk(stream string, event func(audit.Row), operation func(audit.OperationRow)) error {
	read, compared := make(chan []walked, 4), make(chan []walked, 4)
	var stages errgroup.Group
	stages.Go(func() error {
		defer close(read)
		return l.readStreams(stream, read)
	})
	stages.Go(func() error {
		defer close(compared)
		for batch := range read {
			for i, w := range batch {
				if op := w.operation; op == nil {
					batch[i].event = unpackRow(w.event)
				} else {
					op.Record = pack.Unpack(op.Record)
					op.Seq, op.Differing = compareColumns(op.Record, w.derived)
				}
			}
			compared <- batch
		}
		return nil
	})
	for batch := range compared {
		for _, w := range batch {
			if w.operation != nil {
				operation(*w.operation)
			} else {
				event(w.event)
			}
		}
	}
	return stages.Wait()
}

// readStreams reads a batch of operations, and then the events up to the last of them. It sends each operation after its events.
func (l auditLog) readStreams(only string, out chan<- []walked) error {
	var (
		limit rowLimit
		batch []walked
		size  int
	)
	defer func() { out <- batch }()
	send := func(w walked, bytes int) {
		if batch, size = append(batch, w), size+bytes; size >= batchBytes/16 {
			out <- batch
			batch, size = make([]walked, 0, len(batch)), 0
		}
	}
	for after := ""; ; {
		operations, err := l.operationsAfter(after, only, &limit)
		if err != nil {
			return err
		}
		var c conditions
		if c.equal("stream", only); after != "" {
			c.add(`stream > ` + c.param(after))
		}
		last := len(operations) == 0 || only != ""
		if !last {
			after = operations[len(operations)-1].operation.ID
			c.add(`stream <= ` + c.param(after))
		}
		err = l.tx.each(func(r scanner) error {
			row, err := scanPacked(r)
			for ; len(operations) > 0 && operations[0].operation.ID < row.Stream; operations = operations[1:] {
				send(operations[0], pack.Size(operations[0].operation.Record))
			}
			send(walked{event: row}, pack.Size(row.Leaf)+pack.Size(row.Payload))
			return err
		}, `SELECT `+rowColumns+` FROM events `+c.where()+` ORDER BY stream, seq`, c.args...)
		for _, w := range operations {
			send(w, pack.Size(w.operation.Record))
		}
		if err != nil || last {
			return err
		}
	}
}

func (l auditLog) operationsAfter(after, only string, limit *rowLimit) (operations []walked, _ error) {
	var c conditions
	c.add(`id > ` + c.param(after))
	c.equal("id", only)
	err := limit.each(l.tx, func(r scanner) (int, error) {
		w := walked{operation: &audit.OperationRow{}, derived: make([]any, len(derivedColumns))}
		err := r.Scan(append(pointersTo(w.derived), &w.operation.ID, &w.operation.Record)...)
		operations = append(operations, w)
		return pack.Size(w.operation.Record), err
	}, `SELECT `+strings.Join(derivedColumns, ", ")+`, id, record FROM operations `+c.where()+` ORDER BY id`, c.args...)
	return operations, err
}

// compareColumns returns a record's seq, and the derivedColumns whose values it does not give.
func compareColumns(record []byte, stored []any) (seq int, differing []string) {
	op, err := outline(record)
	if err != nil {
		return 0, []string{"record"}
	}
	alone := stored[slices.Index(derivedColumns, "rival_rank")] == int64(unranked)
	values, err := appendDerived(make([]any, 0, len(stored)), op, alone)
	if err != nil {
		return op.Seq, []string{"record"}
	}
	for i, value := range values {
		if want, err := driver.DefaultParameterConverter.ConvertValue(value); err != nil || want != stored[i] {
			differing = append(differing, derivedColumns[i])
		}
	}
	return op.Seq, differing
}

func scanNumber(r scanner) (n int64, err error) {
	err = r.Scan(&n)
	return n, err
}

func (l auditLog) Positions(from, before int64) ([]int64, error) {
	return collect(l.tx, scanNumber, `SELECT position FROM events WHERE position >= $1 AND position < $2 ORDER BY position`, from, before)
}

func (l auditLog) PositionOf(hash tlog.Hash) (int64, error) {
	position, _, err := findOne(l.tx, scanNumber, `SELECT position FROM events WHERE hash = $1 LIMIT 1`, hash[:])
	return position, err
}
