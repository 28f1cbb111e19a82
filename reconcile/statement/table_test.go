package statement_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/config"
	"github.com/reckon/reckon/reconcile/service"
)

// wallet returns the settings of a table, with more of them.
func wallet(more string) string {
	return `payout: {statement: {format: table, returned: {item.Type: Return}, show: [item.Payee], ` + more + `
      object: {ref: item.Transaction ID, marker: item.Reference, at: item.Date, where: {item.Type: Payout},
        amount: {field: item.Amount, currency_field: item.Currency}}}}`
}

const (
	headings = "Transaction ID,Type,Date,Amount,Currency,Reference,Payee\n"
	clean    = headings + "t1,Payout,2026-03-02,1234.50,EUR,op_1,Zoë Müller\nt2,Fee,2026-03-02,0.30,EUR,,\nt3,Return,2026-03-14,48.00,EUR,op_2,Ana\n"
	meaning  = `t1 op_1 effect 1234.50 EUR 03-02 {"Payee":"Zoë Müller"}; t3 op_2 failed 48.00 EUR 03-14 returned {"Payee":"Ana"}; skipped 1`
)

func reader(t testing.TB, actions string) service.StatementReader {
	t.Helper()
	loaded, err := config.Parse("reckon.yaml", []byte("providers:\n  bank:\n    actions: {"+actions+"}\n"), config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return loaded.Connectors["bank"].(service.StatementReader)
}

// read sums up what a file shows, or gives its refusal.
func read(t *testing.T, actions, file string) string {
	t.Helper()
	s, err := reader(t, actions).ReadStatement(t.Context(), strings.NewReader(file))
	if refusal, ok := errors.AsType[*reconcile.Error](err); ok && s == nil {
		return refusal.Code + ": " + refusal.Message
	} else if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, e := range s.Entries {
		o, amount := e.Object, ""
		if o.Amount != nil {
			amount = o.Amount.String()
		}
		line := fmt.Sprintln(e.ID, o.Ref, o.Marker, o.Finding, amount, strings.TrimSuffix(e.At.Format("01-02T15:04"), map[bool]string{true: "T00:00"}[e.DayOnly]),
			map[bool]string{true: "returned"}[e.Returned], map[bool]string{true: "batch"}[e.Batch], map[bool]string{true: "ignored"}[e.Ignored], string(o.Body))
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(append(lines, fmt.Sprint("skipped ", s.Skipped)), "; ")
}

func wantIn(t *testing.T, name, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s:\n got %s\nwant %s", name, got, want)
	}
}

func workbook(t testing.TB, sheets map[string][][]any) string {
	book := excelize.NewFile()
	for name, rows := range sheets {
		if _, err := book.NewSheet(name); err != nil {
			t.Fatal(err)
		}
		for i, row := range rows {
			if err := book.SetSheetRow(name, fmt.Sprint("B", i+1), &row); err != nil {
				t.Fatal(err)
			}
		}
	}
	file, err := book.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func zipped(namesAndTexts ...string) string {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for i := 0; i < len(namesAndTexts); i += 2 {
		w, _ := archive.Create(namesAndTexts[i])
		_, _ = io.WriteString(w, namesAndTexts[i+1])
	}
	archive.Close()
	return file.String()
}

var sheet = [][]any{
	{"Payouts in March"}, {},
	{"Transaction ID", "Type", "Date", "Amount", "Currency", "Reference", "Payee"},
	{"t1", "Payout", time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC), -1234.5000000000002, "EUR", "op_1", "Zoë Müller"},
	{"t2", "Fee", "2026-03-02", 0.3, "EUR"}, {},
	{"t3", "Return", "14.03.2026", "48,00 €", "EUR", "op_2", "Ana"},
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(swap(",", "\t"))
	for name, file := range map[string]string{
		"clean":             clean,
		"German":            "\ufeffsep=;\r\n" + swap(",", ";", "1234.50", "-1.234,50", "48.00", "48", "2026-03-02", "02.03.2026", "2026-03-14", "14.3.26", "\n", "\r\n"),
		"American":          swap("1234.50", `"($1,234.50)"`, "2026-03-02", "3/2/2026", "2026-03-14", "3/14/2026"),
		"British":           swap("1234.50", `"EUR 1,234.5"`, "2026-03-02", "02/03/2026", "2026-03-14", "14/03/2026"),
		"Swiss":             swap(",", "|", "1234.50", "1'234.50-", "2026-03-02", "20260302", "2026-03-14", "14-Mar-2026"),
		"French":            swap(",", ";", "1234.50", "1\u202f234,50 €", "2026-03-02", "March 2, 2026"),
		"UTF-16":            utf16,
		"title and total":   "Wallet \"Main\n\"Account:\",42\n\n" + swap("\nt2", "\n\n,,,,,,\nt2") + "Total,,,1282.80\n\n",
		"letter case":       swap("Transaction ID", " transaction_id ", "Type", "TYPE", "Payout", "PAYOUT", "EUR", "eur"),
		"typed by hand":     swap("Payout", "Payout.", "Return", "Ｒｅｔｕｒｎ", "48.00", "－４８．００"),
		"old line breaks":   strings.TrimSuffix(swap("\n", ",\r"), "\r"),
		"joined and typed":  swap("\nt3", "\n"+headings+`="t3"`, ",Ana", `, "Ana"`),
		"a nameless column": swap("\nt1", ",\nt1", "Müller", "Müller,checked"),
		"workbook":          workbook(t, map[string][][]any{"Notes": {{"Nothing here"}}, "March": sheet}),
	} {
		if got := read(t, wallet(""), file); got != meaning {
			t.Errorf("%s: %s", name, got)
		}
	}
	wantIn(t, "encoding", read(t, wallet("encoding: windows-1252,"), swap("ë", "\xeb", "ü", "\xfc")), meaning)
	wantIn(t, "a workbook's numbers", read(t, wallet("decimal: comma, sheet: march,"), workbook(t, map[string][][]any{"March": sheet, "Copy": sheet})), meaning)
}

func TestSettingsDecideWhatCouldMeanTwoThings(t *testing.T) {
	for _, c := range [][4]string{
		{"", "03/04/2026", "5", `Row 2, column "Date": "03/04/2026" could mean 3 April or 4 March; set the statement's date_order`},
		{"date_order: dmy,", "03/04/2026", "5", "5.00 EUR 04-03"},
		{"date_order: mdy,", "03/04/2026 1:05 PM", "5", "5.00 EUR 03-04T13:05"},
		{"date_order: mdy,", "13/04/2026", "5", "does not fit the setting date_order"},
		{"", "03/03/2026", "1.234", `Row 2, column "Amount": "1.234" could mean 1.234 or 1234; set the statement's decimal`},
		{"", "03/03/2026", "1,234", "could mean 1234 or 1.234"},
		{"decimal: comma,", "2026-03-02", "1.234", "1234.00 EUR"},
		{"decimal: point,", "2026-03-02", "1.234", "1.234 EUR"},
		{"decimal: point,", "2026-03-02", "12,50", "does not fit the setting decimal"},
		{"", "2026-03-02", "1.23450E+03", "1234.50 EUR"},
		{"", "2026-03-02", "1.23E+11", "is not an amount"},
		{"", "2026-03-02", "0.125", "0.125 EUR"},
		{"", "2026-03-02", "1,23,456.00", "123456.00 EUR"},
		{"time_zone: Europe/Berlin,", "2026-03-02", "5", "03-01T23:00"},
		{"time_zone: Europe/Berlin,", "2026-07-02 00:30:00", "5", "07-01T22:30"},
		{"time_zone: Europe/Berlin,", "2026-03-02T10:00:00.5-05:30", "5", "03-02T15:30"},
		{"", "1772445600", "5", "03-02T10:00"},
		{"", "2026-03-02 10:00 CST", "5", "set the statement's time_zone"},
		{"time_zone: Asia/Shanghai,", "2026-03-02 10:00 CST", "5", "03-02T02:00"},
		{"", "2026-02-30", "5", `"2026-02-30" is not a date`},
		{"", "2026-03-02 25:00", "5", "is not a date"},
		{"", "46083", "5", "is not a date"},
		{"", "2026-03-02", "5 USD", "is not an amount"},
		{"", "2026-03-02", "1.2.3", "is not an amount"},
		{"", "2026-03-02", "", `column "Amount": an empty cell is not an amount`},
		{"ignore: {item.Payee: ana}, id: item.Transaction ID,", "2026-03-02", "5", "t1 t1 op_1 effect 5.00 EUR 03-02 ignored"},
	} {
		wantIn(t, c[0]+c[1]+" "+c[2], read(t, wallet(c[0]), fmt.Sprintf("%st1,Payout,%q,%q,EUR,op_1,Ana\n", headings, c[1], c[2])), c[3])
	}
}

func TestAFileThatCannotBeReadIsRefusedWithItsCause(t *testing.T) {
	book := workbook(t, map[string][][]any{"March": sheet})
	for want, file := range map[string]string{
		`Row 8, column "Currency": "€" is not a currency`:                "Title\n\n" + clean + "\nt4,Payout,2026-03-02,5,€,,\n",
		`Row 6, column "Date": an empty cell`:                            clean + "t4,Fee,,,,,\"two\nlines\"\nt5,Payout,,5,EUR,,\n",
		"Row 5, column 7: a quotation mark is not closed":                clean + "t4,Fee,,,,,\"Ana\nt5,Payout,2026-03-02,5,EUR,,\n",
		"Row 5, column 8: the header has only 7 columns":                 clean + "t4,Payout,2026-03-02,5,50,EUR,op_4,Ana\n",
		"Row 5, column 2: the file ends in the middle":                   clean + "t4,Pay",
		`Row 5, column "Transaction ID": "8.51513E+15" is an id`:         clean + "8.51513E+15,Payout,2026-03-02,5,EUR,,\n",
		`Row 5, column "Payee": the value is longer`:                     clean + "t4,Payout,2026-03-02,5,EUR,," + strings.Repeat("x", 10_001),
		"another order than the dates above it":                          clean + "t4,Payout,13/03/2026,5,EUR,,\nt5,Payout,03/13/2026,5,EUR,,\n",
		`Row 1 looks like the header, but payout needs a column that it`: strings.Replace(clean, "Amount", "Sum", 1),
		`Row 1, column "Amount": two columns have this heading`:          "Amount," + clean,
		"No row among the first 100 is a header":                         "a,b\n1,2\n",
		"The file is empty":                                              "\ufeff\n",
		"The file is XML, but":                                           "<Document/>",
		"XLS workbook":                                                   "\xd0\xcf\x11\xe0",
		"damaged or cut short":                                           book[:len(book)/2],
		"Unzip it":                                                       zipped("march.csv", clean),
		"Set the statement's sheet":                                      workbook(t, map[string][][]any{"March": sheet, "Copy": sheet}),
		"Line 1 is longer than 1 MiB":                                    strings.Repeat(",", 2<<20),
		"statement_too_large: The file has more than 500000 rows":        headings + strings.Repeat("t\n", 500_001),
		"statement_too_large: Beside its large sheets":                   zipped("[Content_Types].xml", "", "xl/styles.xml", strings.Repeat(" ", 33<<20)),
	} {
		wantIn(t, "a refusal", read(t, wallet(""), file), want)
	}
	wantIn(t, "two actions", read(t, wallet("")+", refund"+wallet("")[6:], clean), "Row 2 fits both payout and refund")
	wantIn(t, "no statement", read(t, "payout: {}", clean), "no_statement")

	var bomb bytes.Buffer
	archive := zip.NewWriter(&bomb)
	_, _ = archive.CreateRaw(&zip.FileHeader{Name: "xl/worksheets/sheet1.xml", UncompressedSize64: 1 << 40})
	archive.Close()
	wantIn(t, "unzipping", read(t, wallet(""), bomb.String()), "statement_too_large: The file unzips to more than 512 MiB")

	broken := io.MultiReader(strings.NewReader(clean), iotest.ErrReader(io.ErrUnexpectedEOF))
	if s, err := reader(t, wallet("")).ReadStatement(t.Context(), broken); s != nil || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("an upload that broke off: %v, %v", s, err)
	}
}

func TestATableWithoutAnObjectTakesTheActions(t *testing.T) {
	action := `payout: {statement: {format: table}, object: {ref: item.id, at: item.created, where: {item.kind: out},
      status: item.status, done: paid, failed: bounced, amount: {field: item.cents, minor: true, currency: EUR}}}`
	file := "id,created,kind,status,cents\n1,2026-03-02,out,Paid,4800\n2,2026-03-02,out,bounced,5\n3,2026-03-02,out,sent,5\n4,,in,,\n"
	wantIn(t, "rows", read(t, action, file), "1 effect 48.00 EUR 03-02; 2 failed 0.05 EUR 03-02; 3 pending 0.05 EUR 03-02; skipped 1")
}

func TestAFooterCountsOnlyAtTheEnd(t *testing.T) {
	action, rows := `payout: {statement: {format: table, object: {ref: item.id, at: item.date}}}`, "id,date\n1,2026-03-02\n"
	wantIn(t, "at the end", read(t, action, rows+"Total,\nExported by Ana"), "1 effect 03-02; skipped 0")
	wantIn(t, "between rows", read(t, action, rows+"Exported by Ana\n2,2026-03-02\n"), `Row 3, column "date"`)
}

func TestMistakesInTheSettingsAreNamed(t *testing.T) {
	for settings, want := range map[string]string{
		"format: csv":                                       "must be camt.053, or table",
		"format: table":                                     "statement.object: is needed",
		"format: table, object: {ref: item.id}":             "object.at: is needed",
		"format: table, object: {ref: ID, at: item.d}":      "write item. and its heading",
		"format: camt.053, time_zone: Mars":                 "is not a time zone",
		"format: camt.053, unexplained: hide":               "must be review or list",
		"format: camt.053, decimal: comma":                  "are for a table",
		"format: camt.053, object: {where: {item.Kind: x}}": "is not a field of camt.053",
	} {
		_, err := config.Parse("reckon.yaml", []byte("providers: {bank: {actions: {payout: {statement: {"+settings+"}}}}}"), config.Options{})
		wantIn(t, settings, fmt.Sprint(err), want)
	}
}
