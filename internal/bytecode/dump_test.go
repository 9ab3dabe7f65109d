package bytecode_test

import (
	"bytes"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/compile"
	. "github.com/tycho-lua/tycho/internal/bytecode"
)

func compiled(t testing.TB, text string) *Proto {
	t.Helper()
	p, err := compile.Chunk(Source{Name: "@sample.lua", Text: text})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func read(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// The stored chunk was made from sample.lua. It must keep its meaning whatever
// the compiler makes of that source now.
func TestVersion1(t *testing.T) {
	chunk := read(t, "version1.bin")
	p, err := Undump(chunk, "=s", Lua54)
	if err != nil {
		t.Fatal(err)
	}
	var got bytes.Buffer
	for _, f := range append([]*Proto{p}, p.Protos...) {
		Listing(&got, f)
	}
	if !bytes.Equal(got.Bytes(), read(t, "version1.txt")) {
		t.Errorf("the listing is now:\n%s", &got)
	}
	if !bytes.Equal(Dump(p, false), chunk) {
		t.Error("dumping gives other bytes")
	}
}

func TestStrip(t *testing.T) {
	p := compiled(t, "local secret return function() local hidden = secret() hidden() end")
	chunk := Dump(p.Protos[0], true)
	for _, word := range []string{"secret", "hidden", "sample"} {
		if bytes.Contains(chunk, []byte(word)) {
			t.Errorf("chunk contains %q", word)
		}
	}
	q, err := Undump(chunk, "=s", Lua54)
	if err != nil {
		t.Fatal(err)
	}
	if q.Source != "=?" || q.Line(0) != -1 || q.LineDefined != 1 || !reflect.DeepEqual(q.Code, p.Protos[0].Code) {
		t.Errorf("got %+v", q)
	}
}

func TestRefusedChunks(t *testing.T) {
	refused := func(chunk []byte, name, want string) {
		t.Helper()
		if _, err := Undump(chunk, name, Lua54); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	chunk := read(t, "version1.bin")
	for i := range chunk {
		refused(chunk[:i], "@f", "f: bad binary format (truncated chunk)")
		damaged := bytes.Clone(chunk)
		damaged[i]++
		refused(damaged, Signature, "binary string: bad binary format (")
	}
	const header = 31
	refused(append(chunk[:header:header], "\x01\x80\x80\x80\x00\x01\x02\x82"...), "=f", "f: bad binary format (not compiled by Tycho)")
	refused(append(chunk[:header:header], "Tycho\x02"...), "=f", "f: bad binary format (chunk has format version 2,")
	refused(Seal([]byte("\x00"), Lua54), "=f", "f: bad binary format (corrupted chunk: malformed body)")
	refused(Dump(&Proto{}, false), "=f", "f: bad binary format (invalid code:")
}

// FuzzUndump seals its input, so that mutations get past the checksum.
func FuzzUndump(f *testing.F) {
	for _, strip := range []bool{false, true} {
		body, err := Unseal(Dump(compiled(f, string(read(f, "sample.lua"))), strip))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		p, err := Undump(Seal(body, Lua54), "=s", Lua54)
		if err != nil {
			return
		}
		if q, err := Undump(Dump(p, false), "=s", Lua54); err != nil || !reflect.DeepEqual(p, q) {
			t.Fatalf("changed in a second dump (error: %v)", err)
		}
		for _, p := range append([]*Proto{p}, p.Protos...) {
			Listing(io.Discard, p)
			// A register that is live on entry is one that some path leaves unwritten.
			for r := range Analyze(p).Before(0).All() {
				if r >= p.Params {
					t.Fatalf("r%d is live on entry", r)
				}
			}
		}
	})
}
