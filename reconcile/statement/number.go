package statement

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

var (
	decimalMarks = map[string]byte{"point": '.', "comma": ','}
	// notations match a number by its decimal mark. Its digits may be grouped in threes, or in India's way.
	notations = map[byte]*regexp.Regexp{
		'.': regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(?:[, ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?$`),
		',': regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(?:[. ]\d{3})+)(?:,(\d*))?$`),
	}
	storedNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([Ee][+-]?\d{1,2})?$`)
	exponential  = regexp.MustCompile(`^\d\.(\d+)E([+-]\d\d?)$`)
	threePlaces  = regexp.MustCompile(`^-?[1-9]\d{0,2}\.\d{3}$`)
	groupMarks   = strings.NewReplacer("'", " ", "’", " ", "\u00a0", " ", "\u202f", " ", "\u2009", " ")
	withoutMarks = strings.NewReplacer(" ", "", ",", "", ".", "")
)

// number reads an amount's cell as a plain decimal without a sign. places are those of its currency.
func (b *binding) number(r *row, cell, code string, places int) (string, error) {
	// A workbook stores a number with a point, however it shows it. Only 1.234 could also be a text that means 1234.
	if r.spreadsheet && storedNumber.MatchString(cell) && (places == 3 || !threePlaces.MatchString(cell)) {
		return withoutNoise(strings.TrimPrefix(cell, "-")), nil
	}
	digits := bare(width.Fold.String(cell), code)
	if e := exponential.FindStringSubmatch(digits); e != nil && len(e[1]) > whole(e[2]) { // it shows decimals, so it was not rounded to fit a column
		return digits, nil
	}
	point, isPoint := inNotation(digits, '.')
	comma, isComma := inNotation(digits, ',')
	switch mark := decimalMarks[b.Decimal]; {
	case !isPoint && !isComma:
		return "", fmt.Errorf("%s is not an amount such as 1234.50", quote(cell))
	case mark == '.' && !isPoint, mark == ',' && !isComma:
		return "", fmt.Errorf("%s does not fit the setting decimal: %s", quote(cell), b.Decimal)
	case mark == ',' || !isPoint:
		return comma, nil
	case mark == 0 && isComma && point != comma:
		return "", fmt.Errorf("%s could mean %s or %s; set the statement's decimal to point or comma", quote(cell), point, comma)
	}
	return point, nil
}

// bare takes off what stands around an amount's digits: a sign, brackets, and its currency's symbol or code.
func bare(cell, code string) string {
	ornament := func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.Sc, r) || strings.ContainsRune("+-−–()", r)
	}
	text := strings.TrimFunc(groupMarks.Replace(strings.ToUpper(cell)), ornament)
	for _, word := range []string{"DR", "CR", code} {
		text = strings.TrimFunc(strings.TrimSuffix(text, word), ornament)
	}
	return strings.TrimFunc(strings.TrimPrefix(text, code), ornament)
}

func inNotation(digits string, mark byte) (plain string, ok bool) {
	parts := notations[mark].FindStringSubmatch(digits)
	if parts == nil || parts[1]+parts[2] == "" {
		return "", false
	}
	return strings.TrimSuffix(withoutMarks.Replace(parts[1])+"."+parts[2], "."), true
}

// withoutNoise rounds a workbook's binary fraction, such as 48.100000000000001, to the 15 digits that a spreadsheet shows.
func withoutNoise(stored string) string {
	if len(stored) <= 16 || !strings.Contains(stored, ".") {
		return stored
	}
	value, _ := strconv.ParseFloat(stored, 64) // storedNumber admits only numbers
	return strconv.FormatFloat(value, 'e', 14, 64)
}

// withPlaces gives a decimal at least these places and no needless zeros, so that 48 and 48.000 read alike.
func withPlaces(number string, places int) string {
	whole, fraction, _ := strings.Cut(number, ".")
	fraction = strings.TrimRight(fraction, "0")
	return strings.TrimSuffix(whole+"."+fraction+strings.Repeat("0", max(0, places-len(fraction))), ".")
}
