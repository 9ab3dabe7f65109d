package ffi_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type cell struct {
	N    int32
	Name string
}

type board struct {
	Cells    []cell
	Pointers []*cell
	Bytes    [4]int8
	Window   []int8
}

// shuffle moves all that b refers to, and adds 1 to each N.
func (b *board) shuffle(n int) int {
	first := b.Cells[0]
	first.N++
	b.Cells, b.Pointers = slices.Repeat([]cell{first}, n), nil
	for i := range b.Cells {
		b.Pointers = append(b.Pointers, &b.Cells[i])
	}
	return n
}

const boardScript = `return function(rounds)
	local cells, pointers = board.Cells, board.Pointers
	for i = 1, rounds do
		local old = cells[1]
		local before = old.N
		local n = (i % 2 == 0 and leaf or reflected)(i % 5 + 1)
		assert(#cells == n and cells[n + 1] == nil and pointers[n + 1] == nil)
		assert(old.N == before and old.Name == "cell" and cells[n].N == before + 1 and cells[1] ~= old)
		pointers[n].N = -i
		assert(cells[n].N == -i and pointers[n] == cells[n])
		local count = 0
		for _ in ipairs(cells) do count = count + leaf(1) end
		assert(count == 1)
		board.Bytes[2] = 1
		board.Window[1] = -(i % 100)
		assert(board.Bytes[2] == -(i % 100))
	end
end`

func TestHotCodeSeesWhatTheHostMoves(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		b := &board{Cells: []cell{{Name: "cell"}}}
		b.Window = b.Bytes[1:]
		cfg := tycho.Config{Globals: map[string]any{"board": ffi.Ref(b), "leaf": ffi.Func1(b.shuffle), "reflected": b.shuffle}}
		stored, err := ffi.AsFunc1[int, struct{}](e.Run(e.State(cfg), boardScript))
		if err != nil {
			t.Fatal(err)
		}
		rule, err := tycho.Prepare[int, struct{}](t.Context(), e.Program(boardScript), cfg)
		if err != nil {
			t.Fatal(err)
		}
		for range 5 {
			runtime.GC()
			if _, err := stored(t.Context(), 200); err != nil {
				t.Fatal(err)
			}
			if _, err := rule(t.Context(), 200); err != nil {
				t.Fatal(err)
			}
		}
	})
}
