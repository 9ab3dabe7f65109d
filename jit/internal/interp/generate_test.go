package interp

import (
	"bytes"
	"math/bits"
	"os"
	"testing"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/jit/internal/amd64"
	"github.com/tycho-lua/tycho/jit/internal/arm64"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
)

func TestImagesAreCurrent(t *testing.T) {
	if bits.UintSize != 64 {
		t.Skip("the images have the offsets of a 64-bit machine")
	}
	for file, target := range map[string]codegen.Target{"amd64.bin": amd64.Target(), "arm64.bin": arm64.Target()} {
		want, err := Generate(target)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(file); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date (error %v); run go generate ./jit/internal/interp", file, err)
		}
	}
}

func TestEveryEntryHasCode(t *testing.T) {
	image, err := Generate(amd64.Target())
	if err != nil {
		t.Fatal(err)
	}
	var in Interpreter
	in.link(image, handlers(), 0)
	table := &in.globals.handlers
	for id, offset := range table {
		if offset == 0 || int(offset) >= len(image) {
			t.Errorf("handler %d is at %#x, outside the code", id, offset)
		}
	}
	if table[bytecode.NumOps] != table[slowPath] || table[bytecode.Add] == table[slowPath] {
		t.Error("only an opcode without a handler should go to the slow path")
	}
}
