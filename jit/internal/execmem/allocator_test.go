//go:build linux || (darwin && !ios) || windows

package execmem

import (
	"bytes"
	"os"
	"sync"
	"sync/atomic"
	"testing"
)

func (p Piece) bytes(n int) []byte { return p.chunk.pages[p.Addr-p.chunk.Addr():][:n] }

func place(t *testing.T, a *Allocator, code []byte) Piece {
	p, err := a.Place(code)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestPiecesSharePages(t *testing.T) {
	const count, size = 600, 200
	for _, chunkSize := range []int{sharedSize, 64 << 10} {
		defer func(was int) { sharedSize = was }(sharedSize)
		sharedSize = chunkSize
		var a Allocator
		var pieces []Piece
		for i := range count {
			pieces = append(pieces, place(t, &a, bytes.Repeat([]byte{byte(i)}, size)))
		}
		wantMapped, wantSize := roundUp(count*256, chunkSize), 256
		if !canReplace || !syncCores() {
			wantMapped, wantSize = int(a.Mapped()), os.Getpagesize()/4
		}
		if a.Mapped() != int64(wantMapped) {
			t.Errorf("%d bytes are mapped, want %d", a.Mapped(), wantMapped)
		}
		// Each must also outlast those before it.
		for i, p := range pieces {
			if p.Addr%Alignment != 0 || p.Size != wantSize || !bytes.Equal(p.bytes(size), bytes.Repeat([]byte{byte(i)}, size)) {
				t.Fatalf("piece %d: %d bytes at %#x, starting with %d", i, p.Size, p.Addr, p.bytes(1))
			}
			a.Free(p)
		}
		if a.Mapped() != 0 || len(a.open) != 0 {
			t.Errorf("%d bytes and %d open chunks are left", a.Mapped(), len(a.open))
		}
	}
}

func TestLargePieceHasItsOwnPages(t *testing.T) {
	var a Allocator
	p := place(t, &a, make([]byte, 3*sharedSize+1))
	if want := 3*sharedSize + os.Getpagesize(); a.Mapped() != int64(want) || p.Size != 3*sharedSize+Alignment || len(a.open) != 0 {
		t.Errorf("it counts for %d bytes of %d, with %d open chunks", p.Size, a.Mapped(), len(a.open))
	}
	a.Free(p)
	if _, err := a.Place(nil); err == nil {
		t.Error("Place(nil) succeeded")
	}
}

func TestPieceStaysWhileOthersAreAdded(t *testing.T) {
	var a Allocator
	code := bytes.Repeat([]byte{7}, 100)
	var placers sync.WaitGroup
	for range 3 {
		placers.Go(func() {
			for range 100 {
				p, err := a.Place(code)
				if err != nil {
					t.Error(err)
					return
				}
				defer a.Free(p)
			}
		})
	}
	first, done := place(t, &a, code), atomic.Bool{}
	go func() { placers.Wait(); done.Store(true) }()
	for !done.Load() {
		if !bytes.Equal(first.bytes(len(code)), code) {
			t.Fatal("a piece has changed")
		}
	}
	if a.Free(first); a.Mapped() != 0 {
		t.Errorf("%d bytes are left", a.Mapped())
	}
}
