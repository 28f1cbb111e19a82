// Package pack compresses the JSON that the store keeps: records, leaves and payloads.
// They are hashed, so they come back byte for byte.
package pack

import (
	"bytes"
	_ "embed"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
)

// A packed value is one byte that names the dictionary, and then an S2 block. The dictionary
// holds phrases that most values have. Stored data needs it, so it is never edited: add another.
const firstDictionary = 1

// maxBytes is far above any real value. It keeps a damaged length from taking all memory.
const maxBytes = 1 << 28

var (
	//go:embed dictionary-1.txt
	phrases    []byte
	dictionary = s2.MakeDict(shortenNames(nil, phrases), nil)
)

// scratch holds room for the steps between a text and its packed form, so that each call allocates only its result.
var scratch = sync.Pool{New: func() any { return new([2][]byte) }}

// Pack compresses a text. It returns nil for nil, which is stored as NULL.
func Pack(text []byte) []byte {
	if text == nil {
		return nil
	}
	room := scratch.Get().(*[2][]byte)
	defer scratch.Put(room)
	room[0] = shortenNames(room[0][:0], text)
	room[1] = dictionary.Encode(room[1][:cap(room[1])], room[0])
	return slices.Concat([]byte{firstDictionary}, room[1])
}

// Size says about how long the text of a packed value is. Any other value counts as it is.
func Size(packed []byte) int {
	if len(packed) == 0 || packed[0] != firstDictionary {
		return len(packed)
	}
	size, _ := s2.DecodedLen(packed[1:]) // it is 0 on an error
	return size
}

// Unpack returns the text that was packed. Any other value comes back as a copy, so
// that a damaged one fails the check of its hash like any other edit.
func Unpack(packed []byte) []byte {
	if len(packed) == 0 || packed[0] != firstDictionary || Size(packed) > maxBytes {
		return bytes.Clone(packed)
	}
	var err error
	room := scratch.Get().(*[2][]byte)
	defer scratch.Put(room)
	if room[0], err = dictionary.Decode(room[0][:cap(room[0])], packed[1:]); err != nil {
		return bytes.Clone(packed)
	}
	room[1] = spellNames(room[1][:0], room[0])
	return append([]byte{}, room[1]...)
}
