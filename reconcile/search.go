package reconcile

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Bounds on a search.
const (
	// MaxSearchBytes and MaxSearchWords bound the text that is searched for.
	MaxSearchBytes = 2 * MaxIdentifierBytes
	MaxSearchWords = 16
	// RecentOperations is how many closed operations ReachRecent looks into.
	RecentOperations = 100_000
	// MaxMatches bounds the open operations that a search for parts finds, and
	// likewise the closed ones. The newest are kept.
	MaxMatches = 5000
)

// Reach says how far a search looks. Whole ids are found among all operations at any reach.
type Reach string

const (
	// ReachIDs finds whole ids only.
	ReachIDs Reach = "ids"
	// ReachRecent also finds parts, among open operations and the newest RecentOperations.
	ReachRecent Reach = "recent"
	// ReachAll finds parts among all operations.
	ReachAll Reach = "all"
)

// Matches is what a search text was found in.
type Matches struct {
	// Whole holds the forms of the text that count as an operation's id, key, subject,
	// provider reference, authorization reference or run. It is empty if none has it as one.
	Whole []string
	// IDs are the operations that hold every word of the text.
	IDs []string
	// Older means that there are operations beyond the reach.
	Older bool
	// Capped means that more than MaxMatches matched.
	Capped bool
	// Filling means that the text of some operations is not searchable yet.
	Filling bool
}

// Complete reports whether nothing that matches can have been left out.
func (m *Matches) Complete() bool { return !m.Older && !m.Capped && !m.Filling }

// Term is one word of a search. An operation matches it by holding any of its forms.
type Term struct {
	// Forms are looked for in SearchText.Words.
	Forms []string
	// Random is looked for in the id and the provider keys. It is empty for a word
	// that could match one of those by chance.
	Random string
}

var (
	partOfRandom = regexp.MustCompile(`^(op_[a-z2-7]+|[a-z2-7]{8,26}|[0-9a-f-]{8,36})$`)
	// writtenAmount is a number with a currency's symbol or code on either side.
	writtenAmount = regexp.MustCompile(`^([a-z]{0,2}\p{Sc}|[a-z]{3})?(\d[\d.,'’]*)(\p{Sc}|[a-z]{3})?$`)
	// spacedThousands is a number as in 1 200,20.
	spacedThousands = regexp.MustCompile(`\b\d{1,3}( \d{3})+[.,]\d{2}\b`)
)

// SearchTerms reads a search text as words, all of which must match.
func SearchTerms(text string) ([]Term, error) {
	words := strings.Fields(spacedThousands.ReplaceAllStringFunc(fold(text), func(number string) string { return strings.ReplaceAll(number, " ", "'") }))
	if len(text) > MaxSearchBytes || len(words) > MaxSearchWords {
		return nil, FieldError("q", "A search can have at most %d words and %d bytes.", MaxSearchWords, MaxSearchBytes)
	}
	terms := make([]Term, len(words))
	for i, word := range words {
		// A word that was copied from a sentence brings its punctuation along.
		if bare := strings.Trim(word, `.,;:!?#"'“”‘’«»()<>[]`); bare != "" {
			word = bare
		}
		terms[i].Forms = append([]string{word}, amountForms(word)...)
		if partOfRandom.MatchString(word) {
			terms[i].Random = word
		}
	}
	return terms, nil
}

// amountForms lists the amounts that a word can mean, as SearchText.Words holds them. 1,234 has two.
func amountForms(word string) (forms []string) {
	parts := writtenAmount.FindStringSubmatch(word)
	if parts == nil {
		return nil
	}
	for _, marks := range [][2]string{{".", ","}, {",", "."}} {
		whole, fraction, _ := strings.Cut(parts[2], marks[0])
		groups := strings.FieldsFunc(whole, func(r rune) bool { return strings.ContainsRune(marks[1]+"'’", r) })
		if len(groups) > 1 && len(groups[len(groups)-1]) != 3 || strings.ContainsAny(fraction, ".,'’") {
			continue
		}
		forms = append(forms, amountWord(parts[1]+parts[3], strings.Join(groups, "")+"."+fraction))
	}
	return slices.Compact(forms)
}

// amountWord writes an amount so that 48 equals 48.00. Its marks cannot be typed, so 91.38 is no part of 191.38.
func amountWord(mark, number string) string {
	whole, fraction, _ := strings.Cut(number, ".")
	return mark + "\t" + strings.TrimLeft(whole, "0") + "\v" + strings.TrimRight(fraction, "0") + "\t"
}

// fold makes text the same in any letter case, and with or without accents or invisible marks.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return strings.ToLower(text) // the same for printable ASCII, and far cheaper
	}
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.In(r, unicode.Mn, unicode.Cf):
			return -1
		case unicode.IsSpace(r) || unicode.IsControl(r):
			return ' '
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(text)))
}

// WholeForms lists how a search text can be a whole id: as typed, and without
// the spaces that an id picks up when it is broken over lines.
func WholeForms(text string) []string {
	joined := strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }), "")
	return slices.Compact([]string{text, joined})
}
