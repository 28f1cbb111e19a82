package pack

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestTheDictionaryIsAsReleased(t *testing.T) {
	if got := fmt.Sprintf("%x", sha256.Sum256(phrases)); got != "fefe1171492807a30236ed3360a91846c4319f3bf7c0e3ec488d7431ddffca49" {
		t.Errorf("its digest is %s: stored values would no longer unpack", got)
	}
}

// sample mixes the dictionary's phrases with digests, random bytes and repeats.
func sample(random *rand.Rand, size int) []byte {
	text := []byte{}
	for len(text) < size {
		if random.IntN(8) == 0 {
			text = fmt.Appendf(text, []string{`:"%x"`, `:"%X"`, "\x00\x01%x", `%x"`}[random.IntN(4)], sha256.Sum256(text[max(0, len(text)-9):]))
		}
		if name := [16]byte{byte(len(text)), 15: byte(random.UintN(256))}; random.IntN(8) == 0 {
			spelled := lowerBase32.EncodeToString(name[:])
			text = fmt.Appendf(text, []string{`:"%s"`, `:"op_%s"`, `:"%.25sb"`, ":\"%.25s\n\""}[random.IntN(4)], spelled)
		}
		if random.IntN(8) == 0 {
			shape := []string{`:"2027-01-02T03:04:05.%06dZ"`, `:"2027-01-02 03:04:05.%06dZ"`, `:"0a0b0c0d-0000-4000-8000-000000%06x"`, `:"0a0b0c0d-0000-4000-8000-000000%06X"`}
			text = fmt.Appendf(text, shape[random.IntN(4)], random.IntN(1e6))
		}
		from := [][]byte{phrases, text, fmt.Append(nil, random.Uint64()), {byte(random.UintN(256))}, {mark, mark, 1}}[random.IntN(5)]
		start := random.IntN(len(from) + 1)
		text = append(text, from[start:min(len(from), start+random.IntN(300))]...)
	}
	return text[:size]
}

func TestEveryTextComesBackByteForByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 3000 {
		size := i
		if i%100 == 99 {
			size = random.IntN(2 << 20)
		}
		text := sample(random, size)
		if got := Unpack(Pack(text)); got == nil || !bytes.Equal(got, text) {
			t.Fatalf("text %d, of %d bytes, came back as %d other bytes", i, len(text), len(got))
		}
	}
	if got := Unpack(Pack(nil)); got != nil {
		t.Errorf("nothing came back as %q", got)
	}
}

func TestADamagedValueNeverPassesForTheText(t *testing.T) {
	text := sample(rand.New(rand.NewPCG(3, 4)), 2000)
	packed := Pack(text)
	for size := range len(packed) {
		if bytes.Equal(Unpack(packed[:size]), text) {
			t.Errorf("its first %d bytes gave the whole text", size)
		}
	}
	for _, value := range []string{`{"plain":true}`, "\x01\xff\xff\xff\xff\x07"} {
		if got := Unpack([]byte(value)); string(got) != value {
			t.Errorf("%q came back as %.40q", value, got)
		}
	}
}
