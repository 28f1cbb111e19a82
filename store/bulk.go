package store

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// bulk is a statement that is run for many rows, in two forms. one takes a row's values. many takes an array
// for each column: PostgreSQL spends more on starting a statement, with all the table's indexes, than on a row.
type bulk struct {
	one, many string
	// mayMiss allows a row to change nothing. Otherwise each must change exactly one.
	mayMiss bool
}

// arrayTypes holds PostgreSQL's type for each column of a bulk statement that is not text.
var arrayTypes = map[string]string{
	"seq": "bigint", "node": "bigint", "stored_seq": "bigint", "created_at": "bigint", "sent_at": "bigint", "idle_since": "bigint", "review_due": "bigint",
	"effect_at": "bigint", "rival_at": "bigint", "wake_at": "bigint", "check_at": "bigint", "used_at": "bigint", "keep_until": "bigint", "amount_order": "float8",
	"open": "int", "stirrable": "int", "snoozed": "int", "proposed": "int", "rival_rank": "int",
	"record": "bytea", "hash": "bytea", "leaf": "bytea", "payload": "bytea",
}

// given makes the arrays of a bulk statement a table of that name. Its last column, n, counts the rows from 1.
func given(columns ...string) string {
	arrays := make([]string, len(columns))
	for i, column := range columns {
		arrays[i] = fmt.Sprintf("$%d::%s[]", i+1, cmp.Or(arrayTypes[column], "text"))
	}
	return `unnest(` + strings.Join(arrays, ", ") + `) WITH ORDINALITY AS given (` + strings.Join(columns, ", ") + `, n)`
}

func bulkInsert(table string, columns ...string) *bulk {
	list := strings.Join(columns, ", ")
	into := `INSERT INTO ` + table + ` (` + list + `) `
	return &bulk{one: into + `VALUES (` + placeholders(1, len(columns)) + `)`, many: into + `SELECT ` + list + ` FROM ` + given(columns...)}
}

// unlessThere makes an insert leave out the rows that exist.
func (b *bulk) unlessThere() *bulk {
	return &bulk{one: b.one + ` ON CONFLICT DO NOTHING`, many: b.many + ` ON CONFLICT DO NOTHING`, mayMiss: true}
}

func (tx *txn) writeBulk(b *bulk, rows [][]any) (err error) {
	write := func(query string, rows int, args []any) error {
		if b.mayMiss {
			return tx.send(query, args...)
		}
		return tx.writeRows(int64(rows), query, args...)
	}
	if _, pipelined := tx.db.(*pipeline); pipelined && len(rows) > 1 && b.many != "" {
		return write(b.many, len(rows), byColumn(rows))
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		err = write(b.one, 1, rows[i])
	}
	return err
}

// byColumn turns rows into an array for each column.
func byColumn(rows [][]any) []any {
	columns := make([]any, len(rows[0]))
	for c := range columns {
		values := make([]any, len(rows))
		for r, row := range rows {
			values[r] = row[c]
		}
		columns[c] = pgtype.FlatArray[any](scrubbed(values)) // a plain slice would be read by reflection
	}
	return columns
}
