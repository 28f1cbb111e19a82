package statement

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/width"

	"github.com/reckon/reckon/reconcile"
)

// roundedID is what a spreadsheet makes of a long number.
var roundedID = regexp.MustCompile(`^\d([.,]\d+)?[Ee]\+\d+$`)

// action is one action's settings, with the defaults of its format.
type action struct {
	Settings
	name     string
	decimals map[string]int
}

func newAction(name string, s Settings, decimals map[string]int) *action {
	if s.Format == reconcile.FormatCamt {
		s = withCamtDefaults(s)
	}
	return &action{Settings: s, name: name, decimals: decimals}
}

// row is a line of a table, or a payment in a camt.053 file.
type row struct {
	number int
	// place names it in a message, before its number.
	place string
	cells []string
	// spreadsheet means that numbers and dates may be a workbook's own.
	spreadsheet, from1904 bool
	// unfinished counts the cells of a last line that has no line break.
	unfinished int
	// undoes and batch are what camt.053 says of a payment.
	undoes, batch bool
}

// refuse blames one of the row's cells.
func (r *row) refuse(heading string, cause error) error {
	return unreadable("%s %d, column %q: %v.", r.place, r.number, heading, cause)
}

// binding is an action whose columns were found in a header.
type binding struct {
	*action
	position map[Column]int
	dates    dateOrder
}

// bind finds an action's columns. It also returns the headings that are missing.
func (a *action) bind(header []string) (b *binding, missing []string) {
	b = &binding{action: a, position: map[Column]int{}}
	for _, c := range a.columns() {
		if i := slices.Index(header, fold(c.heading())); i >= 0 {
			b.position[c] = i
		} else if !c.optional() && !slices.Contains(missing, c.heading()) {
			missing = append(missing, c.heading())
		}
	}
	return b, missing
}

func (b *binding) cell(r *row, c Column) string {
	if i, found := b.position[c]; found && i < len(r.cells) {
		return r.cells[i]
	}
	return ""
}

// meets reports whether every condition holds.
func (b *binding) meets(r *row, conditions Conditions) bool {
	for column, values := range conditions {
		if cell := b.cell(r, column); !isOneOf(cell, values) && (len(values) > 0 || cell != "") {
			return false
		}
	}
	return true
}

// isOneOf ignores letter case, the width of letters, and a full stop at the end.
func isOneOf(cell string, values []string) bool {
	plain := func(text string) string { return strings.TrimSuffix(width.Fold.String(text), ".") }
	cell = plain(cell)
	return slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(plain(value), cell) })
}

// takes reports whether a row is the action's, and whether it is a return.
func (b *binding) takes(r *row) (own, returned bool) {
	switch {
	case len(b.Returned) > 0 && b.meets(r, b.Returned):
		return true, true
	case r.undoes:
		return b.undoneBy(r), true
	}
	return b.meets(r, b.Object.Where), false
}

// take adds a row to the statement. A return goes to every action that it could
// be for; any other row must be one action's alone.
func (f *reading) take(r *row, bindings []*binding) error {
	var owner *binding
	before := len(f.Entries)
	for _, b := range bindings {
		own, returned := b.takes(r)
		if !own {
			continue
		}
		if !returned && owner != nil {
			return unreadable("%s %d fits both %s and %s. Tell their rows apart with object.where.", r.place, r.number, owner.name, b.name)
		} else if !returned {
			owner = b
		}
		entry, err := b.entry(r, returned, len(f.Entries))
		if err != nil {
			return err
		}
		f.Entries = append(f.Entries, entry)
	}
	if len(f.Entries) == before {
		f.Skipped++
	}
	return nil
}

// entry reads a row that will stand at this index of the statement's entries.
func (b *binding) entry(r *row, returned bool, index int) (e reconcile.BookEntry, err error) {
	if err := b.checkCells(r); err != nil {
		return e, err
	}
	s := b.Object
	text := func(c Column) string { // a copy, so that the rest of the line is not kept with it
		if cell := b.cell(r, c); !strings.EqualFold(cell, notProvided) {
			return strings.Clone(cell)
		}
		return ""
	}
	e = reconcile.BookEntry{
		Action: b.name, ID: text(b.ID), Row: r.number, Returned: returned, Batch: r.batch,
		Ignored: len(b.Ignore) > 0 && b.meets(r, b.Ignore),
		Object:  reconcile.Object{Ref: text(s.Ref), Marker: text(s.Marker), Key: text(s.Key), Status: text(s.Status), Body: b.shown(r)},
	}
	switch o := &e.Object; {
	case returned:
		o.Finding, o.Status = reconcile.FindingFailed, "returned"
	case isOneOf(o.Status, s.Failed):
		o.Finding = reconcile.FindingFailed
	case s.Status == "" || isOneOf(o.Status, s.Done):
		o.Finding = reconcile.FindingEffect
	default:
		o.Finding = reconcile.FindingPending
	}
	// A return's amount may stand in another column, and a batch may leave its payments' out.
	if s.Amount != nil && (b.cell(r, Column(s.Amount.Field)) != "" || !returned && b.Format == reconcile.FormatTable) {
		if e.Object.Amount, err = b.amount(r); err != nil {
			return e, err
		}
		if returned && e.Object.Amount.Decimal().IsZero() {
			e.Object.Amount = nil
		}
	}
	return e, b.date(r, &e, index)
}

func (b *binding) checkCells(r *row) error {
	for _, c := range []Column{b.Object.Ref, b.ID} {
		if cell := b.cell(r, c); roundedID.MatchString(cell) {
			return r.refuse(c.heading(), fmt.Errorf("%s is an id that a spreadsheet has rounded; import the file as the provider wrote it", quote(cell)))
		}
	}
	for c := range b.position {
		switch cell := b.cell(r, c); {
		case len(cell) > maxCellBytes:
			return r.refuse(c.heading(), fmt.Errorf("the value is longer than %d bytes", maxCellBytes))
		case strings.ContainsRune(cell, 0):
			return r.refuse(c.heading(), errors.New("the value is not text"))
		}
	}
	return nil
}

// shown returns the cells that are kept for people, under their configured headings.
func (b *binding) shown(r *row) jsontext.Value {
	var body []byte
	for i, c := range b.Show {
		if cell := b.cell(r, c); cell != "" && !slices.ContainsFunc(b.Show[:i], func(other Column) bool { return other.heading() == c.heading() }) {
			body, _ = jsontext.AppendQuote(append(body, ','), c.heading()) // invalid UTF-8 is replaced
			body, _ = jsontext.AppendQuote(append(body, ':'), cell)
		}
	}
	if body == nil {
		return nil
	}
	body[0] = '{'
	return slices.Clone(append(body, '}'))
}

// amount reads a row's amount without its sign, and writes it with its currency's places.
func (b *binding) amount(r *row) (*reconcile.Amount, error) {
	field := b.Object.Amount
	numbers, codes := Column(field.Field), Column(field.CurrencyField)
	code := strings.ToUpper(cmp.Or(field.Currency, b.cell(r, codes)))
	places, _ := reconcile.CurrencyPlaces(code, nil)
	number, err := b.number(r, b.cell(r, numbers), code, places)
	if err != nil {
		return nil, r.refuse(numbers.heading(), err)
	}
	amount, err := field.Read(number, strings.Clone(code), b.decimals)
	if refusal, ok := errors.AsType[*reconcile.Error](err); ok && slices.Contains(refusal.Fields, "amount.currency") {
		return nil, r.refuse(cmp.Or(codes, numbers).heading(), fmt.Errorf("%s is not a currency code such as EUR", quote(code)))
	} else if err != nil {
		return nil, r.refuse(numbers.heading(), fmt.Errorf("the amount has more than %d digits", reconcile.MaxAmountDigits))
	}
	amount.Number = withPlaces(amount.Number, places)
	return &amount, nil
}

// quote shows a cell in a message, cut to a readable length.
func quote(cell string) string {
	if cell == "" {
		return "an empty cell"
	}
	return fmt.Sprintf("%.60q", cell)
}
