package pack

import (
	"bytes"
	"encoding/base32"
	"encoding/hex"
	"strings"
)

// S2 only finds repeats, and hashes have none. So a quoted name that spells bytes, such as a hash or a time, is first replaced by
// a mark, the number of its spelling, and those bytes. JSON cannot hold the mark itself, but a damaged text can: there it is doubled.
const mark = 0

// spelling is one way in which a quoted text spells bytes.
type spelling struct {
	opening        string
	letters, bytes int
	encode         func(to, raw []byte) []byte
	decode         func(to, letters []byte) ([]byte, error)
}

var lowerBase32 = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// spellings are numbered from 1: a SHA-256, an operation's id, a digest of a text, a time and a provider key. Stored data needs them as they are.
var spellings = []spelling{
	{`"`, 64, 32, hex.AppendEncode, hex.AppendDecode},
	{`"op_`, 26, 16, lowerBase32.AppendEncode, lowerBase32.AppendDecode},
	{`"`, 26, 16, lowerBase32.AppendEncode, lowerBase32.AppendDecode},
	shaped("xxxx-xx-xxTxx:xx:xx.xxxxxxZ"),
	shaped("xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"),
}

// shaped spells bytes in hex, with one digit for each x of a shape.
func shaped(shape string) spelling {
	return spelling{`"`, len(shape), strings.Count(shape, "x") / 2,
		func(to, raw []byte) []byte {
			digits := hex.AppendEncode(make([]byte, 0, 32), raw)
			for _, letter := range []byte(shape) {
				if letter == 'x' {
					letter, digits = digits[0], digits[1:]
				}
				to = append(to, letter)
			}
			return to
		},
		func(to, letters []byte) ([]byte, error) {
			digits := make([]byte, 0, 32)
			for i, letter := range letters {
				if shape[i] == 'x' {
					digits = append(digits, letter)
				}
			}
			return hex.AppendDecode(to, digits)
		},
	}
}

func (s *spelling) spell(to, raw []byte) []byte {
	return append(s.encode(append(to, s.opening...), raw), '"')
}

// appendShort adds the short form of a quoted text if it has one, and else the text.
func appendShort(to, quoted []byte) []byte {
	for i := range spellings {
		s := &spellings[i]
		if len(quoted) != len(s.opening)+s.letters+1 {
			continue
		}
		// Only what is spelled back exactly counts. The room after short serves for that.
		short, err := s.decode(append(to, mark, byte(i+1)), quoted[len(s.opening):len(quoted)-1])
		if raw := short[len(to)+2:]; err == nil && len(raw) == s.bytes && bytes.Equal(s.spell(short[len(short):], raw), quoted) {
			return short
		}
	}
	return append(to, quoted...)
}

// shortenNames appends to short, and spellNames to text.
func shortenNames(short, text []byte) []byte {
	if bytes.IndexByte(text, mark) >= 0 {
		text = bytes.ReplaceAll(text, []byte{mark}, []byte{mark, mark})
	}
	for {
		from := bytes.Index(text, []byte(`:"`)) + 1 // names are values
		length := bytes.IndexByte(text[min(from+1, len(text)):], '"') + 2
		if from == 0 || length == 1 {
			return append(short, text...)
		}
		short, text = appendShort(append(short, text[:from]...), text[from:from+length]), text[from+length:]
	}
}

func spellNames(text, short []byte) []byte {
	for {
		before, rest, found := bytes.Cut(short, []byte{mark})
		if text = append(text, before...); !found {
			return text
		}
		if len(rest) > 0 && rest[0] > 0 && int(rest[0]) <= len(spellings) && len(rest) > spellings[rest[0]-1].bytes {
			s := &spellings[rest[0]-1]
			text, short = s.spell(text, rest[1:1+s.bytes]), rest[1+s.bytes:]
		} else {
			text, short = append(text, mark), bytes.TrimPrefix(rest, []byte{mark})
		}
	}
}
