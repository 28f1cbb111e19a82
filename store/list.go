package store

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/reconcile"
)

// conditions builds a WHERE clause and its parameters.
type conditions struct {
	clauses []string
	args    []any
}

// param adds a parameter and returns its placeholder.
func (c *conditions) param(value any) string {
	c.args = append(c.args, value)
	return "$" + strconv.Itoa(len(c.args))
}

func (c *conditions) add(clause string) { c.clauses = append(c.clauses, clause) }

// anyOf adds that one of the clauses holds, unless there are none.
func (c *conditions) anyOf(clauses []string) {
	if len(clauses) > 0 {
		c.add(`(` + strings.Join(clauses, ` OR `) + `)`)
	}
}

// equal adds a comparison, unless the value is empty.
func (c *conditions) equal(column, value string) {
	if value != "" {
		c.add(column + " = " + c.param(value))
	}
}

func (c *conditions) where() string {
	if len(c.clauses) == 0 {
		return ""
	}
	return "WHERE " + strings.Join(c.clauses, " AND ")
}

// list adds parameters and returns their placeholders, in brackets.
func (c *conditions) list(values []string) string {
	params := make([]string, len(values))
	for i, value := range values {
		params[i] = c.param(value)
	}
	return `(` + strings.Join(params, ", ") + `)`
}

// oneOf adds that a column has one of the values, unless there are none.
func oneOf[T ~string](c *conditions, column string, values []T) {
	if len(values) > 0 {
		c.add(column + ` IN ` + c.list(asTexts(values)))
	}
}

func asTexts[T ~string](values []T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}

// tabClause is what a tab holds, in SQL. It has no parameters, because only then can a partial index serve it.
func tabClause(tab reconcile.Tab) string {
	var parts []string
	add := func(need reconcile.Need, yes, no string) {
		if need != 0 {
			parts = append(parts, map[reconcile.Need]string{reconcile.Yes: yes, reconcile.No: no}[need])
		}
	}
	needs := reconcile.Tabs[tab]
	add(needs.Open, `open = 1`, `open = 0`)
	add(needs.Review, `review_due IS NOT NULL`, `review_due IS NULL`)
	add(needs.Snoozed, `snoozed = 1`, `snoozed = 0`)
	add(needs.Proposal, `proposed = 1`, `proposed = 0`)
	return cmp.Or(strings.Join(parts, " AND "), `1 = 1`)
}

// matching turns a filter into conditions on the operations table.
func (s *Store) matching(f reconcile.Filter) *conditions {
	c := &conditions{}
	if f.Matches != nil {
		s.addMatches(c, f.Matches)
	}
	if f.Key != "" {
		c.equal("id", s.secret.OperationID(f.Key))
	}
	c.equal("run", s.secret.Digest(f.Run))
	if f.Subject != "" {
		c.add(c.ofSubject(s.secret.Digest(f.Subject)))
	}
	c.equal("reference", s.secret.Digest(f.Reference))
	c.equal("action", f.Action)
	c.equal("provider", f.Provider)
	c.hide(f.Hidden)
	c.equal("compensates", f.Compensates)
	oneOf(c, "review_reason", f.Reasons)
	c.equal("review_owner", f.Owner)
	if f.Next == reconcile.Begin {
		c.add(`next = 'begin'`)
	} else {
		c.equal("next", string(f.Next))
	}
	if f.NextReason == reconcile.ReasonByConnector {
		c.add(`next_reason = 'by_connector'`)
	} else {
		c.equal("next_reason", string(f.NextReason))
	}
	if f.ProviderRef != "" {
		c.add(`id IN (SELECT operation FROM provider_refs WHERE ref = ` + c.param(s.secret.Digest(f.ProviderRef)) + `)`)
	}
	oneOf(c, "state", f.States)
	if f.Tab != "" {
		c.add(tabClause(f.Tab))
	}
	c.addTimes(f)
	c.addAmounts(f)
	return c
}

func (c *conditions) addTimes(f reconcile.Filter) {
	if !f.Since.IsZero() {
		c.add(`created_at >= ` + c.param(micros(f.Since)))
	}
	if !f.Until.IsZero() {
		c.add(`created_at < ` + c.param(micros(f.Until)))
	}
}

// namesFew reports whether a filter names a few operations, which an index finds.
func namesFew(f reconcile.Filter) bool {
	return f.Key+f.Run+f.Subject+f.Reference+f.Compensates+f.ProviderRef != "" || f.Matches != nil || f.Next == reconcile.Begin || f.NextReason != ""
}

// hasOwnIndex also holds for a tab of open operations, as each has indexes of its own.
func hasOwnIndex(f reconcile.Filter) bool {
	return namesFew(f) || f.Tab != "" && f.Tab != reconcile.TabSettled
}

// addImplied adds what follows from a filter, if an index by time has that as its
// condition. It leaves alone the filters that have a better index.
func (c *conditions) addImplied(f selection) {
	switch {
	case hasOwnIndex(f.Filter):
	case len(f.States) > 0 && !slices.Contains(f.States, reconcile.Confirmed):
		c.add(`state <> 'confirmed'`)
	case f.Provider != "" || f.providers != nil && f.Action == "":
		c.add(`provider <> ''`)
	case f.Action != "":
		c.add(`action <> ''`)
	}
}

// ordering is one way to sort operations: by a column, and then by tie.
type ordering struct {
	column, tie string
	descending  bool
	// of gives an operation's value in the column, as a cursor holds it.
	of func(*reconcile.Operation) string
}

func (o ordering) clause() string {
	if o.descending {
		return o.column + ` DESC, ` + o.tie + ` DESC`
	}
	return o.column + `, ` + o.tie
}

func createdAt(op *reconcile.Operation) string {
	return strconv.FormatInt(op.CreatedAt.UnixMicro(), 10)
}

var orderings = map[reconcile.Sort]ordering{
	reconcile.SortNewest: {"created_at", "id", true, createdAt},
	reconcile.SortOldest: {"created_at", "id", false, createdAt},
	reconcile.SortDue: {"review_due", "id", false, func(op *reconcile.Operation) string {
		return strconv.FormatInt(op.Review.Due.UnixMicro(), 10)
	}},
	reconcile.SortAmount: {"amount_order", "serial", true, func(op *reconcile.Operation) string {
		return strconv.FormatFloat(amountOrder(op), 'g', -1, 64)
	}},
}

// List implements service.Store.
func (s *Store) List(ctx context.Context, f reconcile.Filter) (page reconcile.Page, _ error) {
	order, known := orderings[f.Sort]
	if !known {
		return page, reconcile.FieldError("sort", "Operations cannot be sorted by %q.", f.Sort)
	}
	after, ok := readCursor(f.Cursor, f.Sort)
	if !ok {
		return page, reconcile.FieldError("cursor", "The cursor is not one that this list gave out.")
	}
	page.Matches = f.Matches
	more := false
	err := s.read(ctx, func(tx *txn) error {
		f, err := tx.selecting(f)
		if err != nil {
			return err
		}
		if f.providers != nil {
			tx.stopEarly()
		}
		list := s.listByTime
		if f.Sort == reconcile.SortAmount {
			list = s.listByAmount
		}
		ids, err := list(tx, f, after)
		if err == nil {
			page.Operations, err = tx.fillPage(ids[:min(len(ids), f.Limit)], f.Abridged)
		}
		more = len(page.Operations) < len(ids)
		return err
	})
	if err == nil && more {
		last := page.Operations[len(page.Operations)-1]
		text := strings.Join([]string{string(f.Sort), order.of(last), last.ID, identityOf(last).amount.Currency}, " ")
		page.Next = base64.RawURLEncoding.EncodeToString([]byte(text))
	}
	return page, err
}

// scanAbridged is scanOperation for a query whose rows are all kept.
func scanAbridged(r scanner) (*reconcile.Operation, error) {
	op, err := scanOperation(r)
	if err != nil {
		return nil, err
	}
	return op.Abridge(), nil
}

// fillPage loads operations in the order of their ids, for as long as the page has room.
// It puts each batch in that order itself, as the database would copy every record to sort it.
func (tx *txn) fillPage(ids []string, abridged bool) (ops []*reconcile.Operation, _ error) {
	scan := scanOperation
	if abridged {
		scan = scanAbridged
	}
	for room := new(reconcile.PageRoom); len(ids) > 0 && !room.Full; {
		batch := ids[:min(len(ids), room.Batch())]
		ids = ids[len(batch):]
		named, param := tx.engine.among("id", batch)
		loaded := make([]*reconcile.Operation, len(batch))
		if err := tx.each(func(r scanner) error {
			var id string
			op, err := scan(withLast{r, &id})
			if err == nil {
				loaded[slices.Index(batch, id)] = op
			}
			return err
		}, `SELECT `+listedColumns+`, id FROM operations WHERE `+named, param); err != nil {
			return nil, err
		}
		for _, op := range loaded {
			if room.Take(op.Size()) {
				ops = append(ops, op)
			}
		}
	}
	return ops, nil
}

// withLast scans one more column than it is asked for. A record that was tampered with may not hold its row's id.
type withLast struct {
	scanner
	last any
}

// Scan implements scanner.
func (w withLast) Scan(into ...any) error { return w.scanner.Scan(append(into, w.last)...) }

func (s *Store) listByTime(tx *txn, f selection, after cursor) (ids []string, _ error) {
	c := s.matching(f.Filter)
	if f.Sort == reconcile.SortDue {
		c.add(tabClause(reconcile.TabReview))
		f.Tab = reconcile.TabReview
	}
	if narrowed, err := tx.narrowByAmount(c, f); err != nil {
		return nil, err
	} else if narrowed {
		f.providers = nil // it is kept to them already
	} else {
		c.addImplied(f)
	}
	return tx.listInOrder(c, f, after, f.Limit+1)
}

// listInOrder merges the first operations of each of the selection's providers, if it has any.
// It returns their ids, so that no record is read, or sorted, only to be left out.
func (tx *txn) listInOrder(c *conditions, f selection, after cursor, limit int) (ids []string, _ error) {
	order, beyond := orderings[f.Sort], ">"
	if order.descending {
		beyond = "<"
	}
	if after.id != "" {
		tie := c.param(after.id)
		if order.tie != "id" {
			tie = `(SELECT ` + order.tie + ` FROM operations WHERE id = ` + tie + `)`
		}
		c.add(`(` + order.column + `, ` + order.tie + `) ` + beyond + ` (` + c.param(after.value) + `, ` + tie + `)`)
	}
	where, first := c.where(), ` ORDER BY `+order.clause()+` LIMIT `+c.param(limit)
	if f.providers != nil {
		where = `WHERE ` + order.tie + ` IN (SELECT ` + order.tie + ` FROM (` + c.firstOf(f.providers, order.column+`, `+order.tie, `operations`, first) + `) AS merged)`
	}
	return collect(tx, scanText, `SELECT id FROM operations `+where+first, c.args...)
}

// cursor is the last operation of the page before. It is zero for the first page.
type cursor struct {
	value        any
	id, currency string
}

func readCursor(encoded string, sort reconcile.Sort) (c cursor, ok bool) {
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	parts := strings.Fields(string(text))
	if err != nil || len(parts) < 3 || parts[0] != string(sort) {
		return c, encoded == ""
	}
	c.id, c.currency = parts[2], strings.Join(parts[3:], "")
	if sort == reconcile.SortAmount {
		c.value, err = strconv.ParseFloat(parts[1], 64)
	} else {
		c.value, err = strconv.ParseInt(parts[1], 10, 64)
	}
	return c, err == nil
}
